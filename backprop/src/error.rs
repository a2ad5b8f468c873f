//! Why a job is refused or stops.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::limits::{MIN_ROWS, MIN_STEPS};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job is refused or stops. No message holds a secret value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting or a size is outside its limits.
    #[error("{0}")]
    Limit(String),
    /// A description or a stored record is not one that this crate could have made.
    #[error("malformed {0}")]
    Malformed(&'static str),
    /// No upload has the label column.
    #[error("none of the job's uploads has the label column; add an upload that does")]
    NoLabel,
    /// An upload would contribute nothing.
    #[error(
        "an upload shares no row with the uploads whose rows the job uses; \
         most likely the owners' IDs differ, so check that all use the same ID column"
    )]
    Disjoint {
        /// Its position in the job.
        upload: usize,
    },
    /// The joined table is too small.
    #[error(
        "only {rows} rows are left to train on, and a model of fewer than {MIN_ROWS} would show single rows; \
         add rows or lower the holdout"
    )]
    TooFewRows {
        /// The joined rows outside the holdout.
        rows: usize,
    },
    /// The job is too short.
    #[error(
        "the job has only {steps} training steps, and a model after fewer than {MIN_STEPS} would show single rows; \
         raise the epochs or lower the batch size"
    )]
    TooFewSteps {
        /// Batches times epochs.
        steps: u64,
    },
    /// An upload does not decrypt to cells of the schema.
    #[error("an upload holds cells that are not valid for the study's schema; its owner should upload the file again")]
    InvalidUpload {
        /// Its position in the job.
        upload: usize,
    },
    /// Too many label cells are empty.
    #[error("fewer than {MIN_ROWS} training rows have a label, so the model would show single rows; add labelled rows")]
    TooFewLabels,
    /// A regression's label does not vary. Only members learn this, from the result.
    #[error("the label has the same value in every training row, so there is no model; check its range in the schema")]
    ConstantLabel,
    /// Cells held by two owners often differ.
    #[error(
        "cells that two uploads both hold often disagree, so the same ID seems to mean different rows; \
         use IDs that all owners share, or a schema without an ID column if each owner's rows are its own"
    )]
    FalseJoin,
    /// A value left its public range, or a range outgrew a word: a fault in the program, never in the data.
    #[error("a value does not fit its range in the operation `{0}`; please report this")]
    Range(&'static str),
    /// The arithmetic's own failure, such as a broken connection.
    #[error(transparent)]
    Arithmetic(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The position in the job of the upload at fault, so that the caller can name it.
    pub fn upload(&self) -> Option<usize> {
        match self {
            Self::Disjoint { upload } | Self::InvalidUpload { upload } => Some(*upload),
            _ => None,
        }
    }
}

/// Refuses a value outside its limits.
pub(crate) fn check_limit<T: PartialOrd + Display>(what: &str, value: T, allowed: RangeInclusive<T>) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Error::Limit(format!("{what} must be from {} to {}, not {value}", allowed.start(), allowed.end())))
}
