//! A model trained here, as a network on cell codes that can be fitted for publishing.

use backprop::Scaling;
use backprop::predict::{Features, FloatLayer, FloatNetwork, Reading};

use crate::Model;
use crate::model::{Output, RELU_LIMIT};

impl Model {
    /// The layers, and how their inputs are made from codes. A regression's output is in its label's units.
    pub fn on_codes(&self) -> (FloatNetwork, Features) {
        let (reading, scale, offset) = match self.description.output {
            Output::Sigmoid => (Reading::Sigmoid, 1.0, 0.0),
            Output::Softmax => (Reading::Softmax, 1.0, 0.0),
            Output::Sigmoids => (Reading::Sigmoids, 1.0, 0.0),
            Output::Linear { scale, offset } => (Reading::Number, scale.into(), offset.into()),
        };
        let layer = |(index, layer): (usize, &backprop::Layer)| {
            let is_last = index + 1 == self.layers.len();
            let (scale, offset) = if is_last { (scale, offset) } else { (1.0, 0.0) };
            FloatLayer {
                weights: layer.weights.iter().map(|&weight| f64::from(weight) * scale).collect(),
                bias: layer.bias.iter().map(|&bias| f64::from(bias) * scale + offset).collect(),
                activation: (!is_last).then_some(self.description.activation),
            }
        };
        let layers = self.layers.iter().enumerate().map(layer).collect();

        let axes =
            self.schema().inputs().iter().flat_map(|column| vec![column.kind.axis(); column.kind.layout().features()]);
        let scaling = axes.zip(self.centre.iter().zip(&self.scale)).map(|(axis, (&centre, &scale))| {
            let (origin, step) = axis.map_or((0.0, 1.0), |axis| (axis.origin, axis.step));
            Scaling { scale: f64::from(scale) * step, offset: (f64::from(centre) - origin) * f64::from(scale) }
        });
        let features = Features::Cells(self.schema().layout().inputs, scaling.collect());
        (FloatNetwork { layers, relu_cap: RELU_LIMIT.into(), reading }, features)
    }
}
