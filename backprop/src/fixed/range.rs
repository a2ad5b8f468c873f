//! Worst-case bounds on values.

use serde::{Deserialize, Serialize};

/// The least and greatest value that something secret can have. It follows from the settings alone, so it is public.
///
/// Its arithmetic saturates, and a range that came near saturating is refused by the next operation that relies on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    /// The least value.
    pub min: i64,
    /// The greatest value.
    pub max: i64,
}

impl Range {
    /// 0 or 1.
    pub const BIT: Self = Self::new(0, 1);
    /// Zero alone.
    pub const ZERO: Self = Self::new(0, 0);
    /// The widest range that operations accept. The difference of two such values still leaves a word a spare bit.
    pub const WIDEST: Self = Self::around_zero(1 << 60);

    /// From `min` to `max`, both included.
    pub const fn new(min: i64, max: i64) -> Self {
        Self { min, max }
    }

    /// From `-limit` to `limit`.
    pub const fn around_zero(limit: i64) -> Self {
        Self::new(-limit, limit)
    }

    /// The narrowest range that holds these values.
    pub fn of(values: impl IntoIterator<Item = i64>) -> Self {
        values.into_iter().map(|value| Self::new(value, value)).reduce(Self::union).unwrap_or(Self::ZERO)
    }

    /// The bits needed for a value's distance from `min`.
    pub fn bits(self) -> u32 {
        u64::BITS - self.max.abs_diff(self.min).leading_zeros()
    }

    /// The greatest absolute value.
    pub fn magnitude(self) -> u64 {
        self.min.unsigned_abs().max(self.max.unsigned_abs())
    }

    /// Whether every value of `other` is one of this range.
    pub fn covers(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    /// The narrowest range that covers both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// The range of a sum.
    pub fn plus(self, other: Self) -> Self {
        Self::new(self.min.saturating_add(other.min), self.max.saturating_add(other.max))
    }

    /// The range of a product.
    pub fn times(self, other: Self) -> Self {
        Self::of([self.min, self.max].into_iter().flat_map(|a| [other.min, other.max].map(|b| a.saturating_mul(b))))
    }

    /// The range of `floor(x / 2^bits)`.
    pub fn shifted(self, bits: u32) -> Self {
        Self::new(self.min >> bits, self.max >> bits)
    }

    /// The range of a multiple, which is also that of a sum of `factor` values.
    pub fn scaled(self, factor: i64) -> Self {
        self.times(Self::new(factor, factor))
    }
}
