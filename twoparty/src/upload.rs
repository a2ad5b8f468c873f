//! The chunks that owners upload.
//!
//! A chunk is a version byte and one level-1 ciphertext in G1. Each column's cells are cut into vectors of equal
//! length, the last filled up with zeros, and the columns follow each other. A cell's plaintext is its code, so one
//! slot hides both its value and whether it is there. A plaintext holds only one cell, because two 16-bit codes in one
//! would need a walk 256 times as long.

pub use backprop::CHUNK_ROWS;
use backprop::MAX_COLUMNS;
use backprop::arithmetic::UPLOAD_SLOTS;
use bgn::{Ciphertext, G1, PublicKey, SecretKey, Seed};
use zeroize::Zeroizing;

use crate::{Error, Result};

const VERSION: u8 = 1;
const MALFORMED: Error = Error::Malformed("chunk of an upload");

/// How a chunk's cells are laid out in its ciphertext.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    slots: usize,
    /// The slots of each column, padding included.
    pub column_length: usize,
    columns: usize,
}

impl Packing {
    pub fn new(rows: usize, columns: usize) -> Result<Self> {
        if !(1..=CHUNK_ROWS).contains(&rows) || !(1..=MAX_COLUMNS).contains(&columns) {
            return Err(MALFORMED);
        }
        let vectors = rows.div_ceil(UPLOAD_SLOTS);
        Ok(Self { slots: rows.div_ceil(vectors), column_length: rows.next_multiple_of(vectors), columns })
    }

    pub fn entries(self) -> usize {
        self.columns * self.column_length
    }

    pub fn read(self, chunk: &[u8], decode: fn(&[u8]) -> Result<Ciphertext<G1>, bgn::Error>) -> Result<Ciphertext<G1>> {
        let ciphertext = decode(chunk.strip_prefix(&[VERSION]).ok_or(MALFORMED)?)?;
        let fits = ciphertext.slots() == self.slots && ciphertext.vectors() * self.slots == self.entries();
        if fits { Ok(ciphertext) } else { Err(MALFORMED) }
    }
}

pub(crate) fn secret_key(seed: &Seed) -> SecretKey<G1> {
    SecretKey::derive(seed, UPLOAD_SLOTS)
}

/// The public key of the upload for which the trust agent stores this seed.
pub fn public_key(seed: &Seed) -> Vec<u8> {
    secret_key(seed).public_key().to_bytes()
}

/// Encrypts the chunks of one upload.
pub struct Encryptor(PublicKey<G1>);

impl Encryptor {
    /// Validates the upload's public key.
    pub fn new(public_key: &[u8]) -> Result<Self> {
        Ok(Self(PublicKey::from_bytes(public_key)?))
    }

    /// Encrypts the row-major codes of at most [`CHUNK_ROWS`] rows.
    pub fn encrypt(&self, codes: &[u16], columns: usize) -> Result<Vec<u8>> {
        let rows = codes.len().checked_div(columns).filter(|rows| rows * columns == codes.len()).ok_or(MALFORMED)?;
        let packing = Packing::new(rows, columns)?;
        let cell = |slot| codes.get(slot % packing.column_length * columns + slot / packing.column_length);
        let values: Vec<i128> = (0..packing.entries()).map(|slot| cell(slot).map_or(0, |&code| code.into())).collect();
        let ciphertext = self.0.encrypt(&Zeroizing::new(values), packing.slots)?;
        Ok([&[VERSION], &ciphertext.to_bytes()[..]].concat())
    }
}

/// Checks that a chunk has this shape and that every point in it is in the group.
pub fn check(chunk: &[u8], rows: usize, columns: usize) -> Result<()> {
    if chunk.len() > max_chunk_bytes(columns) {
        return Err(MALFORMED);
    }
    Packing::new(rows, columns)?.read(chunk, Ciphertext::from_bytes).map(drop)
}

/// No chunk with this many columns is longer.
pub fn max_chunk_bytes(columns: usize) -> usize {
    let vectors = columns.min(MAX_COLUMNS) * CHUNK_ROWS.div_ceil(UPLOAD_SLOTS);
    size_of_val(&VERSION) + Ciphertext::<G1>::encoded_len(vectors, UPLOAD_SLOTS)
}
