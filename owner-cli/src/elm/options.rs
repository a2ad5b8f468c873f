//! The flags that shape an agent.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use elm::{Examples, Matrix, Protocol, Settings};

use crate::options::{ColumnArgs, ReadArgs};
use crate::ui::Ui;

/// As in the paper's experiments.
const USUAL_KEYS: [usize; 3] = [5; 3];

/// What to train an agent on, and how.
#[derive(Args)]
pub struct AgentArgs {
    /// CSV, xlsx or Parquet files with the same columns
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Hidden units; more fit finer detail, and take longer to train
    #[arg(long, value_name = "N", default_value_t = 500)]
    hidden: usize,
    /// The share of rows kept back to measure the agent; 0 for none
    #[arg(long, value_name = "FRACTION", default_value_t = 0.2)]
    holdout: f64,
    /// Fixes which rows are kept back
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Units that the cloud computes for each one that counts; the others are decoys
    #[arg(long, value_name = "RATE", default_value_t = Settings::USUAL_REDUNDANCY)]
    redundancy: f64,
    /// How rows travel
    #[arg(long, default_value = "padded")]
    protocol: Travel,
    /// Transposition, position and drop keys of reveal-shuffled-values [default: 5,5,5]
    #[arg(long, value_name = "N,N,N", value_delimiter = ',')]
    keys: Option<Vec<usize>>,
    /// Rows and columns of the cloud's matrix
    #[arg(long, value_name = "N", default_value_t = Matrix::USUAL_SIDE)]
    matrix: usize,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Travel {
    /// Under a one-time pad: the cloud learns nothing of a row
    Padded,
    /// The paper's protocol, without pads: the cloud sees every value of a row, only reordered
    RevealShuffledValues,
}

impl AgentArgs {
    /// The settings of an agent with fresh keys.
    pub fn settings(&self, ui: Ui) -> Result<Settings> {
        ensure!((0.0..1.0).contains(&self.holdout), "--holdout must be at least 0 and less than 1");
        let protocol = match (self.protocol, self.keys.as_deref()) {
            (Travel::Padded, None) => Protocol::Padded,
            (Travel::Padded, Some(_)) => bail!("pads need only one key of each kind; leave out --keys"),
            (Travel::RevealShuffledValues, keys) => {
                let Ok(keys) = keys.map_or(Ok(USUAL_KEYS), TryInto::try_into) else {
                    bail!("--keys takes three numbers, such as 5,5,5");
                };
                ui.warn("the cloud will see every value of every row that this agent classifies, only reordered");
                Protocol::RevealShuffledValues { keys }
            }
        };
        let (redundancy, matrix) = (self.redundancy, Matrix::new(self.matrix)?);
        Ok(Settings { redundancy, protocol, matrix, ..Settings::new(self.hidden) })
    }

    /// Reads the files, and says what it decided.
    pub fn examples(&self, ui: Ui) -> Result<Examples> {
        let tables = self.read.open_all(&self.files, None)?;
        let examples = ui.while_busy("Reading", || Examples::read(&tables, &self.columns.wishes()))?;
        examples.notes.iter().for_each(|note| ui.note(note.worded(crate::file_remedy::flag)));
        Ok(examples)
    }

    /// How many of `rows` are kept back.
    pub fn held_out(&self, rows: usize) -> usize {
        (self.holdout * rows as f64).ceil() as usize
    }
}
