//! Owners as the trust agent's register knows them.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    identity::{Identity, PublicKeys},
    ids::Fingerprint,
    limits,
    problem::{Kind, Problem},
    signed::{Signed, Statement, statements},
};

statements!(
    Profile = "profile",
    Succession = "succession",
    KeyChain = "key-chain",
    RegisterEntries = "register-extract"
);

/// Checks a name that other people will read.
pub fn check_text(what: &str, text: &str) -> Result<(), Problem> {
    check_line(what, text, limits::TEXT_CHARS)
}

pub(crate) fn check_line(what: &str, text: &str, most: usize) -> Result<(), Problem> {
    let fits = !text.trim().is_empty() && text.chars().count() <= most && !text.contains(table::user_text::is_steering);
    Kind::Malformed.unless(fits, format!("the {what} must be one line of 1 to {most} characters"))
}

/// What an owner says about itself on registering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The name that other members see.
    pub organisation: String,
    /// How the administrator, and nobody else, can reach it.
    pub contact: String,
}

impl Profile {
    /// Checks both fields.
    pub fn check(&self) -> Result<(), Problem> {
        check_text("organisation", &self.organisation)?;
        check_text("contact", &self.contact)
    }
}

/// The administrator's decision on an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Registered, and not yet decided on.
    Pending,
    /// May use both services.
    Active,
    /// Turned down.
    Rejected,
    /// Shut out until reinstated.
    Suspended,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One key naming the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Succession {
    /// Whose keys these are.
    pub owner: Fingerprint,
    /// The keys that take over.
    pub next: PublicKeys,
}

/// All the keys an owner has had. Each signed the next, so no server can add one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyChain {
    /// The keys that the fingerprint is a hash of.
    pub first: PublicKeys,
    /// The rotations, oldest first.
    pub successions: Vec<Signed<Succession>>,
}

impl KeyChain {
    /// Checks each link.
    pub fn check(&self) -> Result<(), Problem> {
        let rotations = format!("keys can be rotated {} times", limits::ROTATIONS);
        Kind::OverLimit.unless(self.successions.len() <= limits::ROTATIONS, rotations)?;
        self.all().zip(&self.successions).try_for_each(|(keys, succession)| {
            let owner = succession.by(keys.fingerprint())?.owner;
            Kind::BadSignature.unless(owner == self.first.fingerprint(), "a key was handed over for another owner")
        })
    }

    /// Every key, oldest first.
    pub fn all(&self) -> impl Iterator<Item = &PublicKeys> {
        [&self.first].into_iter().chain(self.successions.iter().map(|succession| &succession.claimed().next))
    }

    /// Whether it begins with all the keys of `earlier`.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.all().take(earlier.all().count()).eq(earlier.all())
    }

    /// The keys in use.
    pub fn current(&self) -> &PublicKeys {
        self.all().last().unwrap_or(&self.first)
    }

    /// The statement, if any of these keys signed it.
    pub(crate) fn once_signed<'a, T: Statement>(&self, signed: &'a Signed<T>) -> Result<&'a T, Problem> {
        signed.by(self.all().find(|keys| *keys == signed.signer()).unwrap_or(self.current()).fingerprint())
    }
}

impl Identity {
    /// The proof that the current keys belong to the fingerprint.
    pub fn key_chain(&self) -> KeyChain {
        let (owner, generations) = (self.fingerprint(), self.generations());
        let hand_over = |pair: &[Self]| Signed::new(&pair[0], Succession { owner, next: pair[1].public_keys() });
        KeyChain { first: generations[0].public_keys(), successions: generations.windows(2).map(hand_over).collect() }
    }
}

/// An entry of the register.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    /// Its name.
    pub organisation: String,
    /// Whether it may take part.
    pub standing: Standing,
    /// Its keys.
    pub keys: KeyChain,
}

impl Owner {
    /// The owner's fingerprint.
    pub fn id(&self) -> Fingerprint {
        self.keys.first.fingerprint()
    }

    /// The statement, if this owner signed it with any key it has had. For records that outlive a rotation.
    pub fn once_signed<'a, T: Statement>(&self, signed: &'a Signed<T>) -> Result<&'a T, Problem> {
        self.keys.once_signed(signed)
    }

    /// The statement, if this owner signed it with its current key. For anything that grants a right.
    pub fn signs<'a, T: Statement>(&self, signed: &'a Signed<T>) -> Result<&'a T, Problem> {
        signed.by(self.keys.current().fingerprint())
    }

    /// Fails unless the administrator has let the owner in at some time. Anyone can register, the cloud too.
    pub fn require_once_activated(&self) -> Result<(), Problem> {
        let was_activated = matches!(self.standing, Standing::Active | Standing::Suspended);
        Kind::NotActive.unless(was_activated, format!("{self} was never activated"))
    }

    /// Fails unless the owner is active.
    pub fn require_active(&self) -> Result<(), Problem> {
        let standing = match self.standing {
            Standing::Active => return Ok(()),
            Standing::Pending => "is not activated yet",
            Standing::Rejected => "was rejected",
            Standing::Suspended => "is suspended",
        };
        Err(Kind::NotActive.because(format!("{self} {standing}. Ask the trust agent's administrator")))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.organisation, self.id())
    }
}

/// Entries of the register, as the trust agent signs them. Unknown fingerprints are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterEntries {
    /// When it was made.
    pub issued_at: i64,
    /// The entries.
    pub owners: Vec<Owner>,
}

/// Owners whose key chains have been checked, by fingerprint.
#[derive(Clone, Debug, Default)]
pub struct Directory(BTreeMap<Fingerprint, Owner>);

impl Directory {
    /// Checks each owner's keys and name.
    pub fn new(owners: impl IntoIterator<Item = Owner>) -> Result<Self, Problem> {
        let checked = |owner: Owner| {
            check_text("organisation", &owner.organisation)?;
            owner.keys.check().map(|()| (owner.id(), owner))
        };
        owners.into_iter().map(checked).collect::<Result<_, _>>().map(Self)
    }

    /// The owner with this fingerprint.
    pub fn get(&self, id: Fingerprint) -> Result<&Owner, Problem> {
        self.0.get(&id).ok_or_else(|| Kind::NotFound.because(format!("no owner is registered as {id}")))
    }

    /// Every owner.
    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.0.values()
    }
}
