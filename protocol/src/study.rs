//! Studies: a charter that fixes the schema, an invitation for each member, and departures.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use table::Schema;
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    identity::Identity,
    ids::{Blob, Digest, Fingerprint, StudyId, UploadId, random},
    limits,
    owner::{KeyChain, Owner, check_line, check_text},
    problem::{Kind, Problem},
    signed::{Signed, statements},
    upload::Manifest,
};

statements!(Charter = "charter", Invitation = "invitation", Departure = "departure", StudyRecord = "study-record");

/// The members' part in a study's row pseudonyms. No server has it.
#[derive(Clone)]
pub struct StudySecret(Zeroizing<[u8; 32]>);

impl StudySecret {
    /// Draws a secret.
    pub fn random() -> Self {
        Self::from_bytes(random())
    }

    fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// The secret itself.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    /// What the charter with this nonce says of the secret.
    pub fn commitment(&self, nonce: &Digest) -> Digest {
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
    /// A charter from before 0.3 names no servers, and its pseudonyms follow from the study secret alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub servers: Option<Servers>,
    /// What the study is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// When both servers destroy what they hold of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_at: Option<i64>,
}

/// The only two servers that a study may use.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Servers {
    /// The trust agent.
    pub trust_agent: Server,
    /// The cloud.
    pub cloud: Server,
    /// The public key of the trust agent's part in the [pseudonyms](crate::pseudonym).
    pub pseudonym_key: Blob,
}

/// One of a study's servers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// The fingerprint of its key.
    pub key: Fingerprint,
    /// Who runs it, as the creator states.
    pub operator: Option<String>,
}

impl Charter {
    /// Checks the texts, which other people will read.
    pub fn check_texts(&self) -> Result<(), Problem> {
        check_text("study's name", &self.name)?;
        self.purpose.iter().try_for_each(|purpose| check_line("study's purpose", purpose, limits::PURPOSE_CHARS))?;
        let servers = self.servers.iter().flat_map(|servers| [&servers.trust_agent, &servers.cloud]);
        servers.flat_map(|server| &server.operator).try_for_each(|operator| check_text("server's operator", operator))
    }

    /// Fails if the charter names other servers than these.
    pub fn require_servers(&self, trust_agent: Fingerprint, cloud: Fingerprint) -> Result<(), Problem> {
        let Some(servers) = &self.servers else { return Ok(()) };
        let roles = [("trust agent", servers.trust_agent.key, trust_agent), ("cloud", servers.cloud.key, cloud)];
        roles.into_iter().try_for_each(|(role, named, found)| {
            let detail = format!("the study's charter names the {role} {named}, but this {role} has the key {found}");
            Kind::BadSignature.unless(named == found, detail)
        })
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
        charter.check_texts()?;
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

/// The word that an owner is no longer a member, and never will be again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Departure {
    /// The study.
    pub study: StudyId,
    /// Who departs.
    pub member: Fingerprint,
    /// Who signs: the member if it leaves, the study's creator if it is removed.
    pub by: Fingerprint,
}

impl Signed<Departure> {
    /// Checks that `signer` made the departure, with any key that it has had, and may do so in this `creator`'s study.
    pub fn check(&self, signer: &Owner, creator: Fingerprint) -> Result<&Departure, Problem> {
        self.check_by_keys(&signer.keys, creator)
    }

    /// The same, for a signer of whom only a checked chain of keys is known.
    pub fn check_by_keys(&self, signer: &KeyChain, creator: Fingerprint) -> Result<&Departure, Problem> {
        let Departure { member, by, .. } = *self.claimed();
        let may = by == signer.first.fingerprint() && (by == member || by == creator);
        Kind::Forbidden.unless(may, "only the member itself or the study's creator can end a membership")?;
        signer.once_signed(self)
    }

    /// Like [`Self::check`], for a departure that has yet to take effect, which needs the signer's current key.
    pub fn check_new(&self, signer: &Owner, creator: Fingerprint) -> Result<&Departure, Problem> {
        self.check(signer, creator).and(signer.signs(self))
    }
}

/// What the trust agent knows of a study and the cloud could hide. The trust agent signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StudyRecord {
    /// The study.
    pub study: StudyId,
    /// When the record was made.
    pub issued_at: i64,
    /// The signed departures.
    pub departures: Vec<Signed<Departure>>,
    /// For how many IDs each member has asked for pseudonyms.
    pub ids: BTreeMap<Fingerprint, usize>,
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
    /// Those of `uploads` whose keys the trust agent has lost in a restore. No job can use them.
    #[serde(default)]
    pub lost: Vec<UploadId>,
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
