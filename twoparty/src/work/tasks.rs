//! The three kinds of task: how each runs, how it is cut, and its bytes.
//!
//! A task is a version, a kind, and fields that each begin with their length in four bytes, little-endian.

use std::ops::Range;

use bgn::{Blinded, Ciphertext, G1, G2, Group, Gt, Landmark, PublicKey, Walk};

use crate::oprf::Table;
use crate::{Error, Result};

pub const VERSION: u8 = 1;
pub const MULTIPLY: u8 = 1;
pub const PAIR: u8 = 2;
pub const WALK: u8 = 3;

/// More than all the headers and lengths in a task.
const HEADER_BYTES: usize = 128;
const MALFORMED_ANSWER: Error = Error::Malformed("answer from a worker");

/// A task is a row of units, of which any run is a task too.
pub struct Size {
    pub units: usize,
    /// The fewest units that are worth a worker of their own.
    pub least_units: usize,
    pub unit_bytes: usize,
    pub fixed_bytes: usize,
}

pub trait Task {
    type Output: Answer;

    fn run(&self) -> Result<Self::Output>;
    fn size(&self) -> Size;
    fn encode(&self, units: Range<usize>) -> Result<Vec<u8>>;
}

pub trait Answer: Sized {
    fn encode(&self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Result<Self>;
    /// Takes in the answer for the units that follow.
    fn join(self, next: Self) -> Result<Self>;
}

fn frame(kind: u8, fields: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![VERSION, kind];
    for field in fields {
        bytes.extend_from_slice(&(field.len() as u32).to_le_bytes());
        bytes.extend_from_slice(field);
    }
    bytes
}

/// What follows a task's version and kind.
pub fn fields(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let field;
        (field, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        fields.push(field);
    }
    Some(fields)
}

fn vector_bytes<G: Group>(slots: usize) -> usize {
    Ciphertext::<G>::encoded_len(1, slots) - Ciphertext::<G>::encoded_len(0, slots)
}

/// One tile of a product, blinded. Its units are the terms of the inner sum.
pub struct Multiply<'a> {
    pub left_key: &'a PublicKey<G1>,
    pub right_key: &'a PublicKey<G2>,
    pub left: &'a Ciphertext<G1>,
    pub right: &'a Ciphertext<G2>,
}

impl Task for Multiply<'_> {
    type Output = Blinded;

    fn run(&self) -> Result<Blinded> {
        Ok(Blinded::product(self.left_key, self.right_key, self.left, self.right)?)
    }

    fn size(&self) -> Size {
        let both = |left, right| vector_bytes::<G1>(left) + vector_bytes::<G2>(right);
        Size {
            units: self.left.vectors().max(self.right.vectors()),
            // Each piece pays for blinding and final exponentiations of its own.
            least_units: 32,
            unit_bytes: both(self.left.slots(), self.right.slots()),
            fixed_bytes: HEADER_BYTES + both(self.left_key.slots(), self.right_key.slots()),
        }
    }

    fn encode(&self, terms: Range<usize>) -> Result<Vec<u8>> {
        let (left, right) = (self.left.part(terms.clone())?.to_bytes(), self.right.part(terms)?.to_bytes());
        Ok(frame(MULTIPLY, &[&self.left_key.to_bytes(), &self.right_key.to_bytes(), &left, &right]))
    }
}

/// An upload's cells, blinded and paired into GT. Its units are vectors.
pub struct Pair<'a> {
    pub key: &'a PublicKey<G1>,
    pub cells: &'a Ciphertext<G1>,
}

impl Task for Pair<'_> {
    type Output = Blinded;

    fn run(&self) -> Result<Blinded> {
        Ok(Blinded::paired(self.key, self.cells)?)
    }

    fn size(&self) -> Size {
        Size {
            units: self.cells.vectors(),
            least_units: 4,
            // The answer is the larger by far, so it sets the size.
            unit_bytes: (self.cells.slots() + 1) * Gt::BYTES,
            fixed_bytes: HEADER_BYTES + vector_bytes::<G1>(self.key.slots()),
        }
    }

    fn encode(&self, vectors: Range<usize>) -> Result<Vec<u8>> {
        Ok(frame(PAIR, &[&self.key.to_bytes(), &self.cells.part(vectors)?.to_bytes()]))
    }
}

/// The cloud's walks from some entries, which are its units.
pub struct Wave<'a> {
    pub bound: u64,
    pub entries: &'a [Gt],
}

impl Wave<'_> {
    /// The answer, at a length that follows from the task's shape. The trust agent could work out the number of
    /// candidates for every plaintext, so whoever carries the answer must not see it.
    ///
    /// An entry's N candidates and its table of M words have E\[2^N\] <= 2^(M - 60). By Markov's inequality k entries
    /// so have at most k (M - 60) + 60 candidates, except with probability 2^-60.
    pub fn padded_answer(&self) -> Result<Vec<u8>> {
        const SPARE: usize = Table::SPARE_WORDS;
        let (entries, mut answer) = (self.entries.len(), self.run()?.encode());
        let most = entries * (Walk::new(self.bound)?.table_words() - SPARE) + SPARE;
        answer.resize(answer.len().max(entries * size_of::<u32>() + most * LANDMARK_BYTES), 0);
        Ok(answer)
    }
}

impl Task for Wave<'_> {
    type Output = Vec<Vec<Landmark>>;

    fn run(&self) -> Result<Self::Output> {
        Ok(Walk::new(self.bound)?.candidates(self.entries))
    }

    fn size(&self) -> Size {
        Size { units: self.entries.len(), least_units: 64, unit_bytes: Gt::BYTES, fixed_bytes: HEADER_BYTES }
    }

    fn encode(&self, entries: Range<usize>) -> Result<Vec<u8>> {
        Ok(frame(WALK, &[&self.bound.to_le_bytes(), &Gt::list_to_bytes(&self.entries[entries])]))
    }
}

impl Answer for Blinded {
    fn encode(&self) -> Vec<u8> {
        self.to_bytes()
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_trusted_bytes(bytes)?)
    }

    fn join(self, next: Self) -> Result<Self> {
        Ok(Blinded::join(self, next)?)
    }
}

/// Each entry's list is a field of keys and offsets, little-endian. No list is empty, so empty fields are padding.
impl Answer for Vec<Vec<Landmark>> {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.iter().map(|list| 4 + list.len() * LANDMARK_BYTES).sum());
        for list in self {
            bytes.extend_from_slice(&((list.len() * LANDMARK_BYTES) as u32).to_le_bytes());
            for Landmark { key, offset } in list {
                bytes.extend_from_slice(&key.to_le_bytes());
                bytes.extend_from_slice(&offset.to_le_bytes());
            }
        }
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let landmark = |bytes: &[u8]| {
            let (key, offset) = bytes.split_first_chunk()?;
            Some(Landmark { key: u128::from_le_bytes(*key), offset: i64::from_le_bytes(offset.try_into().ok()?) })
        };
        let list = |field: &[u8]| field.chunks(LANDMARK_BYTES).map(landmark).collect::<Option<Vec<_>>>();
        fields(bytes)
            .and_then(|fields| fields.into_iter().filter(|field| !field.is_empty()).map(list).collect())
            .ok_or(MALFORMED_ANSWER)
    }

    fn join(mut self, next: Self) -> Result<Self> {
        self.extend(next);
        Ok(self)
    }
}

const LANDMARK_BYTES: usize = size_of::<u128>() + size_of::<i64>();
