//! Survival: the label is a time, and another column says whether the event happened then.
//!
//! The hazards are proportional, and constant within each of a few public intervals of time. The network gives a row
//! one score, each interval has a learned bias, and their sum is the logarithm of the hazard there. A row counts in an
//! interval for just as long as it was at risk, so censoring needs no rounding of its time.

mod calibration;
mod concordance;
mod endpoint;
pub(crate) mod follow_up;
pub(crate) mod hazards;
pub(crate) mod level;
mod life_table;
pub(crate) mod pairs;
pub(crate) mod scores;

pub use calibration::{HorizonScores, RiskGroup};
pub use endpoint::{Horizon, MAX_HORIZONS, Survival};
pub use scores::SurvivalScores;

#[cfg(test)]
mod tests;
