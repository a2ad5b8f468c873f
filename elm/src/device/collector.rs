//! The second arrangement: a collector sends the row, and the device that holds the agent gets the answer.
//!
//! The answer waits in a mailbox at the cloud, with a note sealed by the collector that says which pads or keys it
//! used. The two need no other contact, and a lost letter does not put them out of step.

use std::path::Path;

use protocol::{Digest, Fingerprint};
use serde::{Deserialize, Serialize};

use super::{
    agent::Agent, columns::Batch, credential::Credential, note::Note, pads::Pads, sender::Sender, stored::Format,
};
use crate::{
    calls::{Cloud, Notice},
    error::{Result, require},
    wire::Letter,
};

/// Version 2 adds the badge and the credential.
const FORMAT: Format = Format { kind: "collector", version: 2 };
const MAX_ID_BYTES: usize = 256;

/// Sends rows for an agent elsewhere. It holds neither drop keys nor output weights, so it cannot classify.
#[derive(Serialize, Deserialize)]
pub struct Collector {
    sender: Sender,
    recipient: Fingerprint,
    issued: Option<Issued>,
}

#[derive(Serialize, Deserialize)]
struct Issued {
    badge: Vec<u8>,
    credential: Credential,
}

impl Collector {
    /// A collector of this `name` for `agent`, whose answers only the owner `recipient` and its devices can fetch.
    pub fn new(agent: &Agent, recipient: Fingerprint, name: &str, credential: Credential) -> Result<Self> {
        let badge = agent.new_badge(name)?;
        let sender = Sender { secret: agent.author(Some(&badge))?.secret, ..agent.sender.clone() };
        Ok(Self { sender, recipient, issued: Some(Issued { badge, credential }) })
    }

    /// Reads a collector file.
    pub fn load(path: &Path) -> Result<Self> {
        FORMAT.load(path, |version, fields| {
            let first = |(sender, recipient)| Self { sender, recipient, issued: None };
            let read = if version > 1 { postcard::from_bytes(fields) } else { postcard::from_bytes(fields).map(first) };
            read.ok().filter(|collector: &Self| collector.sender.is_consistent())
        })
    }

    /// Writes a new collector file, which only its owner can read.
    pub fn save(&self, path: &Path) -> Result<()> {
        FORMAT.save(path, self)
    }

    /// What it makes queries with.
    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    /// What it calls the cloud with. A file of version 1 has none, and is used by a registered owner.
    pub fn credential(&self) -> Option<&Credential> {
        self.issued.as_ref().map(|issued| &issued.credential)
    }

    /// Its agent's mailbox.
    pub fn mailbox(&self) -> Digest {
        self.credential().map_or_else(|| self.sender.secret.mailbox(), |credential| credential.mailbox)
    }

    /// Refuses a row's ID that no letter could hold.
    pub fn check_id(id: &str) -> Result<()> {
        require!(id.len() <= MAX_ID_BYTES, "a row's ID may have {MAX_ID_BYTES} bytes at most");
        Ok(())
    }

    /// Refuses rows that no letter could hold.
    pub(crate) fn check(&self, Batch { ids, rows }: &Batch) -> Result<()> {
        require!(ids.is_empty() || ids.len() == rows.len(), "either every row has an ID or none has");
        ids.iter().try_for_each(|id| Self::check_id(id))?;
        self.sender.check_rows(rows)
    }

    /// Sends the letter of this `id`, with rows that the collector took in at the time `sent_at`.
    pub fn send(
        &self,
        id: Digest,
        sent_at: i64,
        batch: Batch,
        pads: &mut Pads,
        cloud: &dyn Cloud,
    ) -> Result<Option<Notice>> {
        self.check(&batch)?;
        let (query, answer_key) = self.sender.conceal(&batch.rows, pads, cloud)?;
        let note = Note { sent_at, ids: batch.ids, answer_key, empty: self.sender.columns.empty_rows(&batch.rows) };
        let note = note.seal(id, &self.sender.secret, self.issued.as_ref().map(|issued| &*issued.badge))?;
        cloud.post(self.recipient, self.mailbox(), &Letter { id, note: &note, body: &query.to_bytes() }.to_bytes())
    }
}
