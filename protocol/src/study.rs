//! Studies: a charter that fixes the schema, and an invitation for each member.

use std::fmt;

use serde::{Deserialize, Serialize};
use table::Schema;
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    identity::Identity,
    ids::{Blob, Digest, Fingerprint, StudyId, random},
    owner::{Owner, check_text},
    problem::{Kind, Problem},
    signed::{Signed, statements},
    upload::Manifest,
};

statements!(Charter = "charter", Invitation = "invitation");

/// The key of a study's row pseudonyms. Members have it and no server does.
#[derive(Clone)]
pub struct StudySecret(Zeroizing<[u8; 32]>);

impl StudySecret {
    /// Draws a secret.
    pub fn random() -> Self {
        Self::from_bytes(random())
    }

    /// A chosen secret, for reproducible runs. Whoever can guess it can test row IDs against the pseudonyms.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// The secret itself.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    fn commitment(&self, nonce: &Digest) -> Digest {
        Digest::of("study secret commitment", &[&nonce.0, self.expose()])
    }
}

impl fmt::Debug for StudySecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StudySecret(..)")
    }
}

/// What the creator fixes for the life of a study.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charter {
    /// Makes the study unique.
    pub nonce: Digest,
    /// The only member who can invite others.
    pub creator: Fingerprint,
    /// The study's name.
    pub name: String,
    /// The public columns.
    pub schema: Schema,
    /// Lets each member see that it has the same secret as the others.
    pub secret_commitment: Digest,
}

impl Charter {
    /// A new study's charter.
    pub fn new(creator: Fingerprint, name: &str, schema: &Schema, secret: &StudySecret) -> Self {
        let nonce = Digest(random());
        Self { nonce, creator, name: name.into(), schema: schema.clone(), secret_commitment: secret.commitment(&nonce) }
    }
}

/// The creator's word that an owner is a member.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Invitation {
    /// The digest of the study's charter.
    pub charter: Digest,
    /// Who is invited.
    pub member: Fingerprint,
    /// The study secret, sealed to the member.
    pub secret: Blob,
}

impl Signed<Charter> {
    /// The study's ID.
    pub fn id(&self) -> StudyId {
        StudyId(self.digest().prefix())
    }

    /// Checks that `creator` made the charter and all of `invitations`, and returns those invited.
    pub fn members(&self, creator: &Owner, invitations: &[Signed<Invitation>]) -> Result<Vec<Fingerprint>, Problem> {
        let charter = creator.once_signed(self)?;
        Kind::BadSignature.unless(charter.creator == creator.id(), "the charter names another creator")?;
        check_text("study's name", &charter.name)?;
        let digest = self.digest();
        let member = |signed| {
            let invitation: &Invitation = creator.once_signed(signed)?;
            Kind::BadSignature.unless(invitation.charter == digest, "an invitation is for another study")?;
            Ok(invitation.member)
        };
        invitations.iter().map(member).collect()
    }

    /// Seals the study secret to `member`.
    pub fn invitation(&self, member: &Owner, secret: &StudySecret) -> Result<Invitation, Problem> {
        let secret = member.keys.current().seal(&self.secret_context(member.id()), secret.expose())?;
        Ok(Invitation { charter: self.digest(), member: member.id(), secret })
    }

    /// Opens the study secret and checks it against the charter.
    pub fn secret(&self, member: &Identity, invitation: &Invitation) -> Result<StudySecret, Problem> {
        let bytes = member.open(&self.secret_context(member.fingerprint()), &invitation.secret)?;
        let charter = self.claimed();
        (bytes[..].try_into().ok().map(StudySecret::from_bytes))
            .filter(|secret| secret.commitment(&charter.nonce) == charter.secret_commitment)
            .ok_or_else(|| Kind::BadEnvelope.because("the invitation holds another secret than the study's"))
    }

    fn secret_context(&self, member: Fingerprint) -> Digest {
        Digest::of("study secret", &[&self.digest().0, &member.0])
    }
}

/// A study and some of its members: all of them from the cloud, new ones from the creator.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Membership {
    /// The signed charter.
    #[schema(value_type = String)]
    pub charter: Signed<Charter>,
    /// A signed invitation for each member.
    #[schema(value_type = Vec<String>)]
    pub invitations: Vec<Signed<Invitation>>,
}

/// A study as the cloud shows it to a member.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StudyView {
    /// The charter and members.
    pub membership: Membership,
    /// The signed manifests of the finished uploads, oldest first.
    #[schema(value_type = Vec<String>)]
    pub uploads: Vec<Signed<Manifest>>,
    /// The signed manifests of withdrawn uploads, which past jobs may name.
    #[schema(value_type = Vec<String>)]
    pub withdrawn: Vec<Signed<Manifest>>,
}

/// A line in the list of an owner's studies.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StudySummary {
    /// The study.
    pub id: StudyId,
    /// Its name.
    pub name: String,
    /// Who created it.
    pub creator: Fingerprint,
}
