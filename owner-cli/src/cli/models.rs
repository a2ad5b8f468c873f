//! Private prediction: publishing models, and asking published and kept ones.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use backprop::predict::{Answer, Keep};
use clap::{Args, Subcommand, value_parser};
use owner::{Client, Model};
use protocol::model::ModelSummary;
use protocol::{Fingerprint, JobState, Kind};
use serde_json::json;

use super::jobs::Which;
use crate::prediction::publish::{FitArgs, training_job};
use crate::prediction::query::{QueryArgs, Served};
use crate::prediction::{ModelFile, RowArgs};
use crate::ui::{Ui, confirm, confirm_or, count, grid};

const QUOTA: u32 = 1000;

#[derive(Subcommand)]
pub(super) enum Command {
    Publish(Box<Publish>),
    /// List the models that you publish, contributed to or may use
    #[command(after_help = "Example:\n  blindprop model list")]
    List,
    /// As a contributor, let the cloud see a jointly trained model and answer queries with it
    #[command(after_help = "Example:\n  blindprop model approve faces")]
    Approve {
        /// The model's name or ID
        model: String,
        /// Do not ask first; the model must then be named by its whole ID
        #[arg(long, short)]
        yes: bool,
    },
    /// Let active owners query your model, or change their quota
    #[command(after_help = "Example:\n  blindprop model grant faces FINGERPRINT --quota 200")]
    Grant {
        /// The model's name or ID
        model: String,
        /// The owners' fingerprints
        #[arg(required = true, value_name = "FINGERPRINT")]
        owners: Vec<Fingerprint>,
        /// The rows that each may ask about in all; 0 ends the grant [default: the model's quota]
        #[arg(long, value_name = "ROWS")]
        quota: Option<u32>,
    },
    /// Delete a published model, or destroy a job's kept model, for good
    #[command(after_help = "Example:\n  blindprop model withdraw faces")]
    Withdraw {
        /// The model's name or ID, or the job's ID
        model: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

/// Give a model to the cloud, which then answers queries without seeing their rows or answers
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop model publish result/model.onnx --name relapse-risk --grant FINGERPRINT --answer class
  blindprop model publish faces.onnx --calibrate samples/*.png --quota 200")]
pub(super) struct Publish {
    /// A model.onnx trained here, or dense layers exported by PyTorch or scikit-learn
    file: PathBuf,
    /// The name that clients use [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// An active owner who may query it; repeat for each
    #[arg(long, value_name = "FINGERPRINT")]
    grant: Vec<Fingerprint>,
    /// The rows that each owner may ask about in all. Enough answers give a model away
    #[arg(long, value_name = "ROWS", default_value_t = QUOTA, value_parser = value_parser!(u32).range(1..))]
    quota: u32,
    /// Publish a Blindprop model that none of your jobs trained. Nobody is asked to approve
    #[arg(long)]
    trained_alone: bool,
    #[command(flatten)]
    fit: FitArgs,
    #[command(flatten)]
    rows: RowArgs,
}

/// Whether a job's model stays at the servers.
#[derive(Args)]
#[command(next_help_heading = "Keeping the model")]
pub(super) struct KeepArgs {
    /// Never release the model: it stays as shares at the two servers, and members use `blindprop query`
    #[arg(long)]
    keep_model: bool,
    /// What a kept classifier tells each query
    #[arg(long, default_value_t, requires = "keep_model")]
    answer: Answer,
    /// The rows that each member may ask a kept model about, in all
    #[arg(long, value_name = "ROWS", default_value_t = QUOTA, requires = "keep_model")]
    quota: u32,
}

impl KeepArgs {
    pub(super) fn keep(&self) -> Option<Keep> {
        self.keep_model.then_some(Keep { answer: self.answer, quota: self.quota })
    }
}

fn find(client: &Client, wanted: &str) -> Result<Model> {
    client
        .find_model(wanted)?
        .with_context(|| format!("no model of yours matches {wanted:?}; see `blindprop model list`"))
}

enum Found {
    Published(Box<Model>),
    Kept(Box<owner::Job>),
}

/// Anyone can give an owner a grant, so a published model must not pass for a study's kept one.
fn find_either(client: &Client, wanted: &str) -> Result<Found> {
    let is_study = client.studies()?.iter().any(|study| study.name == wanted);
    let job = || Which { job: wanted.into() }.find(client);
    if let Some(model) = client.find_model(wanted)? {
        let is_outage = |error: &protocol::Error| {
            !matches!(error, protocol::Error::Invalid(_)) && error.kind() != Some(Kind::NotFound)
        };
        let clash = match job() {
            Err(error) if error.downcast_ref().is_some_and(is_outage) => return Err(error),
            job => job.is_ok_and(|job| job.settings.keep.is_some()),
        };
        ensure!(
            !clash,
            "{wanted:?} names both a published model and a kept one; give the model's or the job's whole ID"
        );
        return Ok(Found::Published(model.into()));
    }
    match job() {
        Err(error) if !is_study && matches!(error.downcast_ref(), Some(protocol::Error::Invalid(_))) => {
            Err(error.context(format!("`blindprop model list` has no model {wanted:?}")))
        }
        job => Ok(Found::Kept(job?.into())),
    }
}

fn served<'a>(client: &'a Client, wanted: &str, ui: Ui) -> Result<Served<'a>> {
    match find_either(client, wanted)? {
        Found::Published(model) => {
            ui.note(format_args!("Asking model {:.8}, which {} published.", model.summary.id, model.organisation));
            Served::published(client, *model)
        }
        Found::Kept(job) => Served::kept(client, &job),
    }
}

impl Publish {
    fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let file = ModelFile::load(&self.file)?;
        let job = if let ModelFile::Own(model) = &file { training_job(client, model)? } else { None };
        // The list of jobs comes from the cloud, which would like to see the weights.
        ensure!(
            job.is_some() || self.trained_alone || !matches!(file, ModelFile::Own(_)),
            "Blindprop trained this model, but the cloud shows no job of yours that did, so its contributors cannot \
             be asked. Have a member of that job publish it or, if only your own data went into it, pass --trained-alone"
        );
        let fitted = self.fit.fit(&file, &self.rows, ui)?;
        let name = self.name.unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into());
        let model = client.publish(&name, &fitted.model, fitted.interface.clone(), job.as_ref(), self.quota)?;
        let ModelSummary { id, awaiting, live, .. } = &model.summary;
        self.grant.iter().try_for_each(|&owner| client.grant(*id, owner, self.quota))?;

        let state = match job.filter(|_| !live) {
            None => "is published".into(),
            Some(job) => {
                let names: Vec<&str> = awaiting.iter().map(|&owner| job.study.organisation(owner)).collect();
                format!(
                    "is on offer, and the cloud has not seen its weights. Job {:.8} trained it, so it needs the approval of {}: \
                     each runs `blindprop model approve {id:.8}`. Then run this command again",
                    job.id,
                    names.join(", ")
                )
            }
        };
        let json =
            json!({ "id": id, "name": name, "live": live, "awaiting": awaiting, "faithfulness": fitted.faithfulness });
        ui.result(&json, format_args!("{fitted}\nModel {name:?} ({id:.8}) {state}."))
    }
}

fn list(client: &Client, ui: Ui) -> Result<()> {
    let models = client.models()?;
    let directory = client.trust_agent().look_up(&models.iter().map(|model| model.publisher).collect::<Vec<_>>())?;
    let row = |model: &ModelSummary| {
        let state = match model.awaiting.len() {
            _ if model.live => "published".into(),
            0 => "approved; its publisher has yet to send it".into(),
            _ if model.awaiting.contains(&client.fingerprint()) => "needs your approval".into(),
            missing => format!("needs {}", count(missing as u64, "approval")),
        };
        let own = model.grants.iter().find(|grant| grant.owner == client.fingerprint());
        let publisher =
            directory.get(model.publisher).map_or(model.publisher.to_string(), |owner| owner.organisation.clone());
        [
            format!("{:.8}", model.id),
            model.name.clone(),
            publisher,
            state,
            own.map_or("no grant".into(), |own| own.left().to_string()),
        ]
    };
    let mut rows: Vec<_> = models.iter().map(row).collect();
    for study in client.studies()? {
        for job in client.jobs(study.id)?.iter().filter(|job| job.state == JobState::Finished) {
            rows.extend(client.kept_grant(job.id)?.map(|grant| {
                [format!("{:.8}", job.id), study.name.clone(), "nobody".into(), "kept".into(), grant.left().to_string()]
            }));
        }
    }
    ui.result(&models, grid(["model", "name", "publisher", "state", "your rows left"], rows))
}

fn approve(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let model = find(client, wanted)?;
    let (id, offer) = (model.summary.id, &model.offer);
    let job = client.job(offer.job.context("no job trained this model, so it needs no approval")?)?;
    if yes {
        // A publisher can swap an offer for another with the same name, whose ID starts alike.
        let remedy = "--yes needs the whole ID of a model that you have reviewed";
        ensure!(wanted.parse().ok() == Some(id), "{remedy}; this one's is {id}");
    } else {
        let answer =
            if offer.interface.classes.is_empty() { "number".into() } else { offer.interface.shape.answer.to_string() };
        confirm_or(
            format_args!("run `blindprop model approve {id} --yes`"),
            format_args!(
                "{} wants to publish the model of job {:.8} of study {:?} as {:?}.\nThe cloud will see its weights. \
             Each owner that the publisher chooses may ask about {}, and is told the {answer}.\n\nApprove this?",
                model.organisation,
                job.id,
                job.study.name,
                offer.name,
                count(offer.quota.into(), "row"),
            ),
        )?;
    }
    client.consent(&model)?;
    let is_last = model.summary.awaiting.iter().all(|&owner| owner == client.fingerprint());
    let when = if is_last { "Now" } else { "Once all have," };
    ui.result(&json!({ "id": id }), format_args!("Approved. {when} {} can publish model {id:.8}.", model.organisation))
}

/// What the cloud says, or its absence, must not keep the trust agent from destroying its share of a kept model.
fn withdraw(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let ask = |what: &str| if yes { Ok(()) } else { confirm(format_args!("Delete {what} for good?")) };
    let deleted = |id: String, what: &str| ui.result(&json!({ "id": id }), format_args!("Deleted {what}."));
    let (job, is_finished) = match find_either(client, wanted) {
        Ok(Found::Published(model)) => {
            let what = format!("model {:.8}", model.summary.id);
            ask(&what)?;
            client.withdraw_model(model.summary.id)?;
            return deleted(model.summary.id.to_string(), &what);
        }
        Ok(Found::Kept(job)) => {
            ensure!(
                job.settings.keep.is_some(),
                "job {:.8} does not keep its model; `blindprop cancel` stops a job",
                job.id
            );
            (job.id, job.status.state == JobState::Finished)
        }
        Err(error) => (wanted.parse().or(Err(error))?, true),
    };
    let what = format!("the kept model of job {job:.8}");
    ask(&what)?;
    let destroyed = client.destroy_kept(job);
    ensure!(is_finished, "the cloud says that job {job:.8} has not finished; `blindprop cancel` stops a job");
    destroyed?;
    deleted(job.to_string(), &what)
}

impl Command {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        match self {
            Self::Publish(command) => command.run(client, ui),
            Self::List => list(client, ui),
            Self::Approve { model, yes } => approve(client, &model, yes, ui),
            Self::Grant { model, owners, quota } => {
                let model = find(client, &model)?;
                let (id, quota) = (model.summary.id, quota.unwrap_or(model.offer.quota));
                owners.iter().try_for_each(|&owner| client.grant(id, owner, quota))?;
                let text = format!(
                    "The quota of {} is now {}.",
                    count(owners.len() as u64, "owner"),
                    count(quota.into(), "row")
                );
                ui.result(&client.model(id)?.summary, text)
            }
            Self::Withdraw { model, yes } => withdraw(client, &model, yes, ui),
        }
    }
}

/// Ask a published or kept model. No server sees your rows or the answers
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop query relapse-risk new-patients.csv > predictions.csv
  blindprop query faces visit-1.jpg visit-2.jpg")]
pub(super) struct Query {
    /// A published model's name or ID, or a job or study that keeps its model
    model: String,
    /// A CSV, xlsx or Parquet file, or any number of PNG and JPEG images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    args: QueryArgs,
}

impl Query {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        served(client, &self.model, ui)?.predict(&self.files, &self.args, ui, &mut std::io::stdout().lock())
    }
}

/// Score two images privately, and say which ranks higher
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop rank faces before.jpg after.jpg --class treated")]
pub(super) struct Rank {
    /// A published model's name or ID, or a job or study that keeps its model
    model: String,
    /// Two PNG or JPEG images, or a table of two rows
    #[arg(required = true, value_name = "FILE", num_args = 1..=2)]
    files: Vec<PathBuf>,
    /// The class whose probability is the score [default: the second of two]
    #[arg(long)]
    class: Option<String>,
    #[command(flatten)]
    args: QueryArgs,
}

impl Rank {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        served(client, &self.model, ui)?.rank(&self.files, self.class.as_deref(), &self.args, ui)
    }
}
