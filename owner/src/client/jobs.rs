//! Proposing, approving and watching jobs, and fetching their results.

use std::{collections::BTreeSet, thread, time::Duration};

use backprop::{JobResult, Outcome, Pace, Settings};

use super::{
    Client,
    estimate::CostRange,
    lookup::{only, starts_with},
    studies::{Study, Upload},
};
use crate::budget::Budget;
use crate::error::{Error, Result, require};
use crate::given_model::{JobModel, require_columns};
use protocol::{
    Digest, Fingerprint, JobId, JobState, JobStatus, JobSummary, Kind, Overlaps, Remote, Signed, StudyId, UploadId,
    job::{JobView, NoisyOverlap, Release, SignedJob, Terms},
    printable, random, run,
    service::Role,
};

const POLL: Duration = Duration::from_millis(250);

/// A job whose terms, uploads and approvals have been verified.
#[derive(Clone, Debug)]
pub struct Job {
    /// Its ID.
    pub id: JobId,
    /// Its study.
    pub study: Study,
    /// The network and how it is trained.
    pub settings: Settings,
    /// Who proposed it.
    pub proposer: Fingerprint,
    /// Its uploads. Of several holders of a cell, the first wins.
    pub uploads: Vec<Upload>,
    /// Who gets the model.
    pub recipients: Vec<Fingerprint>,
    /// The contributors to a kept model that it applies, who must approve too.
    pub model_owners: Vec<Fingerprint>,
    /// Who has approved.
    pub approved_by: Vec<Fingerprint>,
    /// Whether it is exact and involves several owners, so that each contributor must waive the noise.
    pub needs_waiver: bool,
    /// This owner's budget in the study, if the job uses an upload of its.
    pub budget: Option<Budget>,
    /// Earlier jobs on any upload of its contributors, replaced ones too. Two results say more together than each alone.
    pub earlier: Vec<JobSummary>,
    /// Where it stood when it was fetched.
    pub status: JobStatus,
    /// Present once all have approved an exact job.
    pub overlaps: Option<Overlaps>,
    /// Present once all have approved a job with noise.
    pub noisy_overlaps: Option<Vec<NoisyOverlap>>,
    /// How fast the servers are, if the job waits for approvals and the cloud has measured that.
    pub pace: Option<Pace>,
    pub(crate) terms: Digest,
}

impl Job {
    /// Whether `owner` is a contributor: of an upload, or to a kept model that the job applies.
    pub fn has_contributor(&self, owner: Fingerprint) -> bool {
        self.uploads.iter().any(|upload| upload.owner == owner) || self.model_owners.contains(&owner)
    }
}

impl Client {
    /// Proposes a job on `uploads`, in that order, whose model goes to their owners alone.
    /// Proposing is not approving.
    pub fn propose(&self, study: &Study, settings: &Settings, uploads: &[UploadId]) -> Result<Job> {
        self.propose_for(study, settings, uploads, &[])
    }

    /// The same, with the members in `others` as further recipients.
    pub fn propose_for(
        &self,
        study: &Study,
        settings: &Settings,
        uploads: &[UploadId],
        others: &[Fingerprint],
    ) -> Result<Job> {
        self.propose_applying(study, settings, None, uploads, others)
    }

    /// The same for a job of any kind. `model` is the one whose public part is in `settings`.
    pub fn propose_applying(
        &self,
        study: &Study,
        settings: &Settings,
        model: Option<&JobModel>,
        uploads: &[UploadId],
        others: &[Fingerprint],
    ) -> Result<Job> {
        // Fetch the study again for its newest uploads.
        let study = self.study(study.id)?;
        let manifest = |id: &UploadId| {
            let manifest = study.view.uploads.iter().find(|manifest| manifest.claimed().outline.id == *id);
            manifest.ok_or_else(|| Error::Invalid(format!("the study has no upload {id}. It may have been withdrawn")))
        };
        let manifests = uploads.iter().map(manifest).collect::<Result<Vec<_>, _>>()?;
        settings.check(&study.schema.layout())?;
        let used: Vec<_> = manifests.iter().map(|manifest| Upload::from(&manifest.claimed().outline)).collect();
        CostRange::new(&study, settings, &used, &[], None)?;
        require_columns(&settings.kind, &study.schema, used.iter().map(|upload| &upload.columns[..]))?;
        let others = model.iter().flat_map(|model| &model.owners).chain(others);
        let mut named = BTreeSet::new();
        let recipients = used.iter().map(|upload| upload.owner).chain(others.copied());
        let recipients = recipients.filter(|&recipient| named.insert(recipient)).collect();
        let mut terms = Terms {
            nonce: Digest(random()),
            charter: study.view.membership.charter.digest(),
            proposer: self.fingerprint(),
            settings: settings.clone(),
            uploads: uploads.iter().copied().zip(manifests.iter().map(|manifest| manifest.digest())).collect(),
            recipients,
            model: None,
        };
        if let Some(model) = model {
            terms.seal_model(&model.words, model.owners.clone(), &self.server_keys()?)?;
        }
        let terms = Signed::new(&self.identity, terms);
        self.cloud()?.put::<()>(&format!("/v1/jobs/{}", terms.id()), &terms)?;
        self.job(terms.id())
    }

