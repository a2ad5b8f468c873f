//! The loss and accuracy of an epoch, summed without being seen.

use serde::{Deserialize, Serialize};

use super::loss::{Labels, Marks};
use crate::arithmetic::branch::Deferred;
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

    /// Those of one batch.
    pub fn of(labels: &Labels, marks: Deferred<Marks>) -> Deferred<Self> {
        let (labelled, truth) = (labels.labelled.clone(), labels.truth.clone());
        Box::new(move |calc| {
            // One multiplication masks both: the loss by whether there is a label, each prediction by the true class.
            let Marks { losses, predicted } = marks(calc)?;
            let masks = Matrix::beside([&labelled, &truth.pick_columns(0..predicted.columns())]).within(Range::BIT);
            let masked = calc.multiply(&masks, &Matrix::beside([&losses, &predicted]))?.column_sums();
            let correct = masked.pick_columns(1..masked.columns()).sum();
            Ok(Self { rows: labelled.sum(), loss: masked.pick_columns([0]), correct })
        })
    }

    pub fn add(&mut self, more: Self) {
        self.rows = &self.rows + &more.rows;
        self.loss = &self.loss + &more.loss;
        self.correct = &self.correct + &more.correct;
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
