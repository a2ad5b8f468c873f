//! From a job's proposal to its model.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backprop::Settings;
use clap::Args;
use owner::{Client, Job};
use protocol::JobId;
use serde_json::json;

use super::models::KeepArgs;
use super::uploads::find_upload;
use crate::options::TrainingArgs;
use crate::ui::{Ui, confirm_or};
use crate::{review, steps};

#[derive(Args)]
pub(super) struct Which {
    /// The start of the job's ID, or a study's name for its newest job
    pub(super) job: String,
}

impl Which {
    pub(super) fn find(&self, client: &Client) -> Result<Job> {
        if self.job.parse::<JobId>().is_ok() || !client.studies()?.iter().any(|study| study.name == self.job) {
            return Ok(client.find_job(&self.job)?);
        }
        let study = client.find_study(&self.job)?.id;
        let newest = client.jobs(study)?.pop().context("the study has no job yet; start one with `blindprop propose`");
        let job = client.job(newest?.id)?;
        ensure!(job.study.id == study, "the cloud listed a job of another study. Ask its operator to explain this");
        Ok(job)
    }
}

/// Propose a job. It starts once every owner whose upload it uses has approved
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop propose relapse
  blindprop propose relapse --hidden 16,8 --epochs 5 --balance-classes --rows complete")]
pub(super) struct Propose {
    /// The study's name or ID
    study: String,
    /// The uploads to use; of several that hold a cell, the first wins [default: all, oldest first]
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    uploads: Vec<String>,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    keep: KeepArgs,
}

impl Propose {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let study = client.find_study(&self.study)?;
        ensure!(!study.uploads.is_empty(), "the study has no uploads yet; add one with `blindprop upload`");
        let uploads: Vec<_> = match self.uploads[..] {
            [] => study.uploads.iter().map(|upload| upload.id).collect(),
            _ => self
                .uploads
                .iter()
                .map(|id| find_upload(study.uploads.iter(), id, "the study's"))
                .collect::<Result<_>>()?,
        };
        let settings = Settings { keep: self.keep.keep(), ..self.training.settings() };
        let job = client.propose(&study, &settings, &uploads)?;
        let view = review::job(&job)?;
        ui.result(&view.json, view.text)?;
        ui.note(format_args!("\nEach owner of an upload now runs: blindprop approve {:.8}", job.id));
        Ok(())
    }
}

/// Show a job: its uploads, network and cost, and once all have approved, how the rows overlap
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop review 9c1e44b0")]
pub(super) struct Review {
    #[command(flatten)]
    which: Which,
}

impl Review {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        const POLL: Duration = Duration::from_millis(100);
        const PATIENCE: Duration = Duration::from_secs(10);

        // The cloud joins the rows when it takes the job up, which is a moment after the last approval.
        let is_unjoined = |job: &Job| {
            job.overlaps.is_none()
                && matches!(job.status.state, protocol::JobState::Queued | protocol::JobState::Running)
        };
        let (mut job, asked) = (self.which.find(client)?, Instant::now());
        while is_unjoined(&job) && asked.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
            job = client.job(job.id)?;
        }
        if is_unjoined(&job) {
            ui.note("The overlaps will show once the job has started.");
        }
        let view = review::job(&job)?;
        ui.result(&view.json, view.text)
    }
}

/// Review a job, then sign your consent to exactly that job
#[derive(Args)]
#[command(
    after_help = "Examples:\n  blindprop approve relapse\n  blindprop approve 9c1e44b07d2f4a6583b0e1c97a5d3f28 --yes"
)]
pub(super) struct Approve {
    #[command(flatten)]
    which: Which,
    /// Do not ask first; the job must then be named by its whole ID
    #[arg(long, short)]
    yes: bool,
}

impl Approve {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = self.which.find(client)?;
        if self.yes {
            // A member can make another job the newest, or propose two whose IDs start alike.
            let remedy = "--yes needs the whole ID of a job that you have reviewed";
            ensure!(self.which.job.parse().ok() == Some(job.id), "{remedy}; `blindprop review {:.8}` shows it", job.id);
        } else {
            let question = format!("{}\n\nApprove this job?", review::job(&job)?.text);
            confirm_or(format_args!("run `blindprop approve {} --yes`", job.id), question)?;
        }
        let status = client.approve(&job)?;
        let state = review::state(&job.study, &status);
        ensure!(status.state != protocol::JobState::Failed, "job {:.8} is {state}", job.id);
        ui.result(&json!({ "id": job.id, "status": status }), format_args!("Approved. Job {:.8} is {state}.", job.id))
    }
}

/// Follow a job until it has finished. Leaving does not stop it
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop watch relapse && blindprop fetch relapse --out result")]
pub(super) struct Watch {
    #[command(flatten)]
    which: Which,
}

impl Watch {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = self.which.find(client)?;
        let status = steps::watch(client, &job, ui)?;
        ui.result(&json!({ "id": job.id, "status": status }), format_args!("Job {:.8} is finished.", job.id))
    }
}

/// Stop a job for good
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop cancel 9c1e44b0")]
pub(super) struct Cancel {
    #[command(flatten)]
    which: Which,
}

impl Cancel {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = self.which.find(client)?;
        client.cancel(job.id)?;
        let status = client.status(job.id)?;
        let text = format!("Job {:.8} is {}.", job.id, review::state(&job.study, &status));
        ui.result(&json!({ "id": job.id, "status": status }), text)
    }
}

/// Get a finished job's model and report
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop fetch relapse --out result")]
pub(super) struct Fetch {
    #[command(flatten)]
    which: Which,
    /// A folder for model.onnx and report.html [default: job-ID]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Fetch {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = self.which.find(client)?;
        let trained = steps::fetch(client, &job)?;
        trained.save(&self.out.unwrap_or_else(|| format!("job-{:.8}", job.id).into()), ui)?;
        ui.result(&trained.summary(), trained.summary())
    }
}
