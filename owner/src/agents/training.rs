//! Training a split agent on this machine.

use std::path::{Path, PathBuf};

use elm::{Agent, ClassScore, Examples, Matrix, Protocol, Scores, Settings};
use table::{ReadOptions, SchemaOptions};

use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::files::open_all;

/// As in the paper's experiments.
const USUAL_KEYS: [usize; 3] = [5; 3];
/// A class with a lower recall than this is mostly missed.
const POOR_RECALL: f64 = 0.5;

/// What to train an agent on, and how.
#[derive(Clone, Debug)]
pub struct AgentOptions {
    /// Files with the same columns.
    pub files: Vec<PathBuf>,
    /// Hidden units.
    pub hidden: usize,
    /// The share of rows held out to measure the agent.
    pub holdout: f64,
    /// Fixes which rows are held out, unless they are in time order.
    pub seed: u64,
    /// Weight rare classes up, so that each class counts alike.
    pub balance_classes: bool,
    /// The file of the agent that this one succeeds. It then also receives from that one's collectors.
    pub replaces: Option<PathBuf>,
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
            balance_classes: false,
            replaces: None,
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
#[derive(Clone, Debug)]
pub struct TrainedAgent {
    /// The size of its file.
    pub bytes: u64,
    /// The rows that it was trained on.
    pub rows: usize,
    /// The rows that were held out.
    pub held_out: usize,
    /// Its accuracy on those, if there were any.
    pub accuracy: Option<f64>,
    /// How it did on each class of those.
    pub classes: Scores,
    /// Whether they are whole stretches, since the rows are in time order.
    pub is_in_time_order: bool,
    /// Whether it needs one-time pads.
    pub uses_pads: bool,
}

impl TrainedAgent {
    /// The classes of which it misses most rows, however good its accuracy.
    pub fn missed_classes(&self) -> impl Iterator<Item = &ClassScore> {
        self.classes.0.iter().filter(|class| class.recall.is_some_and(|recall| recall < POOR_RECALL))
    }
}

impl AgentOptions {
    /// Trains an agent, and saves it as `out`: a new file, or that of the agent which it replaces.
    pub fn train(&self, out: &Path, observer: &dyn Observer) -> Result<TrainedAgent> {
        let old = self.replaces.as_deref().map(Agent::load).transpose()?;
        let is_out = |old: &PathBuf| old.canonicalize().is_ok_and(|old| out.canonicalize().is_ok_and(|out| old == out));
        let is_in_place = self.replaces.as_ref().is_some_and(is_out);
        require!(is_in_place || !out.exists(), Error::AgentExists(out.into()));
        let (settings, examples) = (self.settings(observer)?, self.examples(observer)?);
        let (training, held_out) = examples.split(&examples.shuffled(self.seed), 0, self.holdout);
        let agent = during(observer, Work::TrainingAgent, || elm::train(&examples, &training, &settings))?;
        let classes = examples.scores(&held_out, &examples.decisions(&held_out, |rows| agent.classify_locally(rows))?);
        let agent = old.into_iter().fold(agent, Agent::replacing);
        if is_in_place { agent.save_over(out) } else { agent.save(out) }?;
        Ok(TrainedAgent {
            bytes: out.metadata()?.len(),
            rows: training.len(),
            held_out: held_out.len(),
            accuracy: classes.accuracy(),
            classes,
            is_in_time_order: examples.is_in_time_order,
            uses_pads: agent.sender().uses_pads(),
        })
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
        Ok(Settings {
            redundancy,
            protocol,
            balance_classes: self.balance_classes,
            matrix,
            ..Settings::new(self.hidden)
        })
    }

    /// Reads the files, and says what it decided.
    pub fn examples(&self, observer: &dyn Observer) -> Result<Examples> {
        let tables = open_all(&self.files, &self.read, None)?;
        let examples = during(observer, Work::Reading, || Examples::read(&tables, &self.columns))?;
        examples.notes.iter().for_each(|note| observer.on(Event::Note(note)));
        Ok(examples)
    }
}
