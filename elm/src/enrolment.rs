//! What the cloud knows of a device's or a collector's credential, and what that lets it do.

use protocol::{Blob, Digest, Fingerprint, Signed, Statement};
use serde::{Deserialize, Serialize};

use crate::{
    calls::{Call, MAX_EARLIER},
    matrix::Window,
};

/// Where an owner's credentials are listed, issued and revoked.
pub const CREDENTIALS_PATH: &str = "/v1/elm/credentials";
const MAX_WINDOWS: usize = 10;
const MAX_NAME_BYTES: usize = 1024;

/// Whom a credential is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    /// It classifies and receives.
    Device,
    /// It only sends.
    Collector,
}

/// The terms of a credential. Its own key signs them, so no owner can enrol a key that it does not hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// Who issued it.
    pub owner: Fingerprint,
    /// Whom it is for.
    pub holder: Holder,
    /// The holder's name, which only the owner can read.
    pub name: Blob,
    /// When it was issued.
    pub issued_at: i64,
    /// The agent's mailbox.
    pub mailbox: Digest,
    /// The agent's parts of the matrix.
    pub windows: Vec<Window>,
    /// The mailboxes of the agents that it replaces.
    pub earlier: Vec<Digest>,
    /// The mailboxes of other agents that this device has had. It learns how many letters wait there, and no more.
    pub watched: Vec<Digest>,
}

impl Statement for Enrolment {
    const NAME: &'static str = "enrolment";
}

/// A credential as the cloud lists it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrolled {
    /// Its terms.
    pub enrolment: Signed<Enrolment>,
    /// Whether its owner has revoked it.
    pub is_revoked: bool,
}

impl Enrolment {
    /// Whether no list in it is longer than an agent can need.
    pub fn is_within_limits(&self) -> bool {
        self.windows.len() <= MAX_WINDOWS
            && self.earlier.len().max(self.watched.len()) <= MAX_EARLIER
            && self.name.0.len() <= MAX_NAME_BYTES
    }

    /// Whether its holder may make this call. A query must also be for one of its windows.
    pub fn allows(&self, call: &Call) -> bool {
        let is_read = |mailbox: &Digest| *mailbox == self.mailbox || self.earlier.contains(mailbox);
        match (self.holder, call) {
            (_, Call::Claim { .. }) | (Holder::Device, Call::Multiply) => true,
            (Holder::Device, Call::Fetch { mailbox, .. } | Call::Discard { mailbox, .. }) => is_read(mailbox),
            (Holder::Device, Call::Survey { mailbox, earlier }) => (mailbox, earlier) == (&self.mailbox, &self.earlier),
            (Holder::Collector, &Call::Post { owner, mailbox }) => (owner, mailbox) == (self.owner, self.mailbox),
            _ => false,
        }
    }
}
