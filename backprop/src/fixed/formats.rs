//! How many fraction bits each kind of value has, and where it is clamped.

use super::Range;

/// A fixed-point format with a symmetric clamp.
#[derive(Clone, Copy)]
pub struct Format {
    pub fraction: u32,
    pub limit: i64,
}

impl Format {
    pub const fn new(fraction: u32, limit: i64) -> Self {
        Self { fraction, limit }
    }

    pub const fn range(self) -> Range {
        Range::around_zero(self.limit << self.fraction)
    }
}

/// A standardised feature is clamped to this size, unless Newton's method fits the model.
pub const FEATURE_LIMIT: i64 = 4;
/// A standardised feature.
pub const INPUT: Format = Format { fraction: 4, limit: FEATURE_LIMIT };
/// A weight or bias as a product uses it, and as the model exports it.
pub const WEIGHT: Format = Format { fraction: 5, limit: 4 };
/// A weight or bias as the optimiser holds it.
pub const MASTER: Format = Format { fraction: 20, limit: 4 };
/// An error term.
pub const ERROR: Format = Format { fraction: 7, limit: 1 };
/// A standardised regression label.
pub const TARGET: Format = Format { fraction: ERROR.fraction, limit: 4 };
/// What enters an activation.
pub const PRE_ACTIVATION: u32 = 4;
/// A gradient, summed over its batch.
pub const GRADIENT: u32 = 13;
/// An error term of a clipped row, in units of the clipping norm. It is finer, since clipping makes it small.
pub const CLIPPED_ERROR: u32 = 10;
/// A clipped gradient as noise is added to it.
pub const NOISY_GRADIENT: u32 = 16;
/// A count of rows that leaves a job, so that its noise need not be rounded up to whole rows.
pub const NOISY_COUNT: u32 = 8;
/// A loss: enough for the square of an error term.
pub const LOSS: u32 = 2 * ERROR.fraction;
/// The weight of a class.
pub const CLASS_WEIGHT: u32 = 6;
/// The reciprocal of a feature's standard deviation.
pub const SCALE: u32 = 22;
/// A feature's mean, in standard deviations. It is this coarse because the model exports it.
pub const OFFSET: u32 = 2;
/// What a category's indicator is worth before it is standardised, so that a rare one's variance is not lost.
pub const INDICATOR: i64 = 1 << 12;

/// The nearest fixed-point value.
pub fn to_fixed(value: f64, fraction: u32) -> i64 {
    libm::round(value * (1u64 << fraction) as f64) as i64
}

/// The number that a fixed-point value stands for.
pub fn to_float(value: i64, fraction: u32) -> f64 {
    value as f64 / (1u64 << fraction) as f64
}
