//! Training, and reading tables.

mod examples;
mod holdout;
mod ridge;
mod scaling;
mod tables;
mod train;

pub use examples::Examples;
pub use holdout::{ClassScore, Scores};
pub use tables::RowReader;
pub use train::{Protocol, Settings, train};
