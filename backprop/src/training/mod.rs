//! The training program, its cost and its result.

pub mod estimate;
pub mod holdout;
pub mod outcome;
mod preparation;
pub mod result;
pub mod run;
mod scoring;
mod state;
