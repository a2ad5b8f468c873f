//! What can go wrong.

use std::path::PathBuf;

/// A failure, with its cause and remedy in words.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, a row or a query that does not fit.
    #[error("{0}")]
    Invalid(String),
    /// Bytes that are not the message they should be.
    #[error("the {0} is malformed, or comes from another version of Blindprop")]
    Malformed(&'static str),
    /// An answer that no honest cloud gives.
    #[error("the cloud's answer failed its checks: {0}. Do not go on before its operator has explained this")]
    Untrusted(&'static str),
    /// A file that cannot be used.
    #[error("{}: {fault}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// Cause and remedy.
        fault: String,
    },
    /// A fault in an owner's table.
    #[cfg(feature = "owner")]
    #[error(transparent)]
    Table(#[from] table::FileError),
    /// The cloud, or a secret file, failed.
    #[error(transparent)]
    Api(#[from] protocol::Error),
}

/// The result of anything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Fails with [`Error::Invalid`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
