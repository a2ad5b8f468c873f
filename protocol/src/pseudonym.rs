//! Row pseudonyms from a verifiable oblivious PRF: RFC 9497 in its VOPRF mode, with ristretto255 and SHA-512.
//!
//! The trust agent holds a key for each study and sees only blinded points. An input is a hash of an ID under the
//! study secret, so the key alone lets it test nothing, and a member gets one pseudonym for each point that it sends.

use std::io::Read;

use backprop::Pseudonym;
use serde::{Deserialize, Serialize};
use voprf::{BlindedElement, EvaluationElement, Group, Proof, Ristretto255, VoprfClient, VoprfServer};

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
pub struct Evaluator(VoprfServer<Ristretto255>);

impl Evaluator {
    /// Derives the key from a secret seed.
    pub fn new(seed: &[u8]) -> Result<Self, Problem> {
        Self::derive(seed, KEY_INFO)
    }

    fn derive(seed: &[u8], info: &[u8]) -> Result<Self, Problem> {
        let server = VoprfServer::new_from_seed(seed, info);
        server.map(Self).map_err(|_| Kind::Damaged.because("the seed gives no key for pseudonyms"))
    }

    /// The key against which members check the answers.
    pub fn public_key(&self) -> Blob {
        Blob(Ristretto255::serialize_elem(self.0.get_public_key()).to_vec())
    }

    /// A proof that the key was used, and then a point for each in the request.
    pub fn answer(&self, request: &[u8]) -> Result<Vec<u8>, Problem> {
        self.answer_with(request, stream(&random()))
    }

    fn answer_with(&self, request: &[u8], randomness: impl Read) -> Result<Vec<u8>, Problem> {
        let malformed = |_| Kind::Malformed.because("the request is not a list of ristretto255 points");
        let blinded = points(request, BlindedElement::deserialize).map_err(malformed)?;
        let answer = self.0.batch_blind_evaluate(&mut Generator(randomness), &blinded).map_err(malformed)?;
        Ok(answer.proof.serialize().into_iter().chain(answer.messages.iter().flat_map(|m| m.serialize())).collect())
    }
}

/// A member's side of one batch.
pub struct BlindedBatch<'a> {
    inputs: Vec<&'a [u8]>,
    blinds: Vec<VoprfClient<Ristretto255>>,
    request: Vec<u8>,
}

impl<'a> BlindedBatch<'a> {
    /// The same secret `seed` gives the same request, so it must never serve other inputs.
    pub fn new(inputs: impl IntoIterator<Item = &'a [u8]>, seed: &[u8; 32]) -> Result<Self, Problem> {
        Self::with(inputs.into_iter().collect(), stream(seed))
    }

    fn with(inputs: Vec<&'a [u8]>, randomness: impl Read) -> Result<Self, Problem> {
        let (mut generator, mut blinds, mut request) = (Generator(randomness), Vec::new(), Vec::new());
        for input in &inputs {
            let blinded = VoprfClient::<Ristretto255>::blind(input, &mut generator);
            let blinded = blinded.map_err(|_| Kind::Malformed.because("an ID cannot be blinded"))?;
            request.extend(blinded.message.serialize());
            blinds.push(blinded.state);
        }
        Ok(Self { inputs, blinds, request })
    }

    /// What to send to the trust agent.
    pub fn request(&self) -> &[u8] {
        &self.request
    }

    /// Checks the answer's proof against the charter's key, and returns a pseudonym for each input.
    pub fn finish(self, answer: &[u8], public_key: &Blob) -> Result<Vec<Pseudonym>, Problem> {
        let finish = || -> voprf::Result<_> {
            let (proof, evaluated) = answer.split_at_checked(PROOF_BYTES).ok_or(voprf::Error::Deserialization)?;
            let (proof, evaluated) = (Proof::deserialize(proof)?, points(evaluated, EvaluationElement::deserialize)?);
            let key = Ristretto255::deserialize_elem(&public_key.0)?;
            VoprfClient::batch_finalize(&self.inputs, &self.blinds, &evaluated, &proof, key)?
                .map(|output| output.map(|output| std::array::from_fn(|index| output[index])))
                .collect()
        };
        finish().map_err(|_| Kind::BadSignature.because("the pseudonyms were not made with the study's key"))
    }
}

fn points<T>(bytes: &[u8], decode: fn(&[u8]) -> voprf::Result<T>) -> voprf::Result<Vec<T>> {
    bytes.chunks(POINT_BYTES).map(decode).collect()
}

fn stream(seed: &[u8; 32]) -> impl Read + use<> {
    blake3::Hasher::new_keyed(seed).finalize_xof()
}

/// Gives `voprf` its randomness from an endless stream.
struct Generator<R>(R);

impl<R: Read> rand_core::RngCore for Generator<R> {
    fn next_u32(&mut self) -> u32 {
        rand_core::impls::next_u32_via_fill(self)
    }

    fn next_u64(&mut self) -> u64 {
        rand_core::impls::next_u64_via_fill(self)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.read_exact(bytes).expect("the stream has no end");
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand_core::Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}

impl<R: Read> rand_core::CryptoRng for Generator<R> {}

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
