//! The scores of a regression, and the sums that they follow from.
//!
//! Errors are summed by the octave of their size. No error is clamped, yet one row moves a sum by no more than its
//! octave allows, so the noise suits the errors without anyone knowing their size beforehand.

use serde::{Deserialize, Serialize};

use super::bins::{bin_bits, by_bin};
use super::figure::{Figure, Sum, occupied};
use super::risks::{CalibrationGroup, runs_of_bins};
use super::spread::Spread;
use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};

/// The errors' share of the rho. The rest goes to the labels, which give the baseline.
const ERRORS: f64 = 0.7;
const BINS: usize = ErrorSums::BINS;

/// By octave of the error: the rows, the errors, their sizes and their squares. Then the labels' [`Spread`]. Without
/// noise, by bin of the prediction: the rows, the predictions and the labels; and last the predictions' squares.
#[derive(Clone, Copy)]
pub struct ErrorSums {
    pub is_noisy: bool,
}

/// Every error of a bin is smaller than this many codes.
fn top(bin: usize) -> i64 {
    4 << bin
}

impl ErrorSums {
    /// The last one reaches past the widest error.
    pub const BINS: usize = 16;

    fn labels(self) -> Spread {
        Spread::new(self.is_noisy)
    }

    /// Divided by these, a row adds at most 1 to two of its octave's sums and 1/2 to the other two. It may leave one
    /// octave and enter another, which moves the whole by the root of 5.
    pub fn sensitivities(self) -> Vec<f64> {
        let units: [fn(f64) -> f64; 4] = [|_| 1.0, |top| 2.0 * top, |top| 2.0 * top, |top| top * top];
        let errors =
            units.iter().flat_map(|unit| (0..BINS).map(|bin| unit(top(bin) as f64) * libm::sqrt(5.0 / ERRORS)));
        let labels = self.labels().sensitivities().into_iter().map(|own| own / libm::sqrt(1.0 - ERRORS));
        let unprotected = if self.is_noisy { 0 } else { 3 * self.labels().starts().len() + 1 };
        errors.chain(labels).chain(vec![f64::INFINITY; unprotected]).collect()
    }

    /// Each row's part in each sum, from its predicted code and its label's. A row without a label has none.
    pub fn parts(self, calc: &mut Calculator<'_>, predicted: &Matrix, labels: &Matrix) -> Result<Matrix> {
        let of_labels = self.labels().parts(calc, labels)?;
        let labelled = of_labels.pick_columns([0]).within(Range::BIT);
        let predicted = calc.multiply(&labelled, predicted)?;
        let errors = &predicted - labels;
        let [not_negative] = calc.at_least(&errors, [0])?;
        let sizes = (&(&calc.multiply(&not_negative, &errors)? * 2) - &errors).within(Range::new(0, top(BINS - 1) - 1));

        // A row without a label is moved below the first bin.
        let octaves = bin_bits(
            calc,
            &(&sizes + &labelled),
            &Vec::from_iter([1].into_iter().chain((1..BINS).map(|bin| top(bin - 1) + 1))),
        )?;
        let terms = Matrix::beside([&errors, &sizes, &calc.square(&sizes)?]);
        let mut parts = vec![octaves.clone(), by_bin(calc, &octaves, &terms)?, of_labels];
        if !self.is_noisy {
            let mut starts = self.labels().starts();
            starts[0] = predicted.range().min;
            let bins = bin_bits(calc, &predicted, &starts)?;
            parts.extend([
                by_bin(calc, &bins, &Matrix::beside([&labelled, &predicted, labels]))?,
                calc.square(&predicted)?,
            ]);
        }
        Ok(Matrix::beside(&parts))
    }

