//! Private prediction end to end: one owner publishes a model, and another asks it.

use std::path::PathBuf;

use anyhow::Result;
use blindprop::prediction::{FitArgs, QueryArgs, describe_fit, print_answers};
use blindprop::reporter::Reporter;
use blindprop::ui::Ui;
use clap::Args;
use owner::prediction::{PublishOptions, Served};

use crate::consortium::start_services;
use crate::run::scratch_folder;

/// Publish a model and query it, with no server seeing the rows or the answers
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop-demo predict --model result/model.onnx new-patients.csv
  blindprop-demo predict --model digits.onnx --pixels 0,255 seven.png one.jpg

The precision is chosen on the same files, unless --calibrate names others.")]
pub struct Predict {
    /// A CSV, xlsx or Parquet file, or any number of PNG and JPEG images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A model.onnx trained here, or dense layers exported by PyTorch or scikit-learn
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// A Postgres database for both services [default: embedded SQLite]
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    #[command(flatten)]
    fit: FitArgs,
    #[command(flatten)]
    query: QueryArgs,
}

impl Predict {
    pub fn run(self, ui: Ui) -> Result<()> {
        let (mut fit, query, reporter) = (self.fit.options(), self.query.options(), Reporter::new(ui));
        if fit.calibrate.is_empty() {
            fit.calibrate.clone_from(&self.files);
            fit.calibrates_on_queries = true;
        }
        let fitted = fit.fit(&self.model, &query.rows, &reporter)?;
        ui.note(describe_fit(&fitted));

        let folder = scratch_folder()?;
        let (owners, _services) = start_services(
            folder.path(),
            self.database_url.as_deref(),
            cloud::Nats::default(),
            &["Owner 1", "Owner 2"],
            ui,
        )?;
        let [publisher, client] = [&owners[0], &owners[1]];
        // This cloud runs on the user's own machine, so it learns nothing that the user does not have.
        let options = PublishOptions {
            name: Some("demo".into()),
            grants: vec![client.fingerprint()],
            quota: Some(u32::MAX),
            trained_alone: true,
        };
        publisher.publish(&fitted, &options)?;
        ui.note("Owner 1 published the model. Owner 2 sends each server a share of its rows.");
        let served = Served::find(client, "demo")?;
        print_answers(&served.open(&self.files, &query, &reporter)?, None, ui)
    }
}
