//! Which cells mark the event, and the times at which a model gives its risk.

use serde::{Deserialize, Serialize};

use crate::error::check_limit;
use crate::fixed::formats::{WEIGHT, to_float};
use crate::{CODE, Error, Layer, Layout, Result, Settings};

/// The most horizons of a model.
pub const MAX_HORIZONS: usize = 12;
/// The most values that may mark the event.
const MAX_EVENT_CODES: usize = 8;
/// The code of the start of follow-up.
pub(super) const START: i64 = 1;
/// A hazard is counted in events for each 2^15 codes of time. That is half the label's range, so it is usually near 1.
pub(super) const TIME_UNIT: u32 = 15;

/// What makes a job's label a time until an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Survival {
    /// The index of the column that says whether the event happened. It is no input.
    pub event: usize,
    /// Its codes that say so, in ascending order. Any other marks a censored time, and an empty cell a row without a label.
    pub event_codes: Vec<u16>,
    /// The code that owners give an empty cell of that column, if the schema has a category for those.
    pub empty_code: Option<u16>,
    /// The times by which the model gives the risk, in ascending order.
    pub horizons: Vec<Horizon>,
}

/// A time by which a model gives the risk of the event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Horizon {
    /// In the label's units.
    pub time: f64,
    /// The label's code for it, which is all that the servers use.
    pub code: u16,
}

impl Survival {
    /// Refuses what does not fit the study's columns or the job's other settings.
    pub(crate) fn check(&self, layout: &Layout, settings: &Settings) -> Result<()> {
        let column = layout.inputs.get(self.event).ok_or(Error::Malformed("event column"))?;
        check_limit("the number of values that mark the event", self.event_codes.len(), 1..=MAX_EVENT_CODES)?;
        check_limit("the number of horizons", self.horizons.len(), 1..=MAX_HORIZONS)?;
        let is_code = |code: &u16| (1..=column.max_code()).contains(code);
        if !self.event_codes.is_sorted_by(|a, b| a < b) || !self.event_codes.iter().chain(&self.empty_code).all(is_code)
        {
            return Err(Error::Malformed("list of the event's values"));
        }
        let refusal = match () {
            () if !layout.label.is_number() => "the label of a survival model must be a number, since it is a time",
            () if layout.inputs.len() < 2 => "a survival model needs a column to learn from, besides the event's",
            () if !widths(&self.horizon_codes()).all(|width| width > 0) => {
                "each horizon must be later than the one before, by at least a 65,534th of the label's range"
            }
            () if self.empty_code.is_some_and(|code| self.event_codes.contains(&code)) => {
                "an empty cell cannot mark the event"
            }
            () if !settings.kind.is_train() => "only a job that trains a model can have an event",
            () if settings.keep.is_some() => {
                "the servers cannot answer queries with a survival model, so they cannot keep one"
            }
            () => return Ok(()),
        };
        Err(Error::Limit(refusal.into()))
    }

    pub(super) fn horizon_codes(&self) -> Vec<i64> {
        self.horizons.iter().map(|horizon| horizon.code.into()).collect()
    }

    /// The last code of each interval that has a hazard of its own. Intervals end at the horizons, and double in length
    /// away from them. They reach to the end of the range, so that events after the last horizon teach too.
    pub(crate) fn interval_ends(&self) -> Vec<i64> {
        let mut ends = self.horizon_codes();
        let is_apart = |end: &i64| ends.iter().all(|horizon| 3 * end.min(horizon) <= 2 * end.max(horizon));
        let others: Vec<i64> = (10..=TIME_UNIT).map(|bits| 1 << bits).filter(is_apart).collect();
        ends.extend(others.into_iter().chain([CODE.max]));
        ends.sort_unstable();
        ends.dedup();
        ends
    }

    /// How many intervals there are, and so how many biases.
    pub(crate) fn intervals(&self) -> usize {
        self.interval_ends().len()
    }

    /// The widths of the intervals up to the last horizon.
    pub(super) fn widths_to_last_horizon(&self) -> Vec<i64> {
        let (ends, last) = (self.interval_ends(), self.horizon_codes().pop());
        widths(&ends[..ends.partition_point(|&end| Some(end) <= last)]).collect()
    }

    /// The intervals' biases, from all of a trained model's parameters.
    pub(crate) fn biases(&self, parameters: &[i64]) -> Vec<f64> {
        parameters[parameters.len() - self.intervals()..].iter().map(|&bias| to_float(bias, WEIGHT.fraction)).collect()
    }

    /// The layer that gives the score, made into one with an output for each horizon.
    pub(crate) fn output_layer(&self, score: &Layer, biases: &[f64]) -> Layer {
        let outputs = self.horizons.len();
        Layer {
            inputs: score.inputs,
            outputs,
            weights: score.weights.iter().flat_map(|&weight| vec![weight; outputs]).collect(),
            bias: self
                .log_baseline(biases)
                .into_iter()
                .map(|baseline| (baseline + f64::from(score.bias[0])) as f32)
                .collect(),
        }
    }

    /// For each horizon, the logarithm of the cumulative hazard of a row whose score is 0.
    pub(super) fn log_baseline(&self, biases: &[f64]) -> Vec<f64> {
        let ends = self.interval_ends();
        let hazard = |(width, &bias): (i64, &f64)| libm::ldexp(width as f64, -(TIME_UNIT as i32)) * libm::exp(bias);
        let hazards: Vec<f64> = widths(&ends).zip(biases).map(hazard).collect();
        let by = |horizon: i64| libm::log(hazards[..ends.partition_point(|&end| end <= horizon)].iter().sum());
        self.horizon_codes().into_iter().map(by).collect()
    }
}

/// The code at which each interval starts, given where each ends.
pub(super) fn starts(ends: &[i64]) -> impl Iterator<Item = i64> {
    [START].into_iter().chain(ends.iter().copied()).take(ends.len())
}

pub(super) fn widths(ends: &[i64]) -> impl Iterator<Item = i64> {
    starts(ends).zip(ends).map(|(start, end)| end - start)
}
