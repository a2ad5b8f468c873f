//! Creating, joining and reading studies.

use std::collections::BTreeMap;

use table::{OutOfRange, Pseudonyms, Schema, Table};

use super::{
    Client,
    lookup::{is_meant, only},
};
use crate::error::{Error, Result, require};
use crate::events::Observer;
use crate::pseudonyms::ObliviousPrf;
use protocol::{
    Digest, Fingerprint, Kind, Owner, Signed, StudyId, StudySecret, StudySummary, UploadId, limits, now,
    owner::{Directory, check_text},
    pseudonym::PseudonymKey,
    random,
    study::{Charter, Departure, Membership, Server, Servers, StudyRecord, StudyView},
    upload::{Manifest, Outline},
};
use serde::Serialize;

/// Withdrawn rows explain a member's IDs only up to this many times its present rows. Otherwise uploading a list and
/// withdrawing it would hide a test of that list.
const MOST_REPLACEMENTS: usize = 3;

/// What a new study's charter may state besides its name and schema. None of it can change later.
#[derive(Clone, Debug, Default)]
pub struct StudyOptions {
    /// What the study is for, in a sentence or a paragraph.
    pub purpose: Option<String>,
    /// When both servers destroy its uploads, results and kept models, in seconds since 1970.
    pub ends_at: Option<i64>,
    /// The organisation that runs the trust agent.
    pub trust_agent_operator: Option<String>,
    /// The organisation that runs the cloud.
    pub cloud_operator: Option<String>,
}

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
    /// The members' part in its row pseudonyms.
    pub secret: StudySecret,
    /// Its present members.
    pub members: Vec<Owner>,
    /// Those who have left or were removed.
    pub departures: Vec<Departure>,
    /// The uploads that a job can use, oldest first.
    pub uploads: Vec<Upload>,
    pub(crate) view: StudyView,
    pub(crate) directory: Directory,
    ids: BTreeMap<Fingerprint, usize>,
    oblivious_prf: Option<ObliviousPrf>,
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
    /// The name of a present or former member.
    pub fn organisation(&self, member: Fingerprint) -> &str {
        self.directory.get(member).map_or("an unknown owner", |owner| &owner.organisation)
    }

    /// What its creator signed.
    pub fn charter(&self) -> &Charter {
        self.view.membership.charter.claimed()
    }

    /// Whether its end has come.
    pub fn has_ended(&self) -> bool {
        self.charter().ends_at.is_some_and(|end| end <= now())
    }

    pub(crate) fn require_not_ended(&self) -> Result<()> {
        require!(!self.has_ended(), "study {:?} has ended", self.name);
        Ok(())
    }

    /// For how many IDs a member has asked for pseudonyms, by the trust agent's count.
    pub fn ids_asked_by(&self, member: Fingerprint) -> usize {
        self.ids.get(&member).copied().unwrap_or(0)
    }

    /// Whether the trust agent has lost an upload's key in a restore. Its owner must upload again.
    pub fn is_lost(&self, upload: UploadId) -> bool {
        self.view.lost.contains(&upload)
    }

    /// What to do about each such upload.
    pub fn losses(&self) -> Vec<String> {
        let loss = |upload: &Upload| {
            format!(
                "upload {:.8} is of no use, since the trust agent was restored from a backup that lacks its key. {} \
                 must upload it again",
                upload.id,
                self.organisation(upload.owner)
            )
        };
        self.uploads.iter().filter(|upload| self.is_lost(upload.id)).map(loss).collect()
    }

    /// The ways in which a member, together with the cloud, might learn who is in another's table.
    pub fn warnings(&self) -> Vec<String> {
        if self.oblivious_prf.is_none() && self.schema.id().is_some() {
            let older = "this study's pseudonyms are of an older kind: a member who works with the cloud can test \
                         unseen whether an ID is in your table. In a new study, such tests are counted";
            return vec![older.into()];
        }
        // Where the ID tells a person's rows apart, a row needs a pseudonym for the person and one for the whole ID.
        let ids_per_row = 1 + usize::from(self.schema.key().person_columns < self.schema.key().columns.len());
        let warning = |(&member, &ids): (&Fingerprint, &usize)| {
            let rows_in = |manifests: &[Signed<Manifest>]| -> usize {
                let outlines = manifests.iter().map(|signed| &signed.claimed().outline);
                outlines.filter(|outline| outline.owner == member).map(|outline| outline.rows).sum()
            };
            let (name, rows, withdrawn) =
                (self.organisation(member), rows_in(&self.view.uploads), rows_in(&self.view.withdrawn));
            let explained = (rows + withdrawn).min(MOST_REPLACEMENTS * rows + rows);
            (ids > ids_per_row * explained && !self.has_ended()).then(|| {
                format!(
                    "{name} has asked for the pseudonyms of {ids} IDs, but has {rows} rows in the study, and \
                     {withdrawn} withdrawn. With the cloud's help it could test whether those IDs are in another \
                     table, so ask why unless it is uploading just now"
                )
            })
        };
        self.ids.iter().filter_map(warning).collect()
    }

    /// The pseudonyms of a table's rows. The `salt` is as for [`Pseudonyms::new`].
    ///
    /// The trust agent counts the table's IDs for all members to see, unless this owner has asked for just these before.
    pub fn pseudonyms(
        &self,
        table: &Table,
        salt: &[u8; 32],
        out_of_range: OutOfRange,
        observer: &dyn Observer,
    ) -> Result<Pseudonyms<'static>> {
        match (&self.oblivious_prf, self.schema.id()) {
            (Some(prf), Some(_)) => prf.of_table(table, &self.schema, salt, out_of_range, observer),
            _ => Ok(Pseudonyms::new(self.secret.expose(), salt)),
        }
    }
}

