//! The report that comes with a model.

mod chart;
mod facts;
mod page;

pub use facts::{Contribution, Report, label_error};
