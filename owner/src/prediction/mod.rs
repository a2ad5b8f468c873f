//! Applying models to tables and images: on this machine, or privately at the services.

mod catalogue;
mod fitting;
mod images;
mod model_file;
mod publish;
mod query;
mod rows;

pub use catalogue::{Found, KeptListing, Withdrawal};
pub use fitting::{FitOptions, Fitted};
pub use model_file::{EachPrediction, Heading, LocalRows, ModelFile};
pub use publish::{Publication, PublishOptions, USUAL_QUOTA};
pub use query::{QueryOptions, QueryRows, Ranking, Served};
pub use rows::RowOptions;
