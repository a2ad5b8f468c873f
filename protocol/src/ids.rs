//! Identifiers and byte strings, with their text forms.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use utoipa::ToSchema;

use crate::problem::{Kind, Problem};

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    bytes
}

/// Serde through `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($name:ty $(, $parameter:ident: $bound:path)?) => {
        impl$(<$parameter: $bound>)? serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de $(, $parameter: $bound)?> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal, $pattern:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
        #[schema(value_type = String, pattern = $pattern)]
        pub struct $name(pub [u8; $bytes]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Problem;

            fn from_str(text: &str) -> Result<Self, Problem> {
                hex::FromHex::from_hex(text)
                    .map(Self)
                    .map_err(|_| Kind::Malformed.because(format!("{} is {} hexadecimal digits", $what, 2 * $bytes)))
            }
        }

        serde_as_text!($name);
    };
}

hex_id! {
    /// Names an owner or a service: a hash of its first public keys.
    Fingerprint, 16, "^[0-9a-fA-F]{32}$", "a fingerprint"
}
hex_id! {
    /// Names a study: the start of its charter's digest.
    StudyId, 16, "^[0-9a-fA-F]{32}$", "a study ID"
}
hex_id! {
    /// Names an upload. Its owner draws it at random.
    UploadId, 16, "^[0-9a-fA-F]{32}$", "an upload ID"
}
hex_id! {
    /// Names a job: the start of the digest of its terms.
    JobId, 16, "^[0-9a-fA-F]{32}$", "a job ID"
}
hex_id! {
    /// Names a run of a job: the start of a digest of the job and both servers' seeds.
    RunId, 16, "^[0-9a-fA-F]{32}$", "a run ID"
}
hex_id! {
    /// Names one version of a model: the start of its offer's digest.
    ModelId, 16, "^[0-9a-fA-F]{32}$", "a model ID"
}
hex_id! {
    /// A BLAKE3 hash, or as many random bytes.
    Digest, 32, "^[0-9a-fA-F]{64}$", "a digest"
}

impl Digest {
    /// Hashes `parts` so that no other purpose, and no other division into parts, gives the same digest.
    pub fn of(purpose: &str, parts: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("blindprop digest v1");
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        Self(hasher.finalize().into())
    }

    pub(crate) fn prefix(&self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[index])
    }
}

/// Bytes that travel as unpadded base64url.
#[derive(Clone, Debug, PartialEq, Eq, ToSchema)]
#[schema(value_type = String)]
pub struct Blob(pub Vec<u8>);

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(&self.0))
    }
}

impl FromStr for Blob {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        URL_SAFE_NO_PAD.decode(text).map(Self).map_err(|_| Kind::Malformed.because("expected unpadded base64url"))
    }
}

serde_as_text!(Blob);
