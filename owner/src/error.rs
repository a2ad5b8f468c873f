//! What can go wrong for an owner.

use std::io;
use std::path::PathBuf;

use protocol::{JobId, JobState, JobStatus, Kind, ModelId, Problem, UploadId};
use table::FileError;

/// The result of an owner's step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A failure. No message names a flag or a command: a front end adds its own remedy, by the variant.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum Error {
    #[error(transparent)]
    Protocol(#[from] protocol::Error),
    #[error(transparent)]
    Table(#[from] FileError),
    #[error(transparent)]
    Training(#[from] backprop::Error),
    #[error(transparent)]
    Model(#[from] network::ModelError),
    #[error(transparent)]
    Fit(#[from] network::FitError),
    #[error(transparent)]
    Given(#[from] network::GivenError),
    #[error(transparent)]
    Agent(#[from] elm::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Bad input, whose message holds the remedy.
    #[error("{0}")]
    Invalid(String),
    /// Names the file or step at which `source` happened.
    #[error("{context}")]
    Within { context: String, source: Cause },
    #[error("{} exists and may hold {holds}; delete it", path.display())]
    FileExists { path: PathBuf, holds: &'static str },

    #[error("this account has no home folder")]
    NoHomeFolder,
    #[error("{} holds no registration", .0.display())]
    NotRegistered(PathBuf),
    #[error("{} is damaged; delete it", path.display())]
    DamagedRegistration { path: PathBuf, source: serde_json::Error },
    #[error("no trust agent's key is known to verify the log with; register first")]
    NoTrustAgentKey,
    #[error("the trust agent has not taken the new key")]
    RotationUnfinished(#[source] Box<Error>),
    #[error(
        "{problem}. It signed both {} and {}: save them as proof, and ask its administrator why. \
         To accept the new log, move the first file away",
        earlier.display(), rewritten.display()
    )]
    AuditLogRewritten { problem: Problem, earlier: PathBuf, rewritten: PathBuf },

    #[error("no {what} of yours matches {wanted:?}")]
    NoMatch { what: &'static str, wanted: String },
    #[error("more than one {what} matches {wanted:?}. Give its ID: {}", ids.join(", "))]
    SeveralMatches { what: &'static str, wanted: String, ids: Vec<String> },
    #[error("your upload {earlier:.8} ({rows} row{}) is already in this study", if *rows == 1 { "" } else { "s" })]
    SecondUpload { earlier: UploadId, rows: usize },
    #[error("{done}, so nobody can use what is left. Run this again to have the cloud delete its part")]
    CloudHasNotDeleted { done: &'static str, source: protocol::Error },

    #[error("the study has no uploads yet")]
    NoUploads,
    #[error("{column:?} holds {holds}, so it is not clear which of them marks the event; name it")]
    UnclearEvent { column: String, holds: String },
    #[error("the range of {label:?} starts at {low}, so no horizons follow from it; name them")]
    NoUsualHorizons { label: String, low: f64 },
    #[error("the study has no job yet")]
    NoJobs,
    #[error("approving without a review needs the job's whole ID")]
    NeedsWholeJobId(JobId),
    #[error("the job adds no noise, so its recipients could read your rows from the result")]
    NeedsWaiver,
    #[error("the job has epsilon {epsilon}, and what is left of your budget in this study pays for {left} at most")]
    OverBudget { epsilon: f64, left: f64 },
    #[error("job {job:.8} is {state}")]
    JobFailedOnApproval { job: JobId, state: String, status: Box<JobStatus> },
    #[error("the job {}: {reason}", if *state == JobState::Cancelled { "was cancelled" } else { "failed" })]
    JobEnded { state: JobState, reason: String },
    #[error("job {job:.8} has no model: it is {state}{}", if *has_ended && !state.ends_with("job again") { "; propose another job" } else { "" })]
    NoResult { job: JobId, state: String, has_ended: bool },

    #[error("no model of yours matches {0:?}")]
    NoModel(String),
    #[error("you have no model {wanted:?}")]
    NoModelOrJob { wanted: String, source: Box<Error> },
    #[error("{0:?} names both a published model and a kept one; give the model's or the job's whole ID")]
    NameClash(String),
    #[error("{name:?} stands for {pin}, as it did when you first asked it, and that answers you no more")]
    PinnedModelGone { name: String, pin: String },
    #[error("approving without a review needs the model's whole ID")]
    NeedsWholeModelId(ModelId),
    #[error(
        "Blindprop trained this model, but the cloud shows no job of yours that did, so its contributors cannot \
         be asked. Have a member of that job publish it"
    )]
    UnknownTrainingJob,
    #[error(
        "a grant under this name would allow {rows} rows of the new version, whose quota is {quota} by default. \
         Choose its quota, to which larger grants are cut"
    )]
    LargerGrant { rows: usize, quota: u32 },
    #[error("job {0:.8} does not keep its model")]
    NothingKept(JobId),
    #[error("the cloud says that job {0:.8} has not finished")]
    NotYetKept(JobId),
    #[error("this model's schema gives its ranges")]
    RangeFromSchema,
    #[error("a regression has no classes")]
    RegressionHasNoClasses,
    #[error("neither a job nor a query can apply a survival model; apply its file on your own machine")]
    SurvivalAtServers,
    #[error("this model tells only the class, so it cannot rank")]
    CannotRank,
    #[error("say which of {0:?} to rank by")]
    NoClassToRankBy(Vec<String>),

    #[error("{0}; add them")]
    AbsentColumns(FileError),
    #[error("{0}. To have the files joined instead, name the column of their IDs")]
    NoIdToJoinBy(String),
    #[error("{0}; name those that are not inputs")]
    SpareColumns(FileError),
    #[error(transparent)]
    OutOfRange(FileError),
    #[error("the model has {inputs} inputs, which are no image of {width}x{height}")]
    ImageSize { inputs: usize, width: u32, height: u32 },
    #[error("the model does not say whether its {inputs} inputs are a grey square or an image in colour")]
    UnknownImageSize { inputs: usize },
    #[error("the model takes images in colour, and does not say in what order")]
    UnknownColour,
    #[error("the model does not say which values of black and white it was trained on")]
    UnknownPixels,
    #[error(
        "the model does not say which values of black and white it was trained on. Of the usual ones, {} and {} do \
         best on the labelled samples, with {percent:.0}% right", best[0], best[1]
    )]
    UnstatedPixels { best: [f64; 2], percent: f64 },
    #[error(
        "with black as {} and white as {} the model gets {percent:.0}% of the labelled samples right, and with {} and \
         {} it gets {best_percent:.0}%", stated[0], stated[1], best[0], best[1]
    )]
    WrongPixels { stated: [f64; 2], percent: f64, best: [f64; 2], best_percent: f64 },
    #[error("the model takes values from {low} to {high}, not {value}")]
    PixelOutOfRange { low: f64, high: f64, value: f64 },

    #[error("the holdout must be at least 0 and less than 1")]
    Holdout,
    #[error("pads need only one key of each kind")]
    KeysWithPads,
    #[error("the collector's file is the agent's own")]
    CollectorIsAgent,
    #[error("{} exists, and its collectors' letters could not be read without it", .0.display())]
    AgentExists(PathBuf),
    #[error("{0:?} already has a credential for this agent; revoke that, or choose another name")]
    NameInUse(String),
    #[error("{} could not be read, and will wait for 30 days", if *.0 == 1 { "1 letter".into() } else { format!("{} letters", .0) })]
    UnreadableLetters(usize),
}

impl Error {
    /// The kind of a service's refusal.
    pub fn kind(&self) -> Option<Kind> {
        if let Self::Protocol(error) = self { error.kind() } else { None }
    }

    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}

/// A server's answer failed a check.
impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Protocol(problem.into())
    }
}

/// `None` in place of a service's answer that it has no such thing for the caller.
pub(crate) fn unless_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == Some(Kind::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

/// Wraps a failure in [`Error::Within`].
pub(crate) trait Within<T> {
    fn within(self, context: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<Cause>> Within<T> for Result<T, E> {
    fn within(self, context: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Within { context: context(), source: source.into() })
    }
}

/// Returns an error, or a formatted [`Error::Invalid`], unless the condition holds.
macro_rules! require {
    ($condition:expr, $message:literal $($arguments:tt)*) => {
        require!($condition, Error::Invalid(format!($message $($arguments)*)))
    };
    ($condition:expr, $error:expr) => {
        if !$condition {
            return Err($error.into());
        }
    };
}
pub(crate) use require;
