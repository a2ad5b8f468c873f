//! The kinds of job that train nothing, and need one pass over the joined rows: `describe`, `evaluate` and `score`.

pub mod dense;
pub mod given;
pub mod predictions;
pub mod state;
