//! Level 1: vectors that can be added, scaled and multiplied once.

use std::fmt;

use ark_bls12_381::Fr;
use ark_ff::AdditiveGroup;

use crate::encoding::{Frame, encode, framed};
use crate::error::Error;
use crate::group::{Group, add_generator_multiples};
use crate::kernel::codec::Source;

/// One or more encrypted vectors of the same length, each under randomness of its own.
#[derive(Clone, PartialEq, Eq)]
pub struct Ciphertext<G: Group> {
    pub(crate) slots: usize,
    /// For each vector, `[r]` and then its slots.
    pub(crate) points: Vec<G::Point>,
}

/// The vector of the point at an index, and its slot unless it is the randomness.
pub(crate) fn place(index: usize, slots: usize) -> (usize, Option<usize>) {
    (index / (slots + 1), (index % (slots + 1)).checked_sub(1))
}

impl<G: Group> Ciphertext<G> {
    /// The number of vectors.
    pub fn vectors(&self) -> usize {
        self.points.len() / (self.slots + 1)
    }

    /// The values in each vector.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Adds the plaintexts, one to one. Both must be under the same key.
    pub fn add(&self, other: &Self) -> Result<Self, Error> {
        if (self.slots, self.vectors()) != (other.slots, other.vectors()) {
            return Err(Error::Shape("a sum needs as many vectors and slots on both sides"));
        }
        let mut sum = self.clone();
        G::add(&mut sum.points, &other.points);
        Ok(sum)
    }

    /// Multiplies every plaintext by `factor`.
    pub fn scale(&self, factor: i128) -> Self {
        let mut scaled = self.clone();
        G::scale(&mut scaled.points, factor);
        scaled
    }

    /// Multiplies by a plain matrix: vector j of the result is the sum over k of `weights[k][j]` times vector k.
    ///
    /// The result's randomness is the same sum, so rerandomise it before the key holder sees it.
    pub fn combine(&self, weights: &[i64], outputs: usize) -> Result<Self, Error> {
        if outputs == 0 || self.vectors().checked_mul(outputs) != Some(weights.len()) {
            return Err(Error::Shape("there must be a row of weights for each vector"));
        }
        Ok(Self { slots: self.slots, points: G::combine(&self.points, self.slots + 1, weights, outputs) })
    }

    /// Some of the vectors.
    pub fn part(&self, vectors: std::ops::Range<usize>) -> Result<Self, Error> {
        if vectors.is_empty() || vectors.end > self.vectors() {
            return Err(Error::Shape("a part needs one or more of the vectors"));
        }
        Ok(Self {
            slots: self.slots,
            points: self.points[vectors.start * (self.slots + 1)..vectors.end * (self.slots + 1)].into(),
        })
    }

    /// Adds `values`, given vector by vector, to the plaintexts.
    ///
    /// The randomness stays as it was, so whoever sees both ciphertexts can test guesses at `values`.
    pub fn add_plain(&self, values: &[i128]) -> Result<Self, Error> {
        self.clone().with_plain(values)
    }

    /// [`Self::add_plain`] in place, which leaves no copy of an encryption of zeros behind.
    pub(crate) fn with_plain(mut self, values: &[i128]) -> Result<Self, Error> {
        if values.len() != self.slots * self.vectors() {
            return Err(Error::Shape("there must be one value for each slot of each vector"));
        }
        add_generator_multiples::<G>(&mut self.points, |at| match place(at, self.slots) {
            (vector, Some(slot)) => Fr::from(values[vector * self.slots + slot]),
            (_, None) => Fr::ZERO,
        });
        Ok(self)
    }

    /// The length of the encoding of so many vectors and slots.
    pub const fn encoded_len(vectors: usize, slots: usize) -> usize {
        framed(vectors * (slots + 1) * G::POINT_BYTES)
    }

    /// The versioned encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let length = self.points.len() * G::POINT_BYTES;
        encode(G::CIPHERTEXT_KIND, [self.vectors(), self.slots], length, |body| G::write(&self.points, body))
    }

    /// Reads [`Self::to_bytes`], checking that every point is canonical, on the curve and in the subgroup.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes, Source::Untrusted)
    }

    /// Reads bytes that the caller wrote and has authenticated, without the subgroup check, which is most of the cost.
    pub fn from_trusted_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes, Source::Trusted)
    }

    /// Reads untrusted bytes without the subgroup check, for a ciphertext that leaves only through a pairing, as in
    /// [`Blinded`](crate::Blinded).
    ///
    /// Every point is checked to be on its curve. In G1, its part outside the subgroup is then a multiple of the
    /// group's order, which any pairing maps to one. In G2, the pairing makes the check itself, at almost no cost.
    pub fn from_bytes_to_pair(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes, Source::Trusted)
    }

    fn decode(bytes: &[u8], source: Source) -> Result<Self, Error> {
        let frame = Frame::open(bytes, &[G::CIPHERTEXT_KIND])?;
        let [vectors, slots] = frame.sizes;
        Ok(Self { slots, points: G::read(frame.body(vectors, slots + 1, G::POINT_BYTES)?, source)? })
    }
}

impl<G: Group> fmt::Debug for Ciphertext<G> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = formatter.debug_struct("Ciphertext");
        shown.field("vectors", &self.vectors()).field("slots", &self.slots).finish_non_exhaustive()
    }
}
