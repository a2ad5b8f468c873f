//! Extreme learning machines, split between a small device and the cloud.
//!
//! An extreme learning machine is a classifier whose one hidden layer is random and fixed. Here every agent's layer is
//! a [`Window`] of one public [`Matrix`], which the cloud multiplies by. The device holds the keys and the output
//! weights. The scheme is Hashimoto and Zhao's (2018), with a one-time pad in place of their transposition by default.
//!
//! A device reaches the cloud through the trait [`Cloud`], by a connection of this crate's or by one of its own.

mod calls;
pub mod enrolment;
mod error;
mod matrix;
pub mod wire;

pub use calls::{CALLS_PATH, Call, Cloud, Fetched, MAX_EARLIER, Notice, Survey};
pub use error::{Error, Result};
pub use matrix::{Matrix, Window};

#[cfg(feature = "device")]
mod device;
#[cfg(feature = "device")]
pub use device::*;

#[cfg(feature = "owner")]
mod owner;
#[cfg(feature = "owner")]
pub use owner::*;
