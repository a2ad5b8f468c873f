//! The keys of an owner or a service: Ed25519 to sign, and HPKE (X25519, HKDF-SHA256, AES-256-GCM) to receive secrets.

use std::{fmt, path::Path, str::FromStr};

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable, aead::AesGcm256, kdf::HkdfSha256};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    error::Error,
    ids::{Blob, Digest, Fingerprint, random, serde_as_text},
    problem::{Kind, Problem},
    secret_file,
};

type X25519 = hpke::kem::X25519HkdfSha256;

const KEY_PREFIX: &str = "blindprop1-";
const FILE_FORMAT: &str = "blindprop-key-v1";

/// A verifying key and a sealing key. The text form is what the registration page takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKeys {
    verifying: [u8; 32],
    sealing: [u8; 32],
}

impl PublicKeys {
    /// The hash of both keys.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(Digest::of("fingerprint", &[&self.verifying, &self.sealing]).prefix())
    }

    /// Encrypts `secret` to the holder of these keys, who must name the same `context` to open it.
    pub fn seal(&self, context: &Digest, secret: &[u8]) -> Result<Blob, Problem> {
        let sealed = <X25519 as Kem>::PublicKey::from_bytes(&self.sealing).and_then(|key| {
            hpke::single_shot_seal::<AesGcm256, HkdfSha256, X25519>(&OpModeS::Base, &key, &context.0, secret, &[])
        });
        let (encapsulated, ciphertext) =
            sealed.map_err(|_| Kind::Malformed.because(format!("{} has an unusable key", self.fingerprint())))?;
        Ok(Blob([&encapsulated.to_bytes()[..], &ciphertext].concat()))
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &Signature) -> bool {
        VerifyingKey::from_bytes(&self.verifying).is_ok_and(|key| key.verify_strict(message, signature).is_ok())
    }
}

impl fmt::Display for PublicKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The checksum turns a slip in copying into an error, where it would otherwise register a stranger's key.
        write!(f, "{KEY_PREFIX}{}", Blob([&self.verifying[..], &self.sealing, &self.fingerprint().0[..2]].concat()))
    }
}

impl FromStr for PublicKeys {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let parse = || {
            let Blob(bytes) = text.strip_prefix(KEY_PREFIX)?.parse().ok()?;
            let (verifying, rest) = bytes.split_first_chunk()?;
            let (sealing, checksum) = rest.split_first_chunk()?;
            Some(Self { verifying: *verifying, sealing: *sealing })
                .filter(|keys| checksum == &keys.fingerprint().0[..2])
        };
        parse().ok_or_else(|| {
            Kind::Malformed.because(format!("this is not a public key: copy the whole line that starts {KEY_PREFIX}"))
        })
    }
}

serde_as_text!(PublicKeys);

#[derive(Clone)]
struct KeyPair {
    seed: Zeroizing<[u8; 32]>,
    signing: SigningKey,
    opening: <X25519 as Kem>::PrivateKey,
    public: PublicKeys,
}

impl KeyPair {
    fn derive(seed: Zeroizing<[u8; 32]>) -> Self {
        let signing = SigningKey::from_bytes(&Zeroizing::new(blake3::derive_key("blindprop signing v1", &*seed)));
        let (opening, sealing) =
            X25519::derive_keypair(&*Zeroizing::new(blake3::derive_key("blindprop sealing v1", &*seed)));
        let public = PublicKeys { verifying: signing.verifying_key().to_bytes(), sealing: sealing.to_bytes().into() };
        Self { seed, signing, opening, public }
    }
}

#[derive(Serialize, Deserialize)]
struct KeyFile<'a> {
    format: &'a str,
    fingerprint: Fingerprint,
    #[serde(borrow)]
    seeds: Vec<&'a str>,
}

/// Secret keys. Retired ones stay, to open what was sealed to them; only the newest signs.
#[derive(Clone)]
pub struct Identity {
    /// Oldest first, never empty.
    pairs: Vec<KeyPair>,
}

