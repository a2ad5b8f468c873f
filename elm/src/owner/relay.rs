//! The second arrangement: a collector sends the row, and the device that holds the agent gets the answer.
//!
//! The answer waits in a mailbox at the cloud, with a note sealed by the collector that says which pads or keys it
//! used. The two need no other contact, and a lost letter does not put them out of step.

use std::path::Path;

use protocol::{Digest, Fingerprint, envelope::EnvelopeKey};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    agent::Agent,
    columns::Batch,
    decision::Decision,
    pads::{PadBook, Pads},
    sender::{AnswerKey, Sender},
    stored,
};
use crate::{
    error::{Error, Result, require},
    wire::{self, Cloud, Letter},
};

const KIND: &str = "collector";
const MAILBOX: &str = "ELM mailbox";
const MAX_ID_BYTES: usize = 256;

/// Sends rows for an agent elsewhere. It holds neither drop keys nor output weights, so it cannot classify.
#[derive(Serialize, Deserialize)]
pub struct Collector {
    sender: Sender,
    recipient: Fingerprint,
}

#[derive(Serialize, Deserialize)]
struct Note {
    sent_at: i64,
    ids: Vec<String>,
    answer_key: AnswerKey,
}

/// The decisions on the rows of one letter.
pub struct Delivery {
    /// When it was sent, in seconds since 1970 by the collector's clock.
    pub sent_at: i64,
    /// The rows' IDs, if they had any.
    pub ids: Vec<String>,
    /// One for each row.
    pub decisions: Vec<Decision>,
}

/// An agent's mailbox.
pub struct Inbox<'a> {
    /// The classifier.
    pub agent: &'a Agent,
    /// The book with the products of the collector's pads. Any that it lacks are computed on the spot.
    pub pads: &'a Path,
    /// The cloud that stores the mailbox.
    pub cloud: &'a dyn Cloud,
}

fn note_key(sender: &Sender) -> Result<EnvelopeKey> {
    Ok(EnvelopeKey::new(&*Zeroizing::new(sender.derive("ELM note key").0)).map_err(protocol::Error::from)?)
}

impl Collector {
    /// A collector for `agent`, whose answers only the owner `recipient` can fetch.
    pub fn new(agent: &Agent, recipient: Fingerprint) -> Self {
        Self { sender: agent.sender.clone(), recipient }
    }

    /// Reads a collector file.
    pub fn load(path: &Path) -> Result<Self> {
        stored::load(path, KIND, |collector: &Self| collector.sender.is_consistent())
    }

    /// Writes a new collector file, which only its owner can read.
    pub fn save(&self, path: &Path) -> Result<()> {
        stored::save(path, KIND, self)
    }

    /// What it makes queries with.
    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    /// Sends one letter.
    pub fn send(&self, batch: Batch, pads: &mut Pads, cloud: &dyn Cloud) -> Result<()> {
        let Batch { ids, rows } = batch;
        require!(ids.is_empty() || ids.len() == rows.len(), "either every row has an ID or none has");
        require!(ids.iter().all(|id| id.len() <= MAX_ID_BYTES), "a row's ID may have {MAX_ID_BYTES} bytes at most");
        let (query, answer_key) = self.sender.conceal(&rows, pads, cloud)?;
        let (id, note) = (
            Digest(protocol::random()),
            Zeroizing::new(wire::head(&Note { sent_at: protocol::now(), ids, answer_key })),
        );
        let letter = Letter { id, note: &note_key(&self.sender)?.wrap(&id, &note), body: &query.to_bytes() };
        cloud.post(self.recipient, self.sender.derive(MAILBOX), &letter.to_bytes())
    }
}

impl Inbox<'_> {
    /// Hands each waiting letter to `deliver`, oldest first, and only then removes it: a crash repeats a letter but
    /// loses none. A letter that can never be read is handed over as its fault, so that it does not block the rest.
    pub fn drain<E: From<Error>>(
        &self,
        mut deliver: impl FnMut(Result<Delivery>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let sender = &self.agent.sender;
        let (mailbox, mut lowest_used) = (sender.derive(MAILBOX), None::<u32>);
        // The book stays open, so that the cut at the end cannot apply to a book that has replaced it.
        let mut book = PadBook::open(self.pads, sender)?;
        while let Some(bytes) = self.cloud.oldest_letter(mailbox)? {
            let letter = Letter::from_bytes(&bytes)?;
            let mut note = self.open(&letter);
            if let (Ok(Note { answer_key: AnswerKey::Padded(pads), .. }), Some(book)) = (&mut note, &mut book) {
                lowest_used = book.complete(pads)?.into_iter().chain(lowest_used).min();
            }
            deliver(note.and_then(|Note { sent_at, ids, answer_key }| {
                Ok(Delivery { sent_at, ids, decisions: self.agent.conclude(answer_key, letter.body)? })
            }))?;
            self.cloud.discard(mailbox, letter.id)?;
        }
        Ok(book.zip(lowest_used).map_or(Ok(()), |(mut book, serial)| book.cut(serial))?)
    }

    fn open(&self, letter: &Letter) -> Result<Note> {
        let note = note_key(&self.agent.sender)?.open(&letter.id, letter.note);
        let note = note.map_err(|_| Error::Invalid("it was altered, or is not from this agent's collector".into()))?;
        Ok(wire::split("collector's note", &note)?.0)
    }
}
