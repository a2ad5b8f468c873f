//! The output layer: from its sums to error terms, losses and predictions.

use serde::{Deserialize, Serialize};

use super::activation::{SIGMOID_SLOPE, table_range, tabulated};
use super::layers::Sums;
use crate::arithmetic::branch::Deferred;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{CLASS_WEIGHT, ERROR, LOSS, PRE_ACTIVATION, TARGET, to_fixed, to_float};
use crate::fixed::functions::{sigmoid, sigmoid_slope};
use crate::fixed::{Matrix, Range};
use crate::{Layout, Loss, Result};

/// The fraction bits of a tabulated logarithm.
const LOG: u32 = 8;
/// The fraction bits of a softmax's exponentials and of the reciprocal of their sum.
const ODDS: u32 = 10;
/// The fraction bits of that sum as a table's index.
const ODDS_SUM: u32 = 6;

/// What a batch should predict.
#[derive(Serialize, Deserialize)]
pub struct Labels {
    /// A bit for each class, or the standardised label of a regression. All 0 in a row without a label.
    pub truth: Matrix,
    /// 1 for each row that has a label.
    pub labelled: Matrix,
    /// Each row's weight, if classes are balanced.
    pub weights: Option<Matrix>,
}

impl Labels {
    /// Error terms as the rows' weights would have them. A row without a label teaches nothing.
    pub fn weigh(&self, calc: &mut Calculator<'_>, errors: &Matrix) -> Result<Matrix> {
        let (weights, fraction) = self.weights.as_ref().map_or((&self.labelled, 0), |weights| (weights, CLASS_WEIGHT));
        let weighted = calc.multiply(&weights.spread_over(errors), errors)?;
        calc.round(&weighted, fraction)
    }
}

/// How a batch's outputs compare with its labels.
pub struct Comparison {
    /// The derivative of each row's loss (of half of it, for a squared error) by each output's sum.
    pub errors: Matrix,
    /// No step needs these, so they are worked out while it goes on, or not at all.
    pub marks: Deferred<Marks>,
}

impl Comparison {
    pub fn new(errors: Matrix, marks: impl FnOnce(&mut Calculator<'_>) -> Result<Marks> + Send + 'static) -> Self {
        Self { errors, marks: Box::new(marks) }
    }
}

/// What an epoch's scores need of each row.
pub struct Marks {
    /// Its loss.
    pub losses: Matrix,
    /// A bit for each class, set for the predicted one. No columns without classes.
    pub predicted: Matrix,
}

impl Marks {
    pub fn of_losses(losses: Matrix) -> Self {
        Self { predicted: losses.pick_columns([]), losses }
    }
}

pub fn compare_with_labels(
    calc: &mut Calculator<'_>,
    layout: &Layout,
    loss: Loss,
    sums: &Sums,
    truth: &Matrix,
) -> Result<Comparison> {
    match layout.classes() {
        0 => regression(calc, sums, truth),
        2 => {
            let ((errors, losses), sums) = (sigmoids(calc, loss, sums, truth.pick_columns([1]))?, sums.values.clone());
            Ok(Comparison::new(errors, move |calc| {
                let [second] = calc.at_least(&sums, [1])?;
                Ok(Marks { losses: losses(calc)?, predicted: Matrix::beside([&calc.not(&second), &second]) })
            }))
        }
        _ => {
            let behind = Sums { values: behind_greatest(calc, &sums.values)?, fraction: sums.fraction };
            let (errors, losses) = match loss {
                Loss::CrossEntropy => softmax(calc, &behind, truth.clone())?,
                Loss::SquaredError => sigmoids(calc, loss, sums, truth.clone())?,
            };
            Ok(Comparison::new(errors, move |calc| {
                Ok(Marks { losses: losses(calc)?, predicted: first_zeros(calc, &behind.values)? })
            }))
        }
    }
}

/// Squared error. Clamping the error term makes an outlier pull no harder than a row one standard deviation off.
fn regression(calc: &mut Calculator<'_>, sums: &Sums, truth: &Matrix) -> Result<Comparison> {
    let bits = sums.fraction - TARGET.fraction;
    let residuals = calc.nudged(&(&sums.values - &(truth * (1 << bits))), bits);
    Ok(Comparison::new(calc.floor_into(&residuals, bits, ERROR.range())?, move |calc| {
        let residuals = calc.floor_into(&residuals, bits, TARGET.range().scaled(2))?;
        calc.square(&residuals).map(Marks::of_losses)
    }))
}

/// The error terms and the losses.
fn sigmoids(calc: &mut Calculator<'_>, loss: Loss, sums: &Sums, truth: Matrix) -> Result<(Matrix, Deferred<Matrix>)> {
    let logits = sums.rounded_into(calc, PRE_ACTIVATION, table_range(8))?;
    let (probability, target) = (tabulated(sigmoid, ERROR.fraction), &truth * (1 << ERROR.fraction));
    match loss {
        Loss::CrossEntropy => {
            let [probabilities] = calc.apply(&logits, [&probability])?;
            let losses = move |calc: &mut Calculator<'_>| {
                let [softplus] = calc.apply(&logits, [&tabulated(|x| libm::log1p(libm::exp(x)), LOG)])?;
                let credit = &calc.multiply(&truth, &logits)? * (1 << (LOSS - PRE_ACTIVATION));
                Ok(&(&softplus * (1 << (LOSS - LOG))) - &credit)
            };
            Ok((&probabilities - &target, Box::new(losses)))
        }
        Loss::SquaredError => {
            let slope = tabulated(sigmoid_slope, SIGMOID_SLOPE);
            let [probabilities, slopes] = calc.apply(&logits, [&probability, &slope])?;
            let residuals = &probabilities - &target;
            let errors = calc.multiply(&slopes, &residuals)?;
            Ok((calc.round(&errors, SIGMOID_SLOPE)?, Box::new(move |calc| Ok(calc.square(&residuals)?.row_sums()))))
        }
    }
}

