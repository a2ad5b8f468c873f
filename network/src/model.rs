//! A network in the units of its owners' files.

use backprop::{
    Activation, CODE, FEATURE_LIMIT, Feature, Layer, Network, Output, REGRESSION_LIMIT, RELU_LIMIT, Scaling,
    features_of,
};
use table::{Axis, Schema};

use crate::{Endpoint, FloatLayer, FloatNetwork, RowFormat};

/// A trained model, complete with its schema.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Schema,
    /// For each input column, what is taken from its numbers in 64 bits before they are rounded to 32.
    pub(crate) origins: Vec<Option<f64>>,
    /// An input of the network is `(feature - centre) * scale`.
    pub(crate) centre: Vec<f32>,
    pub(crate) scale: Vec<f32>,
    /// The size to which that is clamped.
    pub(crate) feature_limit: i64,
    pub(crate) layers: Vec<Layer>,
    pub(crate) activation: Activation,
    pub(crate) output: Output,
    /// A regression has these.
    pub(crate) label_units: Option<LabelUnits>,
    pub(crate) epsilon: Option<f64>,
    /// A survival model has these.
    pub(crate) risks: Option<Risks>,
}

/// A regression's prediction is its output times `scale`, plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct LabelUnits {
    pub scale: f32,
    pub offset: f32,
}

/// What a survival model's outputs are the risks of.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Risks {
    /// The column that said whether the event happened. It is not in the model's schema.
    pub event: String,
    /// Each output's time.
    pub horizons: Vec<f64>,
}

/// Why a model could not be made or read.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The bytes are not a model written by Blindprop.
    #[error("this is not a model.onnx written by Blindprop")]
    Foreign,
    /// The model is from a later release.
    #[error("this model has version {0}; upgrade Blindprop to read it")]
    Version(u64),
    /// The parts do not fit together.
    #[error("the model is damaged: its weights do not fit its schema; fetch it again")]
    Damaged,
}

/// A column stays in 32-bit floats, as all runtimes expect, while their steps are at most this many deviations.
const HARMLESS_STEP: f64 = 1.0 / 256.0;

/// The start of an axis where 32-bit floats would blur both its codes and the network's input, as with a timestamp.
fn origin_if_far_from_zero(axis: Axis, scaling: &Scaling) -> Option<f64> {
    let float_step = axis.range[0].abs().max(axis.range[1].abs()) * f64::from(f32::EPSILON);
    let is_blurred = float_step > axis.step && float_step / axis.step * scaling.scale > HARMLESS_STEP;
    (axis.log_above.is_none() && is_blurred).then_some(axis.range[0])
}

/// For each feature, the value that code 0 would have, and the distance between neighbouring codes.
fn code_units(schema: &Schema, origins: &[Option<f64>]) -> Vec<(f64, f64)> {
    let units = |(column, feature): (usize, Feature)| match schema.inputs()[column].kind.axis() {
        Some(axis) if feature == Feature::Position => (axis.origin - origins[column].unwrap_or(0.0), axis.step),
        _ => (0.0, 1.0),
    };
    features_of(&schema.layout().inputs).into_iter().map(units).collect()
}

impl Model {
    /// Converts a network trained on the cell codes of `schema`.
    pub fn new(schema: &Schema, network: &Network) -> Result<Self, ModelError> {
        let (schema, risks) = &match &network.survival {
            None => (schema.clone(), None),
            Some(survival) => {
                let parts = schema.without_input(survival.event).zip(Endpoint::new(schema, survival));
                let (schema, Endpoint { column, horizons, .. }) = parts.ok_or(ModelError::Damaged)?;
                (schema, Some(Risks { event: column, horizons }))
            }
        };
        let mut origins = vec![None; schema.inputs().len()];
        for ((column, feature), scaling) in features_of(&schema.layout().inputs).into_iter().zip(&network.scaling) {
            if let (Feature::Position, Some(axis)) = (feature, schema.inputs()[column].kind.axis()) {
                origins[column] = origin_if_far_from_zero(axis, scaling);
            }
        }
        let (centre, scale) = (code_units(schema, &origins).into_iter().zip(&network.scaling))
            .map(|((origin, step), scaling)| {
                let mean_code = if scaling.scale == 0.0 { 0.0 } else { scaling.offset / scaling.scale };
                ((origin + step * mean_code) as f32, (scaling.scale / step) as f32)
            })
            .unzip();
        let label_units = schema.label().kind.axis().zip(network.label_scaling).map(|(axis, scaling)| {
            let (scale, offset) = axis.units(scaling);
            LabelUnits { scale: scale as f32, offset: offset as f32 }
        });
        let Network { feature_limit, layers, activation, output, epsilon, .. } = network.clone();
        Self {
            schema: schema.clone(),
            origins,
            centre,
            scale,
            feature_limit,
            layers,
            activation,
            output,
            label_units,
            epsilon,
            risks: risks.clone(),
        }
        .checked()
    }

