//! The exact discrete Gaussian of Canonne, Kamath and Steinke (2020), in whole numbers, from a secret seed.
//!
//! A resumed job must draw the very same noise, so which bytes become which sample is part of the program's version.
//! No library promises that.

use zeroize::Zeroizing;

use crate::fixed::Words;

/// No sample is further from zero than this many sigmas. A Gaussian is with probability under 2^-140.
pub(super) const CUT: u64 = 14;

/// What one server derives all of one job's noise from.
#[derive(Clone)]
pub struct NoiseSeed(Zeroizing<[u8; 32]>);

impl NoiseSeed {
    /// Wraps secret, uniformly random bytes. They must serve one job alone.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// `count` samples. The same purpose and index give the same ones, and any others give independent ones.
    ///
    /// # Panics
    /// If `sigma` is 0. It must be under 2^50.
    pub fn gaussian(&self, purpose: &str, index: u64, sigma: u64, count: usize) -> Words {
        self.gaussians(purpose, index, std::iter::repeat_n(sigma, count))
    }

    /// One sample for each sigma.
    pub(super) fn gaussians(&self, purpose: &str, index: u64, sigmas: impl ExactSizeIterator<Item = u64>) -> Words {
        let mut coins = self.coins(purpose, index);
        Words::new(sigmas.map(|sigma| coins.gaussian(sigma.into())).collect())
    }

    /// A uniform word.
    pub(crate) fn word(&self, purpose: &str) -> u64 {
        self.coins(purpose, 0).below(1 << 64) as u64
    }

    fn coins(&self, purpose: &str, index: u64) -> Coins {
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&self.0));
        hasher.update(&index.to_le_bytes()).update(purpose.as_bytes());
        Coins { source: Zeroizing::new(hasher.finalize_xof()), buffer: Zeroizing::new([0; BUFFER]), used: BUFFER }
    }
}

const BUFFER: usize = 1024;

struct Coins {
    source: Zeroizing<blake3::OutputReader>,
    buffer: Zeroizing<[u8; BUFFER]>,
    used: usize,
}

impl Coins {
    fn byte(&mut self) -> u8 {
        if self.used == BUFFER {
            self.source.fill(&mut self.buffer[..]);
            self.used = 0;
        }
        self.used += 1;
        self.buffer[self.used - 1]
    }

    /// Uniform from 0 to `count - 1`.
    fn below(&mut self, count: u128) -> u128 {
        let mask = count.next_power_of_two() - 1;
        loop {
            let drawn = (0..mask.count_ones().div_ceil(8)).fold(0, |drawn, _| drawn << 8 | u128::from(self.byte()));
            if drawn & mask < count {
                return drawn & mask;
            }
        }
    }

    /// True with probability `numerator / denominator`: whether a uniform fraction, drawn byte by byte, is below that.
    fn chance(&mut self, mut numerator: u128, denominator: u128) -> bool {
        loop {
            let Some(rest) = (numerator << 8).checked_sub(u128::from(self.byte()) * denominator) else { return false };
            if rest == 0 || rest >= denominator {
                return rest != 0;
            }
            numerator = rest;
        }
    }

    /// True with probability `exp(-numerator / denominator)`.
    fn chance_of_exp(&mut self, mut numerator: u128, denominator: u128) -> bool {
        while numerator > denominator {
            if !self.chance_of_exp(1, 1) {
                return false;
            }
            numerator -= denominator;
        }
        let mut round = 1;
        while self.chance(numerator, denominator * round) {
            round += 1;
        }
        round % 2 == 1
    }

    /// Draws from a discrete Laplace distribution of scale `sigma`, and rejects what a Gaussian has less of.
    fn gaussian(&mut self, sigma: u128) -> i64 {
        loop {
            let mut size = self.below(sigma);
            if !self.chance_of_exp(size, sigma) {
                continue;
            }
            while self.chance_of_exp(1, 1) {
                size += sigma;
            }
            let is_negative = self.byte() & 1 == 1;
            // Zero has no sign, so it would otherwise come up twice as often.
            let is_candidate = size <= u128::from(CUT) * sigma && (size > 0 || !is_negative);
            if is_candidate && self.chance_of_exp(size.abs_diff(sigma).pow(2), 2 * sigma * sigma) {
                return if is_negative { -(size as i64) } else { size as i64 };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: usize = 200_000;

    /// Pearson's test on 17 cells. The right distribution exceeds 60 less than once in a million times.
    fn assert_distribution(samples: &[i64], cell: impl Fn(i64) -> i64, weight: impl Fn(f64) -> f64) {
        let total: f64 = (-100..=100).map(|cell| weight(cell.into())).sum();
        let term = |own: i64| {
            let chance =
                (-100..=100i64).filter(|cell| own == *cell.clamp(&-8, &8)).map(|cell| weight(cell as f64)).sum::<f64>();
            let seen = samples.iter().filter(|&&sample| cell(sample).clamp(-8, 8) == own).count() as f64;
            let expected = chance / total * SAMPLES as f64;
            (seen - expected).powi(2) / expected
        };
        let statistic: f64 = (-8..=8).map(term).sum();
        assert!(statistic < 60.0, "{statistic}");
    }

    #[test]
    fn samples_follow_the_discrete_gaussian() {
        let seed = NoiseSeed::from_bytes([1; 32]);
        for sigma in [2, 3] {
            let weight = |x: f64| (-x * x / (2 * sigma * sigma) as f64).exp();
            assert_distribution(&seed.gaussian("test", 0, sigma, SAMPLES), |sample| sample, weight);
        }
        // Cells of half a sigma, under the continuous distribution.
        let (sigma, below) = (3 << 45, |x: f64| libm::erf(x / 8f64.sqrt()));
        let samples = seed.gaussian("test", 0, sigma as u64, SAMPLES);
        assert_distribution(&samples, |sample| sample.div_euclid(sigma / 2), |cell| below(cell + 1.0) - below(cell));
    }

    #[test]
    fn noise_repeats_only_for_the_same_seed_purpose_and_index() {
        let draw = |seed, purpose, index| NoiseSeed::from_bytes([seed; 32]).gaussian(purpose, index, 1000, 8);
        assert_eq!(draw(1, "a", 0), draw(1, "a", 0));
        assert!([draw(2, "a", 0), draw(1, "b", 0), draw(1, "a", 1)].iter().all(|other| *other != draw(1, "a", 0)));
    }
}
