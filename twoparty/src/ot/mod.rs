//! Oblivious transfer: a few public-key transfers a connection, extended to as many as the job needs.
//!
//! None of this state outlives its connection.

mod base;
mod blocks;
mod branches;
pub mod extension;
pub mod party;
mod stock;
pub mod transfers;
pub mod vectors;
