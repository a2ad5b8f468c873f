//! The operations that the programs are written over, and the two arithmetics that need no cryptography.

pub(crate) mod branch;
pub(crate) mod calculator;
pub mod clear;
mod interface;
mod layers;
pub mod pace;
pub(crate) mod plan;
pub(crate) mod records;
mod spool;
mod staircase;
mod ways;

pub use interface::*;
pub use layers::*;
pub use ways::{MAX_OPENED, Ring, Transfers};
