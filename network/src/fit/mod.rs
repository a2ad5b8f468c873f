//! From floating point to the coarsest fixed point that is faithful to it.

mod precision;
mod search;

pub use search::{Faithfulness, FitError, MIN_AGREEMENT, fit, fit_to_queries};
