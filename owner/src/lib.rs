//! Everything that a data owner does with Blindprop, with the rules that protect it.
//!
//! A [`Home`] holds the owner's key and gives a [`Client`], which checks all that the services say. Functions take
//! plain options, return values or an [`Error`], and tell an [`Observer`] of their progress. Nothing here prints, asks
//! or knows a flag: that is the part of a front end, such as the `blindprop` program.
//!
//! `examples/two_owners.rs` trains a model from start to finish.

pub mod agents;
mod applying;
mod approval;
mod audit;
mod budget;
pub mod calendar;
mod client;
pub mod dry_run;
mod error;
mod ethics;
mod events;
pub mod files;
mod finding;
mod folds;
mod given_model;
mod home;
mod jobs;
mod local_job;
mod locks;
mod outages;
mod overview;
pub mod prediction;
mod pseudonyms;
mod registration;
mod result_files;
pub mod review;
mod rotation;
pub mod survival;
mod trained;
mod training_options;
mod uploads;

pub use approval::{Approvable, Reviewed};
pub use audit::Audit;
pub use budget::Budget;
pub use client::{
    Client, CostRange, Endpoints, Estimate, Job, Model, Pin, ReadRows, Replies, Source, Study, StudyOptions, Target,
    Upload,
};
pub use error::{Error, Result};
pub use ethics::EthicsPage;
pub use events::{Event, Observer, Silent, Work};
pub use finding::{Described, Evaluated, Evaluation, Finding, Predictions, Scored};
pub use folds::{CrossValidation, OverFolds};
pub use given_model::{JobModel, ModelToApply};
pub use home::{Home, load_or_create_identity};
pub use local_job::{LocalJob, Question};
pub use overview::{JobOverview, ModelStep, Overview, StudyOverview};
pub use registration::{RegisterOptions, Registration};
pub use result_files::ResultFiles;
pub use rotation::Rotation;
pub use trained::{NoiseCost, Summary, Trained};
pub use training_options::TrainingOptions;
pub use uploads::{EarlierUploads, UploadOptions};
