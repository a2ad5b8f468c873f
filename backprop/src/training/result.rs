//! The layout of a job's result: its parts, their order, and which of them may leave the servers.

use std::ops::Index;

use strum::VariantArray;

use crate::fixed::Words;
use crate::job::sites::SiteColumn;
use crate::network::scores::Totals;
use crate::regression::newton::Newton;
use crate::statistics::cohort;
use crate::statistics::sheet::Sheet;
use crate::{Error, JobKind, Layout, Program, Result, Settings};

pub(crate) const NO_MODEL: Error = Error::Malformed("result: the two servers' shares do not add up");

/// A result begins with minus its version, and its groups: their number, and each one's column and site. Version 1 had
/// neither, and began with a scale, which is never negative.
const VERSION: i64 = 2;
const MAX_GROUPS: i64 = (crate::MAX_COLUMNS * crate::MAX_UPLOADS) as i64 + 1;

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
    /// Each layer's weights and biases, and a survival model's bias for each interval of time.
    Weights,
    /// With Newton's method: the loss, its gradient and X^T W X at those weights, which give their standard errors.
    Evidence,
    /// The sums that give the scores of the holdout or of an `evaluate` job, overall and by the owner of the label.
    Scores,
    /// With noise: the labelled training rows.
    TrainingRows,
    /// Without noise: for each epoch that ran, the totals of the training rows and of the holdout.
    Epochs,
    /// The sums of a `describe` job.
    Cohort,
    /// Those of a `score` job, row by row.
    Predictions,
}

/// What members get of a kept model: its scores, and the label's scaling, without which no answer could be read.
const RELEASED_WHEN_KEPT: [Part; 5] =
    [Part::LabelScale, Part::LabelOffset, Part::Scores, Part::TrainingRows, Part::Epochs];
/// What answers queries, in the order in which prediction takes it.
const MODEL: [Part; 3] = [Part::InputScales, Part::InputOffsets, Part::Weights];

impl Part {
    /// Its number of words, if the job's settings fix that.
    fn length(self, layout: &Layout, settings: &Settings, version: i64, groups: &[SiteColumn]) -> Option<usize> {
        let is_noisy = settings.epsilon.is_some();
        if !self.is_of(&settings.kind) {
            return Some(0);
        }
        match self {
            Self::InputScales | Self::InputOffsets => Some(layout.feature_count()),
            Self::LabelScale | Self::LabelOffset => Some(layout.is_regression().into()),
            Self::Weights => Some(settings.parameters(layout)),
            Self::Evidence => Some(if settings.uses_newton(layout) { Newton::evidence_words(layout) } else { 0 }),
            // Version 1 had the counts by true and predicted class alone.
            Self::Scores if version == 1 => Some(layout.classes().pow(2)),
            Self::Scores => Some(match &settings.survival {
                Some(survival) => crate::survival::scores::table(survival, is_noisy).sensitivities.len(),
                None => Sheet::new(layout, is_noisy).table(groups.len()).sensitivities.len(),
            }),
            Self::TrainingRows => Some(is_noisy.into()),
            Self::Epochs => is_noisy.then_some(0),
            Self::Cohort => Some(cohort::table(layout, groups, is_noisy).sensitivities.len()),
            Self::Predictions => None,
        }
    }

    fn is_of(self, kind: &JobKind) -> bool {
        match kind {
            JobKind::Train => !matches!(self, Self::Cohort | Self::Predictions),
            JobKind::Describe => self == Self::Cohort,
            JobKind::Evaluate(_) => self == Self::Scores,
            JobKind::Score { .. } => self == Self::Predictions,
        }
    }
}

/// A job's result, or one server's share of it.
#[derive(Clone, PartialEq)]
pub struct JobResult {
    /// Whether the public words at its start are in this share.
    holds_constants: bool,
    groups: Vec<SiteColumn>,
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
    pub(crate) fn new<'a>(program: &Program, holds_constants: bool, words_of: impl Fn(Part) -> &'a [i64]) -> Self {
        let parts = Part::VARIANTS.iter().map(|&part| words_of(part).to_vec().into()).collect();
        Self { holds_constants, groups: program.groups.clone(), parts }
    }

    /// The parts into which its table by owner is divided.
    pub(crate) fn groups(&self) -> &[SiteColumn] {
        &self.groups
    }

    /// Adds what the two servers released, and refuses a sum that is no result of such a job.
    pub fn from_shares(layout: &Layout, settings: &Settings, first: &[i64], second: &[i64]) -> Result<Self> {
        settings.check(layout)?;
        let layout = &settings.applied_to(layout);
        let words = Words::new(first.iter().zip(second).map(|(a, b)| a.wrapping_add(*b)).collect());
        let (version, (groups, mut rest)) = match &words[..] {
            [word, count @ 0..MAX_GROUPS, rest @ ..] if *word == -VERSION => {
                (VERSION, rest.split_at_checked(2 * *count as usize).ok_or(NO_MODEL)?)
            }
            [scale, ..] if *scale >= 0 && settings.epsilon.is_none() && settings.kind.is_train() => {
                (1, words.split_at(0))
            }
            _ => return Err(NO_MODEL),
        };
        let group = |&[column, site]: &[i64; 2]| SiteColumn { column: column as usize, site: site as usize };
        let groups: Vec<SiteColumn> = groups.as_chunks().0.iter().map(group).collect();
        if groups.iter().any(|group| group.column > layout.inputs.len()) {
            return Err(NO_MODEL);
        }
        let take = |part: &Part| {
            let length = part.length(layout, settings, version, &groups).unwrap_or(rest.len());
            rest.split_off(..length).map(|words| words.to_vec().into()).ok_or(NO_MODEL)
        };
        let parts = Part::VARIANTS.iter().map(take).collect::<Result<_>>()?;
        let result = Self { holds_constants: true, groups, parts };
        let epochs = result[Part::Epochs].len();
        let is_whole = first.len() == second.len()
            && rest.is_empty()
            && (epochs > 0) == (settings.epsilon.is_none() && settings.kind.is_train())
            && epochs.is_multiple_of(2 * Totals::WORDS);
        if is_whole { Ok(result) } else { Err(NO_MODEL) }
    }

    /// Divides a server's share. Of a kept model, every part that is not listed as released leaves as zeros.
    pub fn divide(&self, settings: &Settings) -> Divided {
        let is_kept = settings.keep.is_some();
        let groups = self.groups.iter().flat_map(|group| [group.column as i64, group.site as i64]);
        let public: Vec<i64> = [-VERSION, self.groups.len() as i64].into_iter().chain(groups).collect();
        let length = public.len() + self.parts.iter().map(|words| words.len()).sum::<usize>();
        let mut released = Words::new(Vec::with_capacity(length));
        released.extend(public.iter().map(|word| word * i64::from(self.holds_constants)));
        for part in Part::VARIANTS {
            let may_leave = !is_kept || RELEASED_WHEN_KEPT.contains(part);
            released.extend(self[*part].iter().map(|&word| if may_leave { word } else { 0 }));
        }
        Divided { released, kept: is_kept.then(|| MODEL.map(|part| &self[part]).concat().into()) }
    }
}
