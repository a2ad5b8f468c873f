//! Row pseudonyms from a verifiable oblivious PRF: RFC 9497 in its VOPRF mode, with ristretto255 and SHA-512.
//!
//! The trust agent holds a key for each study and sees only blinded points. An input is a hash of an ID under the
//! study secret, so the key alone lets it test nothing, and a member gets one pseudonym for each point that it sends.

use std::io::Read;

use backprop::Pseudonym;
use curve25519_dalek::{
    RistrettoPoint as Point, Scalar,
    ristretto::CompressedRistretto,
    traits::{IsIdentity, VartimeMultiscalarMul},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha512};
use zeroize::Zeroizing;

use crate::{
    ids::{Blob, Digest, random},
    problem::{Kind, Problem},
    signed::statements,
};

statements!(PseudonymKey = "pseudonym-key");

/// The IDs in one request. The last batch of a list may have fewer.
pub const BATCH_IDS: usize = 1024;
/// The size of a blinded ID, and of its answer.
pub const POINT_BYTES: usize = 32;
const PROOF_BYTES: usize = 64;
const KEY_INFO: &[u8] = b"blindprop v1 row pseudonyms";

/// The public half of the key that the trust agent made for a new study.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PseudonymKey {
    /// The nonce of the study's charter.
    pub nonce: Digest,
    /// The key.
    pub public_key: Blob,
}

/// The trust agent's side.
pub struct Evaluator(Zeroizing<Scalar>);

impl Evaluator {
    /// Derives the key from a secret seed.
    pub fn new(seed: &[u8]) -> Result<Self, Problem> {
        Self::derive(seed, KEY_INFO)
    }

    fn derive(seed: &[u8], info: &[u8]) -> Result<Self, Problem> {
        let key = hash_to_scalar(b"DeriveKeyPair", &Zeroizing::new([seed, &framed(&[info]), &[0]].concat()));
        Kind::Damaged.unless(key != Scalar::ZERO, "the seed gives no key for pseudonyms").map(|()| Self(key.into()))
    }

    /// The key against which members check the answers.
    pub fn public_key(&self) -> Blob {
        Blob(encode(&Point::mul_base(&self.0)).into())
    }

    /// A proof that the key was used, and then a point for each in the request.
    pub fn answer(&self, request: &[u8]) -> Result<Vec<u8>, Problem> {
        self.answer_with(request, stream(&random()))
    }

    fn answer_with(&self, request: &[u8], mut randomness: impl Read) -> Result<Vec<u8>, Problem> {
        let malformed = || Kind::Malformed.because("the request is not a list of ristretto255 points");
        let (blinded, Blob(key)) = (points(request).ok_or_else(malformed)?, self.public_key());
        let evaluated: Vec<u8> = blinded.iter().flat_map(|point| encode(&(point * *self.0))).collect();
        let sum = Point::vartime_multiscalar_mul(weights(&key, request, &evaluated), &blinded);
        let nonce = Zeroizing::new(draw(&mut randomness));
        let challenge = challenge(&key, [sum, sum * *self.0, Point::mul_base(&nonce), sum * *nonce]);
        Ok([challenge.as_bytes(), (*nonce - challenge * *self.0).as_bytes(), &evaluated[..]].concat())
    }
}

/// A member's side of one batch.
pub struct BlindedBatch<'a> {
    inputs: Vec<&'a [u8]>,
    blinds: Zeroizing<Vec<Scalar>>,
    request: Vec<u8>,
}

impl<'a> BlindedBatch<'a> {
    /// The same secret `seed` gives the same request, so it must never serve other inputs.
    pub fn new(inputs: impl IntoIterator<Item = &'a [u8]>, seed: &[u8; 32]) -> Result<Self, Problem> {
        Self::with(inputs.into_iter().collect(), stream(seed))
    }

    fn with(inputs: Vec<&'a [u8]>, mut randomness: impl Read) -> Result<Self, Problem> {
        Kind::Malformed.unless(inputs.iter().all(|input| input.len() <= u16::MAX.into()), "an ID cannot be blinded")?;
        let blinds: Vec<_> = inputs.iter().map(|_| draw(&mut randomness)).collect();
        let blind =
            |(input, blind): (&&[u8], _)| encode(&(Point::from_uniform_bytes(&expand(b"HashToGroup-", input)) * blind));
        Ok(Self { request: inputs.iter().zip(&blinds).flat_map(blind).collect(), inputs, blinds: blinds.into() })
    }

