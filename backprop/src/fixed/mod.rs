//! Fixed-point values: matrices of words, each with a public range.

pub(crate) mod formats;
pub mod functions;
mod matrix;
mod range;
pub mod seeded;

pub use matrix::{Matrix, Words};
pub use range::Range;
