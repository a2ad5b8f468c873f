//! From a job's proposal to its model.

use std::path::PathBuf;

use anyhow::Result;
use backprop::predict::{Answer, Keep};
use backprop::{JobKind, Layout, Settings};
use clap::Args;
use owner::review::state;
use owner::survival::SurvivalOptions;
use owner::{Client, Finding, Job, JobModel, Question, Reviewed, Study};
use protocol::{Fingerprint, JobStatus, UploadId};
use serde_json::{Value, json};

use crate::kind_options::{KindArgs, KindChoice};
use crate::options::{EncodeArgs, TrainingArgs};
use crate::reporter::Reporter;
use crate::survival::SurvivalArgs;
use crate::ui::{Ui, confirm_or};
use crate::{finding, host, review};

#[derive(Args)]
struct Which {
    /// The start of the job's ID, or a study's name for its newest job
    job: String,
}

fn status_json(job: &Job, status: &JobStatus) -> Value {
    json!({ "id": job.id, "epsilon": job.settings.epsilon, "status": status })
}

/// Whether a job's model stays at the servers.
#[derive(Args)]
#[command(next_help_heading = "Keeping the model")]
struct KeepArgs {
    /// Never release the model: it stays as shares at the two servers, and members use `blindprop query`
    #[arg(long)]
    keep_model: bool,
    /// What a kept classifier tells each query
    #[arg(long, default_value_t, requires = "keep_model")]
    answer: Answer,
    /// The rows that each member may ask a kept model about, in all [default: from its size and kind of answer]
    #[arg(long, value_name = "ROWS", requires = "keep_model")]
    quota: Option<u32>,
}

impl KeepArgs {
    fn apply(&self, settings: Settings, layout: &Layout) -> Result<Settings> {
        let keep = self.keep_model.then(|| Keep::new(self.answer, self.quota, layout, &settings)).transpose()?;
        Ok(Settings { keep, ..settings })
    }
}

/// Propose a job. It starts once every owner whose upload it uses has approved
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop propose relapse
  blindprop propose relapse --epsilon 4
  blindprop propose relapse --kind describe
  blindprop propose relapse --kind evaluate --model result/model.onnx --uploads 5be2
  blindprop propose relapse --hidden 16,8 --epochs 5 --balance-classes --rows complete")]
pub(super) struct Propose {
    /// The study's name or ID
    study: String,
    /// The uploads to use, where a member's fingerprint stands for all of its own; of several that hold a cell, the first wins [default: all, oldest first]
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    uploads: Vec<String>,
    /// A member who gets the result too, though the job uses no upload of theirs
    #[arg(long = "recipient", value_name = "FINGERPRINT")]
    recipients: Vec<Fingerprint>,
    /// Add no noise. Recipients could then read single rows, so each contributor must pass `approve --exact`
    #[arg(long, conflicts_with = "epsilon")]
    exact: bool,
    /// Then go on as `approve` does: show the job, ask, and sign
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    survival: SurvivalArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    kind: KindArgs,
    /// Apply the kept model of this job, in place of --model. Its contributors must then approve too
    #[arg(long, value_name = "JOB", conflicts_with = "model", help_heading = "Other kinds of job")]
    kept_model: Option<String>,
    /// For `score`: the upload whose rows are predicted, and whose owner alone gets them [default: yours]
    #[arg(long = "for", value_name = "UPLOAD", help_heading = "Other kinds of job")]
    scored: Option<String>,
}

impl Propose {
    /// What the job computes, and the model that it applies.
    fn kind(&self, client: &Client, study: &Study, uploads: &[UploadId]) -> Result<(JobKind, Option<JobModel>)> {
        let choice = self.kind.kind;
        anyhow::ensure!(self.scored.is_none() || choice == KindChoice::Score, "--for is for the kind `score`");
        let model = match (&self.kept_model, choice) {
            (Some(job), KindChoice::Evaluate | KindChoice::Score) => {
                client.kept_for_job(study, &client.find_job(job)?)?
            }
            (Some(_), _) => anyhow::bail!("--kept-model is for the kinds `evaluate` and `score`"),
            (None, _) => match self.kind.model.question(choice)? {
                None => return Ok((JobKind::Train, None)),
                Some(Question::Describe) => return Ok((JobKind::Describe, None)),
                Some(Question::Evaluate(file) | Question::Score(file)) => file.on(&study.schema)?,
            },
        };
        let kind = match choice {
            KindChoice::Score => {
                let upload = client.upload_to_score(study, uploads, self.scored.as_deref())?;
                JobKind::Score { model: model.public.clone(), upload }
            }
            _ => JobKind::Evaluate(model.public.clone()),
        };
        Ok((kind, Some(model)))
    }

    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let study = client.find_study(&self.study)?;
        let uploads = study.choose_uploads(&self.uploads)?;
        let (kind, model) = self.kind(client, &study, &uploads)?;
        let (survival, settings) = (self.survival.options(), self.training.options().for_job(kind, self.exact));
        let settings = SurvivalOptions::in_settings(survival.as_ref(), &settings, &study.schema, &Reporter::new(ui))?;
        let settings = self.keep.apply(settings, &study.schema.layout())?;
        let job = client.propose_applying(&study, &settings, model.as_ref(), &uploads, &self.recipients)?;
        if self.approve {
            let which = Which { job: job.id.to_string() };
            return Approve { which, yes: false, exact: self.exact, out: None }.run(client, ui);
        }
        let view = review::job(&job)?;
        ui.result(&view.json, view.text)?;
        ui.note(format_args!("\nEach contributor now runs: blindprop approve {:.8}{}", job.id, waiver_flag(&job)));
        Ok(())
    }
}

