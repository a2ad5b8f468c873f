//! The note in a letter, which tells the device who sent it and how to read its answer.
//!
//! Each collector has a badge: its name, wrapped under a key that only the agent has. Its secret follows from the badge
//! and that key. So a collector can neither read another's notes nor write one in another's name.
//! A collector file of version 1 has no badge, and has the agent's own secret.

use protocol::Digest;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    agent::Agent,
    sender::{AnswerKey, Secret},
};
use crate::{
    error::{Error, Result},
    wire::{self, Letter},
};

const NOTE_KEY: &str = "ELM note key";
const BADGE_KEY: &str = "ELM badge key";
/// A note with a badge starts with this byte, and one without with the version of its envelope, which is 1.
const BADGED: u8 = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    pub sent_at: i64,
    pub ids: Vec<String>,
    pub answer_key: AnswerKey,
    /// The rows without a reading. They follow the other fields, and the notes of release 0.3 and before lack them.
    #[serde(skip)]
    pub empty: Vec<usize>,
}

/// The collector that wrote a note.
pub(crate) struct Author {
    pub name: Option<String>,
    pub secret: Secret,
}

impl Note {
    pub fn seal(&self, letter: Digest, secret: &Secret, badge: Option<&[u8]>) -> Result<Vec<u8>> {
        let envelope = secret.key(NOTE_KEY)?.wrap(&letter, &Zeroizing::new(wire::head(&(self, &self.empty))));
        let start =
            badge.map(|badge| postcard::to_extend(badge, vec![BADGED]).expect("a vector has room for anything"));
        Ok([start.unwrap_or_default(), envelope].concat())
    }

    pub fn open(letter: &Letter, agent: &Agent) -> Result<(Self, Author)> {
        let (badge, envelope) = match letter.note.strip_prefix(&[BADGED]) {
            Some(rest) => {
                postcard::take_from_bytes(rest).map(|(badge, rest)| (Some(badge), rest)).map_err(|_| altered())?
            }
            None => (None, letter.note),
        };
        let author = agent.author(badge)?;
        let contents = author.secret.key(NOTE_KEY)?.open(&letter.id, envelope).map_err(|_| altered())?;
        let (note, rest): (Self, _) = wire::split("collector's note", &contents)?;
        let empty = if rest.is_empty() { Vec::new() } else { postcard::from_bytes(rest).map_err(|_| altered())? };
        Ok((Self { empty, ..note }, author))
    }
}

fn altered() -> Error {
    Error::Invalid("it was altered, or is not from this agent's collector".into())
}

impl Agent {
    pub(crate) fn new_badge(&self, name: &str) -> Result<Vec<u8>> {
        Ok(self.badge_secret().key(BADGE_KEY)?.wrap(&self.mailbox(), name.as_bytes()))
    }

    pub(crate) fn author(&self, badge: Option<&[u8]>) -> Result<Author> {
        let Some(badge) = badge else { return Ok(Author { name: None, secret: self.sender.secret.clone() }) };
        let root = self.badge_secret();
        let name = root.key(BADGE_KEY)?.open(&self.mailbox(), badge).map_err(|_| altered())?;
        let secret = Secret(Digest::of("ELM collector secret", &[&*root.0, badge]).0.into());
        Ok(Author { name: Some(String::from_utf8_lossy(&name).into()), secret })
    }

    /// It takes the drop keys and the output weights too, which no collector has ever had.
    fn badge_secret(&self) -> Secret {
        let withheld = Zeroizing::new(wire::head(&(&self.drop_keys, self.weights.first())));
        Secret(Digest::of("ELM badges", &[&*self.sender.secret.0, &withheld]).0.into())
    }
}
