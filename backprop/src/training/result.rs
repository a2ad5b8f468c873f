//! The layout of a job's result: its parts, their order, and which of them may leave the servers.

use std::ops::Index;

use strum::VariantArray;

use crate::fixed::Words;
use crate::network::scores::Totals;
use crate::{Error, Layout, Result, Settings};

pub(super) const NO_MODEL: Error = Error::Malformed("result: the two servers' shares do not add up to a model");

/// A part of a result. They are stored in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Part {
    /// The scale of each input.
    InputScales,
    /// That of a regression's label.
    LabelScale,
    /// The offset of each input.
    InputOffsets,
    /// That of a regression's label.
    LabelOffset,
    /// Each layer's weights and biases.
    Weights,
    /// The holdout's counts by true and predicted class.
    Confusion,
    /// For each epoch that ran, the totals of the training rows and of the holdout.
    Epochs,
}

/// What members get of a kept model: its scores, and the label's scaling, without which no answer could be read.
const RELEASED_WHEN_KEPT: [Part; 4] = [Part::LabelScale, Part::LabelOffset, Part::Confusion, Part::Epochs];
/// What answers queries, in the order in which prediction takes it.
const MODEL: [Part; 3] = [Part::InputScales, Part::InputOffsets, Part::Weights];

impl Part {
    /// Its number of words, if the job's settings fix that.
    fn length(self, layout: &Layout, settings: &Settings) -> Option<usize> {
        match self {
            Self::InputScales | Self::InputOffsets => Some(layout.feature_count()),
            Self::LabelScale | Self::LabelOffset => Some(layout.label.is_number().into()),
            Self::Weights => Some(settings.parameters(layout)),
            Self::Confusion => Some(layout.classes().pow(2)),
            Self::Epochs => None,
        }
    }
}

/// A job's result, or one server's share of it.
#[derive(Clone)]
pub struct JobResult(Vec<Words>);

/// One server's share of a result, divided by where it may go.
pub struct Divided {
    /// For the job's recipients, who read it with [`Outcome::from_shares`](crate::Outcome::from_shares).
    pub released: Words,
    /// The parameters of a kept model, which stay at the server.
    pub kept: Option<Words>,
}

impl Index<Part> for JobResult {
    type Output = [i64];

    fn index(&self, part: Part) -> &[i64] {
        &self.0[part as usize]
    }
}

impl JobResult {
    pub(super) fn new<'a>(words_of: impl Fn(Part) -> &'a [i64]) -> Self {
        Self(Part::VARIANTS.iter().map(|&part| words_of(part).to_vec().into()).collect())
    }

    /// Adds what the two servers released.
    pub(super) fn from_shares(layout: &Layout, settings: &Settings, first: &[i64], second: &[i64]) -> Result<Self> {
        let words = Words::new(first.iter().zip(second).map(|(a, b)| a.wrapping_add(*b)).collect());
        let mut rest = &words[..];
        let take = |part: &Part| {
            let length = part.length(layout, settings).unwrap_or(rest.len());
            rest.split_off(..length).map(|words| words.to_vec().into()).ok_or(NO_MODEL)
        };
        let result = Self(Part::VARIANTS.iter().map(take).collect::<Result<_>>()?);
        let epochs = result[Part::Epochs].len();
        let is_whole = first.len() == second.len() && epochs > 0 && epochs.is_multiple_of(2 * Totals::WORDS);
        if is_whole { Ok(result) } else { Err(NO_MODEL) }
    }

    /// Divides a server's share. Of a kept model, every part that is not listed as released leaves as zeros.
    pub fn divide(&self, settings: &Settings) -> Divided {
        let is_kept = settings.keep.is_some();
        let mut released = Words::new(Vec::with_capacity(self.0.iter().map(|words| words.len()).sum()));
        for part in Part::VARIANTS {
            let may_leave = !is_kept || RELEASED_WHEN_KEPT.contains(part);
            released.extend(self[*part].iter().map(|&word| if may_leave { word } else { 0 }));
        }
        Divided { released, kept: is_kept.then(|| MODEL.map(|part| &self[part]).concat().into()) }
    }
}
