//! The training program, and the running, cost and result of a job of any kind.

pub mod estimate;
pub mod holdout;
pub mod outcome;
mod preparation;
mod regression;
pub mod result;
pub mod run;
mod scoring;
mod state;
