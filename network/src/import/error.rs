//! Refusals of a file.

/// Why a file could not be imported.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub(super) String);

pub(super) type Result<T> = std::result::Result<T, ImportError>;

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(ImportError(reason.into()))
}
