//! The steps that an owner takes against the services.

use std::path::Path;

use anyhow::{Result, bail};
use network::Contribution;
use owner::{Client, Job, Source, Study, Upload};
use protocol::{Identity, JobState, JobStatus, UploadId};
use table::Cells;

use crate::review::waiting_for;
use crate::trained::{Origin, Trained};
use crate::ui::{Meter, Ui};

/// Loads the key at `path`, or makes one there.
pub fn identity(path: &Path) -> Result<Identity> {
    if !path.exists() {
        Identity::generate().save_new(path)?;
    }
    Ok(Identity::load(path)?)
}

/// Encrypts and sends `cells`, telling `progress` how many rows are done. Sending the same cells again resumes.
pub fn upload(
    client: &Client,
    study: &Study,
    cells: &Cells,
    replaces: Option<UploadId>,
    progress: &mut dyn FnMut(usize),
) -> Result<Upload> {
    let read = |range| cells.read(range).map(|rows| (rows.pseudonyms, rows.codes));
    let source = Source { columns: cells.columns(), rows: cells.rows(), digest: cells.digest(), read: &read };
    Ok(client.upload_from(study, source, replaces, progress)?)
}

/// Shows a job's progress, and whom or what it waits for, until it has finished.
pub fn watch(client: &Client, job: &Job, ui: Ui) -> Result<JobStatus> {
    let (mut meter, mut told) = (Meter::new(ui), None);
    Ok(client.wait(job.id, &mut |status| {
        let waiting = waiting_for(&job.study, status);
        if waiting != told {
            waiting.iter().for_each(|waiting| meter.note(waiting));
            told = waiting;
        }
        status.progress.into_iter().for_each(|progress| meter.training(progress));
    })?)
}

/// Puts a finished job's model together from the two servers' shares.
pub fn fetch(client: &Client, job: &Job) -> Result<Trained> {
    let study = &job.study;
    if job.status.state != JobState::Finished {
        let remedy =
            if job.status.state.has_ended() { "propose another job" } else { "`blindprop watch` waits for it" };
        bail!("job {:.8} has no model: it is {}; {remedy}", job.id, crate::review::state(study, &job.status));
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
    Trained::new(origin, client.outcome(job)?)
}