    /// What to send to the trust agent.
    pub fn request(&self) -> &[u8] {
        &self.request
    }

    /// Checks the answer's proof against the charter's key, and returns a pseudonym for each input.
    pub fn finish(self, answer: &[u8], Blob(key): &Blob) -> Result<Vec<Pseudonym>, Problem> {
        let finish = || {
            let (proof, rest) =
                answer.split_at_checked(PROOF_BYTES).filter(|(_, rest)| rest.len() == self.request.len())?;
            let scalar = |bytes: &[u8]| Scalar::from_canonical_bytes(bytes.try_into().ok()?).into_option();
            let (claimed, response, evaluated) = (scalar(&proof[..32])?, scalar(&proof[32..])?, points(rest)?);
            let weights = weights(key, &self.request, rest);
            let [sum, image] =
                [&points(&self.request)?, &evaluated].map(|all| Point::vartime_multiscalar_mul(&weights, all));
            let first = Point::mul_base(&response) + point(key)? * claimed;
            let output = |((input, blind), point): ((&&[u8], &Scalar), &Point)| {
                let hash =
                    Sha512::digest([&framed(&[input, &encode(&(point * blind.invert()))])[..], b"Finalize"].concat());
                std::array::from_fn(|index| hash[index])
            };
            (claimed == challenge(key, [sum, image, first, sum * response + image * claimed]))
                .then(|| self.inputs.iter().zip(&*self.blinds).zip(&evaluated).map(output).collect())
        };
        finish().ok_or_else(|| Kind::BadSignature.because("the pseudonyms were not made with the study's key"))
    }
}

const CONTEXT: &[u8] = b"OPRFV1-\x01-ristretto255-SHA512";

fn encode(point: &Point) -> [u8; POINT_BYTES] {
    point.compress().0
}

fn point(bytes: &[u8]) -> Option<Point> {
    CompressedRistretto(bytes.try_into().ok()?).decompress().filter(|point| !point.is_identity())
}

fn points(bytes: &[u8]) -> Option<Vec<Point>> {
    bytes.chunks(POINT_BYTES).map(point).collect()
}

/// Each part after its length.
fn framed(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u16).to_be_bytes(), *part].concat()).collect()
}

/// `expand_message_xmd` of RFC 9380, for one block.
fn expand(purpose: &[u8], message: &[u8]) -> [u8; 64] {
    let tag = [purpose, CONTEXT, &[(purpose.len() + CONTEXT.len()) as u8]].concat();
    let first = Sha512::new().chain_update([0; 128]).chain_update(message).chain_update([0, 64, 0]).chain_update(&tag);
    Sha512::new().chain_update(first.finalize()).chain_update([1]).chain_update(tag).finalize().into()
}

fn hash_to_scalar(purpose: &[u8], message: &[u8]) -> Scalar {
    Scalar::from_bytes_mod_order_wide(&expand(purpose, message))
}

/// The weights of the sums that one proof covers, by section 2.2.1.
fn weights(key: &[u8], blinded: &[u8], evaluated: &[u8]) -> Vec<Scalar> {
    let seed = framed(&[&Sha512::digest(framed(&[key, &[b"Seed-", CONTEXT].concat()]))]);
    let weight = |(index, (blinded, evaluated)): (usize, _)| {
        let message = [&seed[..], &(index as u16).to_be_bytes(), &framed(&[blinded, evaluated]), b"Composite"];
        hash_to_scalar(b"HashToScalar-", &message.concat())
    };
    blinded.chunks(POINT_BYTES).zip(evaluated.chunks(POINT_BYTES)).enumerate().map(weight).collect()
}

fn challenge(key: &[u8], points: [Point; 4]) -> Scalar {
    let [a, b, c, d] = points.map(|point| encode(&point));
    hash_to_scalar(b"HashToScalar-", &[&framed(&[key, &a, &b, &c, &d])[..], b"Challenge"].concat())
}

