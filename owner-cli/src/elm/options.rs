//! The flags that shape an agent.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use owner::agents::AgentOptions;

use crate::options::{ColumnArgs, ReadArgs};

/// What to train an agent on, and how.
#[derive(Args)]
pub struct AgentArgs {
    /// CSV, xlsx or Parquet files with the same columns
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Hidden units; more fit finer detail, and take longer to train
    #[arg(long, value_name = "N", default_value_t = AgentOptions::default().hidden)]
    hidden: usize,
    /// The share of rows kept back to measure the agent; 0 for none
    #[arg(long, value_name = "FRACTION", default_value_t = AgentOptions::default().holdout)]
    holdout: f64,
    /// Weight rare classes up, so that each class counts alike
    #[arg(long)]
    balance_classes: bool,
    /// Fixes which rows are kept back, unless they are in time order
    #[arg(long, value_name = "N", default_value_t = AgentOptions::default().seed)]
    seed: u64,
    /// Units that the cloud computes for each one that counts; the others are decoys
    #[arg(long, value_name = "RATE", default_value_t = AgentOptions::default().redundancy)]
    redundancy: f64,
    /// How rows travel
    #[arg(long, default_value = "padded")]
    protocol: Travel,
    /// Transposition, position and drop keys of reveal-shuffled-values [default: 5,5,5]
    #[arg(long, value_name = "N,N,N", value_delimiter = ',')]
    keys: Option<Vec<usize>>,
    /// Rows and columns of the cloud's matrix
    #[arg(long, value_name = "N", default_value_t = AgentOptions::default().matrix)]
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
    /// The flags as the library's options.
    pub fn options(&self) -> Result<AgentOptions> {
        let three = |keys: &[usize]| keys.try_into().ok().context("--keys takes three numbers, such as 5,5,5");
        Ok(AgentOptions {
            files: self.files.clone(),
            hidden: self.hidden,
            holdout: self.holdout,
            seed: self.seed,
            balance_classes: self.balance_classes,
            replaces: None,
            redundancy: self.redundancy,
            reveal_shuffled_values: matches!(self.protocol, Travel::RevealShuffledValues),
            keys: self.keys.as_deref().map(three).transpose()?,
            matrix: self.matrix,
            columns: self.columns.options(),
            read: self.read.options(),
        })
    }
}
