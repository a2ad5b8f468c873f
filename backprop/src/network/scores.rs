//! The loss and accuracy of an epoch, summed without being seen.

use serde::{Deserialize, Serialize};

use super::loss::{Comparison, Labels};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{LOSS, to_fixed};
use crate::fixed::{Matrix, Range};
use crate::{MIN_ROWS, Result};

/// Sums over the labelled rows seen so far.
#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub rows: Matrix,
    pub loss: Matrix,
    correct: Matrix,
}

impl Default for Totals {
    fn default() -> Self {
        Self { rows: Matrix::zeros(1, 1), loss: Matrix::zeros(1, 1), correct: Matrix::zeros(1, 1) }
    }
}

impl Totals {
    /// How many words [`Totals::into_row`] gives.
    pub const WORDS: usize = 3;

    pub fn add(&mut self, calc: &mut Calculator<'_>, labels: &Labels, comparison: &Comparison) -> Result<()> {
        // One multiplication masks both: the loss by whether there is a label, each prediction by the true class.
        let classes = comparison.predicted.columns();
        let masks = Matrix::beside([&labels.labelled, &labels.truth.pick_columns(0..classes)]).within(Range::BIT);
        let masked = calc.multiply(&masks, &Matrix::beside([&comparison.losses, &comparison.predicted]))?.column_sums();
        self.rows = &self.rows + &labels.labelled.sum();
        self.loss = &self.loss + &masked.pick_columns([0]);
        self.correct = &self.correct + &masked.pick_columns(1..=classes).sum();
        Ok(())
    }

    /// Above zero if the mean loss is below the threshold.
    pub fn margin_below(&self, threshold: f64) -> Matrix {
        &(&self.rows * to_fixed(threshold, LOSS)) - &self.loss
    }

    /// 1 if there are enough rows for their scores to be released. It stays secret.
    pub fn are_many(&self, calc: &mut Calculator<'_>) -> Result<Matrix> {
        let [many] = calc.at_least(&self.rows, [MIN_ROWS as i64])?;
        Ok(many)
    }

    pub fn into_row(self) -> Matrix {
        Matrix::chained([&self.rows, &self.loss, &self.correct])
    }
}
