//! The weights that training starts from.

use crate::fixed::Matrix;
use crate::fixed::formats::{MASTER, to_fixed};
use crate::fixed::seeded::{Purpose, Stream};

/// Glorot's uniform weights and zero biases, as public master values in one row. Those of the first layer are
/// multiplied by `first_gain`.
pub fn initial_parameters(sizes: &[(usize, usize)], seed: u64, first_gain: f64) -> Matrix {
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