    /// The schema that the model was trained on.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The times by which a survival model gives its risks. Any other model has none.
    pub fn horizons(&self) -> &[f64] {
        self.risks.as_ref().map_or(&[], |risks| &risks.horizons)
    }

    /// The layers in floating point. A regression's output is in its label's units.
    pub(crate) fn float_network(&self) -> FloatNetwork {
        let layer = |(index, layer): (usize, &Layer)| {
            let is_last = index + 1 == self.layers.len();
            let units = self.label_units.filter(|_| is_last);
            let (scale, offset) = units.map_or((1.0, 0.0), |units| (units.scale.into(), units.offset.into()));
            FloatLayer {
                weights: layer.weights.iter().map(|&weight| f64::from(weight) * scale).collect(),
                bias: layer.bias.iter().map(|&bias| f64::from(bias) * scale + offset).collect(),
                activation: (!is_last).then_some(self.activation),
            }
        };
        let layers = self.layers.iter().enumerate().map(layer).collect();
        FloatNetwork { layers, relu_cap: RELU_LIMIT as f64, output: self.output }
    }

    /// The layers, and how their inputs are made from cell codes, for fitting.
    pub fn on_codes(&self) -> (FloatNetwork, RowFormat) {
        let features = code_units(&self.schema, &self.origins).into_iter().zip(self.centre.iter().zip(&self.scale));
        let scaling = features.map(|((origin, step), (&centre, &scale))| Scaling {
            scale: f64::from(scale) * step,
            offset: (f64::from(centre) - origin) * f64::from(scale),
        });
        let (columns, scaling) = (self.schema.layout().inputs, Vec::from_iter(scaling));
        // A limit that no cell can reach would only cost precision.
        let reach = features_of(&columns).into_iter().zip(&scaling).flat_map(|((_, feature), scaling)| {
            let top = if feature == Feature::Position { CODE.max as f64 } else { 1.0 };
            [0.0, top].map(|end| scaling.apply(Some(end), self.feature_limit).abs().ceil() as u64)
        });
        let limit = (reach.max().unwrap_or(0).next_power_of_two() as i64).max(FEATURE_LIMIT);
        (self.float_network(), RowFormat::Cells(columns, scaling, limit))
    }

    pub(crate) fn checked(self) -> Result<Self, ModelError> {
        let features = self.schema().layout().feature_count();
        let last_width = self.layers.iter().try_fold(features, |inputs, layer| {
            let fits = layer.inputs == inputs && layer.outputs > 0 && layer.bias.len() == layer.outputs;
            let is_finite = layer.weights.iter().chain(&layer.bias).all(|value| value.is_finite());
            (fits && is_finite && layer.weights.len() == inputs * layer.outputs).then_some(layer.outputs)
        });
        let outputs = match (self.output, self.schema().label().kind.categories().len()) {
            (Output::Number, 0) if self.label_units.is_some_and(|units| (units.scale + units.offset).is_finite()) => 1,
            (Output::Risks, 0) => self.horizons().len(),
            (Output::Sigmoid, 2) => 1,
            (Output::Softmax | Output::Sigmoids, classes) => classes,
            _ => 0,
        };
        let is_scaled =
            [&self.centre, &self.scale].iter().all(|v| v.len() == features && v.iter().all(|x| x.is_finite()));
        if is_scaled
            && [FEATURE_LIMIT, REGRESSION_LIMIT].contains(&self.feature_limit)
            && self.origins.len() == self.schema.inputs().len()
            && !self.layers.is_empty()
            && self.risks.is_some() == (self.output == Output::Risks)
            && last_width == Some(outputs)
        {
            Ok(self)
        } else {
            Err(ModelError::Damaged)
        }
    }
}