    /// A study's jobs, oldest first.
    pub fn jobs(&self, study: StudyId) -> Result<Vec<JobSummary>> {
        Ok(self.cloud()?.get(&format!("/v1/studies/{study}/jobs"))?)
    }

    /// The job whose ID starts like this, or of the study with this name the newest job that this owner may see.
    pub fn find_job(&self, wanted: &str) -> Result<Job> {
        if let Ok(id) = wanted.parse() {
            return self.job(id);
        }
        let studies = self.studies()?;
        if studies.iter().any(|study| study.name == wanted) {
            let study = self.find_study(wanted)?.id;
            let job = self.job(self.newest_job(study)?)?;
            require!(
                job.study.id == study,
                "the cloud listed a job of another study. Ask its operator to explain this"
            );
            return Ok(job);
        }
        let mut matches = Vec::new();
        for study in studies {
            matches.extend(self.jobs(study.id)?.iter().map(|job| job.id).filter(|id| starts_with(id, wanted)));
        }
        self.job(only("job", wanted, matches)?)
    }

    /// If all are for other members, it is the newest of those, so that the cloud's refusal says why.
    fn newest_job(&self, study: StudyId) -> Result<JobId> {
        let jobs = self.jobs(study)?;
        let is_hidden = |id| self.status(id).is_err_and(|error| error.kind() == Some(Kind::NotFound));
        Ok(jobs.iter().rfind(|job| !is_hidden(job.id)).or(jobs.last()).ok_or(Error::NoJobs)?.id)
    }

    /// Fetches a job with all that an owner should see before approving it.
    pub fn job(&self, id: JobId) -> Result<Job> {
        let JobView { terms, approvals, status, overlaps, noisy_overlaps } =
            self.cloud()?.get(&format!("/v1/jobs/{id}"))?;
        Kind::BadSignature.unless(terms.id() == id, "the terms are those of another job")?;
        let study = self.study(terms.claimed().study())?;
        let Terms { settings, proposer, recipients, uploads, .. } = terms.claimed().clone();
        let manifest = |(id, _): &(UploadId, Digest)| {
            study.view.uploads.iter().chain(&study.view.withdrawn).find(|signed| signed.claimed().outline.id == *id)
        };
        let Some(manifests) = uploads.iter().map(|upload| manifest(upload).cloned()).collect() else {
            let lost =
                "it no longer lists an upload of this job, as after a restore from a backup. Upload and propose again";
            return Err(protocol::Error::Refused { service: Role::Cloud, problem: Kind::NotFound.because(lost) }.into());
        };
        let signed_job = SignedJob { membership: study.view.membership.clone(), terms, manifests, approvals };
        signed_job.check(&study.directory)?;
        settings.survival.as_ref().map(|survival| crate::survival::endpoint(&study.schema, survival)).transpose()?;
        let fits = |overlaps: &Overlaps| {
            overlaps.coverage.len() == study.schema.layout().inputs.len() + 1
                && overlaps.shared.len() == uploads.len()
                && overlaps.shared.iter().all(|row| row.len() == uploads.len())
        };
        Kind::Malformed.unless(overlaps.as_ref().is_none_or(fits), "the overlaps are not those of this job")?;

        let contributors = signed_job.contributors();
        let outlines = study.view.uploads.iter().chain(&study.view.withdrawn).map(|signed| &signed.claimed().outline);
        let theirs = BTreeSet::from_iter(
            outlines.filter(|outline| contributors.contains(&outline.owner)).map(|outline| outline.id),
        );
        let related = |job: &JobSummary| job.id != id && job.uploads.iter().any(|upload| theirs.contains(upload));
        // A later job that is already approved reveals as much as an earlier one, so it is listed too.
        let jobs = self.jobs(study.id)?;
        let budget = contributors.contains(&self.fingerprint()).then(|| self.budget_with(&study, &jobs)).transpose()?;
        let own_place = jobs.iter().position(|job| job.id == id).unwrap_or(jobs.len());
        let earlier = (jobs.into_iter().enumerate())
            .filter(|(place, job)| related(job) && (*place < own_place || job.state != JobState::Proposed));
        // An estimate can do without it.
        let pace = || self.cloud().ok()?.get::<Option<Pace>>(&format!("/v1/jobs/{id}/pace")).ok()?;
        Ok(Job {
            pace: (status.state == JobState::Proposed).then(pace).flatten(),
            earlier: earlier.map(|(_, job)| job).collect(),
            uploads: signed_job.outlines().map(Upload::from).collect(),
            approved_by: signed_job.approvals.iter().map(|approval| approval.claimed().owner).collect(),
            model_owners: signed_job.terms.claimed().model_owners().into(),
            terms: signed_job.terms.digest(),
            needs_waiver: signed_job.terms.claimed().needs_waiver(contributors),
            status: tidy(status),
            budget,
            noisy_overlaps,
            id,
            study,
            settings,
            proposer,
            recipients,
            overlaps,
        })
    }

