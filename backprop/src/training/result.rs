//! The layout of a job's result: its parts, their order, and which of them may leave the servers.

use std::ops::Index;

use strum::VariantArray;

use crate::fixed::Words;
use crate::network::scores::{Totals, risk_cells};
use crate::{Error, Layout, Result, Settings};

pub(super) const NO_MODEL: Error = Error::Malformed("result: the two servers' shares do not add up to a model");

/// A result's first word is minus its version. Version 1 had no such word, and began with a scale, which is never negative.
const VERSION: i64 = 2;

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
    /// For two classes, its counts by class and bin of risk.
    Risks,
    /// With noise: the labelled training rows.
    TrainingRows,
    /// With noise, in a regression: the holdout's labelled rows, and the sum of their squared errors.
    SquaredError,
    /// Without noise: for each epoch that ran, the totals of the training rows and of the holdout.
    Epochs,
}

/// What members get of a kept model: its scores, and the label's scaling, without which no answer could be read.
const RELEASED_WHEN_KEPT: [Part; 7] = [
    Part::LabelScale,
    Part::LabelOffset,
    Part::Confusion,
    Part::Risks,
    Part::TrainingRows,
    Part::SquaredError,
    Part::Epochs,
];
/// What answers queries, in the order in which prediction takes it.
const MODEL: [Part; 3] = [Part::InputScales, Part::InputOffsets, Part::Weights];

impl Part {
    /// Its number of words, if the job's settings fix that.
    fn length(self, layout: &Layout, settings: &Settings, version: i64) -> Option<usize> {
        let is_noisy = settings.epsilon.is_some();
        match self {
            Self::InputScales | Self::InputOffsets => Some(layout.feature_count()),
            Self::LabelScale | Self::LabelOffset => Some(layout.label.is_number().into()),
            Self::Weights => Some(settings.parameters(layout)),
            Self::Confusion => Some(layout.classes().pow(2)),
            Self::Risks => Some(if version == 1 { 0 } else { risk_cells(layout.classes(), is_noisy) }),
            Self::TrainingRows => Some(is_noisy.into()),
            Self::SquaredError => Some(if is_noisy && layout.classes() == 0 { 2 } else { 0 }),
            Self::Epochs => is_noisy.then_some(0),
        }
    }
}

/// A job's result, or one server's share of it.
#[derive(Clone)]
pub struct JobResult {
    /// This party's share of the first word.
    version_word: i64,
    parts: Vec<Words>,
}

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
        &self.parts[part as usize]
    }
}

impl JobResult {
    pub(super) fn new<'a>(holds_constants: bool, words_of: impl Fn(Part) -> &'a [i64]) -> Self {
        let parts = Part::VARIANTS.iter().map(|&part| words_of(part).to_vec().into()).collect();
        Self { version_word: if holds_constants { -VERSION } else { 0 }, parts }
    }

    /// Adds what the two servers released.
    pub(super) fn from_shares(layout: &Layout, settings: &Settings, first: &[i64], second: &[i64]) -> Result<Self> {
        let words = Words::new(first.iter().zip(second).map(|(a, b)| a.wrapping_add(*b)).collect());
        let (version, mut rest) = match &words[..] {
            [word, rest @ ..] if *word == -VERSION => (VERSION, rest),
            [scale, ..] if *scale >= 0 && settings.epsilon.is_none() => (1, &words[..]),
            _ => return Err(NO_MODEL),
        };
        let take = |part: &Part| {
            let length = part.length(layout, settings, version).unwrap_or(rest.len());
            rest.split_off(..length).map(|words| words.to_vec().into()).ok_or(NO_MODEL)
        };
        let result = Self { version_word: -version, parts: Part::VARIANTS.iter().map(take).collect::<Result<_>>()? };
        let epochs = result[Part::Epochs].len();
        let is_whole = first.len() == second.len()
            && rest.is_empty()
            && (epochs > 0) == settings.epsilon.is_none()
            && epochs.is_multiple_of(2 * Totals::WORDS);
        if is_whole { Ok(result) } else { Err(NO_MODEL) }
    }

    /// Divides a server's share. Of a kept model, every part that is not listed as released leaves as zeros.
    pub fn divide(&self, settings: &Settings) -> Divided {
        let is_kept = settings.keep.is_some();
        let mut released =
            Words::new(Vec::with_capacity(1 + self.parts.iter().map(|words| words.len()).sum::<usize>()));
        released.push(self.version_word);
        for part in Part::VARIANTS {
            let may_leave = !is_kept || RELEASED_WHEN_KEPT.contains(part);
            released.extend(self[*part].iter().map(|&word| if may_leave { word } else { 0 }));
        }
        Divided { released, kept: is_kept.then(|| MODEL.map(|part| &self[part]).concat().into()) }
    }
}
