//! Operators that multiply each value by a constant and add one.

use super::axes::Axes;
use super::constant::Constant;
use super::error::{Result, misplaced};
use crate::onnx::Node;

/// What a value is multiplied by, and what is then added.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub scale: f64,
    pub shift: f64,
}

impl Affine {
    pub const IDENTITY: Self = Self { scale: 1.0, shift: 0.0 };

    pub fn of(self, value: f64) -> f64 {
        value * self.scale + self.shift
    }

    pub fn then(self, next: Self) -> Self {
        Self { scale: self.scale * next.scale, shift: next.of(self.shift) }
    }
}

/// For each value of a row, what `node` does to it. The rows are its input at `place`, and all others are constants.
pub fn of_node(node: &Node, axes: &Axes, place: usize, constants: &[&Constant]) -> Result<Vec<Affine>> {
    let each = |constant: &Constant, step: fn(f64) -> (f64, f64)| {
        let steps = axes.spread(&constant.numbers, &constant.dims)?.into_iter().map(step);
        Ok(steps.map(|(scale, shift)| Affine { scale, shift }).collect())
    };
    match (&*node.op_type, place, constants) {
        ("Add", _, [addend]) => each(addend, |x| (1.0, x)),
        ("Sub", 0, [taken]) => each(taken, |x| (1.0, -x)),
        ("Sub", _, [whole]) => each(whole, |x| (-1.0, x)),
        ("Mul", _, [factor]) => each(factor, |x| (x, 0.0)),
        ("Div", 0, [divisor]) => each(divisor, |x| (x.recip(), 0.0)),
        ("Neg", _, []) => each(&Constant::list(vec![-1.0]), |x| (x, 0.0)),
        ("Scaler", _, []) => {
            let list = |numbers: Vec<f64>| by_channel(axes, &numbers);
            let (offsets, scales) = (list(node.floats("offset", 0.0))?, list(node.floats("scale", 1.0))?);
            Ok(offsets
                .into_iter()
                .zip(scales)
                .map(|(offset, scale)| Affine { scale, shift: -offset * scale })
                .collect())
        }
        ("BatchNormalization", 0, [scale, bias, mean, variance]) if node.int("training_mode", 0) == 0 => {
            let list = |constant: &Constant| by_channel(axes, &constant.numbers);
            let (scale, bias, mean, variance) = (list(scale)?, list(bias)?, list(mean)?, list(variance)?);
            let step = |at: usize| {
                let scale = scale[at] / (variance[at] + node.float("epsilon", 1e-5)).sqrt();
                Affine { scale, shift: bias[at] - mean[at] * scale }
            };
            Ok((0..axes.width()).map(step).collect())
        }
        _ => misplaced(),
    }
}

/// Spreads a list along the first axis after that of the rows.
fn by_channel(axes: &Axes, numbers: &[f64]) -> Result<Vec<f64>> {
    let mut dims = vec![1; axes.sizes().map_or(1, <[usize]>::len).max(1)];
    dims[0] = numbers.len();
    axes.spread(numbers, &dims)
}
