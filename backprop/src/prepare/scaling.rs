//! How a feature is standardised, in floating point and as the words that the programs use.

use serde::{Deserialize, Serialize};

use crate::fixed::formats::{INDICATOR, OFFSET, SCALE, to_fixed, to_float};
use crate::{Column, Feature, features_of};

/// A feature is `v * scale - offset`, clamped to its model's limit, where `v` is a number's code or an indicator's 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// One over the standard deviation, to half an octave; 0 for a feature that is switched off.
    pub scale: f64,
    /// The mean, to a quarter of a standard deviation.
    pub offset: f64,
}

impl Scaling {
    /// The network's input for a feature's value. Without a value it is 0, which is the mean.
    pub fn apply(self, value: Option<f64>, limit: i64) -> f64 {
        let limit = limit as f64;
        value.map_or(0.0, |value| (value * self.scale - self.offset).clamp(-limit, limit))
    }

    /// The words of the scales of these columns' features, then those of their offsets.
    pub fn to_words(columns: &[Column], scaling: &[Self]) -> Vec<i64> {
        let scales = units(columns).zip(scaling).map(|(unit, by)| to_fixed(by.scale / unit, SCALE));
        scales.chain(scaling.iter().map(|by| to_fixed(by.offset, OFFSET))).collect()
    }

    pub(crate) fn from_words(columns: &[Column], scales: &[i64], offsets: &[i64]) -> Vec<Self> {
        let feature =
            |(unit, (&scale, &offset))| Self { scale: to_float(scale, SCALE) * unit, offset: to_float(offset, OFFSET) };
        units(columns).zip(scales.iter().zip(offsets)).map(feature).collect()
    }
}

/// For each feature, the word that stands for a value of 1.
fn units(columns: &[Column]) -> impl Iterator<Item = f64> {
    features_of(columns).into_iter().map(|(_, own)| if own == Feature::Position { 1.0 } else { INDICATOR as f64 })
}
