//! Tables of sums over rows: how they are made on shares, what one row can move in them, and the figures that a
//! recipient reads from them.

pub mod agreement;
pub mod bins;
pub mod cohort;
pub mod figure;
mod recalibration;
pub mod regression;
pub mod risks;
pub mod sheet;
pub mod spread;
pub mod units;
