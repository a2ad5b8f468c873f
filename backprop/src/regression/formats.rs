//! The formats of a regression.

use crate::fixed::formats::Format;

/// No training row is this many standard deviations out, since that would take more rows than a job may have.
pub const REGRESSION_LIMIT: i64 = 1 << 12;
/// A standardised feature or label, a prediction, or a logit.
pub const VALUE: Format = Format::new(12, REGRESSION_LIMIT);
/// A weight or the intercept.
pub const WEIGHT: Format = Format::new(18, 1 << 10);
/// A probability, or a row's loss.
pub const PROBABILITY: u32 = 24;
/// An entry of X^T W X, or a sum of squared residuals.
pub const CURVATURE: u32 = 2 * VALUE.fraction;
/// A gradient, summed over the training rows. Clamping it only shortens a step.
pub const GRADIENT: Format = Format::new(WEIGHT.fraction, 1 << 23);
/// Whatever the cells are, a standardised feature's mean size over the training rows is below this, and its mean square
/// below the square of this. The variance is rounded down by less than half, the scale is right to a quarter of an
/// octave and the offset to an eighth, which gives 1.9.
pub const MEAN_SIZE: i64 = 3;
/// A column is left where it is when the columns before it leave less than 2^-16 of its square unexplained.
pub const LEAST_PIVOT_BITS: u32 = 16;
