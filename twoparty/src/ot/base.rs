//! Random transfers from Diffie-Hellman on ristretto255 (Chou and Orlandi, 2015).
//!
//! The sender offers `A = aG`. The chooser answers `B = bG`, or `bG + A` to choose the second key. The two keys are
//! hashes of `aB` and `a(B - A)`, and the chooser knows `bA`, which is one of them.

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::{RistrettoPoint, Scalar};
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::link::{Link, number};
use crate::{Error, Result};

/// The transfers in one call: one for each bit of an extension's secret.
pub const COUNT: usize = 128;
const POINT_BYTES: usize = 32;

fn random_scalar() -> Zeroizing<Scalar> {
    let mut wide = Zeroizing::new([0; 64]);
    rand::fill(&mut wide[..]);
    Zeroizing::new(Scalar::from_bytes_mod_order_wide(&wide))
}

fn point(bytes: &[u8; POINT_BYTES]) -> Result<(CompressedRistretto, RistrettoPoint)> {
    let encoded = CompressedRistretto(*bytes);
    Ok((encoded, encoded.decompress().ok_or(Error::Malformed("point in a base transfer"))?))
}

fn key(index: usize, offer: &CompressedRistretto, answer: &CompressedRistretto, shared: RistrettoPoint) -> u128 {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("Blindprop 1 base transfer"));
    hasher.update(&[index as u8]).update(offer.as_bytes()).update(answer.as_bytes());
    number(&hasher.update(shared.compress().as_bytes()).finalize().as_bytes()[..16])
}

/// Both keys of each transfer.
pub fn send(link: &mut Link<'_>) -> Result<Zeroizing<Vec<[u128; 2]>>> {
    let secret = random_scalar();
    let offer = RistrettoPoint::mul_base(&secret);
    let (encoded_offer, between_keys) = (offer.compress(), offer * *secret);
    link.write(encoded_offer.as_bytes());
    let mut keys = Zeroizing::new(vec![[0; 2]; COUNT]);
    let answers = link.read(COUNT * POINT_BYTES)?.as_chunks().0;
    keys.par_iter_mut().zip(answers).enumerate().try_for_each(|(index, (keys, answer))| {
        let (encoded, answer) = point(answer)?;
        let first = answer * *secret;
        *keys = [first, first - between_keys].map(|shared| key(index, &encoded_offer, &encoded, shared));
        Ok::<_, Error>(())
    })?;
    Ok(keys)
}

/// The key that each bit of `choices` selects.
pub fn choose(link: &mut Link<'_>, choices: u128) -> Result<Zeroizing<Vec<u128>>> {
    let (encoded_offer, offer) = point(&link.read_array()?)?;
    let transfer = |(index, message): (usize, &mut [u8])| {
        let secret = random_scalar();
        let first = RistrettoPoint::mul_base(&secret);
        let answer = [first, first + offer][(choices >> index & 1) as usize].compress();
        message.copy_from_slice(answer.as_bytes());
        key(index, &encoded_offer, &answer, offer * *secret)
    };
    Ok(Zeroizing::new(link.space(COUNT * POINT_BYTES).par_chunks_mut(POINT_BYTES).enumerate().map(transfer).collect()))
}
