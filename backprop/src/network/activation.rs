//! The functions after hidden layers.

use serde::{Deserialize, Serialize};

use crate::arithmetic::calculator::{Calculator, Clamped};
use crate::fixed::formats::{PRE_ACTIVATION, to_fixed, to_float};
use crate::fixed::functions::{sigmoid, sigmoid_slope};
use crate::fixed::{Matrix, Range};
use crate::{Activation, Result};

/// The fraction bits of a sigmoid's or tanh's output in training.
const CURVE: u32 = 6;
/// In training a ReLU is capped at 2^3.
const RELU_CAP: u32 = 3;
/// A ReLU's output is clamped to this.
pub const RELU_LIMIT: i64 = 1 << RELU_CAP;
/// The fraction bits of a sigmoid's slope, which is at most a quarter.
pub const SIGMOID_SLOPE: u32 = 8;

/// An activation in fixed point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Curve {
    /// The function.
    pub activation: Activation,
    /// The bits dropped from a sum before it enters.
    pub shift: u32,
    /// The fraction bits of a table's index. A ReLU has no table.
    pub index_fraction: u32,
    /// The greatest output is 2 to this power.
    pub top: u32,
    /// Whether outputs are moved to lie around zero, which halves the bound of the next product.
    pub centred: bool,
}

/// A layer's output and, if it was asked for, the activation's slope there.
pub struct Activated {
    pub value: Matrix,
    pub slope: Option<Matrix>,
}

/// A function of a pre-activation, in fixed point.
pub fn tabulated(function: fn(f64) -> f64, fraction: u32) -> impl Fn(i64) -> i64 {
    tabulated_from(PRE_ACTIVATION, function, fraction)
}

fn tabulated_from(index_fraction: u32, function: fn(f64) -> f64, fraction: u32) -> impl Fn(i64) -> i64 {
    move |x| to_fixed(function(to_float(x, index_fraction)), fraction)
}

/// The pre-activations from `-limit` to just under `limit`: a whole power of two, so that no table entry is wasted.
pub const fn table_range(limit: i64) -> Range {
    index_range(limit, PRE_ACTIVATION)
}

const fn index_range(limit: i64, fraction: u32) -> Range {
    Range::new(-limit << fraction, (limit << fraction) - 1)
}

impl Activation {
    /// The fraction bits of the output in training.
    pub(crate) fn fraction(self) -> u32 {
        if self == Self::Relu { PRE_ACTIVATION } else { CURVE }
    }

    /// The fraction bits of the slope.
    pub(crate) fn slope_fraction(self) -> u32 {
        match self {
            Self::Relu => 0,
            Self::Sigmoid => SIGMOID_SLOPE,
            Self::Tanh => CURVE,
        }
    }

    /// As training applies it to sums with these fraction bits.
    pub(crate) fn in_training(self, sums_fraction: u32) -> Curve {
        let top = self.fraction() + if self == Self::Relu { RELU_CAP } else { 0 };
        let shift = sums_fraction - PRE_ACTIVATION;
        Curve { activation: self, shift, index_fraction: PRE_ACTIVATION, top, centred: false }
    }
}

impl Curve {
    pub(crate) fn apply(self, calc: &mut Calculator<'_>, sums: &Matrix, with_slope: bool) -> Result<Activated> {
        let Activated { value, slope } = match self.activation {
            Activation::Relu => {
                let Clamped { value, inside } =
                    calc.round_with_slope(sums, self.shift, Range::new(0, 1 << self.top))?;
                Activated { value, slope: Some(inside) }
            }
            Activation::Sigmoid => self.look_up(calc, sums, 8, [sigmoid, sigmoid_slope], with_slope)?,
            Activation::Tanh => {
                let slope = |x| 1.0 - libm::tanh(x) * libm::tanh(x);
                self.look_up(calc, sums, 4, [libm::tanh, slope], with_slope)?
            }
        };
        let is_off_centre = self.centred && self.activation != Activation::Tanh;
        Ok(Activated { value: if is_off_centre { calc.plus(&value, -1 << (self.top - 1)) } else { value }, slope })
    }

    fn look_up(
        self,
        calc: &mut Calculator<'_>,
        sums: &Matrix,
        limit: i64,
        [function, slope]: [fn(f64) -> f64; 2],
        with_slope: bool,
    ) -> Result<Activated> {
        let index = calc.round_into(sums, self.shift, index_range(limit, self.index_fraction))?;
        let function = tabulated_from(self.index_fraction, function, self.top);
        if !with_slope {
            let [value] = calc.apply(&index, [&function])?;
            return Ok(Activated { value, slope: None });
        }
        let slope = tabulated_from(self.index_fraction, slope, self.activation.slope_fraction());
        let [value, slope] = calc.apply(&index, [&function, &slope])?;
        Ok(Activated { value, slope: Some(slope) })
    }
}