fn draw(randomness: &mut impl Read) -> Scalar {
    let mut bytes = Zeroizing::new([0; 64]);
    randomness.read_exact(&mut *bytes).expect("the stream has no end");
    Scalar::from_bytes_mod_order_wide(&bytes)
}

fn stream(seed: &[u8; 32]) -> impl Read + use<> {
    blake3::Hasher::new_keyed(seed).finalize_xof()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(parts: &[&str]) -> Vec<u8> {
        hex::decode(parts.concat()).unwrap()
    }

    /// A scalar is drawn as 64 bytes and reduced, so these bytes draw the given ones.
    fn drawing(scalars: &[&str]) -> impl Read + use<> {
        std::io::Cursor::new(scalars.iter().flat_map(|scalar| bytes(&[scalar, &"00".repeat(32)])).collect::<Vec<_>>())
    }

    #[test]
    fn it_gives_the_batch_of_rfc_9497_appendix_a_1_2_3() {
        let evaluator = Evaluator::derive(&[0xa3; 32], b"test key").unwrap();
        let key = evaluator.public_key();
        assert_eq!(key.0, bytes(&["c803e2cc6b05fc15064549b5920659ca4a77b2cca6f04f6b357009335476ad4e"]));
        let blinds = [
            "64d37aed22a27f5191de1c1d69fadb899d8862b58eb4220029e036ec4c1f6706",
            "222a5e897cf59db8145db8d16e597e8facb80ae7d4e26d9881aa6f61d645fc0e",
        ];
        let batch = BlindedBatch::with(vec![&[0], &[0x5a; 17]], drawing(&blinds)).unwrap();
        let blinded = [
            "863f330cc1a1259ed5a5998a23acfd37fb4351a793a5b3c090b642ddc439b945",
            "90a0145ea9da29254c3a56be4fe185465ebb3bf2a1801f7124bbbadac751e654",
        ];
        assert_eq!(batch.request(), bytes(&blinded));
        let nonce = drawing(&["419c4f4f5052c53c45f3da494d2b67b220d02118e0857cdbcf037f9ea84bbe0c"]);
        let answer = evaluator.answer_with(batch.request(), nonce).unwrap();
        let proof_and_points = [
            "cc203910175d786927eeb44ea847328047892ddf8590e723c37205cb74600b0a",
            "5ab5337c8eb4ceae0494c2cf89529dcf94572ed267473d567aeed6ab873dee08",
            "aa8fa048764d5623868679402ff6108d2521884fa138cd7f9c7669a9a014267e",
            "cc5ac221950a49ceaa73c8db41b82c20372a4c8d63e5dded2db920b7eee36a2a",
        ];
        assert_eq!(answer, bytes(&proof_and_points));
        let outputs = bytes(&["b58cfbe118e0cb94d79b5fd6a6dafb98", "8a9a2f3c7f085b65933594309041fc18"]);
        assert_eq!(batch.finish(&answer, &key).unwrap().as_flattened(), outputs);
    }

    #[test]
    fn another_key_or_a_damaged_message_is_refused() {
        let [evaluator, other] = [1, 2].map(|seed| Evaluator::new(&[seed; 32]).unwrap());
        let batch = |seed| BlindedBatch::new([&b"one"[..], b"two"], &[seed; 32]).unwrap();
        let finish = |seed, answer: &[u8]| batch(seed).finish(answer, &evaluator.public_key());
        let [answer, second] = [3, 4].map(|seed| evaluator.answer(batch(seed).request()).unwrap());
        assert_ne!(batch(3).request(), batch(4).request());
        assert_eq!(finish(3, &answer).unwrap(), finish(4, &second).unwrap());

        assert!(finish(3, &other.answer(batch(3).request()).unwrap()).is_err());
        for length in [0, PROOF_BYTES, PROOF_BYTES + POINT_BYTES, answer.len() - 1] {
            assert!(finish(3, &answer[..length]).is_err());
        }
        for request in [&[0; POINT_BYTES][..], &[0xff; POINT_BYTES], &batch(3).request()[..40]] {
            assert!(evaluator.answer(request).is_err());
        }
    }
}
