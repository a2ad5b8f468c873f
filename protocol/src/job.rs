//! Jobs: the terms that owners approve, the checks on them, and the shares that come out.

use std::{collections::BTreeSet, fmt};

use backprop::{Join, Progress, Settings};
use serde::{Deserialize, Serialize};
use twoparty::Tally;
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    identity::Identity,
    ids::{Blob, Digest, Fingerprint, JobId, StudyId, UploadId},
    owner::{Directory, Owner},
    problem::{Kind, Problem},
    signed::{Signed, statements},
    study::Membership,
    upload::{Manifest, Outline},
};

statements!(Terms = "job-terms", Approval = "approval", Release = "share");

/// Everything that an approval covers. The proposer signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    /// Makes the job unique, so that its approvals serve no other.
    pub nonce: Digest,
    /// The digest of the study's charter.
    pub charter: Digest,
    /// The member who proposes it.
    pub proposer: Fingerprint,
    /// The network and how it is trained.
    pub settings: Settings,
    /// Each upload with the digest of its manifest. Of several holders of a cell, the first wins.
    pub uploads: Vec<(UploadId, Digest)>,
    /// The members who get the model. One invited later does not.
    pub recipients: Vec<Fingerprint>,
}

impl Terms {
    /// The job's study.
    pub fn study(&self) -> StudyId {
        StudyId(self.charter.prefix())
    }
}

impl Signed<Terms> {
    /// The job's ID.
    pub fn id(&self) -> JobId {
        JobId(self.digest().prefix())
    }
}

/// An owner's consent to one job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The digest of the terms.
    pub terms: Digest,
    /// Who consents.
    pub owner: Fingerprint,
}

/// All the signed statements behind a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignedJob {
    /// The study.
    pub membership: Membership,
    /// The signed terms.
    #[schema(value_type = String)]
    pub terms: Signed<Terms>,
    /// The signed manifests, in the order of the terms.
    #[schema(value_type = Vec<String>)]
    pub manifests: Vec<Signed<Manifest>>,
    /// The signed approvals so far.
    #[schema(value_type = Vec<String>)]
    pub approvals: Vec<Signed<Approval>>,
}

impl SignedJob {
    /// Everyone whose register entry [`SignedJob::check`] needs.
    pub fn parties(&self) -> Vec<Fingerprint> {
        [&self.terms.claimed().recipients[..], &[self.membership.charter.claimed().creator]].concat()
    }

    /// The uploads, in the job's order.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> {
        self.manifests.iter().map(|manifest| &manifest.claimed().outline)
    }

    /// The owners who must approve.
    pub fn contributors(&self) -> BTreeSet<Fingerprint> {
        self.outlines().map(|outline| outline.owner).collect()
    }

    /// Checks every signature and that the statements fit together. Returns whose approvals are missing.
    pub fn check(&self, directory: &Directory) -> Result<BTreeSet<Fingerprint>, Problem> {
        let Membership { charter, invitations } = &self.membership;
        let members = charter.members(directory.get(charter.claimed().creator)?, invitations)?;
        let terms = directory.get(self.terms.claimed().proposer)?.once_signed(&self.terms)?;
        Kind::BadSignature.unless(terms.charter == charter.digest(), "the job is for another study")?;

        let recipients = BTreeSet::from_iter(terms.recipients.iter().copied());
        let all_members =
            recipients.len() == terms.recipients.len() && recipients.is_subset(&members.into_iter().collect());
        Kind::Forbidden.unless(all_members, "the model can go only to members of the study, each named once")?;
        let mut missing = self.contributors();
        let all_receive = missing.is_subset(&recipients) && recipients.contains(&terms.proposer);
        Kind::Forbidden.unless(all_receive, "the proposer and every contributor must receive the model")?;

        let named = self.manifests.iter().map(|manifest| (manifest.claimed().outline.id, manifest.digest()));
        Kind::BadSignature.unless(named.eq(terms.uploads.iter().copied()), "the uploads are not those of the job")?;
        let distinct = BTreeSet::from_iter(self.outlines().map(|outline| outline.id)).len() == terms.uploads.len();
        Kind::Malformed.unless(distinct && !missing.is_empty(), "a job needs uploads, each named once")?;
        let layout = charter.claimed().schema.layout();
        for signed in &self.manifests {
            let manifest = directory.get(signed.claimed().outline.owner)?.once_signed(signed)?;
            let belongs = manifest.charter == terms.charter && manifest.outline.study == terms.study();
            Kind::BadSignature.unless(belongs, "an upload is for another study")?;
            manifest.outline.check(&layout)?;
        }
        terms.settings.check(&layout).map_err(|cause| Kind::Unsuitable.because(cause.to_string()))?;

        let (digest, mut approvers) = (self.terms.digest(), BTreeSet::new());
        for signed in &self.approvals {
            let approval = directory.get(signed.claimed().owner)?.once_signed(signed)?;
            Kind::BadSignature.unless(approval.terms == digest, "an approval is for another job")?;
            let counts = recipients.contains(&approval.owner) && approvers.insert(approval.owner);
            Kind::BadSignature.unless(counts, "an approval is repeated, or is an outsider's")?;
            missing.remove(&approval.owner);
        }
        Ok(missing)
    }

    /// Like [`SignedJob::check`], but fails unless every contributor has approved.
    pub fn check_approved(&self, directory: &Directory) -> Result<(), Problem> {
        match self.check(directory)?.first() {
            Some(&owner) => Err(Kind::NotApproved.because(format!("{} has not approved", directory.get(owner)?))),
            None => Ok(()),
        }
    }

    /// What a job needs in order to start: those who approved are active now, and used the keys that they have now.
    pub fn check_approvals_stand(&self, directory: &Directory) -> Result<(), Problem> {
        self.approvals.iter().try_for_each(|approval| {
            let owner = directory.get(approval.claimed().owner)?;
            owner.require_active()?;
            let stale = format!("{owner} has changed its key since it approved. Propose the job again");
            Kind::NotApproved.unless(owner.keys.current() == approval.signer(), stale)
        })
    }
}

