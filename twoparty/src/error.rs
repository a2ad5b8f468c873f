//! Why a run stops.

use std::io;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run stops. No message holds a secret value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The connection broke.
    #[error("the link between the servers broke: {0}")]
    Link(io::Error),
    /// A server's store failed, or stopped the job.
    #[error("{0}")]
    Host(io::Error),
    /// The job was refused, or its data failed a check.
    #[error(transparent)]
    Program(backprop::Error),
    /// The servers were given different jobs, or are of versions that compute differently.
    #[error("the two servers do not agree on the job; check that both run the same version of Blindprop")]
    Mismatch,
    /// The servers' shares of a kept model come from different training runs.
    #[error(
        "the two servers hold shares of this model from different training runs, as after one was restored from a \
         backup. Train it again"
    )]
    OtherRun,
    /// The trust agent began a reveal anew that the cloud had taken part in.
    #[error(
        "the trust agent asked for a second try at a check, most likely since it was restored from a backup. Propose the job again"
    )]
    SecondReveal,
    /// A message, an upload or a stored record is not as the protocol has it.
    #[error("malformed {0}")]
    Malformed(&'static str),
    /// A worker could not do a task.
    #[error("a worker failed: {0}")]
    Worker(String),
    /// A key or a ciphertext is not valid.
    #[error(transparent)]
    Ciphertext(#[from] bgn::Error),
}

impl Error {
    /// Whether running the job again over a new connection may get further.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Link(_) => true,
            Self::Host(error) => error.kind() != io::ErrorKind::InvalidData,
            _ => false,
        }
    }
}

impl From<Error> for backprop::Error {
    fn from(error: Error) -> Self {
        Self::Arithmetic(Box::new(error))
    }
}

impl From<backprop::Error> for Error {
    fn from(error: backprop::Error) -> Self {
        match error {
            backprop::Error::Arithmetic(inner) => {
                inner.downcast().map_or_else(|other| Self::Program(backprop::Error::Arithmetic(other)), |own| *own)
            }
            other => Self::Program(other),
        }
    }
}