fn waiver_flag(job: &Job) -> &'static str {
    if job.needs_waiver { " --exact" } else { "" }
}

/// Show a job: its uploads, network and cost, what it can show to whom, and once all have approved, how the rows overlap
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop review 9c1e44b0")]
pub(super) struct Review {
    #[command(flatten)]
    which: Which,
}

impl Review {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = client.job_to_review(&self.which.job)?;
        if job.awaits_overlaps() {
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
    /// Waive the noise for this job, knowing that its recipients could then read your rows
    #[arg(long)]
    exact: bool,
    /// Then wait for the job, and fetch its result into this folder
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Approve {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = client.find_job(&self.which.job)?;
        // Do not ask a question whose answer would be refused.
        anyhow::ensure!(self.exact || !job.needs_waiver, owner::Error::NeedsWaiver);
        let reviewed = if self.yes {
            Reviewed::by_whole_id(&job, &self.which.job)?
        } else {
            Reviewed::by_asking(&job, |job| {
                let question = format!("{}\n\nApprove this job?", review::job(job)?.text);
                confirm_or(format_args!("run `blindprop approve {} --yes{}`", job.id, waiver_flag(job)), question)
            })?
        };
        let status = if self.exact { client.approve_exact(reviewed) } else { client.approve(reviewed) }?;
        let state = state(&job.study, &status);
        let text = format!("Approved. Job {:.8} is {state}.", job.id);
        if self.out.is_none() {
            return ui.result(&status_json(&job, &status), text);
        }
        ui.note(text);
        Fetch {
            which: Which { job: job.id.to_string() },
            out: self.out,
            wait: true,
            ids: None,
            encode: EncodeArgs::default(),
        }
        .run(client, ui)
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
        let job = client.job_to_watch(&self.which.job, &Reporter::new(ui))?;
        let status = client.watch(&job, &Reporter::new(ui))?;
        ui.result(&status_json(&job, &status), format_args!("Job {:.8} is finished.", job.id))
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
        let job = client.find_job(&self.which.job)?;
        client.cancel(job.id)?;
        let status = client.status(job.id)?;
        let text = format!("Job {:.8} is {}.", job.id, state(&job.study, &status));
        ui.result(&status_json(&job, &status), text)
    }
}

/// Get a finished job's result: a model, a cohort table, scores or predictions
#[derive(Args)]
#[command(
    after_help = "Examples:\n  blindprop fetch relapse --out result\n  blindprop fetch 9c1e44b0 --ids patients.csv > predictions.csv"
)]
pub(super) struct Fetch {
    #[command(flatten)]
    which: Which,
    /// A folder for model.onnx and report.html, or for the files of another kind of job [default: job-ID]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// First follow the job until it has finished
    #[arg(long)]
    wait: bool,
    /// For a `score` job: the file that you uploaded, since only it has the IDs
    #[arg(long, value_name = "FILE", conflicts_with = "out")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl Fetch {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let job = if self.wait {
            let reporter = Reporter::new(ui);
            let job = client.job_to_watch(&self.which.job, &reporter)?;
            client.watch(&job, &reporter)?;
            client.job_to_watch(&job.id.to_string(), &reporter)?
        } else {
            client.find_job(&self.which.job)?
        };
        match (client.finding(&job)?, &self.ids) {
            (Finding::Scored(scored), Some(file)) => {
                let predictions = client.predictions(&job, scored, file, &self.encode.options(), &Reporter::new(ui))?;
                finding::print_predictions(&predictions, ui)
            }
            (found, _) => {
                let shown = finding::show(&found, host::place_or(self.out, || job.usual_folder()).as_deref(), ui)?;
                ui.result(&shown.json, shown.text)
            }
        }
    }
}
