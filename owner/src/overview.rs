//! Where an owner's studies, jobs and models stand, and which of them wait for it.

use protocol::job::JobView;
use protocol::model::ModelSummary;
use protocol::{JobId, JobState, JobStatus, JobSummary, Standing};

use crate::client::Client;
use crate::client::studies::Study;
use crate::error::{Result, unless_not_found};

/// Everything that concerns an owner. It is empty unless the owner is active.
pub struct Overview {
    /// The administrator's decision so far.
    pub standing: Standing,
    /// Its studies, oldest first.
    pub studies: Vec<StudyOverview>,
    /// The models on offer that wait for this owner.
    pub waiting_models: Vec<(ModelSummary, ModelStep)>,
}

/// A study and its jobs.
pub struct StudyOverview {
    /// The study.
    pub study: Study,
    /// The names of the members who have no upload.
    pub without_upload: Vec<String>,
    /// Its jobs, oldest first.
    pub jobs: Vec<JobOverview>,
}

/// Where a job stands for this owner.
pub struct JobOverview {
    /// The job.
    pub id: JobId,
    /// Its noise, or `None` if it is exact.
    pub epsilon: Option<f64>,
    /// `None` for a job that neither names this owner as a recipient nor was proposed by it.
    pub status: Option<JobStatus>,
    /// Whether it waits for this owner's approval, or a restore has made that void.
    pub needs_approval: bool,
    /// Whether the servers keep its model for this owner to query.
    pub is_kept: bool,
}

/// What an owner has to do before a model is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelStep {
    /// Consent, as a contributor.
    Approve,
    /// Publish again, now that all contributors have consented.
    SendWeights,
}

impl Client {
    /// Asks both services where things stand.
    pub fn overview(&self) -> Result<Overview> {
        let standing = self.standing()?;
        if standing != Standing::Active {
            return Ok(Overview { standing, studies: Vec::new(), waiting_models: Vec::new() });
        }
        let studies = self.studies()?.into_iter().map(|listed| self.study_overview(self.study(listed.id)?));
        let studies = studies.collect::<Result<_>>()?;
        let waiting = |model: ModelSummary| match model.awaiting[..] {
            _ if model.awaiting.contains(&self.fingerprint()) => Some((model, ModelStep::Approve)),
            [] if !model.live && model.publisher == self.fingerprint() => Some((model, ModelStep::SendWeights)),
            _ => None,
        };
        Ok(Overview { standing, studies, waiting_models: self.models()?.into_iter().filter_map(waiting).collect() })
    }

    fn study_overview(&self, study: Study) -> Result<StudyOverview> {
        let idle = study.members.iter().filter(|member| study.uploads.iter().all(|upload| upload.owner != member.id()));
        let without_upload = idle.map(|member| member.organisation.clone()).collect();
        let jobs = self.jobs(study.id)?.iter().map(|job| self.job_overview(&study, job)).collect::<Result<_>>()?;
        Ok(StudyOverview { study, without_upload, jobs })
    }

    fn job_overview(&self, study: &Study, &JobSummary { id, epsilon, .. }: &JobSummary) -> Result<JobOverview> {
        let status = unless_not_found(self.status(id))?;
        let needs_approval = match status.as_ref().filter(|status| status.state == JobState::Proposed) {
            Some(status) => status.awaiting.contains(&self.fingerprint()) || self.has_void_approval(study, id)?,
            None => false,
        };
        let is_finished = status.as_ref().is_some_and(|status| status.state == JobState::Finished);
        let is_kept = is_finished && self.kept_grant(id)?.is_some();
        Ok(JobOverview { id, epsilon, needs_approval, is_kept, status })
    }

    /// Whether this owner approved the job before a restore of the trust agent.
    fn has_void_approval(&self, study: &Study, job: JobId) -> Result<bool> {
        let JobView { approvals, .. } = self.cloud()?.get(&format!("/v1/jobs/{job}"))?;
        let own = approvals.iter().map(|signed| signed.claimed()).find(|approval| approval.owner == self.fingerprint());
        let Some(allowance) = own.and_then(|approval| approval.allowance) else { return Ok(false) };
        Ok(allowance.era != self.ledger(study)?.era)
    }
}
