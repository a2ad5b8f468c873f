//! Standard errors, which a recipient works out in floating point from the last gradient and X^T W X.

use serde::{Deserialize, Serialize};

use super::formats::{CURVATURE, GRADIENT, LEAST_PIVOT_BITS, WEIGHT};
use super::gram::place;
use super::levels::references;
use crate::Layout;
use crate::fixed::formats::to_float;

/// A fit has converged when one more step would move no combination of weights by this many standard errors.
const CONVERGED: f64 = 0.2;
/// The fewest residual degrees of freedom from which a variance is estimated.
const LEAST_FREEDOM: u64 = 3;

/// Why a coefficient has no standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// Its feature is constant, or follows from the features before it, so its weight was left at 0.
    Aliased,
    /// The columns nearly follow from each other, and the arithmetic is too coarse for what is left.
    Collinear,
    /// It grows with every step, as when its feature separates the classes.
    Separated,
    /// The whole fit needs more steps.
    NotConverged,
    /// There are hardly more rows than weights.
    TooFewRows,
}

/// The uncertainty of the weights of a regression that Newton's method fitted. The intercept comes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inference {
    weights: Vec<f64>,
    references: Vec<usize>,
    /// The rows of the Cholesky factor of X^T W X and the penalty, for the weights that were fitted.
    pivots: Vec<Pivot>,
    /// The gradient, times the inverse of that factor.
    gradient: Vec<f64>,
    /// The residuals' variance, or 1 in a logistic regression.
    dispersion: f64,
    /// A linear regression's rows, less its weights.
    freedom: Option<u64>,
    may_separate: bool,
    has_converged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pivot {
    weight: usize,
    /// Up to the diagonal, and then the diagonal.
    row: Vec<f64>,
    diagonal: f64,
    /// Whether the diagonal was lost in rounding, and stands at the least that can be told from 0.
    is_lost: bool,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A vector over all the weights, times the inverse of the factor.
fn whitened(pivots: &[Pivot], entry: impl Fn(usize) -> f64) -> Vec<f64> {
    pivots.iter().fold(Vec::new(), |mut known, pivot| {
        known.push((entry(pivot.weight) - dot(&pivot.row, &known)) / pivot.diagonal);
        known
    })
}

impl Inference {
    /// From the words of a layer's `parameters` and of the `evidence`, for so many labelled training rows.
    pub(crate) fn new(layout: &Layout, l2: f64, rows: u64, parameters: &[i64], evidence: &[i64]) -> Option<Self> {
        let mut weights: Vec<f64> = parameters.iter().map(|&word| to_float(word, WEIGHT.fraction)).collect();
        weights.rotate_right(1);
        let (&loss, rest) = evidence.split_first()?;
        let (gradient, curvature) = rest.split_at_checked(weights.len())?;
        let entry = |row, column| to_float(curvature[place(row, column)], CURVATURE);
        let diagonal: Vec<f64> = (0..weights.len()).map(|index| entry(index, index)).collect();
        let references = references(layout, &diagonal);

        let mut pivots = Vec::new();
        for weight in (0..weights.len()).filter(|weight| diagonal[*weight] > 0.0 && !references.contains(weight)) {
            let whole = diagonal[weight] + if weight > 0 { l2 } else { 0.0 };
            let row = whitened(&pivots, |other| entry(other, weight));
            let (rest, least) = (whole - dot(&row, &row), libm::ldexp(whole, -(LEAST_PIVOT_BITS as i32)));
            // The servers scale to a power of two, so they pass over a column at up to four times the least pivot.
            if weights[weight] != 0.0 || rest > 5.0 * least {
                pivots.push(Pivot { weight, row, diagonal: libm::sqrt(rest.max(least)), is_lost: rest < least });
            }
        }
        let gradient = whitened(&pivots, |weight| to_float(gradient[weight], GRADIENT.fraction));
        let freedom = layout.label.is_number().then(|| rows.saturating_sub(pivots.len() as u64));
        let dispersion = freedom.map_or(1.0, |freedom| to_float(loss, CURVATURE) / freedom.max(1) as f64);
        // A perfect fit is as near as the last places of its weights allow.
        let rounding = libm::ldexp(diagonal.iter().sum(), 6 - 2 * WEIGHT.fraction as i32);
        let has_converged = dot(&gradient, &gradient) <= CONVERGED * CONVERGED * dispersion + rounding;
        let may_separate = freedom.is_none() && l2 == 0.0;
        Some(Self { weights, references, pivots, gradient, dispersion, freedom, may_separate, has_converged })
    }

    /// Whether this weight is that of its column's reference level.
    pub fn is_reference(&self, weight: usize) -> bool {
        self.references.contains(&weight)
    }

    /// The standard error of the sum of the weights, each times its factor.
    pub fn standard_error(&self, factors: &[f64]) -> Result<f64, Doubt> {
        let parts = whitened(&self.pivots, |weight| factors[weight]);
        let (variance, next_step) = (dot(&parts, &parts), dot(&parts, &self.gradient).abs());
        let lost = self.pivots.iter().zip(&parts).filter(|(pivot, _)| pivot.is_lost).map(|(_, part)| part * part);
        let is_lost = lost.sum::<f64>() > 0.1 * variance;
        // Separation leaves little to gain, so it looks converged, but each step still adds about 1 to a logit.
        let rounding = libm::ldexp(factors.iter().map(|factor| factor.abs()).sum(), -12);
        let is_growing = next_step > rounding.max(0.01 * dot(factors, &self.weights).abs());
        match () {
            _ if variance == 0.0 => Err(Doubt::Aliased),
            _ if self.freedom.is_some_and(|freedom| freedom < LEAST_FREEDOM) => Err(Doubt::TooFewRows),
            _ if !self.has_converged => Err(Doubt::NotConverged),
            _ if self.may_separate && (is_growing || is_lost) => Err(Doubt::Separated),
            _ if is_lost => Err(Doubt::Collinear),
            _ => Ok(libm::sqrt(self.dispersion * variance)),
        }
    }

    /// The standard errors on each side of a 95% interval: Student's quantile in a linear regression, by the
    /// expansion 26.7.5 of Abramowitz and Stegun, and otherwise the normal one.
    pub fn interval_width(&self) -> f64 {
        const TERMS: [f64; 5] = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
        let inverse = self.freedom.map_or(0.0, |freedom| 1.0 / freedom.max(1) as f64);
        TERMS.iter().rev().fold(0.0, |sum, term| sum * inverse + term)
    }
}
