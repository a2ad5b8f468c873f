//! Jobs: the terms that owners approve, the checks on them, and the shares that come out.

use std::{collections::BTreeSet, fmt};

use backprop::{Join, MAX_ROWS, Program, Progress, Settings};
use serde::{Deserialize, Serialize};
use twoparty::Tally;
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    budget::Allowance,
    given_model::SealedModel,
    identity::Identity,
    ids::{Blob, Digest, Fingerprint, JobId, RunId, StudyId, UploadId},
    limits::NOISY_JOB_ROWS,
    owner::{Directory, Owner},
    problem::{Kind, Problem},
    run::SeedHashes,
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
    /// The members who get the model: every contributor, and any others that the proposer names.
    pub recipients: Vec<Fingerprint>,
    /// The secret part of the model that the job applies, if it applies one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<SealedModel>,
}

impl Terms {
    /// The job's study.
    pub fn study(&self) -> StudyId {
        StudyId(self.charter.prefix())
    }

    /// Whether each of its `contributors` must waive the noise: the job has none, and involves more than one owner.
    /// Its proposer counts, who chooses the settings and hears the exact checks.
    pub fn needs_waiver(&self, contributors: impl IntoIterator<Item = Fingerprint>) -> bool {
        let involved =
            BTreeSet::from_iter(contributors.into_iter().chain(self.recipients.iter().copied()).chain([self.proposer]));
        self.settings.epsilon.is_none() && involved.len() > 1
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
    /// The owner knows that the job is exact, and that its recipients could read the owner's rows.
    #[serde(default)]
    pub waives_noise: bool,
    /// The owner's budget. An approval from before there were budgets has none, and starts no job.
    #[serde(default)]
    pub allowance: Option<Allowance>,
}

impl Approval {
    /// Fails unless this approval of `owner`'s says all that its job needs in order to start.
    pub fn check_complete(&self, owner: &Owner, needs_waiver: bool) -> Result<(), Problem> {
        let outdated = format!("{owner} approved with an older release, which knows nothing of noise");
        Kind::NotApproved.unless(self.allowance.is_some(), outdated)?;
        let detail = format!("the job is exact, and {owner} has not waived the noise");
        Kind::NotApproved.unless(self.waives_noise || !needs_waiver, detail)
    }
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
        let Terms { recipients, proposer, .. } = self.terms.claimed();
        [&recipients[..], &[*proposer, self.membership.charter.claimed().creator]].concat()
    }

