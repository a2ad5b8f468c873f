//! The penalty on squared weights.

use crate::fixed::Matrix;
use crate::fixed::formats::{GRADIENT, WEIGHT, to_fixed};

/// A stronger pull on one batch would only make the weights swing about zero.
const STRONGEST: f64 = 256.0;

/// What a penalty of `l2` for one batch adds to its gradient. Biases go free.
pub fn gradient(layers: &[(Matrix, Matrix)], l2: f64) -> Matrix {
    let factor = to_fixed(l2.min(STRONGEST), GRADIENT - WEIGHT.fraction);
    Matrix::chained(&Vec::from_iter(layers.iter().flat_map(|(weights, biases)| [weights * factor, biases.zeroed()])))
}
