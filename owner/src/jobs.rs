//! From a job's proposal to its model.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use backprop::Settings;
use network::Contribution;
use protocol::{JobState, JobStatus, UploadId};

use crate::client::Client;
use crate::client::jobs::Job;
use crate::client::studies::{Study, Upload};
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::finding::Finding;
use crate::review;
use crate::trained::{Origin, Trained};
use crate::uploads::find_upload;

const OVERLAPS_POLL: Duration = Duration::from_millis(100);
const OVERLAPS_PATIENCE: Duration = Duration::from_secs(10);

impl Job {
    /// Whether all have approved, but the cloud has not joined the rows yet.
    pub fn awaits_overlaps(&self) -> bool {
        self.overlaps.is_none()
            && self.noisy_overlaps.is_none()
            && matches!(self.status.state, JobState::Queued | JobState::Running)
    }

    /// Where its result is saved, unless the owner names another folder.
    pub fn usual_folder(&self) -> PathBuf {
        format!("job-{:.8}", self.id).into()
    }
}

impl Study {
    /// The uploads whose IDs start as `wanted`, where a member's fingerprint stands for all of its own. With none it
    /// gives all. Several come oldest first.
    pub fn choose_uploads(&self, wanted: &[String]) -> Result<Vec<UploadId>> {
        require!(!self.uploads.is_empty(), Error::NoUploads);
        match wanted {
            [] => Ok(self.uploads.iter().map(|upload| upload.id).collect()),
            _ => Ok(wanted.iter().map(|one| self.uploads_named(one)).collect::<Result<Vec<_>>>()?.concat()),
        }
    }

    fn uploads_named(&self, wanted: &str) -> Result<Vec<UploadId>> {
        // A member comes first, since an owner could give its upload an ID that is another's fingerprint.
        let Some(member) = self.members.iter().find(|member| wanted.parse() == Ok(member.id())) else {
            return Ok(vec![find_upload(self.uploads.iter(), wanted, "the study's")?]);
        };
        let own =
            Vec::from_iter(self.uploads.iter().filter(|upload| upload.owner == member.id()).map(|upload| upload.id));
        require!(!own.is_empty(), "{} has no upload in the study", member.organisation);
        Ok(own)
    }
}

impl Client {
    /// [Proposes](Client::propose) a job on the uploads that [`Study::choose_uploads`] gives.
    pub fn propose_on(&self, study: &Study, settings: &Settings, wanted: &[String]) -> Result<Job> {
        self.propose(study, settings, &study.choose_uploads(wanted)?)
    }

    /// [Finds](Client::find_job) a job, and waits a few seconds for its overlaps if it has just been approved.
    pub fn job_to_review(&self, wanted: &str) -> Result<Job> {
        let (mut job, asked) = (self.find_job(wanted)?, Instant::now());
        while job.awaits_overlaps()
            && job.recipients.contains(&self.fingerprint())
            && asked.elapsed() < OVERLAPS_PATIENCE
        {
            std::thread::sleep(OVERLAPS_POLL);
            job = self.job(job.id)?;
        }
        Ok(job)
    }

    /// Reports a job's status and progress until it has finished.
    pub fn watch(&self, job: &Job, observer: &dyn Observer) -> Result<JobStatus> {
        let mut report = |status: &JobStatus| {
            observer.on(Event::JobStatus { study: &job.study, status });
            status.progress.into_iter().for_each(|progress| observer.on(Event::Training(progress)));
        };
        during(observer, Work::Training, || self.wait(job.id, &mut report))
    }

    /// Puts a finished job's model together from the two servers' shares.
    pub fn fetch(&self, job: &Job) -> Result<Trained> {
        self.finding(job)?.trained()
    }

    /// The same for the result of a job of any kind.
    pub fn finding(&self, job: &Job) -> Result<Finding> {
        let (study, status) = (&job.study, &job.status);
        if status.state != JobState::Finished {
            let (state, has_ended) = (review::state(study, status), status.state.has_ended());
            return Err(Error::NoResult { job: job.id, state, has_ended });
        }
        let contribution = |upload: &Upload| Contribution {
            owner: study.organisation(upload.owner).into(),
            rows: upload.rows,
            columns: upload.columns.clone(),
            approved: job.approved_by.contains(&upload.owner),
        };
        let origin = Origin {
            title: study.name.clone(),
            job: Some(job.id.to_string()),
            schema: study.schema.clone(),
            settings: job.settings.clone(),
            contributions: job.uploads.iter().map(contribution).collect(),
        };
        Finding::new(origin, &self.result(job)?)
    }
}