impl Identity {
    /// Draws new keys.
    pub fn generate() -> Self {
        Self { pairs: vec![KeyPair::derive(Zeroizing::new(random()))] }
    }

    /// The same identity with a new current key.
    pub fn rotated(&self) -> Self {
        Self { pairs: [self.pairs.clone(), Self::generate().pairs].concat() }
    }

    /// This identity as it was before each of its rotations, newest first.
    pub fn before_rotations(&self) -> impl Iterator<Item = Self> {
        (1..self.pairs.len()).rev().map(|pairs| Self { pairs: self.pairs[..pairs].to_vec() })
    }

    /// The name under which others know this identity. Rotation does not change it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.pairs[0].public.fingerprint()
    }

    /// The current public keys.
    pub fn public_keys(&self) -> PublicKeys {
        self.current().public
    }

    /// Each key pair as an identity of its own, oldest first. There is at least one.
    pub(crate) fn generations(&self) -> Vec<Self> {
        self.pairs.iter().map(|pair| Self { pairs: vec![pair.clone()] }).collect()
    }

    /// Opens what [`PublicKeys::seal`] made for any of this identity's keys.
    pub fn open(&self, context: &Digest, sealed: &Blob) -> Result<Zeroizing<Vec<u8>>, Problem> {
        let open = |pair: &KeyPair| {
            let (encapsulated, ciphertext) = sealed.0.split_at_checked(32)?;
            let encapsulated = Deserializable::from_bytes(encapsulated).ok()?;
            let open = hpke::single_shot_open::<AesGcm256, HkdfSha256, X25519>;
            open(&OpModeR::Base, &pair.opening, &encapsulated, &context.0, ciphertext, &[]).ok()
        };
        let secret = self.pairs.iter().rev().find_map(open).map(Zeroizing::new);
        secret.ok_or_else(|| Kind::BadEnvelope.because("a secret was not sealed to this key"))
    }

    /// A symmetric key for `purpose` that only this identity can derive.
    pub fn derive_key(&self, purpose: &str) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(blake3::keyed_hash(&self.pairs[0].seed, purpose.as_bytes()).into())
    }

    /// Reads a key file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::decode(&secret_file::read(path)?).ok_or_else(|| {
            Error::Invalid(format!(
                "{} is damaged, or is not a key file that this release can read. Restore it from a backup",
                path.display()
            ))
        })
    }

    /// Writes a key file that only its owner can read, and refuses to overwrite one.
    pub fn save_new(&self, path: &Path) -> Result<(), Error> {
        secret_file::create(path, &self.encode())
    }

    /// Overwrites the key file after a rotation.
    pub fn save_rotated(&self, path: &Path) -> Result<(), Error> {
        secret_file::replace(path, &self.encode())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Signature {
        self.current().signing.sign(message)
    }

    fn current(&self) -> &KeyPair {
        &self.pairs[self.pairs.len() - 1]
    }

    /// The contents of a key file.
    pub fn encode(&self) -> Zeroizing<Vec<u8>> {
        let seeds: Vec<_> = self.pairs.iter().map(|pair| Zeroizing::new(hex::encode(&pair.seed[..]))).collect();
        let seeds = seeds.iter().map(|seed| seed.as_str()).collect();
        Zeroizing::new(crate::to_json(&KeyFile { format: FILE_FORMAT, fingerprint: self.fingerprint(), seeds }))
    }

    /// Reads the contents of a key file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let file: KeyFile = serde_json::from_slice(bytes).ok()?;
        let derive = |seed: &&str| hex::FromHex::from_hex(seed).ok().map(Zeroizing::new).map(KeyPair::derive);
        let pairs: Vec<_> = file.seeds.iter().map(derive).collect::<Option<_>>()?;
        (file.format == FILE_FORMAT && pairs.first()?.public.fingerprint() == file.fingerprint)
            .then_some(Self { pairs })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({})", self.fingerprint())
    }
}
