//! Adding one party's noise to its words.
//!
//! Noise is derived in bulk and ahead of use, so that the time a sample takes says nothing of the value it hides.

use strum::VariantArray;

use super::plan::{Disclosure, NoisePlan};
use super::sampler::{CUT, NoiseSeed};
use crate::fixed::{Matrix, Range, Words};
use crate::network::optimizer::MOMENTUM_DECAY;

/// The gradients' noise is derived for so many steps at once that it has at least this many samples.
const BULK: usize = 1 << 16;

/// The noise from the seeds that this party has: a server's own, or in the clear both.
pub struct Noise<'a> {
    pub plan: &'a NoisePlan,
    seeds: &'a [NoiseSeed],
    /// The noise of each disclosure but the gradients, summed over the seeds.
    sums: Vec<Words>,
    weights: usize,
    steps: u64,
    /// The noise of some steps' gradients, from this step on.
    ahead: (u64, Vec<Words>),
}

fn add_into(sums: &mut [i64], terms: impl IntoIterator<Item = i64>) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

impl<'a> Noise<'a> {
    pub fn new(plan: &'a NoisePlan, seeds: &'a [NoiseSeed], weights: usize, steps: u64) -> Self {
        let draw = |&disclosure: &Disclosure| {
            let sigmas = if disclosure == Disclosure::Gradients { &[] } else { plan.sigmas(disclosure) };
            let mut sums = Words::new(vec![0; sigmas.len()]);
            for seed in seeds {
                add_into(&mut sums, seed.gaussians(disclosure.into(), 0, sigmas.iter().copied()).iter().copied());
            }
            sums
        };
        let sums = Disclosure::VARIANTS.iter().map(draw).collect();
        Self { plan, seeds, sums, weights, steps, ahead: (0, Vec::new()) }
    }

    /// The sums of a disclosure, as one row with their noise. A job does this once for each.
    pub fn add(&self, disclosure: Disclosure, sums: &[&Matrix]) -> Matrix {
        let sums = Matrix::chained(sums.iter().copied());
        self.hide(disclosure, &sums, self.range(disclosure), self.sums[disclosure as usize].clone())
    }

    /// A step's gradient with its noise, less most of the last step's. The optimiser's momentum retains that same
    /// part, so only one step's noise is ever in it.
    pub fn add_to_gradient(&mut self, step: u64, gradient: &Matrix) -> Matrix {
        if !(self.ahead.0..self.ahead.0 + self.ahead.1.len() as u64).contains(&step) {
            self.derive_from(step);
        }
        let noise = self.ahead.1[(step - self.ahead.0) as usize].clone();
        self.hide(Disclosure::Gradients, gradient, self.range(Disclosure::Gradients).scaled(2), noise)
    }

    #[cfg_attr(not(test), expect(unused_variables))]
    fn hide(&self, disclosure: Disclosure, exact: &Matrix, range: Range, noise: Words) -> Matrix {
        let noisy = exact + &exact.like(range, noise);
        // The rehearsal that weighs a job's tasks has no seeds.
        #[cfg(test)]
        let noisy =
            if self.seeds.is_empty() { noisy } else { super::tests::replay::intercept(disclosure, exact, noisy) };
        noisy
    }

    fn derive_from(&mut self, first: u64) {
        let steps = first..self.steps.min(first + BULK.div_ceil(self.weights) as u64);
        let mut ahead: Vec<Words> = steps.clone().map(|_| Words::new(vec![0; self.weights])).collect();
        for seed in self.seeds {
            let sigma = self.plan.sigmas(Disclosure::Gradients)[0];
            let draw = |step| seed.gaussian(Disclosure::Gradients.into(), step, sigma, self.weights);
            let mut last = first.checked_sub(1).map_or_else(|| Words::new(vec![0; self.weights]), draw);
            for (step, sums) in steps.clone().zip(&mut ahead) {
                let fresh = draw(step);
                add_into(sums, fresh.iter().zip(last.iter()).map(|(fresh, last)| fresh - decayed(*last)));
                last = fresh;
            }
        }
        self.ahead = (first, ahead);
    }

    /// The range of both servers' noise together.
    fn range(&self, disclosure: Disclosure) -> Range {
        Range::around_zero((2 * CUT * self.plan.sigmas(disclosure).iter().max().unwrap_or(&0)) as i64)
    }
}

/// The part of a sample that the momentum retains, rounded to the nearest.
fn decayed(sample: i64) -> i64 {
    (sample * ((1 << MOMENTUM_DECAY) - 1) + (1 << (MOMENTUM_DECAY - 1))) >> MOMENTUM_DECAY
}
