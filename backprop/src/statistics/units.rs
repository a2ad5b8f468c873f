//! The units in which a noisy table leaves, so that a count's noise need not be rounded up to whole rows.

use super::figure::Sum;
use crate::Layout;
use crate::fixed::Matrix;
use crate::fixed::formats::NOISY_COUNT;
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;

/// A vector of sums that leaves a job.
pub struct Table {
    pub disclosure: Disclosure,
    /// For each sum, what it must be divided by for one changed row to move the whole vector by at most 1.
    pub sensitivities: Vec<f64>,
}

fn unit(sensitivity: f64) -> i64 {
    if sensitivity < f64::from(1 << (2 * NOISY_COUNT)) { 1 << NOISY_COUNT } else { 1 }
}

impl Table {
    /// The sensitivities in the units in which noise is added.
    pub fn scaled_sensitivities(&self) -> Vec<f64> {
        self.sensitivities.iter().map(|&sensitivity| sensitivity * unit(sensitivity) as f64).collect()
    }

    /// The sums as they may leave a noisy job.
    pub fn with_noise(&self, sums: &Matrix, noise: &Noise<'_>) -> Matrix {
        let scaled = sums.words().iter().zip(&self.sensitivities).map(|(sum, &own)| sum.wrapping_mul(unit(own)));
        let scaled = sums.like(sums.range().scaled(1 << NOISY_COUNT), Vec::from_iter(scaled));
        noise.add(self.disclosure, &[&scaled])
    }

    /// What a recipient makes of the words that left.
    pub fn read(&self, words: &[i64], layout: &Layout, epsilon: Option<f64>) -> Vec<Sum> {
        let unit_sigma = epsilon.map(|epsilon| self.disclosure.unit_sigma(layout, epsilon));
        let sum = |(&word, &sensitivity): (&i64, &f64)| match unit_sigma {
            None => Sum { value: word as f64, noise: 0.0 },
            // Each of the two servers adds noise of the full sigma.
            Some(sigma) => Sum {
                value: word as f64 / unit(sensitivity) as f64,
                noise: std::f64::consts::SQRT_2 * sigma * sensitivity,
            },
        };
        words.iter().zip(&self.sensitivities).map(sum).collect()
    }
}
