//! The forward pass, which training and prediction share. They differ only in each layer's format.

use serde::{Deserialize, Serialize};

use super::activation::{Activated, Curve};
use crate::arithmetic::calculator::Calculator;
use crate::arithmetic::{Operand, Product};
use crate::fixed::Matrix;
use crate::fixed::formats::{INPUT, WEIGHT};
use crate::{Activation, Error, Result};

/// How a layer computes in fixed point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayerFormat {
    /// The fraction bits that a bias has fewer than a sum.
    pub bias_shift: u32,
    /// No product is larger than 2 to this power, for any input. Without it, the bound follows from the ranges.
    pub bound_bits: Option<u32>,
    /// The sixteenths of that power of two which no product reaches either. They shorten the walks.
    #[serde(default)]
    pub slack: u8,
    /// The activation. The last layer has none.
    pub curve: Option<Curve>,
}

impl LayerFormat {
    /// With more slack, the bound would have a bit less.
    pub const MAX_SLACK: u8 = 7;

    /// The size that no product exceeds, if the layer has a bound of its own.
    pub(crate) fn bound(self) -> Option<i64> {
        self.bound_bits.map(|bits| (1 << bits) - (i64::from(self.slack) << bits) / 16)
    }

    /// The formats of a network that is trained here.
    pub(crate) fn in_training(activation: Activation, layers: usize) -> Vec<Self> {
        let format = |layer| {
            let bias_shift = if layer == 0 { INPUT.fraction } else { activation.fraction() };
            let curve = (layer + 1 < layers).then(|| activation.in_training(bias_shift + WEIGHT.fraction));
            Self { bias_shift, bound_bits: None, slack: 0, curve }
        };
        (0..layers).map(format).collect()
    }
}

/// The last layer's sums, and what each layer before it gave. `name` makes the products distinct from all others.
pub fn forward(
    calc: &mut Calculator<'_>,
    name: &str,
    inputs: Operand<'_>,
    layers: &[(Matrix, Matrix)],
    formats: &[LayerFormat],
    with_slopes: bool,
) -> Result<(Matrix, Vec<Activated>)> {
    let mut hidden: Vec<Activated> = Vec::new();
    for (layer, ((weights, biases), format)) in layers.iter().zip(formats).enumerate() {
        let left = hidden.last().map_or_else(|| inputs.clone(), |before| Operand::Shared(&before.value));
        let bound = format.bound();
        let product = calc.product(Product { name: format!("{name}/forward/{layer}"), left, right: weights, bound })?;
        let sums = &product + &(biases * (1 << format.bias_shift)).spread_over(&product);
        match format.curve {
            Some(curve) => hidden.push(curve.apply(calc, &sums, with_slopes)?),
            None => return Ok((sums, hidden)),
        }
    }
    Err(Error::Malformed("network: it has no output layer"))
}
