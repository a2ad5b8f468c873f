//! Creating, joining and reading studies.

use table::Schema;

use super::{
    Client,
    lookup::{is_meant, only},
};
use crate::error::{Error, Result};
use protocol::{
    Fingerprint, Kind, Owner, Signed, Standing, StudyId, StudySecret, StudySummary, UploadId,
    owner::{Directory, check_text},
    study::{Charter, Membership, StudyView},
    upload::{Manifest, Outline},
};
use serde::Serialize;

/// A study whose charter, members and uploads have been verified.
#[derive(Clone, Debug)]
pub struct Study {
    /// Its ID.
    pub id: StudyId,
    /// Its name.
    pub name: String,
    /// The public columns.
    pub schema: Schema,
    /// The member who invites the others.
    pub creator: Fingerprint,
    /// The key of its row pseudonyms.
    pub secret: StudySecret,
    /// Its members.
    pub members: Vec<Owner>,
    /// The uploads that a job can use, oldest first.
    pub uploads: Vec<Upload>,
    pub(crate) view: StudyView,
    pub(crate) directory: Directory,
}

/// What members know of a finished upload.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Upload {
    /// Its ID.
    pub id: UploadId,
    /// Its owner.
    pub owner: Fingerprint,
    /// Ascending positions in the schema's layout.
    pub columns: Vec<usize>,
    /// The number of rows.
    pub rows: usize,
}

impl From<&Outline> for Upload {
    fn from(outline: &Outline) -> Self {
        Self { id: outline.id, owner: outline.owner, columns: outline.columns.clone(), rows: outline.rows }
    }
}

impl Study {
    /// A member's name.
    pub fn organisation(&self, member: Fingerprint) -> &str {
        self.directory.get(member).map_or("an unknown owner", |owner| &owner.organisation)
    }
}

impl Client {
    /// Creates a study with this owner and `members`, and seals a fresh secret to each.
    pub fn create_study(&self, name: &str, schema: &Schema, members: &[Fingerprint]) -> Result<Study> {
        self.create_study_under(name, schema, &StudySecret::random(), members)
    }

    /// The same under a chosen `secret`, for runs that must be repeatable.
    pub fn create_study_under(
        &self,
        name: &str,
        schema: &Schema,
        secret: &StudySecret,
        members: &[Fingerprint],
    ) -> Result<Study> {
        check_text("study's name", name).map_err(Error::invalid)?;
        let charter = Signed::new(&self.identity, Charter::new(self.fingerprint(), name, schema, secret));
        self.admit(charter, secret, &[&[self.fingerprint()], members].concat())
    }

    /// Adds members. They get the models of later jobs only.
    pub fn invite(&self, study: &Study, members: &[Fingerprint]) -> Result<Study> {
        if study.creator != self.fingerprint() {
            let creator = study.organisation(study.creator);
            return Err(Error::Invalid(format!("only the study's creator can invite members. Ask {creator}")));
        }
        self.admit(study.view.membership.charter.clone(), &study.secret, members)
    }

    fn admit(&self, charter: Signed<Charter>, secret: &StudySecret, members: &[Fingerprint]) -> Result<Study> {
        let directory = self.trust_agent.look_up(members)?;
        let invite = |&member| {
            let member = directory.get(member).map_err(Error::invalid)?;
            Ok(Signed::new(&self.identity, charter.invitation(member, secret)?))
        };
        let invitations = members.iter().map(invite).collect::<Result<_>>()?;
        let id = charter.id();
        self.cloud()?.put::<()>(&format!("/v1/studies/{id}"), &Membership { charter, invitations })?;
        self.study(id)
    }

    /// The studies that this owner is a member of, oldest first.
    pub fn studies(&self) -> Result<Vec<StudySummary>> {
        let studies: Vec<StudySummary> = self.cloud()?.get("/v1/studies")?;
        studies.iter().try_for_each(|study| check_text("study's name", &study.name))?;
        Ok(studies)
    }

    /// The study with this name, or whose ID starts like this.
    pub fn find_study(&self, wanted: &str) -> Result<Study> {
        let matches = |id: StudyId, name: &str| is_meant(wanted, id, name);
        let listed = self.studies()?.into_iter().filter(|study| matches(study.id, &study.name));
        let study = self.study(only("study", wanted, listed.map(|study| study.id).collect())?)?;
        Kind::BadSignature.unless(matches(study.id, &study.name), "the study's charter gives it another name")?;
        Ok(study)
    }

    /// Fetches a study from the cloud and its members' keys from the trust agent.
    pub fn study(&self, id: StudyId) -> Result<Study> {
        let view: StudyView = self.cloud()?.get(&format!("/v1/studies/{id}"))?;
        let Membership { charter, invitations } = &view.membership;
        Kind::BadSignature.unless(charter.id() == id, "the charter is that of another study")?;
        let Charter { creator, name, schema, .. } = charter.claimed().clone();
        let invited: Vec<_> = invitations.iter().map(|invitation| invitation.claimed().member).collect();
        let directory = self.trust_agent.look_up(&invited)?;
        let founder = directory.get(creator)?;
        // Anyone can register, the cloud too, and whoever creates a study knows its secret.
        let was_activated = matches!(founder.standing, Standing::Active | Standing::Suspended);
        Kind::NotActive.unless(was_activated, format!("the study's creator, {founder}, was never activated"))?;
        let members = charter.members(founder, invitations)?;

        let own = invitations.iter().map(Signed::claimed).find(|invitation| invitation.member == self.fingerprint());
        let own = own.ok_or_else(|| Kind::BadSignature.because("the study has no invitation for this owner"))?;
        let (digest, layout) = (charter.digest(), schema.layout());
        let upload = |signed: &Signed<Manifest>| {
            let manifest = directory.get(signed.claimed().outline.owner)?.once_signed(signed)?;
            Kind::BadSignature.unless(manifest.charter == digest, "an upload is for another study")?;
            manifest.outline.check(&layout).map(|()| Upload::from(&manifest.outline))
        };
        Ok(Study {
            secret: charter.secret(&self.identity, own)?,
            members: members.iter().map(|&member| directory.get(member).cloned()).collect::<Result<_, _>>()?,
            uploads: view.uploads.iter().map(upload).collect::<Result<_, _>>()?,
            id,
            name,
            schema,
            creator,
            view,
            directory,
        })
    }
}
