//! From floating point to the coarsest fixed point that is faithful to it.

mod calibration;
mod feedback;
mod imported;
mod precision;
mod ranges;
mod search;

pub use calibration::Calibration;
pub use imported::{FittedImport, ImportOptions};
pub use search::{Faithfulness, FitError, MIN_AGREEMENT, fit, fit_to_queries};
