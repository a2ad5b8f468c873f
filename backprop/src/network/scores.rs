//! Loss, accuracy and counts of rows, summed without being seen.

use serde::{Deserialize, Serialize};

use super::layers::Sums;
use super::loss::{Comparison, Labels};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{LOSS, PRE_ACTIVATION, to_fixed};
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

/// A batch's count for each true class and predicted class, as one row.
pub fn confusion(calc: &mut Calculator<'_>, labels: &Labels, comparison: &Comparison) -> Result<Matrix> {
    let classes = comparison.predicted.columns();
    let truth = labels.truth.pick_columns((0..classes * classes).map(|pair| pair / classes));
    Ok(calc.multiply(&truth, &comparison.predicted.spread_over(&truth))?.column_sums())
}

/// The logits at which one bin of risk ends and the next begins, as pre-activations. Each bin has noise of its own,
/// so a noisy job has few.
pub fn risk_edges(is_noisy: bool) -> Vec<i64> {
    let eighths: Vec<i64> = match is_noisy {
        true => [-40, -32].into_iter().chain((-24..=24).step_by(4)).chain([32, 40]).collect(),
        false => (-63..=63).collect(),
    };
    eighths.into_iter().map(|eighths| eighths << (PRE_ACTIVATION - 3)).collect()
}

/// How many counts by class and risk a job has. Only two classes have any.
pub fn risk_cells(classes: usize, is_noisy: bool) -> usize {
    if classes == 2 { 2 * (risk_edges(is_noisy).len() + 1) } else { 0 }
}

/// For two classes: a batch's count in each bin of risk, for the first class and then the second, as one row.
pub fn risk_counts(calc: &mut Calculator<'_>, labels: &Labels, sums: &Sums, edges: &[i64]) -> Result<Matrix> {
    let logits = sums.rounded(calc, PRE_ACTIVATION)?;
    let mut reached = vec![calc.public(logits.filled(1))];
    reached.extend(calc.compare(&logits, edges)?);
    reached.push(logits.zeroed());
    let bins: Vec<Matrix> = reached.windows(2).map(|pair| &pair[0] - &pair[1]).collect();
    let truth = labels.truth.pick_columns((0..2 * bins.len()).map(|cell| cell / bins.len()));
    Ok(calc.multiply(&truth, &Matrix::beside(&bins).within(Range::BIT).spread_over(&truth))?.column_sums())
}
