//! Applying models to tables and images: on this machine, or privately at the services.

mod catalogue;
mod columns;
mod fitting;
mod images;
mod inheritance;
mod join;
mod kept_offers;
mod model_file;
mod names;
mod places;
mod publish;
mod query;
mod reader;
mod rows;
mod samples;
#[cfg(test)]
mod tests;

pub use catalogue::{KeptListing, Withdrawal};
pub use fitting::{FitOptions, Fitted};
pub use model_file::{EachPrediction, Heading, LocalRows, ModelFile};
pub use names::Found;
pub use publish::{Publication, PublishOptions};
pub use query::{QueryOptions, QueryRows, Ranking, Served};
pub use rows::RowOptions;
pub use samples::{Accuracy, Samples};