    /// The rows and their scores, if they stand out from the noise.
    pub fn read(self, sums: &[Sum]) -> Option<(u64, RegressionScores)> {
        let (errors, rest) = sums.split_at(4 * BINS);
        let (labels, by_prediction) = rest.split_at(self.labels().sensitivities().len());
        // Every small error counts. Above the last octave that stands out, the noise would swamp them all.
        let counted = occupied(&errors[..BINS])?.end;
        let total = |term: usize, sums: &[f64]| sums[term * BINS..][..counted].iter().sum::<f64>();
        let values: Vec<f64> = errors.iter().map(|sum| sum.value).collect();
        let rows = total(0, &values).max(1.0);
        let mean = |term: usize| Figure::of(errors, |sums| total(term, sums) / total(0, sums).max(1.0));
        let (bias, size, square) = (mean(1)?, mean(2)?, mean(3)?);
        let error_of = |squares: f64, mean: Figure| libm::sqrt((squares - mean.value * mean.value).max(0.0) / rows);
        // Within an octave, squares are taken to vary as they do where sizes are even.
        let fourth = |bin: usize| (top(bin).pow(2) as f64 * 0.67) * values[3 * BINS + bin].max(0.0);
        let fourths = (0..counted).map(fourth).sum::<f64>() / rows;

        let label = self.labels().read(labels).moments(&|code| code);
        let baseline = label.and_then(|label| Some(label.deviation?.scaled(libm::sqrt(1.0 - 1.0 / rows), 0.0)));
        let variance = baseline.map(|baseline| baseline.value * baseline.value).filter(|&variance| variance > 0.0);
        let (calibration, line) = calibration(by_prediction, square.value, variance.unwrap_or(0.0));
        let scores = RegressionScores {
            rmse: square.give_or_take(error_of(fourths, square)).root(),
            mean_absolute_error: size.give_or_take(error_of(square.value, size)),
            mean_error: bias.give_or_take(error_of(square.value, bias)),
            baseline_rmse: baseline,
            r_squared: variance.map(|variance| 1.0 - square.value.max(0.0) / variance),
            calibration_slope: line,
            calibration,
            errors_counted_up_to: (self.is_noisy && counted < BINS).then(|| top(counted - 1) as f64),
        };
        Some((libm::round(rows) as u64, scores))
    }
}

/// The rows in groups of rising prediction, and the slope of the labels on the predictions.
fn calibration(sums: &[Sum], mean_square_error: f64, label_variance: f64) -> (Vec<CalibrationGroup>, Option<Figure>) {
    let Some((squares, by_bin)) = sums.split_last() else { return (Vec::new(), None) };
    let bins = by_bin.len() / 3;
    let group = |run: std::ops::Range<usize>| {
        let [rows, predicted, labels] =
            [0, 1, 2].map(|term| Sum::total(by_bin[term * bins..][run.clone()].iter().copied()).value);
        let observed = Figure { value: labels / rows, ..Figure::default() };
        CalibrationGroup { rows: rows as u64, predicted: predicted / rows, observed }
    };
    let CalibrationGroup { rows, predicted, observed } = group(0..bins);
    let variance = squares.value / rows as f64 - predicted * predicted;
    let slope =
        (variance + label_variance + (predicted - observed.value).powi(2) - mean_square_error) / (2.0 * variance);
    let error = libm::sqrt((label_variance / variance - slope * slope).max(0.0) / (rows as f64 - 2.0));
    let slope = (variance >= 1.0).then(|| Figure { value: slope, ..Figure::default() }.give_or_take(error));
    (runs_of_bins(&by_bin[..bins], 0..bins).into_iter().map(group).collect(), slope)
}

/// How a regression did, in codes of its label until [`RegressionScores::in_units`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegressionScores {
    /// The root mean square error.
    pub rmse: Figure,
    /// The mean size of the errors.
    pub mean_absolute_error: Figure,
    /// The mean of the prediction less the label.
    pub mean_error: Figure,
    /// The root mean square error of always predicting these rows' mean.
    pub baseline_rmse: Option<Figure>,
    /// The share of the label's variance that the model explains.
    pub r_squared: Option<f64>,
    /// Without noise: the slope of a linear regression of the label on the prediction.
    pub calibration_slope: Option<Figure>,
    /// Without noise: the rows in groups of rising prediction.
    pub calibration: Vec<CalibrationGroup>,
    /// With noise: larger errors than this, if there are any, are too few to show, and the figures leave them out.
    pub errors_counted_up_to: Option<f64>,
}

impl RegressionScores {
    /// The same where code 0 stands for `origin`, and each further code for `step` more.
    pub fn in_units(&self, origin: f64, step: f64) -> Self {
        let group = |group: &CalibrationGroup| CalibrationGroup {
            predicted: origin + step * group.predicted,
            observed: group.observed.scaled(step, origin),
            ..*group
        };
        Self {
            rmse: self.rmse.scaled(step, 0.0),
            mean_absolute_error: self.mean_absolute_error.scaled(step, 0.0),
            mean_error: self.mean_error.scaled(step, 0.0),
            baseline_rmse: self.baseline_rmse.map(|rmse| rmse.scaled(step, 0.0)),
            calibration: self.calibration.iter().map(group).collect(),
            errors_counted_up_to: self.errors_counted_up_to.map(|size| size * step),
            ..*self
        }
    }
}
