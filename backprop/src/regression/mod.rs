//! Logistic and linear regression by Newton's method, in formats fine enough for coefficients.
//!
//! Everywhere in this module the intercept comes first, and then the features in their usual order.

mod choice;
pub mod formats;
mod gram;
pub mod inference;
mod levels;
pub mod newton;
pub mod rows;
mod solve;

#[cfg(test)]
mod tests;
