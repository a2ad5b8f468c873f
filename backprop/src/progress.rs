//! How far a job is.

use serde::{Deserialize, Serialize};

/// What a job is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// Turning the uploads into shares, and checking them.
    Opening,
    /// Joining rows and measuring columns.
    Joining,
    /// Standardising and encrypting batches.
    Packing,
    /// Back-propagation.
    Training,
    /// In a job that trains nothing: joining rows and working out the result.
    Computing,
}

/// How far a job is. It follows from the settings and sizes alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The current stage.
    pub stage: Stage,
    /// The current epoch, counted from 1; 0 before training.
    pub epoch: u32,
    /// The work done, in units of about equal time.
    pub done: u64,
    /// The work of the whole job.
    pub total: u64,
}
