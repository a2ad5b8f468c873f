//! The messages between a device and the cloud.
//!
//! Each is a version byte, a few fields in postcard's encoding, and then its numbers as little-endian 32-bit words.

use std::ops::Range;

use protocol::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result, require},
    matrix::{Matrix, Window, sigmoid},
};

const VERSION: u8 = 1;

/// The most rows in a query.
pub const MAX_ROWS: usize = 256;
/// The most bytes in a letter's note.
pub const MAX_NOTE_BYTES: usize = 1 << 17;
/// The most bytes in a call, so that it passes a reverse proxy's default limit in one piece.
pub const MAX_CALL_BYTES: usize = 1_000_000;

/// Rows for the cloud to multiply.
pub struct Query {
    /// The weights to use.
    pub window: Window,
    /// If set, the cloud also applies the sigmoid, at this slope. That needs rows without pads.
    pub gain: Option<f32>,
    /// The rows, one after the other.
    pub values: Vec<u32>,
}

/// For each row and hidden unit, the sum modulo 2^32 or the bits of the sigmoid's `f32`.
pub struct Answer(pub Vec<u32>);

/// A collector's query on its way to the cloud, or its answer on the way to the device.
pub struct Letter<'a> {
    /// Drawn at random by the collector.
    pub id: Digest,
    /// Sealed for the device.
    pub note: &'a [u8],
    /// A [`Query`] or an [`Answer`].
    pub body: &'a [u8],
}

/// The `count` serial numbers just under `below`: at most those in a request, and exactly those in its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// One more than the highest.
    pub below: u32,
    /// How many.
    pub count: u32,
}

impl Claim {
    /// What is granted of a book whose free serial numbers are `0..free`.
    pub fn grant(self, free: u32) -> Self {
        let below = self.below.min(free);
        Self { below, count: self.count.min(below) }
    }

    /// The serial numbers.
    pub fn serials(self) -> Range<u32> {
        self.below.saturating_sub(self.count)..self.below
    }
}

impl Query {
    /// The message.
    pub fn to_bytes(&self) -> Vec<u8> {
        with_words(head(&(self.window, self.gain)), &self.values)
    }

    /// Reads the message.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let ((window, gain), rest) = split("query", bytes)?;
        Ok(Self { window, gain, values: words(rest).ok_or(Error::Malformed("query"))? })
    }

    /// The cloud's whole part in a classification.
    pub fn answer(&self, matrix: Matrix) -> Result<Answer> {
        let (found, Window { inputs, units, .. }) = (self.values.len(), self.window);
        matrix.check(self.window)?;
        require!(found > 0 && found.is_multiple_of(inputs), "{found} values are not whole rows of width {inputs}");
        require!(found / inputs <= MAX_ROWS, "a query may have {MAX_ROWS} rows; send the others in another");
        require!(self.gain.is_none_or(f32::is_finite), "the sigmoid's slope must be a number");
        let mut sums = self.window.multiply(&self.values, 0..units);
        if let Some(gain) = self.gain {
            sums.iter_mut().for_each(|sum| *sum = sigmoid(gain, *sum).to_bits());
        }
        Ok(Answer(sums))
    }
}

impl Answer {
    /// The message.
    pub fn to_bytes(&self) -> Vec<u8> {
        with_words(head(&()), &self.0)
    }

    /// Reads the message.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let ((), rest) = split("answer", bytes)?;
        words(rest).map(Self).ok_or(Error::Malformed("answer"))
    }
}

impl<'a> Letter<'a> {
    /// The message.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&head(&(self.id.0, self.note)), self.body].concat()
    }

    /// Reads the message.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let ((id, note), body): ((_, &[u8]), _) = split("letter", bytes)?;
        require!(note.len() <= MAX_NOTE_BYTES, "a letter's note may have {MAX_NOTE_BYTES} bytes; use shorter row IDs");
        Ok(Self { id: Digest(id), note, body })
    }
}

/// A message that has only these fields.
pub fn head(fields: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(fields, vec![VERSION]).expect("a vector has room for anything")
}

pub(crate) fn split<'a, T: Deserialize<'a>>(what: &'static str, bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    let fields = bytes.strip_prefix(&[VERSION]).and_then(|rest| postcard::take_from_bytes(rest).ok());
    fields.ok_or(Error::Malformed(what))
}

/// Reads a message that has only fields.
pub(crate) fn whole<'a, T: Deserialize<'a>>(what: &'static str, bytes: &'a [u8]) -> Result<T> {
    let (fields, rest) = split(what, bytes)?;
    rest.is_empty().then_some(fields).ok_or(Error::Malformed(what))
}

pub(crate) fn with_words(mut bytes: Vec<u8>, words: &[u32]) -> Vec<u8> {
    let start = bytes.len();
    bytes.resize(start + size_of_val(words), 0);
    bytes[start..].as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    bytes
}

pub(crate) fn words(bytes: &[u8]) -> Option<Vec<u32>> {
    let (words, rest) = bytes.as_chunks();
    rest.is_empty().then(|| words.iter().copied().map(u32::from_le_bytes).collect())
}
