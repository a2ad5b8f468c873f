//! What a device asks of the cloud. Every call is one message with one reply, so any transport can carry it.

use protocol::{Digest, Fingerprint};
use serde::{Deserialize, Serialize};

use crate::{
    error::Result,
    wire::{Claim, head, split, whole},
};

/// Where the cloud takes calls: as the body of a POST, or as the messages of a WebSocket.
pub const CALLS_PATH: &str = "/v1/elm/calls";
/// The most agents whose letters their successor receives.
pub const MAX_EARLIER: usize = 16;

/// The start of a message to the cloud. Each call is safe to repeat if its reply is lost: a repeated query shows the
/// cloud the same bytes, and a repeated claim only wastes pads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the methods of `Cloud` explain each call")]
pub enum Call {
    Multiply,
    OpenBook { book: Digest, pads: u32 },
    Claim { book: Digest, wanted: Claim },
    Post { owner: Fingerprint, mailbox: Digest },
    Fetch { mailbox: Digest, after: i64 },
    Discard { mailbox: Digest, letter: Digest },
    Survey { mailbox: Digest, earlier: Vec<Digest> },
}

/// Why a collector's letters may not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// Its agent has a successor.
    Replaced,
    /// Since its mailbox was last visited, the owner has received with another agent and left these letters waiting.
    PassedOver,
}

/// What a device should know before it receives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// Whether its agent has a successor.
    pub is_replaced: bool,
    /// The mailboxes of other agents that have letters, with the number of those.
    pub elsewhere: Vec<(Digest, usize)>,
}

/// A letter that waits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetched {
    /// Its place in the mailbox.
    pub place: i64,
    /// Whom the cloud had it from.
    pub sender: Fingerprint,
    /// The [`Letter`](crate::wire::Letter), with its answer.
    pub letter: Vec<u8>,
}

impl Call {
    /// The message, where `body` is the query or the letter of a call that has one.
    pub fn to_bytes(&self, body: &[u8]) -> Vec<u8> {
        [&head(self), body].concat()
    }

    /// Reads the message, and returns its body too.
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, &[u8])> {
        split("call", bytes)
    }
}

/// A way to the cloud.
pub trait Cloud {
    /// Sends a [`Call`], and returns the reply.
    fn call(&self, message: &[u8]) -> Result<Vec<u8>>;

    /// Returns the [`Answer`](crate::wire::Answer) to a [`Query`](crate::wire::Query).
    fn multiply(&self, query: &[u8]) -> Result<Vec<u8>> {
        self.call(&Call::Multiply.to_bytes(query))
    }

    /// Starts the count of a new book of pads, whose serial numbers are `0..pads`.
    fn open_book(&self, book: Digest, pads: u32) -> Result<()> {
        whole("reply", &self.call(&head(&Call::OpenBook { book, pads }))?)
    }

    /// Takes serial numbers. Neither they nor any higher one is ever given out again. A book that the cloud does not
    /// know has none.
    fn claim(&self, book: Digest, wanted: Claim) -> Result<Claim> {
        whole("claim", &self.call(&head(&Call::Claim { book, wanted }))?)
    }

    /// Sends a [`Letter`](crate::wire::Letter) with a query, whose answer is to wait in the owner's mailbox.
    fn post(&self, owner: Fingerprint, mailbox: Digest, letter: &[u8]) -> Result<Option<Notice>> {
        whole("receipt", &self.call(&Call::Post { owner, mailbox }.to_bytes(letter))?)
    }

    /// The oldest letter in the caller's mailbox whose place is `after` this one. Places are positive, and only rise.
    fn fetch(&self, mailbox: Digest, after: i64) -> Result<Option<Fetched>> {
        whole("letter", &self.call(&head(&Call::Fetch { mailbox, after }))?)
    }

    /// Removes a letter from the caller's mailbox, and says whether it was there.
    fn discard(&self, mailbox: Digest, letter: Digest) -> Result<bool> {
        whole("reply", &self.call(&head(&Call::Discard { mailbox, letter }))?)
    }

    /// Says which agent the caller receives with, and which ones that replaces.
    fn survey(&self, mailbox: Digest, earlier: Vec<Digest>) -> Result<Survey> {
        whole("survey", &self.call(&head(&Call::Survey { mailbox, earlier }))?)
    }
}