    /// The uploads, in the job's order.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> {
        self.manifests.iter().map(|manifest| &manifest.claimed().outline)
    }

    /// The owners who must approve: those of its uploads, and of any kept model that it applies.
    pub fn contributors(&self) -> BTreeSet<Fingerprint> {
        self.outlines()
            .map(|outline| outline.owner)
            .chain(self.terms.claimed().model_owners().iter().copied())
            .collect()
    }

    /// What the servers run, once its uploads are joined.
    pub fn program(&self, join: Join) -> backprop::Result<Program> {
        let (layout, settings) =
            (self.membership.charter.claimed().schema.layout(), self.terms.claimed().settings.clone());
        Ok(Program::new(layout, settings, join)?.owned_by(self.outlines().map(|outline| outline.owner)))
    }

    /// Checks every signature and that the statements fit together. Returns whose approvals are missing.
    pub fn check(&self, directory: &Directory) -> Result<BTreeSet<Fingerprint>, Problem> {
        let Membership { charter, invitations } = &self.membership;
        let members = charter.members(directory.get(charter.claimed().creator)?, invitations)?;
        let terms = directory.get(self.terms.claimed().proposer)?.once_signed(&self.terms)?;
        Kind::BadSignature.unless(terms.charter == charter.digest(), "the job is for another study")?;

        Kind::Forbidden.unless(members.contains(&terms.proposer), "only a member of the study can propose a job")?;
        let recipients = BTreeSet::from_iter(terms.recipients.iter().copied());
        let all_members =
            recipients.len() == terms.recipients.len() && recipients.is_subset(&members.into_iter().collect());
        Kind::Forbidden.unless(all_members, "the model can go only to members of the study, each named once")?;
        let mut missing = self.contributors();
        Kind::Forbidden.unless(missing.is_subset(&recipients), "every contributor must receive the model")?;

        let named = self.manifests.iter().map(|manifest| (manifest.claimed().outline.id, manifest.digest()));
        Kind::BadSignature.unless(named.eq(terms.uploads.iter().copied()), "the uploads are not those of the job")?;
        let distinct = BTreeSet::from_iter(self.outlines().map(|outline| outline.id)).len() == terms.uploads.len();
        Kind::Malformed.unless(distinct && !terms.uploads.is_empty(), "a job needs uploads, each named once")?;
        let layout = charter.claimed().schema.layout();
        for signed in &self.manifests {
            let manifest = directory.get(signed.claimed().outline.owner)?.once_signed(signed)?;
            let belongs = manifest.charter == terms.charter && manifest.outline.study == terms.study();
            Kind::BadSignature.unless(belongs, "an upload is for another study")?;
            manifest.outline.check(&layout)?;
        }
        terms.settings.check(&layout).map_err(|cause| Kind::Unsuitable.because(cause.to_string()))?;
        self.check_kind()?;
        // A refusal for the number of joined rows would tell how the IDs overlap.
        let leading =
            self.outlines().zip(0..).filter(|(own, at)| terms.settings.kind.takes_rows_of(&layout, *at, &own.columns));
        let fits = terms.settings.epsilon.is_none() || leading.map(|(own, _)| own.rows).sum::<usize>() <= MAX_ROWS;
        let detail = format!("with noise, the uploads whose rows a job takes have at most {MAX_ROWS} together");
        Kind::Unsuitable.unless(fits, detail)?;
        let all_rows = self.outlines().map(|outline| outline.rows).sum::<usize>();
        let detail = format!("with noise, all of a job's uploads have at most {} rows together", NOISY_JOB_ROWS);
        Kind::Unsuitable.unless(terms.settings.epsilon.is_none() || all_rows <= NOISY_JOB_ROWS, detail)?;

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

    /// What a job needs in order to start: those who approved are active now, used the keys that they have now, and
    /// waived the noise if it has none.
    pub fn check_approvals_stand(&self, directory: &Directory) -> Result<(), Problem> {
        let needs_waiver = self.terms.claimed().needs_waiver(self.contributors());
        self.approvals.iter().try_for_each(|approval| {
            let owner = directory.get(approval.claimed().owner)?;
            owner.require_active()?;
            let stale = format!("{owner} has changed its key since it approved, and must approve again");
            Kind::StaleApproval.unless(owner.keys.current() == approval.signer(), stale)?;
            approval.claimed().check_complete(owner, needs_waiver)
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
    /// The run that the cloud is in.
    pub seeds: SeedHashes,
    /// The training run that left the cloud's share of the kept model that the job applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_run: Option<String>,
}

/// The trust agent's answer to an [`AdmissionRequest`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Admission {
    /// Running, unless the job has already ended there.
    pub state: JobState,
    /// Why it ended, if the trust agent ended it.
    pub reason: Option<String>,
    /// The hash of the trust agent's seed, if it has drawn one.
    pub seed: Option<Digest>,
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
    /// How far training has come. In a job with noise it follows from the stage and the epoch alone.
    #[schema(value_type = Option<Object>)]
    pub progress: Option<Progress>,
    /// The work done since its last interruption. A job with noise shows none, since it would tell the number of rows.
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
    /// Its noise, or `None` if it is exact.
    pub epsilon: Option<f64>,
}

/// What the pseudonyms say about an exact job's uploads. Nobody computes it before all have approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Overlaps {
    /// Rows that the job uses.
    pub rows: usize,
    /// For each two uploads, in the job's order, how many rows they share.
    pub shared: Vec<Vec<usize>>,
    /// For each column of the layout, in how many of the rows some upload holds it.
    pub coverage: Vec<usize>,
}

/// The sigma of the discrete Gaussian noise on a [`NoisyOverlap`].
pub const OVERLAP_SIGMA: u64 = 5;

/// All that a job with noise shows of two contributors' IDs. It is counted once in a study.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NoisyOverlap {
    /// The two owners, in ascending order.
    pub owners: [Fingerprint; 2],
    /// The IDs that both hold, with noise.
    pub shared: usize,
    /// The job whose uploads were counted: the first with noise that both approved.
    pub counted_for: JobId,
}

/// A job as the cloud shows it to a recipient or its proposer.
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
    /// Present once all have approved an exact job. Only recipients get it.
    pub overlaps: Option<Overlaps>,
    /// Present once all have approved a job with noise.
    pub noisy_overlaps: Option<Vec<NoisyOverlap>>,
}

/// One server's share of a result, sealed to one recipient. The server signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The sealed share.
    pub share: Blob,
    /// The run that made it, unless that was before runs had IDs.
    pub run: Option<RunId>,
}

impl Release {
    /// Seals an encoded share to the recipient's current key.
    pub fn seal(job: JobId, run: Option<RunId>, recipient: &Owner, share: &[u8]) -> Result<Self, Problem> {
        Ok(Self { share: recipient.keys.current().seal(&Self::context(job, recipient.id()), share)?, run })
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
