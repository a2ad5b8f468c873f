//! `blindprop-demo describe`, `evaluate` and `score`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use backprop::{Products, RowChoice, Settings};
use blindprop::finding::print_predictions;
use blindprop::kind_options::{GivenModelArgs, KindChoice};
use blindprop::options::{ColumnArgs, EncodeArgs};
use blindprop::reporter::Reporter;
use blindprop::trained::note_simulated_noise;
use blindprop::ui::Ui;
use clap::Parser;
use owner::dry_run::DryRunOptions;
use owner::files::GivenSchema;
use owner::{Finding, LocalJob, TrainingOptions};

use crate::deal::Partition;
use crate::run::{RunArgs, Task};

#[derive(Parser)]
pub struct Ask {
    /// CSV, xlsx or Parquet files. Each of several is one owner's; a single one is dealt out
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    model: GivenModelArgs,
    /// Add noise for this much differential privacy; less is more private [default: none]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// Use all rows, or only those that every column's holder has
    #[arg(long, default_value_t)]
    rows: RowChoice,
    /// Fixes the order of the rows, the dealing and the noise
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// How the servers compute matrix products; the result is the same
    #[arg(long, default_value_t)]
    products: Products,
    /// A schema file [default: one that suits the files]
    #[arg(long, value_name = "FILE", conflicts_with = "ColumnArgs")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl Ask {
    pub fn run(self, kind: KindChoice, ui: Ui) -> Result<()> {
        let (start, question) = (Instant::now(), self.model.question(kind)?.context("this is no kind of question")?);
        let Self { epsilon, rows, seed, products, .. } = self;
        let rest = Settings { rows, seed, products, ..Settings::default() };
        let options = DryRunOptions {
            survival: None,
            schema: self.schema.as_deref().map(GivenSchema::read).transpose()?,
            columns: self.columns.options(),
            training: TrainingOptions { epsilon, rest, ..TrainingOptions::default() },
            encode: self.encode.options(),
            folds: None,
        };
        note_simulated_noise(&options.training, ui);
        let LocalJob { title, schema, settings, model, tables, holdings } =
            &LocalJob::new(&self.files, &question, &options, &Reporter::new(ui))?;
        let usual = if kind == KindChoice::Score { Partition::Columns } else { Partition::Rows };
        let dealt = self.run.deal(holdings, usual, self.seed, ui)?;
        let held = dealt.as_ref().unwrap_or(holdings);
        let has_all_rows = held[0].cells.rows() == holdings[0].cells.rows();
        ensure!(
            kind != KindChoice::Score || has_all_rows,
            "the first owner must hold every row; use --partition columns"
        );

        match self.run.compute(&Task { title, schema, settings, model }, held, ui)? {
            (Finding::Scored(scored), tally) => {
                ui.note(self.run.work(&tally, start.elapsed().as_secs_f64()));
                print_predictions(&scored.for_rows(&tables[0], &holdings[0].cells)?, ui)
            }
            result => self.run.show(&result, start, ui),
        }
    }
}
