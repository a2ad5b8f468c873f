//! Everything that a data owner does with Blindprop.

mod client;

pub use client::{Client, Endpoints, Estimate, Job, KeptModel, Model, ReadRows, Rows, Source, Study, Upload};
