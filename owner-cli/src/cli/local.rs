//! Commands that work on this machine's files and send nothing of them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use owner::dry_run::{self, DryRunOptions};
use owner::files::{self, GivenSchema, SchemaDraft};
use owner::prediction::ModelFile;
use owner::{Finding, Home, LocalJob};
use table::SchemaOptions;

use crate::kind_options::KindArgs;
use crate::options::{ColumnArgs, EncodeArgs, ReadArgs, TrainingArgs};
use crate::prediction::{ModelArgs, RowArgs, describe_accuracy, print_predictions};
use crate::reporter::Reporter;
use crate::survival::SurvivalArgs;
use crate::ui::Ui;
use crate::{check, finding, trained};

/// Where a command's schema comes from.
#[derive(Args)]
#[group(multiple = false)]
struct SchemaSource {
    /// A schema file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// A study whose schema to use
    #[arg(long)]
    study: Option<String>,
}

impl SchemaSource {
    fn load(&self, home: &Home) -> Result<Option<GivenSchema>> {
        Ok(match &self.study {
            Some(study) => Some(home.client()?.find_study(study)?.into()),
            None => self.schema.as_deref().map(GivenSchema::read).transpose()?,
        })
    }
}

/// Draft a study's schema from sample files, or merge owners' drafts, for you to edit
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop schema patients.csv --label relapse --out schema.toml
  blindprop schema visits.xlsx lab-sample.csv --id patient --ignore name,address
  blindprop schema north.toml south.toml --out schema.toml")]
pub(super) struct Draft {
    /// CSV, xlsx or Parquet files, or drafts that end in .toml
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A new file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// For survival models: the label is a time, and this column says whether the event happened then
    #[arg(long, value_name = "COL")]
    event: Option<String>,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Draft {
    pub(super) fn run(self, ui: Ui) -> Result<()> {
        let columns = SchemaOptions { event: self.event, ..self.columns.options() };
        let draft = SchemaDraft::from_files(&self.files, &columns, &self.read.options(), &Reporter::new(ui))?;
        let Some(out) = self.out else { return ui.result(&draft.schema, draft.text().trim_end()) };
        draft.save(&out)?;
        ui.result(
            &draft.schema,
            format_args!("Wrote {}. Read it before you share it: it will be public.", out.display()),
        )
    }
}

/// Check a file against a schema, as an upload would
#[derive(Args)]
#[command(mut_group("SchemaSource", |group| group.required(true)))]
#[command(after_help = "Examples:
  blindprop check patients.csv --schema schema.toml
  blindprop check patients.xlsx --study relapse")]
pub(super) struct Check {
    /// A CSV, xlsx or Parquet file
    file: PathBuf,
    #[command(flatten)]
    source: SchemaSource,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl Check {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let schema = self.source.load(home)?.context("pass --schema or --study")?.schema;
        let (name, found) = files::check(&self.file, &schema, &self.encode.options(), &Reporter::new(ui))?;
        ui.result(&found, check::describe(&name, &found))
    }
}

/// Train on your own files without encryption, to choose settings in seconds
#[derive(Args)]
#[command(mut_group("SchemaSource", |group| group.conflicts_with("ColumnArgs")))]
#[command(after_help = "Examples:
  blindprop dry-run patients.csv --label relapse
  blindprop dry-run patients.csv --study relapse --hidden 16,8 --balance-classes --out trial
  blindprop dry-run patients.csv --label relapse --folds 5
  blindprop dry-run north.csv south.csv --kind describe
  blindprop dry-run south.csv --kind evaluate --model trial/model.onnx")]
pub(super) struct DryRun {
    /// CSV, xlsx or Parquet files, joined as if each were one owner's
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: SchemaSource,
    /// A folder for model.onnx and report.html, or for the files of another kind
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also cross-validate the settings, in this many folds
    #[arg(long, value_name = "N", conflicts_with = "kind")]
    folds: Option<usize>,
    #[command(flatten)]
    kind: KindArgs,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    survival: SurvivalArgs,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl DryRun {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let options = DryRunOptions {
            schema: self.source.load(home)?,
            columns: self.columns.options(),
            training: self.training.options(),
            survival: self.survival.options(),
            encode: self.encode.options(),
            folds: self.folds,
        };
        trained::note_simulated_noise(&options.training, ui);
        let found = match self.kind.model.question(self.kind.kind)? {
            None => Finding::Trained(dry_run::run(&self.files, &options, &Reporter::new(ui))?),
            Some(question) => {
                anyhow::ensure!(options.survival.is_none(), "--event is for the kind `train`");
                let job = LocalJob::new(&self.files, &question, &options, &Reporter::new(ui))?;
                let found = job.run(&Reporter::new(ui))?;
                if let Finding::Scored(scored) = found {
                    return finding::print_predictions(&scored.for_rows(&job.tables[0], &job.holdings[0].cells)?, ui);
                }
                found
            }
        };
        let shown = finding::show(&found, self.out.as_deref(), ui)?;
        ui.result(&shown.json, shown.text)
    }
}

/// Apply a model to a file, on this machine
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop predict --model result/model.onnx new-patients.csv > predictions.csv
  blindprop predict --model sklearn.onnx clinic.csv lab.csv --id patient")]
pub(super) struct Predict {
    /// CSV, xlsx or Parquet files, which join by ID, or any number of PNG and JPEG images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The model.onnx of a job or a dry run, or a linear model or dense layers exported by PyTorch or scikit-learn
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    #[command(flatten)]
    about: ModelArgs,
    #[command(flatten)]
    rows: RowArgs,
}

impl Predict {
    pub(super) fn run(self, ui: Ui) -> Result<()> {
        let (ModelArgs { calibrate, label, outputs }, options) = (self.about, self.rows.options());
        let (mut model, reporter) = (ModelFile::load_as(&self.model, outputs)?, Reporter::new(ui));
        if let Some(accuracy) = model.calibrate(&calibrate, label.as_deref(), &options, &reporter)?.accuracy {
            ui.note(describe_accuracy(accuracy));
        }
        print_predictions(&model.open(&self.files, &options, &reporter)?, ui)
    }
}
