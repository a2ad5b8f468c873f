//! Publishing and offering models, and managing their grants.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, value_parser};
use owner::prediction::{KeptListing, Publication, PublishOptions, Withdrawal};
use owner::{Client, Model, Reviewed};
use protocol::Fingerprint;
use protocol::model::ModelSummary;
use serde_json::{Value, json};

use crate::prediction::exposure::Exposure;
use crate::prediction::{FitArgs, RowArgs, describe_fit};
use crate::reporter::Reporter;
use crate::review;
use crate::ui::{Ui, confirm, confirm_or, count, grid};

#[derive(Subcommand)]
pub(super) enum Command {
    Publish(Box<Publish>),
    Offer(Offer),
    /// List the models that you publish, contributed to or may use
    #[command(after_help = "Example:\n  blindprop model list")]
    List,
    /// Show an offer that waits for your approval: who could ask what, and how often
    #[command(after_help = "Example:\n  blindprop model review faces")]
    Review {
        /// The model's name or ID
        model: String,
    },
    /// As a contributor, let a jointly trained model answer queries as its publisher offers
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
    /// Delete a model's name with its versions, or destroy a job's kept model, for good
    #[command(after_help = "Example:\n  blindprop model withdraw faces")]
    Withdraw {
        /// The model's name or ID, or the job's ID
        model: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Let a name that you have asked stand for another publisher's model, or for a study's newest
    #[command(after_help = "Example:\n  blindprop model unpin faces")]
    Unpin {
        /// The name or the start of an ID, as you gave it to `query` or `rank`
        name: String,
    },
}

/// Name a job's kept model and offer it to owners outside the study. Every contributor must approve
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop model offer 9c1e44b0 --name relapse-risk --grant FINGERPRINT")]
pub(super) struct Offer {
    /// The start of the job's ID, or a study's name for its newest kept model
    job: String,
    /// The name that clients use. If you offer a model under it already, this is a new version
    #[arg(long)]
    name: String,
    /// An active owner who may query it; repeat for each
    #[arg(long, value_name = "FINGERPRINT")]
    grant: Vec<Fingerprint>,
    /// The rows that each may ask about in all [default: from the model's size, and no more than a member's]
    #[arg(long, value_name = "ROWS", value_parser = value_parser!(u32).range(1..))]
    quota: Option<u32>,
}

/// Give a model to the cloud, to answer queries whose rows and answers no server sees
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop model publish result/model.onnx --name relapse-risk --grant FINGERPRINT --answer class
  blindprop model publish faces.onnx --calibrate samples/*.png --quota 200")]
pub(super) struct Publish {
    /// A model.onnx trained here, or dense layers exported by PyTorch or scikit-learn
    file: PathBuf,
    /// The name that clients use. If you publish under it already, this is a new version [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// An active owner who may query it; repeat for each
    #[arg(long, value_name = "FINGERPRINT")]
    grant: Vec<Fingerprint>,
    /// The rows that each owner may ask about in all. Enough answers give a model away. A new version cuts larger
    /// grants to this many more rows [default: from its size and kind of answer]
    #[arg(long, value_name = "ROWS", value_parser = value_parser!(u32).range(1..))]
    quota: Option<u32>,
    /// Publish a Blindprop model that none of your jobs trained. Nobody is asked to approve
    #[arg(long)]
    trained_alone: bool,
    #[command(flatten)]
    fit: FitArgs,
    #[command(flatten)]
    rows: RowArgs,
}

/// Who has yet to approve a version, and how.
fn approval_needed(client: &Client, model: &Model) -> Result<String> {
    let (job, ModelSummary { id, awaiting, .. }) = (client.job_of(model)?, &model.summary);
    let names = owner::review::names(&job.study, awaiting);
    Ok(format!(
        "Job {:.8} trained it, so it needs the approval of {names}: each runs `blindprop model approve {id:.8}`",
        job.id
    ))
}

/// Prints where a new offer stands, and what its quota or a larger grant gives away. `json` gains the fields of every offer.
fn print_offer(model: &Model, before: &str, state: &str, mut json: Value, ui: Ui) -> Result<()> {
    let ModelSummary { id, name, version, awaiting, live, .. } = &model.summary;
    let most = model.rows_left().map(|(_, rows)| rows as u64).fold(model.offer.quota.into(), u64::max);
    let exposure = Exposure::new(&model.offer.interface.shape, most);
    (json["id"], json["name"], json["version"]) = (json!(id), json!(name), json!(version));
    (json["live"], json["awaiting"]) = (json!(live), json!(awaiting));
    (json["quota"], json["exposure"]) = (json!(model.offer.quota), json!(exposure));
    let version = if *version > 1 { format!(", version {version},") } else { String::new() };
    ui.result(&json, format_args!("{before}Quota: {exposure}\nModel {name:?} ({id:.8}){version} {state}."))
}

impl Offer {
    fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let model = client.offer_kept(&client.find_kept_job(&self.job)?, &self.name, &self.grant, self.quota)?;
        let state = match model.summary.live {
            true => "answers queries".into(),
            false => format!("is on offer. {}", approval_needed(client, &model)?),
        };
        print_offer(&model, "", &state, json!({}), ui)
    }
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
        let Publication { model, .. } = client.publish(&fitted, &options)?;
        let state = match model.summary.live {
            true => "is published".into(),
            false => format!(
                "is on offer, and the cloud has not seen its weights. {}. Then run this command again",
                approval_needed(client, &model)?
            ),
        };
        let (fit, json) = (
            format!("{}\n", describe_fit(&fitted)),
            json!({ "faithfulness": fitted.faithfulness, "accuracy": fitted.accuracy }),
        );
        print_offer(&model, &fit, &state, json, ui)
    }
}

fn grant(client: &Client, wanted: &str, owners: &[Fingerprint], quota: Option<u32>, ui: Ui) -> Result<()> {
    let (quota, model) = client.grant_each(&client.model_to_grant(wanted)?, owners, quota)?;
    let (who, rows) = (count(owners.len() as u64, "owner"), count(quota.into(), "row"));
    let mut text = match model.offer.kept_job().is_some() && !model.summary.live && quota > 0 {
        true => format!("The quota of {who} will be {rows}. {}.", approval_needed(client, &model)?),
        false => format!("The quota of {who} is now {rows}."),
    };
    let (exposure, mut json) = (Exposure::new(&model.offer.interface.shape, quota.into()), json!(model.summary));
    text.extend((quota > 0).then(|| format!("\n{exposure}")));
    json["exposure"] = json!(exposure);
    ui.result(&json, text)
}

fn list(client: &Client, ui: Ui) -> Result<()> {
    let models = client.models()?;
    if ui.json {
        // The JSON holds neither publishers' names nor kept models without a name, so they are not looked up.
        return ui.result(&models, "");
    }
    let directory = client.trust_agent().look_up(&models.iter().map(|model| model.publisher).collect::<Vec<_>>())?;
    let row = |model: &ModelSummary| {
        let state = match model.awaiting.len() {
            _ if model.live => if model.kept_job.is_some() { "kept" } else { "published" }.into(),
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
            model.version.to_string(),
            publisher,
            state,
            own.map_or("no grant".into(), |own| own.left().to_string()),
        ]
    };
    let kept_row = |KeptListing { job, study, grant }| {
        [format!("{job:.8}"), study, "-".into(), "nobody".into(), "kept".into(), grant.left().to_string()]
    };
    let rows = models.iter().map(row).chain(client.kept_models()?.into_iter().map(kept_row));
    ui.result(&models, grid(["model", "name", "version", "publisher", "state", "your rows left"], rows))
}

/// What approving an offer would allow.
fn terms(client: &Client, model: &Model) -> Result<String> {
    let audience = model.audience.iter().flat_map(|audience| audience.quotas.keys().copied());
    let owners = client.trust_agent().look_up(&Vec::from_iter(audience.take(protocol::limits::MEMBERS)))?;
    Ok(review::offer(model, &client.job_of(model)?.study, &owners))
}

fn approve(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let model = client.model_to_approve(wanted)?;
    let id = model.summary.id;
    // Only an offer of a job that this owner knows can be approved.
    client.job_of(&model)?;
    let reviewed = if yes {
        Reviewed::by_whole_id(&model, wanted)?
    } else {
        Reviewed::by_asking(&model, |model| {
            let question = format!("{}\n\nApprove this?", terms(client, model)?);
            confirm_or(format_args!("run `blindprop model approve {id} --yes`"), question)
        })?
    };
    client.consent(reviewed)?;
    let is_last = model.summary.awaiting.iter().all(|&owner| owner == client.fingerprint());
    let when = if is_last { "Now" } else { "Once all have," };
    let next = match model.offer.kept_job() {
        Some(_) => format!("model {id:.8} answers queries"),
        None => format!("{} can publish model {id:.8}", model.organisation),
    };
    ui.result(&json!({ "id": id }), format_args!("Approved. {when} {next}."))
}

fn withdraw(client: &Client, wanted: &str, yes: bool, ui: Ui) -> Result<()> {
    let withdrawal = client.model_to_withdraw(wanted)?;
    let (id, what) = match withdrawal {
        Withdrawal::Offered(model) => (model.to_string(), format!("model {model:.8}")),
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
            Self::Review { model } => {
                let model = client.model_to_approve(&model)?;
                ui.result(&model.summary, terms(client, &model)?)
            }
            Self::Approve { model, yes } => approve(client, &model, yes, ui),
            Self::Offer(command) => command.run(client, ui),
            Self::Grant { model, owners, quota } => grant(client, &model, &owners, quota, ui),
            Self::Unpin { name } => {
                let was_pinned = client.unpin(&name)?;
                let state = if was_pinned { "is no longer" } else { "was not" };
                ui.result(&json!({ "name": name, "was_pinned": was_pinned }), format_args!("{name:?} {state} pinned."))
            }
            Self::Withdraw { model, yes } => withdraw(client, &model, yes, ui),
        }
    }
}
