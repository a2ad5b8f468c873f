//! The half of an agent that turns rows into queries.

use protocol::{Digest, envelope::EnvelopeKey};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{columns::Columns, features::Encoder, pad::Pad};
use crate::{
    error::{Result, require},
    matrix::{Matrix, Window},
    wire::{MAX_CALL_BYTES, MAX_NOTE_BYTES, MAX_ROWS},
};

/// Room for the fields of a call, a letter and a query.
const HEADER_BYTES: usize = 1024;

/// What an agent, or one of its collectors, derives its keys and names from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret(pub Zeroizing<[u8; 32]>);

impl Secret {
    /// A value for one `purpose` that only holders of this secret know.
    pub fn derive(&self, purpose: &str) -> Digest {
        Digest::of(purpose, &[&*self.0])
    }

    pub fn key(&self, purpose: &str) -> Result<EnvelopeKey> {
        Ok(EnvelopeKey::new(&*Zeroizing::new(self.derive(purpose).0)).map_err(protocol::Error::from)?)
    }

    pub fn mailbox(&self) -> Digest {
        self.derive("ELM mailbox")
    }
}

/// What is needed to send a row, and no more. Agents and collectors both hold one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sender {
    pub(crate) columns: Columns,
    pub(crate) encoder: Encoder,
    /// One for each position key.
    pub(crate) windows: Vec<Window>,
    /// Each key lists the inputs in the order in which they are sent. An agent that uses pads has none.
    pub(crate) transpositions: Zeroizing<Vec<Vec<u16>>>,
    pub(crate) secret: Secret,
}

/// What is needed to read a query's answer. Reading consumes it.
#[derive(Serialize, Deserialize)]
pub(crate) enum AnswerKey {
    /// Each row's pad.
    Padded(Vec<Pad>),
    /// The query's position key, and each row's transposition key.
    Transposed { position: usize, keys: Vec<usize> },
}

impl Sender {
    /// The columns that it reads.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Whether pads hide its rows. If not, the cloud sees their values.
    pub fn uses_pads(&self) -> bool {
        self.transpositions.is_empty()
    }

    /// The first part of the matrix that it uses. Any others have the same size.
    pub fn window(&self) -> Window {
        self.windows[0]
    }

    /// The most rows that fit one query or letter.
    pub fn rows_a_query(&self) -> usize {
        ((MAX_CALL_BYTES - MAX_NOTE_BYTES - HEADER_BYTES) / (4 * self.window().inputs)).min(MAX_ROWS)
    }

    pub(crate) fn check_rows(&self, rows: &[impl AsRef<[f64]>]) -> Result<()> {
        let width = self.columns.width();
        for found in rows.iter().map(|row| row.as_ref().len()) {
            require!(found == width, "a row has {found} values, and this agent takes {width}");
        }
        Ok(())
    }

    /// Whether the parts fit together, so that no file can cause an index out of bounds.
    pub(crate) fn is_consistent(&self) -> bool {
        let inputs = self.encoder.inputs();
        let fits = |window: &Window| {
            Matrix::LARGEST.check(*window).is_ok() && (window.inputs, window.units) == (inputs, self.window().units)
        };
        let is_key = |key: &Vec<u16>| key.len() == inputs && key.iter().all(|&from| usize::from(from) < inputs);
        self.encoder.suits(self.columns.width())
            && !self.columns.classes().is_empty()
            && !self.windows.is_empty()
            && self.windows.iter().all(fits)
            && self.transpositions.iter().all(is_key)
    }
}

/// One of `count` keys, at random.
pub(crate) fn draw(count: usize) -> usize {
    (u64::from_le_bytes(protocol::random()) % count as u64) as usize
}
