//! Private prediction: publishing models, and asking published and kept ones.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, value_parser};
use owner::prediction::{Found, KeptListing, Publication, PublishOptions, Served, USUAL_QUOTA, Withdrawal};
use owner::{Client, Reviewed};
use protocol::Fingerprint;
use protocol::model::ModelSummary;
use serde_json::json;

use crate::prediction::{FitArgs, QueryArgs, RowArgs, describe_fit, print_answers, print_ranking};
use crate::reporter::Reporter;
use crate::review;
use crate::ui::{Ui, confirm, confirm_or, count, grid};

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
    #[arg(long, value_name = "ROWS", default_value_t = USUAL_QUOTA, value_parser = value_parser!(u32).range(1..))]
    quota: u32,
    /// Publish a Blindprop model that none of your jobs trained. Nobody is asked to approve
    #[arg(long)]
    trained_alone: bool,
    #[command(flatten)]
    fit: FitArgs,
    #[command(flatten)]
    rows: RowArgs,
}

fn served<'a>(client: &'a Client, wanted: &str, ui: Ui) -> Result<Served<'a>> {
    Ok(match client.find_served(wanted)? {
        Found::Published(model) => {
            ui.note(format_args!("Asking model {:.8}, which {} published.", model.summary.id, model.organisation));
            Served::published(client, *model)?
        }
        Found::Kept(job) => Served::kept(client, &job)?,
    })
}

impl Publish {
    fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let fitted = self.fit.options().fit(&self.file, &self.rows.options(), &Reporter::new(ui))?;
        let options = PublishOptions {
            name: self.name,
            grants: self.grant,
            quota: self.quota,
            trained_alone: self.trained_alone,
        };
        let Publication { model, job } = client.publish(&fitted, &options)?;
        let ModelSummary { id, name, awaiting, live, .. } = &model.summary;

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
        ui.result(&json, format_args!("{}\nModel {name:?} ({id:.8}) {state}.", describe_fit(&fitted)))
    }
}

fn list(client: &Client, ui: Ui) -> Result<()> {
    let models = client.models()?;
    if ui.json {
        // The JSON holds neither publishers' names nor kept models, so they are not looked up.
        return ui.result(&models, "");
    }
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
    let kept_row = |KeptListing { job, study, grant }| {
        [format!("{job:.8}"), study, "nobody".into(), "kept".into(), grant.left().to_string()]
    };
    let rows = models.iter().map(row).chain(client.kept_models()?.into_iter().map(kept_row));
    ui.result(&models, grid(["model", "name", "publisher", "state", "your rows left"], rows))
}

fn approve(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let model = client.require_model(wanted)?;
    let (id, job) = (model.summary.id, client.job_of(&model)?);
    let reviewed = if yes {
        Reviewed::by_whole_id(&model, wanted)?
    } else {
        Reviewed::by_asking(&model, |model| {
            let question = format!("{}\n\nApprove this?", review::offer(model, &job.study));
            confirm_or(format_args!("run `blindprop model approve {id} --yes`"), question)
        })?
    };
    client.consent(reviewed)?;
    let is_last = model.summary.awaiting.iter().all(|&owner| owner == client.fingerprint());
    let when = if is_last { "Now" } else { "Once all have," };
    ui.result(&json!({ "id": id }), format_args!("Approved. {when} {} can publish model {id:.8}.", model.organisation))
}

fn withdraw(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let withdrawal = client.model_to_withdraw(wanted)?;
    let (id, what) = match withdrawal {
        Withdrawal::Published(model) => (model.to_string(), format!("model {model:.8}")),
        Withdrawal::Kept { job, .. } => (job.to_string(), format!("the kept model of job {job:.8}")),
    };
    if !yes {
        confirm(format_args!("Delete {what} for good?"))?;
    }
    client.delete_model(withdrawal)?;
    ui.result(&json!({ "id": id }), format_args!("Deleted {what}."))
}

impl Command {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        match self {
            Self::Publish(command) => command.run(client, ui),
            Self::List => list(client, ui),
            Self::Approve { model, yes } => approve(client, &model, yes, ui),
            Self::Grant { model, owners, quota } => {
                let model = client.require_model(&model)?;
                let (id, quota) = (model.summary.id, client.grant_each(&model, &owners, quota)?);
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
        let served = served(client, &self.model, ui)?;
        print_answers(&served.open(&self.files, &self.args.options(), &Reporter::new(ui))?, ui)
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
        let (served, options) = (served(client, &self.model, ui)?, self.args.options());
        print_ranking(&served.rank(&self.files, self.class.as_deref(), &options, &Reporter::new(ui))?, ui)
    }
}
