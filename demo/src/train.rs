//! `blindprop-demo train`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use backprop::ModelWords;
use blindprop::options::{ColumnArgs, EncodeArgs, TrainingArgs};
use blindprop::reporter::Reporter;
use blindprop::survival::SurvivalArgs;
use blindprop::trained;
use blindprop::ui::Ui;
use clap::{Parser, ValueEnum};
use owner::dry_run::{self, DryRunOptions};
use owner::files::open_all;
use table::Table;

use crate::deal::Partition;
use crate::run::{RunArgs, Task};

/// Train on your files, or on bundled data
#[derive(Parser)]
pub struct Train {
    /// CSV, xlsx or Parquet files. Each of several is one owner's; a single one is dealt out
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Bundled data to use when there is no file
    #[arg(long, default_value = "iris", conflicts_with = "files")]
    data: Bundled,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    survival: SurvivalArgs,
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

impl Train {
    pub fn run(self, ui: Ui) -> Result<()> {
        let (start, training) = (Instant::now(), self.training.options());
        trained::note_simulated_noise(&training, ui);
        let (title, tables) = self.open()?;
        let reporter = Reporter::new(Ui { quiet: ui.quiet || self.files.is_empty(), ..ui });
        let (columns, survival) = (self.columns.options(), self.survival.options());
        let (schema, settings) =
            DryRunOptions { columns, training, survival, ..DryRunOptions::default() }.settle(&tables, &reporter)?;
        let holdings = dry_run::hold(&tables, &schema, settings.seed, self.encode.out_of_range, &Reporter::new(ui))?;
        let usual = if self.files.is_empty() { Partition::Cells } else { Partition::Rows };
        let holdings = self.run.deal(&holdings, usual, settings.seed, ui)?.unwrap_or(holdings);
        let task = Task { title: &title, schema: &schema, settings: &settings, model: &ModelWords::default() };
        self.run.show(&self.run.compute(&task, &holdings, ui)?, start, ui)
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
}
