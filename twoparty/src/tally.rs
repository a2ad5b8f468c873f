//! What a run took.

use serde::{Deserialize, Serialize};

/// What a run took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Pairs of points in the cloud's Miller loops.
    pub pairings: u64,
    /// Encrypted values turned into shares.
    pub openings: u64,
    /// Traffic between the servers, both ways.
    pub bytes: u64,
    /// Waits for the other server's answer.
    pub round_trips: u64,
    /// Tiles of products that an interrupted run had stored.
    pub reused_products: u64,
}
