//! What can go wrong.

use std::path::PathBuf;

use protocol::Kind;

/// A failure. No message names a flag or a command: the program that prints it adds those.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, a row or a query that does not fit.
    #[error("{0}")]
    Invalid(String),
    /// The table's task is not classification.
    #[error("an agent can only classify")]
    NotClassification,
    /// The table has more inputs than the matrix has rows.
    #[error("{inputs} inputs do not fit the {side} by {side} matrix")]
    TooManyInputs {
        /// The features and the bias.
        inputs: usize,
        /// The matrix's side.
        side: usize,
    },
    /// An agent's window does not lie inside the matrix.
    #[error("{inputs} inputs by {units} units at position ({row}, {column}) reach outside the {side} by {side} matrix")]
    OutsideMatrix {
        /// The window's first row.
        row: usize,
        /// The window's first column.
        column: usize,
        /// The window's rows.
        inputs: usize,
        /// The window's columns.
        units: usize,
        /// The matrix's side.
        side: usize,
    },
    /// The book of pads in this file was made for another agent.
    #[error("{}: these pads are another agent's", .0.display())]
    OtherAgentsPads(PathBuf),
    /// The credential in this file was issued for another agent.
    #[error("{}: this credential is another agent's", .0.display())]
    OtherAgentsCredential(PathBuf),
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

impl Error {
    /// Whether the cloud cannot take a call now, and may later.
    pub fn is_absence(&self) -> bool {
        let Self::Api(cause) = self else { return false };
        cause.is_transient() || matches!(cause.kind(), Some(Kind::OverLimit | Kind::TooFast | Kind::Internal))
    }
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
