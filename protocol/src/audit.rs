//! The trust agent's log: a hash chain under a signed head.
//!
//! An owner gets the entries that concern it and only the digests of the rest. That is enough to recompute the
//! chain, and so to notice when a later copy does not continue an earlier one.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ids::{Digest, Fingerprint, JobId, ModelId, StudyId, UploadId},
    job::{Approval, JobState},
    owner::Standing,
    problem::{Kind, Problem},
    signed::{Signed, statements},
    study::Departure,
};

statements!(Head = "audit-head");

/// Something that the trust agent did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the `Display` implementation says what each means")]
pub enum Event {
    CloudTrusted { cloud: Fingerprint },
    StandingSet { owner: Fingerprint, standing: Standing },
    KeyRotated { owner: Fingerprint, key: Fingerprint },
    UploadKeyDestroyed { upload: UploadId },
    JobAdmitted { job: JobId, study: StudyId, recipients: Vec<Fingerprint>, approvals: Vec<Signed<Approval>> },
    LinkOpened { job: JobId },
    JobEnded { job: JobId, state: JobState },
    ShareReleased { job: JobId, recipient: Fingerprint },
    ModelQueried { job: JobId, sender: Fingerprint, rows: usize },
    ModelDestroyed { job: JobId, owner: Fingerprint },
    PublishedModelQueried { model: ModelId, sender: Fingerprint, rows: usize },
    CapSet { study: StudyId, epsilon: f64 },
    Restored,
    IdsCounted { study: StudyId, owner: Fingerprint, ids: usize },
    MemberDeparted { departure: Box<Signed<Departure>> },
    StudyEnded { study: StudyId },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CloudTrusted { cloud } => write!(f, "the cloud {cloud} is trusted"),
            Self::StandingSet { owner, standing } => write!(f, "owner {owner} is {standing}"),
            Self::KeyRotated { owner, key } => write!(f, "owner {owner} changed to the key {key}"),
            Self::UploadKeyDestroyed { upload } => write!(f, "the key of upload {upload} is destroyed"),
            Self::JobAdmitted { job, recipients, approvals, .. } => {
                write!(f, "job {job} is admitted (approvals: {}, recipients: {})", approvals.len(), recipients.len())
            }
            Self::CapSet { study, epsilon } => write!(f, "a budget in study {study} is capped at epsilon {epsilon}"),
            Self::Restored => f.write_str("the trust agent may have been restored, so all waiting approvals are void"),
            Self::LinkOpened { job } => write!(f, "the cloud opened a link to compute job {job}"),
            Self::JobEnded { job, state } => write!(f, "job {job} ended: {state}"),
            Self::ShareReleased { job, recipient } => write!(f, "the share of job {job} went to {recipient}"),
            Self::ModelQueried { job, sender, rows } => {
                write!(f, "{sender} asked the kept model of job {job} (rows: {rows})")
            }
            Self::ModelDestroyed { job, owner } => write!(f, "{owner} had the kept model of job {job} destroyed"),
            Self::PublishedModelQueried { model, sender, rows } => {
                write!(f, "{sender} asked the published model {model} (rows: {rows})")
            }
            Self::IdsCounted { study, owner, ids } => {
                write!(f, "{owner} asked for pseudonyms in study {study} (IDs: {ids})")
            }
            Self::MemberDeparted { departure } => match departure.claimed() {
                Departure { study, member, by } if member == by => write!(f, "{member} left study {study}"),
                Departure { study, member, by } => write!(f, "{by} removed {member} from study {study}"),
            },
            Self::StudyEnded { study } => write!(f, "study {study} has ended, and its keys are destroyed"),
        }
    }
}

/// An entry of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Prevents those who get only the digest from testing guesses.
    pub salt: Digest,
    /// When it happened.
    pub at: i64,
    /// What happened.
    pub event: Event,
}

/// The chain's state after some entries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    /// The number of entries.
    pub length: u64,
    /// The hash of them all.
    pub link: Digest,
}

impl Head {
    /// The head of an empty log.
    pub const EMPTY: Self = Self { length: 0, link: Digest([0; 32]) };

    /// The head after one more line.
    pub fn after(&self, line: &Line) -> Self {
        Self { length: self.length + 1, link: Digest::of("audit link", &[&self.link.0, &line.digest().0]) }
    }
}

/// An entry as one owner may see it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    /// The entry's JSON, exactly as it was hashed.
    Shown(String),
    /// The digest of an entry about others.
    Hidden(Digest),
}

impl Line {
    /// The same whether the entry is shown or hidden.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Shown(entry) => Digest::of("audit entry", &[entry.as_bytes()]),
            Self::Hidden(digest) => *digest,
        }
    }
}

/// One owner's copy of the log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Log {
    /// The head, signed by the trust agent.
    #[schema(value_type = String)]
    pub head: Signed<Head>,
    /// Every entry, oldest first.
    pub lines: Vec<Line>,
}

impl Log {
    /// Checks the chain and its signature, offline, and returns the entries shown.
    pub fn verify(&self, trust_agent: Fingerprint) -> Result<Vec<Entry>, Problem> {
        let intact = *self.head.by(trust_agent)? == self.lines.iter().fold(Head::EMPTY, |head, line| head.after(line));
        Kind::BadSignature.unless(intact, "the audit log does not match its signed head")?;
        let shown = self.lines.iter().filter_map(|line| match line {
            Line::Shown(entry) => Some(serde_json::from_str(entry)),
            Line::Hidden(_) => None,
        });
        shown.collect::<Result<_, _>>().map_err(|cause| Kind::Malformed.because(format!("an audit entry: {cause}")))
    }

    /// Checks that nothing in an `earlier` copy has since been changed, dropped or hidden.
    pub fn continues(&self, earlier: &Self) -> Result<(), Problem> {
        let is_unchanged = |(position, old): (usize, &Line)| {
            self.lines.get(position).is_some_and(|new| {
                new.digest() == old.digest() && !matches!((old, new), (Line::Shown(_), Line::Hidden(_)))
            })
        };
        match earlier.lines.iter().enumerate().position(|line| !is_unchanged(line)) {
            Some(position) => Err(Kind::Conflict
                .because(format!("the trust agent has rewritten its audit log from entry {}", position + 1))),
            None => Ok(()),
        }
    }
}
