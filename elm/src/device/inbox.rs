//! Receiving the answers to collectors' rows.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use protocol::{Digest, Fingerprint};

use super::{
    agent::Agent,
    columns::Columns,
    decision::{Decision, unless_empty},
    note::Note,
    pads::{PadBook, pads_of},
    sender::{AnswerKey, Secret, Sender},
};
use crate::{
    calls::{Cloud, Fetched, Survey},
    error::{Error, Result},
    wire::Letter,
};

/// The decisions on the rows of one letter.
pub struct Delivery<'a> {
    /// The letter's ID, which is the same each time that it is delivered.
    pub letter: Digest,
    /// The collector's name. One whose file has none is called by the fingerprint of the owner who ran it.
    pub collector: String,
    /// When the collector took the rows in, in seconds since 1970 by its clock.
    pub sent_at: i64,
    /// The rows' IDs, if they had any.
    pub ids: Vec<String>,
    /// One for each row that has a reading.
    pub decisions: Vec<Option<Decision>>,
    /// The columns and classes of the agent that decided.
    pub columns: &'a Columns,
    /// Whether that is an agent which this one replaces, since the collector has an old file.
    pub is_outdated: bool,
}

/// A letter that gives no decisions. It stays at the cloud.
pub struct Unreadable {
    /// Its ID.
    pub letter: Digest,
    /// What is wrong with it.
    pub fault: Error,
}

/// What a reader has done with a letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Custody {
    /// It has the letter for good, so the cloud's copy goes.
    Taken,
    /// It has only seen the letter, which waits until it is acknowledged.
    Seen,
}

/// The mailboxes of an agent and of those that it replaces.
pub struct Inbox<'a> {
    agent: &'a Agent,
    file: PathBuf,
    cloud: &'a dyn Cloud,
    /// For each mailbox, the place of the last letter that was handed over and left there.
    passed: HashMap<Digest, i64>,
}

/// A book of a collector's pads, and the lowest of them that a letter which is gone has used.
struct Used {
    secret: Secret,
    path: PathBuf,
    book: Digest,
    serial: u32,
}

impl<'a> Inbox<'a> {
    /// The products of collectors' pads are in books beside the agent's `file`. Any that those lack are computed.
    pub fn new(agent: &'a Agent, file: &Path, cloud: &'a dyn Cloud) -> Self {
        Self { agent, file: file.into(), cloud, passed: HashMap::new() }
    }

    /// Where the products of this `collector`'s pads are to go: in the usual book, unless that is another's.
    pub fn book_for(file: &Path, collector: &Sender) -> PathBuf {
        let [usual, own] = books(file, &collector.secret);
        let is_anothers = matches!(PadBook::open(&usual, collector), Err(Error::OtherAgentsPads(_)));
        if is_anothers || own.exists() { own } else { usual }
    }

    /// Tells the cloud which agents this one replaces, and asks what else waits.
    pub fn survey(&self) -> Result<Survey> {
        self.cloud.survey(self.agent.mailbox(), self.agent.earlier.iter().map(Agent::mailbox).collect())
    }

    /// Hands each letter that it has not yet handed over to `deliver`: the oldest agent's first, and the oldest first.
    /// A letter is removed only once it is [`Custody::Taken`], so a crash repeats one but loses none.
    pub fn drain<E: From<Error>>(
        &mut self,
        mut deliver: impl FnMut(std::result::Result<Delivery<'a>, Unreadable>) -> std::result::Result<Custody, E>,
    ) -> std::result::Result<(), E> {
        for agent in self.agent.earlier.iter().rev().chain([self.agent]) {
            let mailbox = agent.mailbox();
            let mut used = HashMap::<Digest, Used>::new();
            while let Some(Fetched { place, sender, letter }) = self.next_letter(mailbox)? {
                let letter = Letter::from_bytes(&letter)?;
                let (delivery, pads) = match self.read(agent, &letter, sender) {
                    Ok((delivery, pads)) => (Ok(delivery), pads),
                    Err(fault) => (Err(Unreadable { letter: letter.id, fault }), None),
                };
                if deliver(delivery)? == Custody::Seen {
                    self.passed.insert(mailbox, place);
                    continue;
                }
                self.cloud.discard(mailbox, letter.id)?;
                // A collector uses its pads from the top down, so the latest are the lowest.
                used.extend(pads.map(|pads| (pads.book, pads)));
            }
            for Used { secret, path, book: id, serial } in used.into_values() {
                PadBook::open_for(&path, &secret)?
                    .filter(|book| book.id == id)
                    .map_or(Ok(()), |mut book| book.cut(serial))?;
            }
        }
        Ok(())
    }

    /// Removes a letter that its reader has for good, and says whether it still waited.
    pub fn acknowledge(&self, letter: Digest) -> Result<bool> {
        let discard = |found, agent: &Agent| Ok(found || self.cloud.discard(agent.mailbox(), letter)?);
        self.agent.generations().try_fold(false, discard)
    }

    fn next_letter(&self, mailbox: Digest) -> Result<Option<Fetched>> {
        let after = self.passed.get(&mailbox).copied().unwrap_or(0);
        match self.cloud.fetch(mailbox, after)? {
            Some(letter) if letter.place <= after => Err(Error::Untrusted("it gave a letter that was not asked for")),
            letter => Ok(letter),
        }
    }

    fn read(&self, agent: &'a Agent, letter: &Letter, sender: Fingerprint) -> Result<(Delivery<'a>, Option<Used>)> {
        let (Note { sent_at, ids, mut answer_key, empty }, author) = Note::open(letter, agent)?;
        let mut used = None;
        if let AnswerKey::Padded(pads) = &mut answer_key {
            // A book that is another's, or damaged, only costs the time to compute the products.
            used = books(&self.file, &author.secret).into_iter().find_map(|path| {
                let mut book = PadBook::open_for(&path, &author.secret).ok()??;
                Some(Used { serial: book.complete(pads).ok()??, secret: author.secret.clone(), path, book: book.id })
            });
        }
        let delivery = Delivery {
            letter: letter.id,
            collector: author.name.unwrap_or_else(|| sender.to_string()),
            sent_at,
            ids,
            decisions: unless_empty(agent.conclude(answer_key, letter.body)?, &empty),
            columns: &agent.sender.columns,
            is_outdated: !std::ptr::eq(agent, self.agent),
        };
        Ok((delivery, used))
    }
}

/// The usual book of the agent in `file`, and the one that is for this collector alone.
fn books(file: &Path, collector: &Secret) -> [PathBuf; 2] {
    ["inbox".into(), format!("inbox.{:.8}", collector.derive("ELM book name"))]
        .map(|name| pads_of(&file.with_added_extension(name)))
}
