//! The training program, its cost and its result.

pub mod estimate;
pub mod outcome;
pub mod result;
pub mod run;
mod state;
