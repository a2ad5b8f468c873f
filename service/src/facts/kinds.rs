//! The kinds of fact. Their JSON is stored, so a kind may be added and none may change.

use protocol::{
    Blob, Digest, Fingerprint, JobId, JobState, ModelId, Owner, Signed, StudyId, UploadId,
    budget::{Cap, Rho},
    job::NoisyOverlap,
    owner::KeyChain,
    service::Role,
    study::Departure,
};
use serde::{Deserialize, Serialize};

/// Something that both services act on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// Something was stored that the other service cannot give back. This only lets its loss be noticed.
    Changed(Digest),
    /// A service has found that it lacks a fact which the other had heard from it.
    Restored {
        /// Which service.
        role: Role,
        /// The link of that fact.
        lost: Digest,
        /// When it found out.
        at: i64,
    },
    /// This owner's upload and its keys are destroyed. After a restore, another owner can take the same ID.
    UploadDestroyed(UploadId, Fingerprint),
    /// So are the kept models that were trained on it.
    UploadWithdrawn(UploadId, Fingerprint),
    /// A membership has ended. The cloud has no register, so it acts only if the signer's keys come with it.
    Departed(Box<Signed<Departure>>, Option<Box<KeyChain>>),
    /// The cloud has ended a job.
    JobEnded(JobId, JobState),
    /// A job's kept model is destroyed, at the wish of this contributor.
    KeptModelDestroyed(JobId, Fingerprint),
    /// A version is withdrawn. The same one can be offered again, so the number says how often it was before.
    OfferWithdrawn(ModelId, usize),
    /// A query was counted.
    Queried(QueryCount),
    /// An [`OwnFact`] of this service, which the other cannot read.
    Sealed(Role, Blob),
}

impl Fact {
    /// Both services give the same fact the same ID, so one that an owner has told both is acted on once.
    pub fn id(&self) -> Digest {
        Digest::of("fact", &[&serde_json::to_vec(self).expect("a fact has string keys only")])
    }

    /// What it is looked up by.
    pub(super) fn subject(&self) -> Option<String> {
        match self {
            Self::Restored { .. } => Some(RESTORES.into()),
            Self::Departed(signed, _) => Some(departures_from(signed.claimed().study)),
            _ => None,
        }
    }
}

pub(super) const RESTORES: &str = "restores";

pub(super) fn departures_from(study: StudyId) -> String {
    format!("departures from {study}")
}

/// The rows of one query, and whose quota they come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueryCount {
    /// The digest of the signed query.
    pub query: Digest,
    /// Who sent it.
    pub sender: Fingerprint,
    /// How many rows it has.
    pub rows: usize,
    /// The model.
    pub(crate) model: Counted,
}

/// What a count of rows belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Counted {
    Published { version: ModelId, publisher: Fingerprint, name: String },
    Kept(JobId),
}

impl Counted {
    /// What a query's tries are recorded under, and deleted with.
    pub fn id(&self) -> String {
        match self {
            Self::Published { version, .. } => version.to_string(),
            Self::Kept(job) => job.to_string(),
        }
    }
}

/// Something that only the service that recorded it acts on, when it comes back after a restore.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each field is the column of that name")]
pub enum OwnFact {
    /// An entry of the trust agent's register, after the administrator's decision on it.
    Registered { owner: Owner, contact: String, registered_at: i64 },
    /// An owner's keys, after a rotation.
    Rotated(KeyChain),
    /// The trust agent has admitted a job, which took each contributor's budget to this total.
    Admitted {
        job: JobId,
        study: StudyId,
        is_exact: bool,
        totals: Vec<(Fingerprint, Rho)>,
        recipients: Vec<Fingerprint>,
    },
    /// An owner has set its cap.
    Capped(Box<Signed<Cap>>),
    /// The trust agent has counted a list of IDs.
    IdsCounted { study: StudyId, owner: Fingerprint, list: Digest, ids: usize },
    /// It has answered one batch of them.
    IdsAnswered { study: StudyId, owner: Fingerprint, list: Digest, position: usize, digest: Digest },
    /// A publisher has set a grant.
    Granted { publisher: Fingerprint, name: String, owner: Fingerprint, quota: u32 },
    /// An owner has revoked a device's or collector's credential.
    Revoked { owner: Fingerprint, credential: Fingerprint },
    /// The cloud has drawn these counts of shared IDs.
    OverlapsCounted { study: StudyId, counts: Vec<NoisyOverlap> },
    /// An owner has set its webhook, whose URL is wrapped, or has removed it.
    WebhookSet { owner: Fingerprint, url: Option<Blob> },
}

impl OwnFact {
    /// What it is about. Of several facts about the same, only the newest is acted on.
    pub(super) fn subject(&self) -> Option<String> {
        match self {
            Self::Registered { owner, .. } => Some(format!("entry of {}", owner.id())),
            Self::Capped(cap) => Some(format!("cap of {} in {}", cap.claimed().owner, cap.claimed().study)),
            Self::Granted { publisher, name, owner, .. } => Some(format!("grant to {owner} of {publisher}/{name}")),
            Self::OverlapsCounted { study, .. } => Some(study.to_string()),
            Self::WebhookSet { owner, .. } => Some(format!("webhook of {owner}")),
            Self::Revoked { .. }
            | Self::Rotated(_)
            | Self::Admitted { .. }
            | Self::IdsCounted { .. }
            | Self::IdsAnswered { .. } => None,
        }
    }
}
