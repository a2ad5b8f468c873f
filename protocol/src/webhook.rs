//! What the cloud posts to an owner's webhook.
//!
//! A notification travels through systems that are not Blindprop's. So it has IDs and a state, and no name, reason or size.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ids::{Digest, Fingerprint, JobId, StudyId},
    job::JobState,
    problem::{Kind, Problem},
    signed::{Signed, statements},
};

statements!(Notification = "notification");

/// An owner's webhook, as the cloud shows it to that owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    /// The URL without its path, which is often a secret. There is none if no webhook is set.
    pub origin: Option<String>,
    /// The notifications that are yet to be delivered.
    pub waiting: usize,
    /// Why the last try failed, unless it succeeded.
    pub failure: Option<String>,
}

/// What has happened.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the fields name the job")]
pub enum Occasion {
    /// The webhook was set.
    Test,
    /// A job waits for this owner's approval.
    ApprovalNeeded { study: StudyId, job: JobId },
    /// A job has finished, failed or been cancelled.
    JobEnded { study: StudyId, job: JobId, state: JobState },
}

/// The cloud's word to one owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// The same at every try, so that a receiver can drop repeats.
    pub id: Digest,
    /// Whom it is for.
    pub owner: Fingerprint,
    /// When it happened.
    pub at: i64,
    /// What happened.
    #[serde(flatten)]
    pub occasion: Occasion,
}

/// The body of the request: the notification for programs, for people, and under the cloud's signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    #[serde(flatten)]
    notification: Notification,
    /// Under this name, chat services show it as it is.
    text: String,
    signed: Signed<Notification>,
}

impl Notification {
    /// What happened, in a sentence.
    pub fn text(&self) -> String {
        match self.occasion {
            Occasion::Test => "Blindprop will send its notifications here.".into(),
            Occasion::ApprovalNeeded { job, .. } => format!("Blindprop job {job:.8} waits for your approval."),
            Occasion::JobEnded { job, state, .. } => format!("Blindprop job {job:.8} has ended: {state}."),
        }
    }
}

impl Delivery {
    /// Adds the forms that need no decoding.
    pub fn new(signed: Signed<Notification>) -> Self {
        Self { notification: signed.claimed().clone(), text: signed.claimed().text(), signed }
    }

    /// The notification, if `cloud` signed just this for `owner`.
    pub fn verify(&self, cloud: Fingerprint, owner: Fingerprint) -> Result<&Notification, Problem> {
        let signed = self.signed.by(cloud)?;
        let is_unchanged = *signed == self.notification && signed.text() == self.text;
        Kind::BadSignature.unless(is_unchanged, "the notification is not what the cloud signed")?;
        Kind::BadSignature.unless(signed.owner == owner, "the notification is for another owner").map(|()| signed)
    }
}
