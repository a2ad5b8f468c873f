//! Refusals of a file.

/// Why a file could not be imported.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The message holds the cause and the remedy.
    #[error("{0}")]
    Refused(String),
    /// The graph ends in several plain sums, and no [`Meaning`](super::Meaning) was given.
    #[error("it does not say whether its {0} outputs are the logits of classes or a regression's numbers")]
    UnknownMeaning(usize),
}

pub(super) type Result<T> = std::result::Result<T, ImportError>;

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(ImportError::Refused(reason.into()))
}

/// Refuses a known operator on values that it is not understood on.
pub(super) fn misplaced<T>() -> Result<T> {
    refuse(
        "is not supported in this place; prepare each column by itself, and then use one chain of dense layers. \
         Leave any other step out of the export, and apply it to the file beforehand",
    )
}
