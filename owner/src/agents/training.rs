//! Training a split agent on this machine.

use std::path::{Path, PathBuf};

use elm::{Examples, Matrix, Protocol, Settings};
use table::{ReadOptions, SchemaOptions};

use super::stored::refuse_existing;
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::files::open_all;

/// As in the paper's experiments.
const USUAL_KEYS: [usize; 3] = [5; 3];

/// What to train an agent on, and how.
#[derive(Clone, Debug)]
pub struct AgentOptions {
    /// Files with the same columns.
    pub files: Vec<PathBuf>,
    /// Hidden units.
    pub hidden: usize,
    /// The share of rows held out to measure the agent.
    pub holdout: f64,
    /// Fixes which rows are held out.
    pub seed: u64,
    /// Units that the cloud computes for each one that counts.
    pub redundancy: f64,
    /// Use the paper's protocol, without pads. The cloud then sees every value of a row, only reordered.
    pub reveal_shuffled_values: bool,
    /// That protocol's numbers of transposition, position and drop keys.
    pub keys: Option<[usize; 3]>,
    /// Rows and columns of the cloud's matrix.
    pub matrix: usize,
    /// Which columns to use.
    pub columns: SchemaOptions,
    /// How to read the files.
    pub read: ReadOptions,
}

impl Default for AgentOptions {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            hidden: 500,
            holdout: 0.2,
            seed: 0,
            redundancy: Settings::USUAL_REDUNDANCY,
            reveal_shuffled_values: false,
            keys: None,
            matrix: Matrix::USUAL_SIDE,
            columns: SchemaOptions::default(),
            read: ReadOptions::default(),
        }
    }
}

/// The figures of an agent that was trained and saved.
#[derive(Clone, Copy, Debug)]
pub struct TrainedAgent {
    /// The size of its file.
    pub bytes: u64,
    /// The rows that it was trained on.
    pub rows: usize,
    /// The rows that were held out.
    pub held_out: usize,
    /// Its accuracy on those, if there were any.
    pub accuracy: Option<f64>,
    /// Whether it needs one-time pads.
    pub uses_pads: bool,
}

impl AgentOptions {
    /// Trains an agent, and saves it as the new file `out`.
    pub fn train(&self, out: &Path, observer: &dyn Observer) -> Result<TrainedAgent> {
        refuse_existing(out)?;
        let (settings, examples) = (self.settings(observer)?, self.examples(observer)?);
        let order = examples.shuffled(self.seed);
        let (held_out, training) = order.split_at(self.held_out(order.len()));
        let agent = during(observer, Work::TrainingAgent, || elm::train(&examples, training, &settings))?;
        let accuracy = examples.accuracy(held_out, |rows| agent.classify_locally(rows))?;
        agent.save(out)?;
        let (bytes, uses_pads) = (out.metadata()?.len(), agent.sender().uses_pads());
        Ok(TrainedAgent { bytes, rows: training.len(), held_out: held_out.len(), accuracy, uses_pads })
    }

    /// The settings of an agent with fresh keys.
    pub fn settings(&self, observer: &dyn Observer) -> Result<Settings> {
        require!((0.0..1.0).contains(&self.holdout), Error::Holdout);
        let protocol = if self.reveal_shuffled_values {
            let warning = "the cloud will see every value of every row that this agent classifies, only reordered";
            observer.on(Event::Warning(warning));
            Protocol::RevealShuffledValues { keys: self.keys.unwrap_or(USUAL_KEYS) }
        } else {
            require!(self.keys.is_none(), Error::KeysWithPads);
            Protocol::Padded
        };
        let (redundancy, matrix) = (self.redundancy, Matrix::new(self.matrix)?);
        Ok(Settings { redundancy, protocol, matrix, ..Settings::new(self.hidden) })
    }

    /// Reads the files, and says what it decided.
    pub fn examples(&self, observer: &dyn Observer) -> Result<Examples> {
        let tables = open_all(&self.files, &self.read, None)?;
        let examples = during(observer, Work::Reading, || Examples::read(&tables, &self.columns))?;
        examples.notes.iter().for_each(|note| observer.on(Event::Note(note)));
        Ok(examples)
    }

    /// How many of `rows` are held out.
    pub fn held_out(&self, rows: usize) -> usize {
        (self.holdout * rows as f64).ceil() as usize
    }
}
