//! What a regression makes of each row: its prediction, its residual and its part in X^T W X.
//!
//! Products with the one column of weights or residuals are made on shares. Their operands are too wide for a walk.

use super::formats::{PROBABILITY, VALUE, WEIGHT};
use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{to_fixed, to_float};
use crate::fixed::functions::{sigmoid, sigmoid_slope};
use crate::fixed::{Matrix, Range};

/// Past this logit a row counts as if it were here. Its residual never reaches 0, so separation stays visible.
const LOGIT_LIMIT: i64 = 16;
/// The fraction bits of a table's index.
const INDEX: u32 = 4;
/// The fraction bits of the square root of a row's weight.
pub const ROOT_WEIGHT: u32 = 16;

/// A function, and the fraction bits of its values.
type Tabulated = (fn(f64) -> f64, u32);

/// Each row's prediction or logit, as one column. `weights` are one row, and `intercept` one value.
pub fn predictions(calc: &mut Calculator<'_>, inputs: &Matrix, weights: &Matrix, intercept: &Matrix) -> Result<Matrix> {
    let sums = calc.multiply(inputs, &weights.spread_over(inputs))?.row_sums();
    let sums = &sums + &(intercept * (1 << VALUE.fraction)).spread_over(&sums);
    calc.round_into(&sums, WEIGHT.fraction, VALUE.range())
}

/// What a logistic regression needs of each row, each as one column.
pub struct Logistic {
    /// The predicted probability less the label.
    pub residuals: Matrix,
    /// The square root of the probability's variance.
    pub root_weights: Matrix,
    /// The cross-entropy.
    pub losses: Matrix,
}

impl Logistic {
    /// `truth` is 1 for a row of the second class.
    pub fn new(calc: &mut Calculator<'_>, logits: &Matrix, truth: &Matrix) -> Result<Self> {
        let limit = LOGIT_LIMIT << VALUE.fraction;
        let near = calc.clamp(logits, Range::new(-limit, limit - 1))?;
        let functions: [Tabulated; 3] = [
            (sigmoid, PROBABILITY),
            (|x| libm::sqrt(sigmoid_slope(x)), ROOT_WEIGHT),
            (|x| libm::log1p(libm::exp(x)), PROBABILITY),
        ];
        let values = interpolate(calc, &near, &functions)?;
        let column = |index, most: i64| values.pick_columns([index]).within(Range::new(0, most));
        let residuals = &column(0, 1 << PROBABILITY) - &(truth * (1 << PROBABILITY));

        // Past the table, the loss goes on in a straight line.
        let beyond = calc.multiply(&residuals, &(logits - &near))?;
        let credit = &calc.multiply(truth, &near)? * (1 << (PROBABILITY - VALUE.fraction));
        let losses = &(&values.pick_columns([2]) - &credit) + &calc.round(&beyond, VALUE.fraction)?;
        Ok(Self { residuals, root_weights: column(1, 1 << (ROOT_WEIGHT - 1)), losses })
    }
}

/// A column for each function, on straight lines between the entries of a table.
fn interpolate(calc: &mut Calculator<'_>, x: &Matrix, functions: &[Tabulated]) -> Result<Matrix> {
    let between = VALUE.fraction - INDEX;
    let index = calc.floor(x, between)?;
    let past_entry = (x - &(&index * (1 << between))).within(Range::new(0, (1 << between) - 1));
    let entry =
        |&(function, fraction): &Tabulated| move |index: i64| to_fixed(function(to_float(index, INDEX)), fraction);
    let entries: Vec<_> = functions.iter().map(entry).collect();
    let rises: Vec<_> = entries.iter().map(|entry| move |index: i64| entry(index + 1) - entry(index)).collect();
    let tables: Vec<&dyn Fn(i64) -> i64> =
        entries.iter().map(|entry| entry as _).chain(rises.iter().map(|rise| rise as _)).collect();
    let found = calc.apply_each(&index, &tables)?;
    let (entries, rises) = (Matrix::beside(&found[..functions.len()]), Matrix::beside(&found[functions.len()..]));
    let risen = calc.multiply(&past_entry.spread_over(&rises), &rises)?;
    Ok(&entries + &calc.round(&risen, between)?)
}