impl Client {
    /// Creates a study with this owner and `members`, and seals a fresh secret to each.
    pub fn create_study(&self, name: &str, schema: &Schema, members: &[Fingerprint]) -> Result<Study> {
        self.create_study_with(name, schema, members, &StudyOptions::default())
    }

    /// The same, with a purpose, an end or the servers' operators.
    pub fn create_study_with(
        &self,
        name: &str,
        schema: &Schema,
        members: &[Fingerprint],
        options: &StudyOptions,
    ) -> Result<Study> {
        let StudyOptions { purpose, ends_at, trust_agent_operator, cloud_operator } = options.clone();
        require!(ends_at.is_none_or(|end| end > now()), "the study's end must be in the future");
        let (secret, nonce) = (StudySecret::random(), Digest(random()));
        let key: Signed<PseudonymKey> = self.trust_agent.put(&format!("/v1/pseudonym-keys/{nonce}"), &())?;
        let key = key.by(self.trust_agent.key())?;
        Kind::BadSignature.unless(key.nonce == nonce, "the key for pseudonyms is that of another study")?;
        let servers = Servers {
            trust_agent: Server { key: self.trust_agent.key(), operator: trust_agent_operator },
            cloud: Server { key: self.cloud()?.key(), operator: cloud_operator },
            pseudonym_key: key.public_key.clone(),
        };
        let charter = Charter {
            nonce,
            creator: self.fingerprint(),
            name: name.into(),
            schema: schema.clone(),
            secret_commitment: secret.commitment(&nonce),
            servers: Some(servers),
            purpose,
            ends_at,
        };
        charter.check_texts().map_err(Error::invalid)?;
        self.admit(Signed::new(&self.identity, charter), &secret, &[&[self.fingerprint()], members].concat())
    }

    /// Adds members. They get the models of later jobs only.
    pub fn invite(&self, study: &Study, members: &[Fingerprint]) -> Result<Study> {
        self.require_creator(study, "invite")?;
        self.admit(study.view.membership.charter.clone(), &study.secret, members)
    }

    pub(super) fn require_creator(&self, study: &Study, act: &str) -> Result<()> {
        let creator = study.organisation(study.creator);
        require!(study.creator == self.fingerprint(), "only the study's creator can {act} members. Ask {creator}");
        Ok(())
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
        let study = self.study(id)?;
        self.show_trust_agent(&study.view.membership).map(|()| study)
    }

    pub(super) fn show_trust_agent(&self, membership: &Membership) -> Result<()> {
        Ok(self.trust_agent.put(&format!("/v1/studies/{}", membership.charter.id()), membership)?)
    }

