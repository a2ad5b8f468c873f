//! The flags and output of prediction.

pub(crate) mod exposure;
mod options;
mod output;
pub(crate) mod sheet;

pub use options::{FitArgs, QueryArgs, RowArgs};
pub use output::{describe_fit, print_answers};
pub(crate) use output::{print_predictions, print_ranking};
