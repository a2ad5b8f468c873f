//! What a job computes.

use serde::{Deserialize, Serialize};

use crate::error::check_limit;
use crate::{Error, GivenModel, Layout, MAX_UPLOADS, Result, Settings};

/// What a job computes. Every kind opens, checks and joins its uploads alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case")]
pub enum JobKind {
    /// A model, and its scores on the holdout.
    #[default]
    Train,
    /// The cohort table: how each column is distributed, overall and by owner.
    Describe,
    /// The scores of a model on all labelled rows.
    Evaluate(GivenModel),
    /// A model's prediction for each row of one upload, which goes to that upload's owner alone.
    Score {
        /// The model.
        model: GivenModel,
        /// The upload's position in the job.
        upload: usize,
    },
}

impl JobKind {
    /// Whether it trains a model.
    pub fn is_train(&self) -> bool {
        *self == Self::Train
    }

    /// The model that it applies.
    pub fn model(&self) -> Option<&GivenModel> {
        match self {
            Self::Train | Self::Describe => None,
            Self::Evaluate(model) | Self::Score { model, .. } => Some(model),
        }
    }

    /// The epsilon that it has unless its proposer chooses another. Single predictions cannot have noise.
    pub fn usual_epsilon(&self) -> Option<f64> {
        match self {
            Self::Train => Some(crate::privacy::TRAINING_EPSILON),
            Self::Describe => Some(2.0),
            Self::Evaluate(_) => Some(4.0),
            Self::Score { .. } => None,
        }
    }

    /// Whether the job uses every row of the upload at this position, which has these columns. It uses the rows of
    /// other uploads only where they join those.
    pub fn takes_rows_of(&self, layout: &Layout, position: usize, columns: &[usize]) -> bool {
        match self {
            Self::Train | Self::Evaluate(_) => columns.last() == Some(&layout.inputs.len()),
            Self::Describe => true,
            Self::Score { upload, .. } => position == *upload,
        }
    }

    pub(crate) fn check(&self, layout: &Layout, settings: &Settings) -> Result<()> {
        self.model().map_or(Ok(()), |model| model.check(layout))?;
        if !self.is_train() && settings.keep.is_some() {
            return Err(Error::Limit(format!("a job of the kind `{self}` makes no model that could be kept")));
        }
        let Self::Score { upload, .. } = self else { return Ok(()) };
        check_limit("the position of the upload to score", *upload, 0..=MAX_UPLOADS - 1)?;
        if settings.epsilon.is_some() || settings.rows != crate::RowChoice::default() {
            return Err(Error::Limit("a `score` job predicts every row of its upload, and can have no noise".into()));
        }
        Ok(())
    }
}
