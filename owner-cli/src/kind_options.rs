//! The flags that say what a job computes.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use network::Meaning;
use owner::{ModelToApply, Question};

use crate::options::one_of;

/// What a job computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum KindChoice {
    /// A model, and its scores on the holdout
    #[default]
    Train,
    /// The cohort table: each column, overall and by owner
    Describe,
    /// The scores of a given model
    Evaluate,
    /// A given model's prediction for each of one owner's rows
    Score,
}

/// A model file for a job to apply.
#[derive(Args, Clone, Debug)]
pub struct GivenModelArgs {
    /// The model to apply: a model.onnx from a job or a dry run, or an export of PyTorch or scikit-learn
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// What the label calls each of that model's classes, in the model's order [default: as the model does]
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',', requires = "model")]
    classes: Vec<String>,
    /// What an imported graph's outputs are, if it does not say
    #[arg(long, value_name = "KIND", requires = "model")]
    #[arg(value_parser = one_of([("logits", Meaning::Logits), ("numbers", Meaning::Numbers)]))]
    outputs: Option<Meaning>,
}

impl GivenModelArgs {
    /// What is asked of the rows, or `None` for training.
    pub fn question(&self, kind: KindChoice) -> Result<Option<Question>> {
        let model =
            self.model.as_ref().map(|path| ModelToApply::load(path, self.outputs, &self.classes)).transpose()?;
        Ok(match (kind, model) {
            (KindChoice::Train, None) => None,
            (KindChoice::Describe, None) => Some(Question::Describe),
            (KindChoice::Evaluate, Some(model)) => Some(Question::Evaluate(model)),
            (KindChoice::Score, Some(model)) => Some(Question::Score(model)),
            (KindChoice::Evaluate | KindChoice::Score, None) => bail!("name the model to apply with --model"),
            (KindChoice::Train | KindChoice::Describe, Some(_)) => {
                bail!("--model is for the kinds `evaluate` and `score`")
            }
        })
    }
}

/// The kind of a job.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Other kinds of job")]
pub struct KindArgs {
    /// What to compute. Any kind but `train` heeds only --epsilon, --rows, --seed and --products of the training flags
    #[arg(long, value_enum, default_value_t)]
    pub kind: KindChoice,
    /// The model.
    #[command(flatten)]
    pub model: GivenModelArgs,
}
