//! Turning gradients into new parameters.

use serde::{Deserialize, Serialize};

use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::fixed::formats::{GRADIENT, MASTER, to_fixed};
use crate::job::split::Split;
use crate::{Optimizer, Result};

/// The momentum retains 1 - 2^-3 of itself at each step, and has three more fraction bits than a gradient.
pub const MOMENTUM_DECAY: u32 = 3;
/// The mean square retains 1 - 2^-6 of itself, and has six more fraction bits than a square.
const SQUARES_DECAY: u32 = 6;
/// The fraction bits of a gradient as it is squared. Its last place is also the epsilon under the square root.
const COARSE: u32 = 7;
/// The fraction bits of the factor between a momentum and a step.
const FACTOR: u32 = 18;
/// Mean squares under 2^4 are all alike beside epsilon.
const FIRST_OCTAVE: u32 = 4;

/// The parameters and what the optimiser remembers, each as one row. Gradients stay sums over their batch.
#[derive(Serialize, Deserialize)]
pub struct Parameters {
    pub master: Matrix,
    momentum: Matrix,
    squares: Matrix,
}

/// The next value of an exponential average, which has `decay` more fraction bits than its samples. The average fades
/// while `next` works out the sample, and whatever else.
fn average<T>(
    calc: &mut Calculator<'_>,
    (average, decay): (&Matrix, u32),
    next: impl FnOnce(&mut Calculator<'_>) -> Result<(Matrix, T)>,
) -> Result<(Matrix, T)> {
    let fading = calc.nudged(&(average * ((1 << decay) - 1)), decay);
    let (faded, (sample, rest)) = calc.alongside(move |calc| calc.floor(&fading, decay), next)?;
    // The full range from the first step on makes every step cost the same.
    Ok(((&faded + &sample).within(average.range().union(sample.range().scaled(1 << decay))), rest))
}

/// The weight that an average has given to its samples after `steps` of them, the rest being its start at zero.
fn warmed_up(decay: u32, steps: u64) -> f64 {
    1.0 - libm::pow(1.0 - libm::exp2(-f64::from(decay)), steps as f64)
}

impl Parameters {
    pub fn new(master: Matrix) -> Self {
        Self { momentum: master.zeroed(), squares: master.zeroed(), master }
    }

    /// Takes a step along the gradient that `gradient` works out. `initial_rate` is that of the first.
    pub fn update(
        &mut self,
        calc: &mut Calculator<'_>,
        (optimizer, initial_rate): (Optimizer, f64),
        split: &Split,
        step: u64,
        gradient: impl FnOnce(&mut Calculator<'_>) -> Result<Matrix>,
    ) -> Result<()> {
        let rate = initial_rate * (1.0 - step as f64 / split.steps() as f64);
        let warmed = if optimizer == Optimizer::Adam { warmed_up(MOMENTUM_DECAY, step + 1) } else { 1.0 };
        let Self { master, momentum, squares } = self;
        let with_factors = |calc: &mut Calculator<'_>| {
            let gradient = gradient(calc)?;
            let is_adaptive = optimizer != Optimizer::Sgd;
            let factors = is_adaptive.then(|| adaptive_factors(calc, squares, &gradient, rate / warmed, step));
            Ok((gradient, factors.transpose()?))
        };
        let factors;
        (*momentum, factors) = match optimizer {
            Optimizer::Rmsprop => {
                with_factors(calc).map(|(gradient, rest)| (&gradient * (1 << MOMENTUM_DECAY), rest))?
            }
            _ => average(calc, (momentum, MOMENTUM_DECAY), with_factors)?,
        };
        let change = match factors {
            Some(factors) => calc.multiply(momentum, &factors)?,
            None => {
                // Read with a gradient's fraction bits, the average is the running sum that momentum usually means.
                let rows = split.training_rows as f64 / split.batches as f64;
                &*momentum * to_fixed(rate / rows, MASTER.fraction + FACTOR - GRADIENT)
            }
        };
        // Taking away the change rounded down is rounding the difference up.
        let moved = &(&*master * (1 << FACTOR)) - &calc.nudged(&change, FACTOR);
        *master = calc.floor_into(&calc.plus(&moved, (1 << FACTOR) - 1), FACTOR, MASTER.range())?;
        Ok(())
    }
}

/// The rate over each gradient's root mean square, to half an octave. It brings the mean `squares` up to date.
fn adaptive_factors(
    calc: &mut Calculator<'_>,
    squares: &mut Matrix,
    gradient: &Matrix,
    rate: f64,
    step: u64,
) -> Result<Matrix> {
    let nudged = calc.nudged(gradient, GRADIENT - COARSE);
    (*squares, ()) = average(calc, (squares, SQUARES_DECAY), |calc| {
        let coarse = calc.floor(&nudged, GRADIENT - COARSE)?;
        Ok((calc.square(&coarse)?, ()))
    })?;

    let fraction = MASTER.fraction + FACTOR + COARSE - GRADIENT - MOMENTUM_DECAY;
    let factor = |octave: u32| {
        let mean_square = libm::exp2(f64::from(octave) - f64::from(SQUARES_DECAY));
        to_fixed(rate / (libm::sqrt(mean_square / warmed_up(SQUARES_DECAY, step + 1)) + 1.0), fraction)
    };
    calc.by_octave(squares, FIRST_OCTAVE, factor(FIRST_OCTAVE - 1), factor)
}
