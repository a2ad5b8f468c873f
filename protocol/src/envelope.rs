//! AES-256-GCM under a random nonce, bound to the place where the contents belong.

use aes_gcm::{
    Aes256Gcm, KeyInit,
    aead::{Aead, Payload},
};
use zeroize::Zeroizing;

use crate::{
    ids::{Digest, random},
    problem::{Kind, Problem},
};

const VERSION: u8 = 1;
const NONCE_BYTES: usize = 12;

/// How much longer an envelope is than its contents.
pub const OVERHEAD: usize = 1 + NONCE_BYTES + 16;

/// A key for envelopes.
pub struct EnvelopeKey(Aes256Gcm);

impl EnvelopeKey {
    /// Takes 32 secret bytes.
    pub fn new(key: &[u8]) -> Result<Self, Problem> {
        Aes256Gcm::new_from_slice(key).map(Self).map_err(|_| Kind::BadEnvelope.because("an AES key is 32 bytes"))
    }

    /// Version, nonce, ciphertext and tag.
    pub fn wrap(&self, place: &Digest, contents: &[u8]) -> Vec<u8> {
        let nonce = random::<NONCE_BYTES>();
        let ciphertext = self.0.encrypt(&nonce.into(), Payload { msg: contents, aad: &place.0 });
        [&[VERSION][..], &nonce, &ciphertext.expect("contents are far below GCM's 64 GiB")].concat()
    }

    /// The contents, if the envelope is intact and was made for this place.
    pub fn open(&self, place: &Digest, envelope: &[u8]) -> Result<Zeroizing<Vec<u8>>, Problem> {
        let open = || {
            let (nonce, ciphertext) = envelope.strip_prefix(&[VERSION])?.split_first_chunk::<NONCE_BYTES>()?;
            self.0.decrypt(nonce.into(), Payload { msg: ciphertext, aad: &place.0 }).ok()
        };
        open()
            .map(Zeroizing::new)
            .ok_or_else(|| Kind::BadEnvelope.because("the envelope was altered or belongs elsewhere"))
    }
}
