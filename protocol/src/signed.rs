//! Signed statements, in the compact form of JSON Web Signature (RFC 7515) with Ed25519.
//!
//! The signed bytes are stored as they arrived, so nothing depends on how JSON is laid out.

use std::{fmt, str::FromStr};

use ed25519_dalek::Signature;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    identity::{Identity, PublicKeys},
    ids::{Blob, Digest, Fingerprint, serde_as_text},
    problem::{Kind, Problem},
    to_json,
};

const ALGORITHM: &str = "EdDSA";

/// Something that can be signed.
pub trait Statement: Serialize + DeserializeOwned {
    /// The name that is signed with it, so that no statement passes for one of another kind.
    const NAME: &'static str;
    /// Changes when the statement's meaning does.
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    alg: String,
    typ: String,
    kid: PublicKeys,
}

fn media_type<T: Statement>() -> String {
    format!("blindprop.{}.v{}", T::NAME, T::VERSION)
}

/// A statement with a signature that has yet to be checked.
#[derive(Clone, Debug)]
pub struct Signed<T> {
    message: String,
    signature: Signature,
    signer: PublicKeys,
    statement: T,
}

impl<T: Statement> Signed<T> {
    /// Signs with the identity's current key.
    pub fn new(identity: &Identity, statement: T) -> Self {
        let signer = identity.public_keys();
        let header = Header { alg: ALGORITHM.into(), typ: media_type::<T>(), kid: signer };
        let message = format!("{}.{}", Blob(to_json(&header)), Blob(to_json(&statement)));
        Self { signature: identity.sign(message.as_bytes()), message, signer, statement }
    }

    /// The statement as it claims to be: for finding out who should have signed it, or once that was checked.
    pub fn claimed(&self) -> &T {
        &self.statement
    }

    /// The keys that claim to have signed.
    pub fn signer(&self) -> &PublicKeys {
        &self.signer
    }

    /// The statement, if the keys with this fingerprint signed it.
    pub fn by(&self, fingerprint: Fingerprint) -> Result<&T, Problem> {
        if self.signer.fingerprint() == fingerprint && self.signer.has_signed(self.message.as_bytes(), &self.signature)
        {
            Ok(&self.statement)
        } else {
            Err(Kind::BadSignature.because(format!("the {} is not signed by the key {fingerprint}", T::NAME)))
        }
    }

    /// The hash of the statement, its kind and its signer.
    pub fn digest(&self) -> Digest {
        Digest::of("statement", &[self.message.as_bytes()])
    }
}

impl<T> fmt::Display for Signed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.message, Blob(self.signature.to_bytes().into()))
    }
}

impl<T: Statement> FromStr for Signed<T> {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let malformed =
            |cause: &dyn fmt::Display| Kind::Malformed.because(format!("not a signed {}: {cause}", T::NAME));
        let parts = text.rsplit_once('.').and_then(|(message, last)| Some((message, message.split_once('.')?, last)));
        let (message, (header, payload), signature) = parts.ok_or_else(|| malformed(&"expected three parts"))?;
        let header: Header = serde_json::from_slice(&header.parse::<Blob>()?.0).map_err(|cause| malformed(&cause))?;
        if header.alg != ALGORITHM || header.typ != media_type::<T>() {
            return Err(malformed(&"it is of another kind, or from another release"));
        }
        Ok(Self {
            message: message.into(),
            signature: Signature::from_slice(&signature.parse::<Blob>()?.0).map_err(|cause| malformed(&cause))?,
            signer: header.kid,
            statement: serde_json::from_slice(&payload.parse::<Blob>()?.0).map_err(|cause| malformed(&cause))?,
        })
    }
}

serde_as_text!(Signed<T>, T: Statement);

/// Declares the names under which statements are signed.
macro_rules! statements {
    ($($statement:ty = $name:literal),* $(,)?) => {
        $(impl $crate::Statement for $statement {
            const NAME: &'static str = $name;
        })*
    };
}
pub(crate) use statements;
