//! Asking published and kept models.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use owner::Client;
use owner::prediction::{Found, Served};
use protocol::model::ModelSummary;
use serde_json::{Value, json};

use crate::prediction::{QueryArgs, print_answers, print_ranking};
use crate::reporter::Reporter;
use crate::ui::Ui;

/// Says which model is asked, and returns the fields by which JSON answers say so.
fn announce(found: &Found, ui: Ui) -> Value {
    match found {
        Found::Offered(model) => {
            let ModelSummary { id, name, version, publisher, .. } = &model.summary;
            ui.note(format_args!("Asking model {id:.8}, which {} published.", model.organisation));
            json!({ "model": id, "model_name": name, "model_version": version, "publisher": publisher })
        }
        Found::Kept(job) => {
            ui.note(format_args!("Asking the kept model of job {:.8}.", job.id));
            json!({ "model": job.id, "model_name": job.study.name, "model_version": null, "publisher": null })
        }
    }
}

/// Ask a published or kept model. No server sees your rows or the answers
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop query relapse-risk new-patients.csv > predictions.csv
  blindprop query faces visit-1.jpg visit-2.jpg")]
pub(super) struct Query {
    /// A model's name or ID, PUBLISHER/NAME, or a job or study that keeps its model
    model: String,
    /// A CSV, xlsx or Parquet file, or any number of PNG and JPEG images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    args: QueryArgs,
}

impl Query {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let served = Served::find(client, &self.model)?;
        let source = announce(&served.found, ui);
        print_answers(&served.open(&self.files, &self.args.options(), &Reporter::new(ui))?, Some(&source), ui)
    }
}

/// Score two images privately, and say which ranks higher
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop rank faces before.jpg after.jpg --class treated")]
pub(super) struct Rank {
    /// A model's name or ID, PUBLISHER/NAME, or a job or study that keeps its model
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
        let (served, options) = (Served::find(client, &self.model)?, self.args.options());
        let source = announce(&served.found, ui);
        print_ranking(&served.rank(&self.files, self.class.as_deref(), &options, &Reporter::new(ui))?, source, ui)
    }
}