/// The same for cross-entropy, from how far each output is behind its row's greatest.
fn softmax(calc: &mut Calculator<'_>, behind: &Sums, truth: Matrix) -> Result<(Matrix, Deferred<Matrix>)> {
    let behind = behind.rounded_into(calc, PRE_ACTIVATION, Range::new(0, table_range(8).max))?;
    let [odds] = calc.apply(&behind, [&tabulated(|x| libm::exp(-x), ODDS)])?;

    // The greatest output contributes exactly 1.
    let total = odds.row_sums().within(Range::new(1 << ODDS, (truth.columns() as i64) << ODDS));
    let total = calc.round(&total, ODDS - ODDS_SUM)?;
    let [reciprocals] = calc.apply(&total, [&|total| to_fixed(1.0 / to_float(total, ODDS_SUM), ODDS)])?;
    let probabilities = calc.multiply(&odds, &reciprocals.spread_over(&odds))?;
    let errors = &calc.round(&probabilities, 2 * ODDS - ERROR.fraction)? - &(&truth * (1 << ERROR.fraction));

    let losses = move |calc: &mut Calculator<'_>| {
        let [logs] = calc.apply(&total, [&|total| to_fixed(libm::log(to_float(total, ODDS_SUM)), LOG)])?;
        let shortfall = calc.multiply(&truth, &behind)?.row_sums().within(behind.range());
        Ok(&(&logs * (1 << (LOSS - LOG))) + &(&shortfall * (1 << (LOSS - PRE_ACTIVATION))))
    };
    Ok((errors, Box::new(losses)))
}

/// How far each value is behind its row's greatest.
pub fn behind_greatest(calc: &mut Calculator<'_>, x: &Matrix) -> Result<Matrix> {
    let behind = &calc.row_maxima(x)?.spread_over(x) - x;
    let range = Range::new(0, behind.range().max);
    Ok(behind.within(range))
}

/// A 1 at the first zero of each row, for values that are not negative.
pub fn first_zeros(calc: &mut Calculator<'_>, x: &Matrix) -> Result<Matrix> {
    let [positive] = calc.at_least(x, [1])?;
    let zeros = calc.not(&positive);
    let less_earlier =
        |row, column| (0..column).fold(zeros.at(row, column), |sum, c| sum.wrapping_sub(zeros.at(row, c)));
    let range = Range::new(1 - x.columns() as i64, 1);
    let [first] = calc.at_least(&Matrix::from_fn(x.rows(), x.columns(), range, less_earlier), [1])?;
    Ok(first)
}
