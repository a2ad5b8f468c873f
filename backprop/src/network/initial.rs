//! The weights that training starts from.

use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::fixed::formats::{MASTER, to_fixed, to_float};
use crate::fixed::seeded::{Purpose, Stream};
use crate::{Layout, Result, Settings};

/// With noise, the few steps cannot undo large first weights, so those start smaller.
const NOISY_FIRST_GAIN: f64 = 0.2;
/// The bias that puts a ReLU where it is linear.
const LINEAR_BIAS: f64 = 2.0;
/// The fraction bits of the second class's share of the rows.
const BASE_RATE: u32 = 10;

/// Glorot's uniform weights and zero biases, as public master values in one row. Those of the first layer are
/// multiplied by `first_gain`.
pub fn glorot(sizes: &[(usize, usize)], seed: u64, first_gain: f64) -> Matrix {
    let layer = |(&(inputs, outputs), index): (&(usize, usize), u64)| {
        let gain = if index == 0 { first_gain } else { 1.0 };
        let limit = to_fixed(gain * libm::sqrt(6.0 / (inputs + outputs) as f64), MASTER.fraction);
        let stream = Stream::new(seed, Purpose::Weights, index);
        let weight = |row, column| stream.below(row * outputs + column, 2 * limit as u64 + 1) - limit;
        Matrix::from_fn(
            inputs + 1,
            outputs,
            MASTER.range(),
            |row, column| if row < inputs { weight(row, column) } else { 0 },
        )
    };
    Matrix::chained(&sizes.iter().zip(0..).map(layer).collect::<Vec<_>>())
}

/// A job's first parameters.
pub fn initial_parameters(layout: &Layout, settings: &Settings) -> Matrix {
    let sizes = settings.layers(layout);
    if !settings.has_linear_path(layout) {
        return glorot(&sizes, settings.seed, if settings.epsilon.is_some() { NOISY_FIRST_GAIN } else { 1.0 });
    }
    // The units alternate in sign. The first two start where they are linear, so their biases cancel and the network
    // can be a regression from its first step. The others bend it only as far as the rows repay the penalty.
    let (inputs, units) = sizes[0];
    let mut words = glorot(&sizes[..1], settings.seed, 0.3).words().to_vec();
    words[inputs * units..][..2].fill(to_fixed(LINEAR_BIAS, MASTER.fraction));
    let size = to_fixed(1.0 / libm::sqrt(units as f64), MASTER.fraction);
    words.extend((0..units).map(|unit| if unit % 2 == 0 { size } else { -size }).chain([0]));
    Matrix::new(1, words.len(), MASTER.range(), words)
}

/// What a model that knows only how common two classes are would say, and its loss.
pub struct BaseRate {
    /// The second class's log odds, as a master value.
    pub log_odds: Matrix,
    /// The mean cross-entropy.
    pub loss: Matrix,
}

impl BaseRate {
    /// `classes` holds the rows of each, and the loss gets `fraction` bits.
    pub fn new(calc: &mut Calculator<'_>, classes: &Matrix, fraction: u32) -> Result<Self> {
        let rate = calc.divide(&(&classes.pick_columns([1]) * (1 << BASE_RATE)), &classes.sum(), BASE_RATE)?;
        let middle = |rate: i64| to_float(2 * rate + 1, BASE_RATE + 1);
        let log_odds = |rate| to_fixed(libm::log(middle(rate) / (1.0 - middle(rate))), MASTER.fraction);
        let log_odds = |rate| log_odds(rate).clamp(MASTER.range().min, MASTER.range().max);
        let entropy = |share: f64| -share * libm::log(share);
        let loss = |rate| to_fixed(entropy(middle(rate)) + entropy(1.0 - middle(rate)), fraction);
        let [log_odds, loss] = calc.apply(&rate, [&log_odds, &loss])?;
        Ok(Self { log_odds, loss })
    }
}
