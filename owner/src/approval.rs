//! The one rule for approving a job or a model's offer: it was shown to the owner, or named by its whole ID.

use std::str::FromStr;

use protocol::job::Approval;
use protocol::model::Consent;
use protocol::{JobId, JobState, JobStatus, ModelId};

use crate::client::Client;
use crate::client::jobs::{Job, tidy};
use crate::client::models::Model;
use crate::error::{Error, Result, require};
use crate::review;

/// A job or a model's offer.
pub trait Approvable {
    /// An ID that is a hash of everything that an approval covers.
    type Id: FromStr + PartialEq;

    /// Its ID.
    fn id(&self) -> Self::Id;

    /// The refusal of a name that is less than the whole ID.
    fn needs_whole_id(&self) -> Error;
}

impl Approvable for Job {
    type Id = JobId;

    fn id(&self) -> JobId {
        self.id
    }

    fn needs_whole_id(&self) -> Error {
        Error::NeedsWholeJobId(self.id)
    }
}

impl Approvable for Model {
    type Id = ModelId;

    fn id(&self) -> ModelId {
        self.summary.id
    }

    fn needs_whole_id(&self) -> Error {
        Error::NeedsWholeModelId(self.summary.id)
    }
}

/// Evidence that the owner means exactly this job or offer. Approving takes nothing else.
pub struct Reviewed<'a, T>(&'a T);

impl<'a, T: Approvable> Reviewed<'a, T> {
    /// `ask` shows `subject` to the owner, and fails unless the owner agrees.
    pub fn by_asking<E>(subject: &'a T, ask: impl FnOnce(&T) -> Result<(), E>) -> Result<Self, E> {
        ask(subject).map(|()| Self(subject))
    }

    /// For unattended approval, where the owner has `given` the ID of something that it reviewed earlier.
    ///
    /// A name or a prefix is refused, because another member can make it stand for something else.
    pub fn by_whole_id(subject: &'a T, given: &str) -> Result<Self> {
        require!(given.parse().ok() == Some(subject.id()), subject.needs_whole_id());
        Ok(Self(subject))
    }
}

impl Client {
    /// Consents to exactly this job. It starts when the last contributor has done so.
    ///
    /// It refuses a job that [needs a waiver](Job::needs_waiver), and one that the owner's budget cannot pay for.
    pub fn approve(&self, Reviewed(job): Reviewed<Job>) -> Result<JobStatus> {
        require!(!job.needs_waiver, Error::NeedsWaiver);
        self.sign_approval(job)
    }

    /// The same for a job that may be exact, knowing that its recipients could then read the owner's rows.
    pub fn approve_exact(&self, Reviewed(job): Reviewed<Job>) -> Result<JobStatus> {
        self.sign_approval(job)
    }

    pub(crate) fn sign_approval(&self, job: &Job) -> Result<JobStatus> {
        // A rotation comes wholly before this, or after it and then carries the approval over.
        let _settled = self.locks().using_keys();
        let (owner, epsilon) = (self.fingerprint(), job.settings.epsilon);
        let allowance = job.has_contributor(owner).then(|| self.promise(&job.study, job.id, epsilon, &job.recipients));
        let approval =
            Approval { terms: job.terms, owner, waives_noise: job.needs_waiver, allowance: allowance.transpose()? };
        let path = format!("/v1/jobs/{}/approval", job.id);
        let status = tidy(self.send_signed(approval, |approval| Ok(self.cloud()?.put(&path, &approval)?))?);
        if status.state == JobState::Failed {
            let state = review::state(&job.study, &status);
            return Err(Error::JobFailedOnApproval { job: job.id, state, status: status.into() });
        }
        Ok(status)
    }

    /// As a contributor to its job, lets a model answer queries as offered, and lets the cloud see a published one.
    pub fn consent(&self, Reviewed(model): Reviewed<Model>) -> Result<()> {
        if let Some(job) = model.offer.kept_job() {
            model.offer.check_audience(model.audience.as_ref())?;
            let own = self.kept_target(&self.job(job)?)?;
            let is_true = (&own.interface, own.units) == (&model.offer.interface, model.offer.units());
            require!(is_true, "the offer does not describe the model of job {job:.8}; ask its publisher why");
        }
        let consent = Consent { offer: model.signed.digest(), owner: self.fingerprint() };
        self.send_signed(consent, |signed| {
            self.put_to_both(&format!("/v1/models/{}/consent", model.summary.id), &signed)
        })
    }
}
