//! Keys, and encryption under them.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use ark_bls12_381::Fr;
use zeroize::Zeroizing;

use crate::ciphertext::{Ciphertext, place};
use crate::encoding::{Frame, encode};
use crate::error::Error;
use crate::group::{Group, build_once, generator_multiples};
use crate::kernel::codec::Source;
use crate::layout::Layout;
use crate::logarithm::logarithms;
use crate::pads::paired_pads;
use crate::seed::{Seed, random_scalars};

/// One secret a slot. It is wiped when dropped.
pub struct SecretKey<G> {
    secrets: Zeroizing<Vec<Fr>>,
    group: PhantomData<G>,
}

/// What anyone needs to encrypt and to blind. Its tables are built on first use, and clones share them.
pub struct PublicKey<G: Group> {
    points: Vec<G::Point>,
    table: Arc<OnceLock<G::Table>>,
}

/// The number of vectors that `values` make under a key with `available` slots.
fn count_vectors(values: &[i128], slots: usize, available: usize) -> Result<usize, Error> {
    if values.is_empty() || !values.len().is_multiple_of(slots) {
        return Err(Error::Shape("the values must make one or more whole vectors"));
    }
    check_slots(slots, available)?;
    Ok(values.len() / slots)
}

fn check_slots(needed: usize, available: usize) -> Result<(), Error> {
    if needed <= available { Ok(()) } else { Err(Error::TooFewSlots { needed, available }) }
}

impl<G: Group> SecretKey<G> {
    /// The key of `seed`. Its keys in the two groups are independent, and a short key is the start of a longer one.
    pub fn derive(seed: &Seed, slots: usize) -> Self {
        Self { secrets: seed.scalars(G::KEY_PURPOSE, slots), group: PhantomData }
    }

    /// The longest vector that the key can take.
    pub fn slots(&self) -> usize {
        self.secrets.len()
    }

    /// The matching public key.
    pub fn public_key(&self) -> PublicKey<G> {
        PublicKey { points: generator_multiples::<G>(self.slots(), |slot| self.secrets[slot]), table: Arc::default() }
    }

    /// Encrypts each run of `slots` values as a vector. This is faster than with the public key, and looks the same.
    pub fn encrypt(&self, values: &[i128], slots: usize) -> Result<Ciphertext<G>, Error> {
        let vectors = count_vectors(values, slots, self.slots())?;
        let randomness = random_scalars(vectors);
        let scalar = |at| match place(at, slots) {
            (vector, Some(slot)) => Fr::from(values[vector * slots + slot]) + randomness[vector] * self.secrets[slot],
            (vector, None) => randomness[vector],
        };
        Ok(Ciphertext { slots, points: generator_multiples::<G>(vectors * (slots + 1), scalar) })
    }

    /// The plaintexts, vector by vector, which must be within `bound` of zero.
    ///
    /// ```
    /// # use blindprop_bgn::{Error, G1, SecretKey, Seed};
    /// let key = SecretKey::<G1>::derive(&Seed::random(), 2);
    /// let sum = key.encrypt(&[5, -7], 2)?.scale(3).add_plain(&[100, 0])?;
    /// assert_eq!(key.decrypt(&sum, 1000)?, [115, -21]);
    /// assert_eq!(key.decrypt(&sum, 100), Err(Error::OutOfRange { index: 0, bound: 100 }));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn decrypt(&self, ciphertext: &Ciphertext<G>, bound: u64) -> Result<Vec<i64>, Error> {
        let secrets = self.secrets(ciphertext.slots)?;
        let layout = Layout::Paired { vectors: ciphertext.vectors(), slots: ciphertext.slots };
        let (border, entries) = layout.split(G::to_target(&ciphertext.points)?);
        logarithms(entries, paired_pads(&border, secrets), bound)
    }

    /// The secrets of the first `slots` slots.
    pub(crate) fn secrets(&self, slots: usize) -> Result<&[Fr], Error> {
        check_slots(slots, self.slots())?;
        Ok(&self.secrets[..slots])
    }
}

impl<G: Group> PublicKey<G> {
    /// The longest vector that the key can take.
    pub fn slots(&self) -> usize {
        self.points.len()
    }

    /// Encrypts each run of `slots` values as a vector.
    pub fn encrypt(&self, values: &[i128], slots: usize) -> Result<Ciphertext<G>, Error> {
        let vectors = count_vectors(values, slots, self.slots())?;
        self.add_zeros(Ciphertext { slots, points: vec![G::INFINITY; vectors * (slots + 1)] })?.with_plain(values)
    }

    /// The same plaintexts under fresh randomness, so that the result says nothing about how it was computed.
    pub fn rerandomise(&self, ciphertext: &Ciphertext<G>) -> Result<Ciphertext<G>, Error> {
        self.add_zeros(ciphertext.clone())
    }

    /// The points of a vector of zeros under the randomness 1, which hides nothing.
    pub(crate) fn public_zero(&self, slots: usize) -> Result<Vec<G::Point>, Error> {
        check_slots(slots, self.slots())?;
        Ok([&[G::generator()], &self.points[..slots]].concat())
    }

    /// Adds a fresh encryption of zeros.
    fn add_zeros(&self, mut target: Ciphertext<G>) -> Result<Ciphertext<G>, Error> {
        let (slots, randomness) = (target.slots, random_scalars(target.vectors()));
        check_slots(slots, self.slots())?;
        // The generator is the table's base 0, so that the long scalars are all in one pass.
        let table = build_once(&self.table, || G::key_table(&self.points));
        let mut terms = Zeroizing::new(Vec::with_capacity(target.points.len()));
        terms.extend(randomness.iter().flat_map(|&r| (0..=slots).map(move |base| (base, r))));
        G::add_multiples(&mut target.points, table, &terms);
        Ok(target)
    }

    /// The versioned encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(G::KEY_KIND, [1, self.slots()], self.slots() * G::POINT_BYTES, |body| G::write(&self.points, body))
    }

    /// Reads and validates [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let frame = Frame::open(bytes, &[G::KEY_KIND])?;
        let [1, slots] = frame.sizes else { return Err(G::KEY_KIND.malformed()) };
        let points = G::read(frame.body(1, slots, G::POINT_BYTES)?, Source::Untrusted)?;
        if points.contains(&G::INFINITY) {
            return Err(Error::WeakKey);
        }
        Ok(Self { points, table: Arc::default() })
    }
}

impl<G: Group> Clone for PublicKey<G> {
    fn clone(&self) -> Self {
        Self { points: self.points.clone(), table: self.table.clone() }
    }
}

impl<G: Group> PartialEq for PublicKey<G> {
    fn eq(&self, other: &Self) -> bool {
        self.points == other.points
    }
}

impl<G: Group> Eq for PublicKey<G> {}

impl<G: Group> fmt::Debug for PublicKey<G> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("PublicKey").field("slots", &self.slots()).finish_non_exhaustive()
    }
}

impl<G: Group> fmt::Debug for SecretKey<G> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SecretKey").field("slots", &self.slots()).finish_non_exhaustive()
    }
}
