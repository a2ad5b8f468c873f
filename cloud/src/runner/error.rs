//! Which failures end a job, and which only interrupt it.

use protocol::{JobState, Kind};
use service::HttpError;

/// Why an attempt at a job did not finish it.
pub enum AttemptError {
    /// Something is unavailable for now, and the job is tried again.
    Transient(String),
    /// An owner has changed its key since it approved the job.
    StaleApproval,
    /// The job ends in this state.
    Final(JobState, String),
}

impl AttemptError {
    fn of(kind: Option<Kind>, reason: String) -> Self {
        match kind {
            None | Some(Kind::Unavailable | Kind::Unauthenticated | Kind::Clock | Kind::NotReady | Kind::Other) => {
                Self::Transient(reason)
            }
            Some(Kind::StaleApproval) => Self::StaleApproval,
            Some(Kind::Gone) => Self::Final(JobState::Cancelled, reason),
            Some(_) => Self::Final(JobState::Failed, reason),
        }
    }
}

impl From<HttpError> for AttemptError {
    fn from(HttpError(problem): HttpError) -> Self {
        let at = if problem.status >= 500 { "at the cloud, " } else { "" };
        Self::of(Some(problem.kind), format!("{at}{problem}"))
    }
}

impl From<protocol::Error> for AttemptError {
    fn from(error: protocol::Error) -> Self {
        let flag = if matches!(error, protocol::Error::Tls { .. }) { " with --trust-agent-ca" } else { "" };
        Self::of(error.kind(), format!("{error}{flag}"))
    }
}
