//! `blindprop-demo train`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use blindprop::options::{ColumnArgs, EncodeArgs, TrainingArgs};
use blindprop::reporter::Reporter;
use blindprop::trained;
use blindprop::ui::{Ui, count};
use clap::{Parser, ValueEnum};
use owner::Summary;
use owner::dry_run::{self, Holding};
use owner::files::{SchemaDraft, open_all};
use serde::Serialize;
use table::{Schema, Table};
use twoparty::Tally;

use crate::consortium::Consortium;
use crate::deal::{Partition, deal};

const USUAL_OWNERS: u16 = 3;

/// Train on your files, or on bundled data
#[derive(Parser)]
pub struct Train {
    /// CSV, xlsx or Parquet files. Each of several is one owner's; a single one is dealt out
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Bundled data to use when there is no file
    #[arg(long, default_value = "iris", conflicts_with = "files")]
    data: Bundled,
    /// Among how many owners to deal a single file [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    owners: Option<u16>,
    /// How to deal it [default: rows for a file, cells for bundled data]
    #[arg(long)]
    partition: Option<Partition>,
    /// The dry run: the same arithmetic and the same model, without encryption or services
    #[arg(long)]
    clear: bool,
    /// A folder for model.onnx, report.html and the services' data. An interrupted run resumes from it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Postgres in place of the embedded SQLite
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    #[command(flatten)]
    nats: cloud::Nats,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    encode: EncodeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Bundled {
    /// Fisher's 150 irises, of three species
    Iris,
    /// 569 breast masses from Wisconsin, benign or malignant
    BreastCancer,
}

#[derive(Serialize)]
struct Results {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    tally: Tally,
    seconds: f64,
}

impl Train {
    pub fn run(self, ui: Ui) -> Result<()> {
        let (start, settings) = (Instant::now(), self.training.settings());
        trained::note_simulated_noise(&settings, ui);
        let (title, tables) = self.open()?;
        let reporter = Reporter::new(Ui { quiet: ui.quiet || self.files.is_empty(), ..ui });
        let schema = SchemaDraft::from_tables(&tables, &self.columns.options(), &reporter)?.schema;
        let holdings = self.holdings(&tables, &schema, settings.seed, ui)?;

        let (trained, tally) = if self.clear {
            (dry_run::train(&title, &schema, &settings, &holdings, &Reporter::new(ui))?, Tally::default())
        } else {
            // Refuse an unsuitable job now. The services would do so only after every upload.
            dry_run::program(&schema, &settings, &holdings)?;
            let scratch = scratch_folder()?;
            let folder = self.out.as_deref().unwrap_or(scratch.path()).join("consortium");
            let consortium = Consortium::start(&folder, self.database_url.as_deref(), self.nats, &holdings, ui)?;
            consortium.train(&title, &schema, &settings)?
        };
        self.out.iter().try_for_each(|out| trained::save(&trained, out, ui))?;

        let results = Results { summary: trained.summary(), tally, seconds: start.elapsed().as_secs_f64() };
        let Tally { pairings, openings, bytes, .. } = results.tally;
        let work = match self.clear {
            true => "without encryption".into(),
            false => format!(
                "with {pairings} pairings, {openings} openings and {:.0} MB between the servers",
                bytes as f64 / 1e6
            ),
        };
        ui.result(
            &results,
            format_args!("{}\nDone in {:.1} s, {work}.", trained::describe(&results.summary), results.seconds),
        )
    }

    /// A title, and the tables.
    fn open(&self) -> Result<(String, Vec<Table>)> {
        if !self.files.is_empty() {
            return Ok((dry_run::title(&self.files), open_all(&self.files, &self.encode.read.options(), None)?));
        }
        let (title, text) = match self.data {
            Bundled::Iris => ("Iris", include_str!("../data/iris.csv")),
            Bundled::BreastCancer => ("Breast cancer", include_str!("../data/breast_cancer.csv")),
        };
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(text.as_bytes())?;
        Ok((title.into(), vec![Table::open(file.path(), &self.encode.read.options(), None)?]))
    }

    fn holdings(&self, tables: &[Table], schema: &Schema, seed: u64, ui: Ui) -> Result<Vec<Holding>> {
        let is_as_given =
            self.partition.is_none() && self.owners.is_none_or(|owners| usize::from(owners) == tables.len());
        ensure!(
            tables.len() == 1 || is_as_given,
            "--owners and --partition deal out a single file; each of several is one owner's"
        );
        let holdings = dry_run::hold(tables, schema, seed, self.encode.out_of_range, &Reporter::new(ui))?;
        let [Holding { cells, .. }] = &holdings[..] else { return Ok(holdings) };
        let usual = if self.files.is_empty() { Partition::Cells } else { Partition::Rows };
        let (owners, partition) = (self.owners.unwrap_or(USUAL_OWNERS), self.partition.unwrap_or(usual));
        let dealt = deal(cells, owners.into(), partition, seed)?;
        let (rows, columns, among) = (cells.rows(), cells.columns().len(), count(owners.into(), "owner"));
        ui.note(format_args!("Dealt the {partition} of a table of {rows} rows and {columns} columns to {among}."));
        Ok(dealt)
    }
}

/// A folder that is deleted when it is dropped and also on Ctrl-C, since it will hold ciphertexts beside their keys.
fn scratch_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().to_owned();
    ctrlc::set_handler(move || {
        let _ = std::fs::remove_dir_all(&path);
        std::process::exit(130);
    })?;
    Ok(folder)
}