    /// Stops a job for good. Its proposer and its contributors may.
    pub fn cancel(&self, job: JobId) -> Result<()> {
        Ok(self.cloud()?.delete(&format!("/v1/jobs/{job}"))?)
    }

    /// Where a job stands.
    pub fn status(&self, job: JobId) -> Result<JobStatus> {
        Ok(tidy(self.cloud()?.get(&format!("/v1/jobs/{job}/status"))?))
    }

    /// Follows a job until it has finished, through any outage.
    pub fn wait(&self, job: JobId, report: &mut dyn FnMut(&JobStatus)) -> Result<JobStatus> {
        let mut status = crate::outages::outlasting(&crate::events::Silent, || self.status(job))?;
        loop {
            report(&status);
            match status.state {
                JobState::Finished => return Ok(status),
                state if state.has_ended() => {
                    return Err(Error::JobEnded { state, reason: status.reason.unwrap_or_default() });
                }
                _ => thread::sleep(POLL),
            }
            match self.status(job) {
                Err(Error::Protocol(error)) if error.is_transient() => status.reason = Some(error.to_string()),
                next => status = next?,
            }
        }
    }

    /// The [result](Client::result) of a training job.
    pub fn outcome(&self, job: &Job) -> Result<Outcome> {
        require!(job.settings.kind.is_train(), "job {:.8} trains no model", job.id);
        Outcome::new(&job.study.schema.layout(), &job.settings, &self.result(job)?)
            .map_err(|cause| Kind::Damaged.because(cause.to_string()).into())
    }

    /// Fetches each server's share of a finished job and adds the two.
    pub fn result(&self, job: &Job) -> Result<JobResult> {
        let share = |server: &Remote| -> Result<_> {
            let release: Signed<Release> = server.get(&format!("/v1/jobs/{}/share", job.id))?;
            let release = release.by(server.key())?;
            Ok((release.run, release.open(job.id, &self.identity)?))
        };
        let (clouds_run, cloud) = share(self.cloud()?)?;
        // A job finishes at the trust agent first. The cloud takes up to a second to notice that this was undone.
        let (trust_agents_run, trust_agent) = share(&self.trust_agent).map_err(|error| match error.kind() {
            Some(Kind::NotFound | Kind::NotReady) => {
                Error::JobEnded { state: JobState::Failed, reason: run::LOST_RESULT.into() }
            }
            _ => error,
        })?;
        run::require_same(clouds_run, trust_agents_run).map_err(Error::invalid)?;
        self.note_spent(job.study.id, job.id)?;
        JobResult::from_shares(&job.study.schema.layout(), &job.settings, &cloud, &trust_agent)
            .map_err(|cause| Kind::Damaged.because(cause.to_string()).into())
    }
}

/// Makes the cloud's text safe to print.
pub(crate) fn tidy(status: JobStatus) -> JobStatus {
    JobStatus { reason: status.reason.as_deref().map(printable), ..status }
}
