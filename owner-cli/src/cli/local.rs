//! Commands that work on this machine's files and send nothing of them.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use protocol::StudySecret;
use table::{Pseudonyms, Schema};

use crate::home::Home;
use crate::options::{ColumnArgs, EncodeArgs, ReadArgs, TrainingArgs};
use crate::prediction::{ModelFile, RowArgs};
use crate::ui::Ui;
use crate::{check, dry_run};

const SCHEMA_HELP: &str = "\
# A Blindprop schema. Every member of the study and both servers can read it.
# Add the columns that only other owners hold, and make sure that ranges and values cover their data too.
#   number    range = [least, greatest]; log_above = SIZE tames a heavy tail
#   category  values = [...]; with other = true any other value counts as \"other\", without it the file is refused
#   boolean   true/false, yes/no, t/f, y/n or 1/0
#   date      range = [\"YYYY-MM-DD\", \"YYYY-MM-DD\"]
# `id` names the column by which owners' rows join. Without it, each upload's rows are its own.
";

pub(super) fn read_schema(path: &Path) -> Result<Schema> {
    let read = || anyhow::Ok(Schema::from_toml(&fs::read_to_string(path)?)?);
    read().with_context(|| format!("cannot use the schema {}", path.display()))
}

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
    /// The schema, and the study's secret if it is a study's.
    fn load(&self, home: &Home) -> Result<(Option<Schema>, Option<StudySecret>)> {
        match &self.study {
            Some(study) => {
                Ok(home.client()?.find_study(study).map(|study| (Some(study.schema), Some(study.secret)))?)
            }
            None => Ok((self.schema.as_deref().map(read_schema).transpose()?, None)),
        }
    }
}

/// Draft a study's schema from sample files, for you to edit
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop schema patients.csv --label relapse --out schema.toml
  blindprop schema visits.xlsx lab-sample.csv --id patient --ignore name,address")]
pub(super) struct Draft {
    /// CSV, xlsx or Parquet files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A new file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Draft {
    pub(super) fn run(self, ui: Ui) -> Result<()> {
        let tables = self.read.open_all(&self.files, None)?;
        let schema = dry_run::infer_schema(&tables, &self.columns.wishes(), ui)?;
        let text = format!("{SCHEMA_HELP}\n{}", schema.to_toml());
        let Some(out) = self.out else { return ui.result(&schema, text.trim_end()) };
        match fs::File::create_new(&out).and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{} exists and may hold your edits; delete it or choose another --out", out.display())
            }
            written => written.with_context(|| format!("cannot write {}", out.display()))?,
        }
        ui.result(&schema, format_args!("Wrote {}. Read it before you share it: it will be public.", out.display()))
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
        let schema = self.source.load(home)?.0.context("pass --schema or --study")?;
        let table = self.encode.read.open(&self.file, Some(&schema))?;
        let pseudonyms = Pseudonyms::new(&protocol::random(), &protocol::random());
        let (_, found) =
            ui.while_busy("Checking", || table::encode(&table, &schema, &pseudonyms, self.encode.out_of_range))?;
        check::tell_all(table.name(), &found, ui);
        ui.result(&found, check::describe(table.name(), &found))
    }
}

/// Train on your own files without encryption, to choose settings in seconds
#[derive(Args)]
#[command(mut_group("SchemaSource", |group| group.conflicts_with("ColumnArgs")))]
#[command(after_help = "Examples:
  blindprop dry-run patients.csv --label relapse
  blindprop dry-run patients.csv --study relapse --hidden 16,8 --balance-classes --out trial")]
pub(super) struct DryRun {
    /// CSV, xlsx or Parquet files, joined as if each were one owner's
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: SchemaSource,
    /// A folder for model.onnx and report.html
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl DryRun {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let ((given, secret), settings) = (self.source.load(home)?, self.training.settings());
        let tables = self.encode.read.open_all(&self.files, given.as_ref())?;
        let schema = given.map_or_else(|| dry_run::infer_schema(&tables, &self.columns.wishes(), ui), Ok)?;
        let stand_in = dry_run::study_secret(settings.seed);
        let secret = secret.as_ref().map_or(&stand_in, StudySecret::expose);
        let holdings = dry_run::hold_under(secret, &tables, &schema, settings.seed, self.encode.out_of_range, ui)?;
        let trained = dry_run::train(&dry_run::title(&self.files), &schema, &settings, &holdings, ui)?;
        self.out.iter().try_for_each(|out| trained.save(out, ui))?;
        ui.result(&trained.summary(), trained.summary())
    }
}

/// Apply a model to a file, on this machine
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop predict --model result/model.onnx new-patients.csv > predictions.csv")]
pub(super) struct Predict {
    /// A CSV, xlsx or Parquet file, or any number of PNG and JPEG images
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The model.onnx of a job or a dry run, or dense layers exported by PyTorch or scikit-learn
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    #[command(flatten)]
    rows: RowArgs,
}

impl Predict {
    pub(super) fn run(self, ui: Ui) -> Result<()> {
        ModelFile::load(&self.model)?.predict(&self.files, &self.rows, ui, &mut std::io::stdout().lock())
    }
}
