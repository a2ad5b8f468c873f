//! The output layer of a survival model: from scores and the intervals' biases to error terms and losses.

use super::endpoint::TIME_UNIT;
use super::follow_up::Exposure;
use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{ERROR, LOSS, PRE_ACTIVATION, WEIGHT, to_fixed, to_float};
use crate::fixed::{Matrix, Range};
use crate::network::activation::{table_range, tabulated};
use crate::network::layers::Sums;
use crate::network::loss::{Comparison, Marks};

/// The fraction bits of a score's exponential.
const RATIO: u32 = 12;
/// Those of a bias's.
const BASELINE: u32 = 10;
/// No row counts as more than so many expected events. Under a true model, one in fifty at most would.
const EXPECTED_LIMIT: i64 = 4;
/// A loss takes an event's time to a 2^6th of the unit of time. That only adds a constant, which makes it positive.
const LOSS_RESOLUTION: f64 = 64.0;

/// What the model says of a block of rows.
pub struct Hazards {
    /// Each row's score.
    pub scores: Sums,
    /// Each interval's bias, as one row.
    pub biases: Sums,
}

impl Hazards {
    /// The biases are the last of all `parameters`.
    pub fn new(scores: Sums, parameters: &Matrix, exposure: &Exposure) -> Self {
        let values = parameters.pick_columns(parameters.columns() - exposure.events.columns()..parameters.columns());
        Self { scores, biases: Sums { values, fraction: WEIGHT.fraction } }
    }

    /// The error terms of the scores and then of each interval's bias, and each row's negative log-likelihood.
    pub fn compare(&self, calc: &mut Calculator<'_>, exposure: &Exposure) -> Result<Comparison> {
        let scores = self.table_index(calc)?;
        let by_interval = self.expected_at(calc, &scores, &exposure.at_risk, ERROR.fraction)?;
        let by_row = calc.clamp(&by_interval.row_sums(), by_interval.range())?;
        let events = Matrix::beside([&exposure.events.row_sums().within(Range::BIT), &exposure.events]);
        let errors = &Matrix::beside([&by_row, &by_interval]) - &(&events * (1 << ERROR.fraction));

        let scores =
            calc.plus(&(&scores * (1 << (LOSS - PRE_ACTIVATION))), -to_fixed(libm::log(LOSS_RESOLUTION), LOSS));
        let biases = (&self.biases.values * (1 << (LOSS - self.biases.fraction))).spread_over(&exposure.events);
        Ok(Comparison::new(errors, move |calc| {
            let credit = calc.multiply(&events, &Matrix::beside([&scores, &biases]))?.row_sums();
            Ok(Marks::of_losses(&(&by_row * (1 << (LOSS - ERROR.fraction))) - &credit))
        }))
    }

    /// The events that the model expects of each row in each of the first intervals: its hazard times its time at risk.
    pub fn expected(&self, calc: &mut Calculator<'_>, at_risk: &Matrix, fraction: u32) -> Result<Matrix> {
        let scores = self.table_index(calc)?;
        self.expected_at(calc, &scores, at_risk, fraction)
    }

    fn table_index(&self, calc: &mut Calculator<'_>) -> Result<Matrix> {
        self.scores.rounded_into(calc, PRE_ACTIVATION, table_range(8))
    }

    fn expected_at(
        &self,
        calc: &mut Calculator<'_>,
        scores: &Matrix,
        at_risk: &Matrix,
        fraction: u32,
    ) -> Result<Matrix> {
        let [ratios] = calc.apply(scores, [&tabulated(libm::exp, RATIO)])?;
        let exponential = |bias| to_fixed(libm::exp(to_float(bias, self.biases.fraction)), BASELINE);
        let [baseline] = calc.apply(&self.biases.values.pick_columns(0..at_risk.columns()), [&exponential])?;
        let at_baseline = calc.multiply(at_risk, &baseline.spread_over(at_risk))?;
        let expected = calc.multiply(&ratios.spread_over(at_risk), &at_baseline)?;
        calc.round_into(&expected, RATIO + BASELINE + TIME_UNIT - fraction, Range::new(0, EXPECTED_LIMIT << fraction))
    }
}
