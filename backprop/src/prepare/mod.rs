//! From uploads to batches: open the cells, join them by row, standardise them.

pub mod false_join;
pub mod features;
pub mod intake;
pub mod merge;
pub mod noisy_scaling;
pub mod open;
pub mod scaling;
pub mod standardise;

#[cfg(test)]
mod tests;