/// What the cloud shows the trust agent in order to run a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdmissionRequest {
    /// The signed statements.
    pub case: SignedJob,
    /// Which rows belong together, by position. It holds no pseudonym.
    #[schema(value_type = Object)]
    pub join: Join,
}

/// The trust agent's answer to an [`AdmissionRequest`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Admission {
    /// Running, unless the job has already ended there.
    pub state: JobState,
    /// Why it ended, if the trust agent ended it.
    pub reason: Option<String>,
}

/// How a job ended, as the cloud tells the trust agent.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Closing {
    /// Finished, failed or cancelled.
    pub state: JobState,
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// Waits for approvals.
    Proposed,
    /// Approved, and waits to start or resume.
    Queued,
    /// Being trained.
    Running,
    /// The model can be fetched.
    Finished,
    /// Refused or broken for good.
    Failed,
    /// Stopped by a member or a withdrawal.
    Cancelled,
}

impl JobState {
    /// Whether nothing more will happen.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A job's state in detail.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    /// Where it stands.
    pub state: JobState,
    /// Whose approvals are missing.
    pub awaiting: Vec<Fingerprint>,
    /// What it waits for, or why it ended without a model.
    pub reason: Option<String>,
    /// How far training has come.
    #[schema(value_type = Option<Object>)]
    pub progress: Option<Progress>,
    /// The work done by the run that finished it.
    #[schema(value_type = Option<Object>)]
    pub tally: Option<Tally>,
}

/// A line in the list of a study's jobs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobSummary {
    /// The job.
    pub id: JobId,
    /// Where it stands.
    pub state: JobState,
    /// Its uploads, in order.
    pub uploads: Vec<UploadId>,
    /// Who proposed it.
    pub proposer: Fingerprint,
    /// When.
    pub proposed_at: i64,
}

/// What the pseudonyms say about a job's uploads. Nobody computes it before all have approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Overlaps {
    /// Rows that the job uses.
    pub rows: usize,
    /// For each two uploads, in the job's order, how many rows they share.
    pub shared: Vec<Vec<usize>>,
    /// For each column of the layout, in how many of the rows some upload holds it.
    pub coverage: Vec<usize>,
}

/// A job as the cloud shows it to a recipient.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobView {
    /// The signed terms.
    #[schema(value_type = String)]
    pub terms: Signed<Terms>,
    /// The signed approvals so far.
    #[schema(value_type = Vec<String>)]
    pub approvals: Vec<Signed<Approval>>,
    /// Where it stands.
    pub status: JobStatus,
    /// Present once all have approved.
    pub overlaps: Option<Overlaps>,
}

/// One server's share of a result, sealed to one recipient. The server signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The sealed share.
    pub share: Blob,
}

impl Release {
    /// Seals an encoded share to the recipient's current key.
    pub fn seal(job: JobId, recipient: &Owner, share: &[u8]) -> Result<Self, Problem> {
        Ok(Self { share: recipient.keys.current().seal(&Self::context(job, recipient.id()), share)? })
    }

    /// Opens the share.
    pub fn open(&self, job: JobId, recipient: &Identity) -> Result<Zeroizing<Vec<i64>>, Problem> {
        let bytes = recipient.open(&Self::context(job, recipient.fingerprint()), &self.share)?;
        Ok(crate::words::from_bytes(&bytes))
    }

    fn context(job: JobId, recipient: Fingerprint) -> Digest {
        Digest::of("result share", &[&job.0, &recipient.0])
    }
}
