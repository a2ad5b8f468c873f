//! A network in floating point: the one forward pass outside the fixed-point programs.

use backprop::fixed::functions::sigmoid;
use backprop::predict::{Reply, check_sizes};
use backprop::{Activation, Error, Output, Result};

/// A dense layer and the function after it.
#[derive(Clone, Debug, PartialEq)]
pub struct FloatLayer {
    /// Inputs by outputs, row-major.
    pub weights: Vec<f64>,
    /// One for each output.
    pub bias: Vec<f64>,
    /// Every layer but the last has one.
    pub activation: Option<Activation>,
}

/// Dense layers in floating point.
#[derive(Clone, Debug, PartialEq)]
pub struct FloatNetwork {
    /// From the first to the last.
    pub layers: Vec<FloatLayer>,
    /// The greatest output of a ReLU: a power of two, or infinite.
    pub relu_cap: f64,
    /// What the last layer's sums mean.
    pub output: Output,
}

impl FloatLayer {
    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len().max(1)
    }

    /// Each input's weights.
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.weights.chunks(self.bias.len())
    }

    /// The sums, before the activation.
    pub fn sums(&self, inputs: &[f64]) -> Vec<f64> {
        let mut sums = self.bias.clone();
        for (input, weights) in inputs.iter().zip(self.rows()) {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
        }
        sums
    }
}

impl FloatNetwork {
    /// Refuses a network that is past the limits, or whose parts do not fit together.
    pub fn check(&self) -> Result<()> {
        check_sizes(self.inputs(), &self.units())?;
        let width = self.layers.iter().enumerate().try_fold(self.inputs(), |inputs, (index, layer)| {
            let fits = layer.weights.len() == inputs * layer.bias.len()
                && layer.activation.is_some() == (index + 1 < self.layers.len())
                && layer.weights.iter().chain(&layer.bias).all(|value| value.is_finite());
            fits.then_some(layer.bias.len())
        });
        match width {
            Some(outputs) if self.output.allows(outputs) => Ok(()),
            _ => Err(Error::Malformed("network: its layers do not fit together, or a weight is not a number")),
        }
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.layers.first().map_or(0, FloatLayer::inputs)
    }

    /// The units of each layer.
    pub fn units(&self) -> Vec<usize> {
        self.layers.iter().map(|layer| layer.bias.len()).collect()
    }

    /// What one layer gives for one row.
    pub(crate) fn pass(&self, layer: &FloatLayer, inputs: &[f64]) -> Vec<f64> {
        let activate = |sum: f64| match layer.activation {
            Some(Activation::Relu) => sum.clamp(0.0, self.relu_cap),
            Some(Activation::Sigmoid) => sigmoid(sum),
            Some(Activation::Tanh) => libm::tanh(sum),
            None => sum,
        };
        layer.sums(inputs).into_iter().map(activate).collect()
    }

    /// What the network says of one row.
    pub fn predict(&self, features: &[f64]) -> Reply {
        self.output.reply(&self.layers.iter().fold(features.to_vec(), |values, layer| self.pass(layer, &values)))
    }
}
