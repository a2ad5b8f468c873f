//! The flags and output of prediction.

pub(crate) mod exposure;
mod options;
mod output;
pub(crate) mod sheet;

pub(crate) use options::ModelArgs;
pub use options::{FitArgs, QueryArgs, RowArgs};
pub(crate) use output::{describe_accuracy, print_predictions, print_ranking};
pub use output::{describe_fit, print_answers};
