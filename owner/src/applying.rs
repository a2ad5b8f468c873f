//! Jobs that apply a model at the services: choosing a kept one, and reading a `score` job's predictions.

use std::path::Path;

use backprop::{GivenModel, JobKind, ModelWords};
use protocol::{Fingerprint, JobState, UploadId};
use table::Table;

use crate::client::Client;
use crate::client::jobs::Job;
use crate::client::studies::Study;
use crate::error::{Error, Result, require};
use crate::events::Observer;
use crate::files::EncodeOptions;
use crate::finding::{Predictions, Scored};
use crate::given_model::JobModel;
use crate::uploads::find_upload;

impl Job {
    /// For a `score` job: the one recipient who gets its result.
    pub fn sole_recipient(&self) -> Option<Fingerprint> {
        let JobKind::Score { upload, .. } = self.settings.kind else { return None };
        self.uploads.get(upload).map(|upload| upload.owner)
    }
}

impl Client {
    /// The kept model of a finished job, for another job of `study`. Its contributors must approve that one too.
    pub fn kept_for_job(&self, study: &Study, job: &Job) -> Result<JobModel> {
        let keep = job.settings.keep.filter(|_| job.study.id == study.id && job.status.state == JobState::Finished);
        let keep =
            keep.ok_or_else(|| Error::Invalid(format!("job {:.8} has left no kept model in this study", job.id)))?;
        let label = self.outcome(job)?.network.label_scaling;
        let (gain, offset) = label.map_or((0.0, 0.0), |label| (1.0 / label.scale, label.offset / label.scale));
        let mut owners: Vec<Fingerprint> = job.uploads.iter().map(|upload| upload.owner).collect();
        owners.sort();
        owners.dedup();
        let public =
            GivenModel::Kept { shape: keep.shape(&study.schema.layout(), &job.settings), job: job.id.to_string() };
        Ok(JobModel { public, words: ModelWords::of_label(gain, offset), owners })
    }

    /// The position among `uploads` of the one whose ID starts as `wanted`, or else of this owner's only one.
    pub fn upload_to_score(&self, study: &Study, uploads: &[UploadId], wanted: Option<&str>) -> Result<usize> {
        let used = study.uploads.iter().filter(|upload| uploads.contains(&upload.id));
        let chosen = match wanted {
            Some(wanted) => find_upload(used, wanted, "the job's")?,
            None => find_upload(used.filter(|upload| upload.owner == self.fingerprint()), "", "your")?,
        };
        Ok(uploads.iter().take_while(|&&upload| upload != chosen).count())
    }

    /// Puts a `score` job's predictions beside their IDs. The servers know no ID, so those come from the `file` that
    /// was uploaded, read as it was then.
    pub fn predictions(
        &self,
        job: &Job,
        scored: Scored,
        file: &Path,
        options: &EncodeOptions,
        observer: &dyn Observer,
    ) -> Result<Predictions> {
        let (cells, _) = self.encode_for(&job.study, file, options, observer)?;
        let upload = job.uploads[scored.upload].id;
        require!(
            self.has_uploaded(&job.study, upload, &cells.digest()),
            "{} does not give the cells of upload {upload:.8}; use the very file that you uploaded, read the same way",
            file.display()
        );
        scored.for_rows(&Table::open(file, &options.read, Some(&job.study.schema))?, &cells)
    }
}
