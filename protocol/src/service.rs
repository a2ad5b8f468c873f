//! How a service introduces itself, and how callers sign in.

use serde::{Deserialize, Serialize};

pub use crate::role::Role;
use crate::{
    clocks,
    identity::Identity,
    ids::Fingerprint,
    limits::TOKEN_SECONDS,
    now,
    owner::Owner,
    problem::{Kind, Problem},
    signed::{Signed, statements},
};

statements!(Introduction = "introduction", Token = "token");

/// The version of the HTTP API.
pub const PROTOCOL: u32 = 2;
/// The release. The two services must run the same one, since they compute in lockstep.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What a service says about itself. Later releases may add fields, so that a mismatch can always be explained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Introduction {
    /// Which service it is.
    pub role: Role,
    /// Its [`PROTOCOL`].
    pub protocol: u32,
    /// Its [`RELEASE`].
    pub release: String,
    /// The other service that it works with.
    pub partner: Option<Fingerprint>,
    /// What its clock shows.
    pub time: Option<i64>,
}

/// A bearer token. The caller signs it itself, which proves that it holds its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// The caller.
    pub sub: Fingerprint,
    /// The one service that may accept it.
    pub aud: Fingerprint,
    /// When it expires.
    pub exp: i64,
}

impl Token {
    /// A token for `audience`. It lasts half the time allowed, which tolerates a clock that is off either way.
    pub fn issue(caller: &Identity, audience: Fingerprint) -> Signed<Self> {
        Signed::new(caller, Self { sub: caller.fingerprint(), aud: audience, exp: now() + TOKEN_SECONDS / 2 })
    }
}

impl Signed<Token> {
    /// Checks signature, audience and time. [`Signed::check_signer`] must follow.
    pub fn check(&self, audience: Fingerprint) -> Result<(), Problem> {
        let token =
            self.by(self.signer().fingerprint()).map_err(|cause| Kind::Unauthenticated.because(cause.detail))?;
        Kind::Unauthenticated.unless(token.aud == audience, "the token is for another service")?;
        let valid = (now()..=now() + TOKEN_SECONDS).contains(&token.exp);
        let lead = clocks::difference(token.exp.saturating_sub(now() + TOKEN_SECONDS / 2));
        Kind::Clock.unless(valid, format!("its caller's clock is {lead} its own. Set the one that is wrong"))
    }

    /// Checks that the signer is the current key of `subject`, the register's entry for the token's subject.
    pub fn check_signer(&self, subject: &Owner) -> Result<(), Problem> {
        let detail =
            format!("this is not the current key of {subject}. Use the newest key file, or finish rotating it");
        Kind::Unauthenticated.unless(subject.keys.current() == self.signer(), detail)
    }
}