    /// The trust agent's record of a study. If it does not know this member yet, it is shown the invitations first.
    fn study_record(&self, membership: &Membership) -> Result<StudyRecord> {
        let id = membership.charter.id();
        let fetch = || self.trust_agent.get::<Signed<StudyRecord>>(&format!("/v1/studies/{id}"));
        let signed = match fetch() {
            Err(error) if error.kind() == Some(Kind::NotFound) => {
                self.show_trust_agent(membership)?;
                fetch()?
            }
            signed => signed?,
        };
        let record = signed.by(self.trust_agent.key())?;
        let is_fresh = record.study == id && record.issued_at.abs_diff(now()) <= limits::TOKEN_SECONDS.unsigned_abs();
        Kind::BadSignature.unless(is_fresh, "the trust agent's record of the study is stale")?;
        Ok(record.clone())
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

    /// Fetches a study from the cloud and its members' keys, departures and counts from the trust agent.
    pub fn study(&self, id: StudyId) -> Result<Study> {
        let view: StudyView = self.cloud()?.get(&format!("/v1/studies/{id}"))?;
        let Membership { charter, invitations } = &view.membership;
        Kind::BadSignature.unless(charter.id() == id, "the charter is that of another study")?;
        charter.claimed().require_servers(self.trust_agent.key(), self.cloud()?.key())?;
        let Charter { creator, name, schema, servers, .. } = charter.claimed().clone();
        let invited: Vec<_> = invitations.iter().map(|invitation| invitation.claimed().member).collect();
        let directory = self.trust_agent.look_up(&invited)?;
        let founder = directory.get(creator)?;
        // Whoever creates a study knows its secret, so that must not be the cloud.
        founder.require_once_activated()?;
        let members = charter.members(founder, invitations)?;

        let own = invitations.iter().map(Signed::claimed).find(|invitation| invitation.member == self.fingerprint());
        let own = own.ok_or_else(|| Kind::BadSignature.because("the study has no invitation for this owner"))?;
        let (digest, layout) = (charter.digest(), schema.layout());
        let upload = |signed: &Signed<Manifest>| {
            let manifest = directory.get(signed.claimed().outline.owner)?.once_signed(signed)?;
            Kind::BadSignature.unless(manifest.charter == digest, "an upload is for another study")?;
            manifest.outline.check(&layout).map(|()| Upload::from(&manifest.outline))
        };
        let mut uploads: Vec<_> = view.uploads.iter().map(upload).collect::<Result<_, _>>()?;
        view.withdrawn.iter().try_for_each(|signed| upload(signed).map(drop))?;
        let secret = charter.secret(&self.identity, own)?;

        let StudyRecord { departures, ids, .. } = self.study_record(&view.membership)?;
        // The cloud could hide a member who has asked for pseudonyms by leaving its invitation out.
        let unlisted = ids.keys().copied().chain(departures.iter().map(|signed| signed.claimed().member));
        let unlisted: Vec<_> = unlisted.filter(|member| !members.contains(member)).collect();
        let directory = match &unlisted[..] {
            [] => directory,
            _ => self.trust_agent.look_up(&[invited, unlisted].concat())?,
        };
        let departure = |signed: &Signed<Departure>| {
            let departure = *signed.check(directory.get(signed.claimed().by)?, creator)?;
            Kind::BadSignature.unless(departure.study == id, "a departure is from another study").map(|()| departure)
        };
        let departures: Vec<_> = departures.iter().map(departure).collect::<Result<_, _>>()?;
        let stays = |member: &Fingerprint| departures.iter().all(|departure| departure.member != *member);
        uploads.retain(|upload| stays(&upload.owner));
        let members = members.into_iter().filter(stays).map(|member| directory.get(member).cloned());
        let oblivious_prf = servers.map(|servers| {
            ObliviousPrf::new(self.trust_agent.clone(), &self.identity, id, servers.pseudonym_key, &secret)
        });
        Ok(Study {
            members: members.collect::<Result<_, _>>()?,
            id,
            name,
            schema,
            creator,
            secret,
            departures,
            uploads,
            view,
            directory,
            ids,
            oblivious_prf,
        })
    }
}
