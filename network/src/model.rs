//! A network in the units of its owners' files.

use backprop::{Activation, Head, Layer, Network};
use prost::Message;
use serde::{Deserialize, Serialize};
use table::{Kind, RESERVED_PREFIX, Schema};

use crate::graph;
use crate::onnx::{ModelProto, OperatorSet, Property};

const VERSION: u32 = 1;
const DESCRIPTION_KEY: &str = "blindprop";

/// Standardised inputs are clamped to this size, as in training.
pub(crate) const FEATURE_LIMIT: f32 = backprop::FEATURE_LIMIT as f32;
/// ReLU outputs are clamped to this, as in training.
pub(crate) const RELU_LIMIT: f32 = backprop::RELU_LIMIT as f32;

/// A trained model, complete with its schema.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) description: Description,
    /// A feature is `(position - centre) * scale`, where a category's position is 0 or 1.
    pub(crate) centre: Vec<f32>,
    pub(crate) scale: Vec<f32>,
    pub(crate) layers: Vec<Layer>,
}

/// What the file's metadata says of the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    version: u32,
    pub schema: Schema,
    pub activation: Activation,
    pub output: Output,
    layers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Output {
    Sigmoid,
    Softmax,
    Sigmoids,
    Linear { scale: f32, offset: f32 },
}

/// Why a model could not be made or read.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The bytes are not a model written by Blindprop.
    #[error("this is not a model.onnx written by Blindprop; use the file that `blindprop fetch` wrote")]
    Foreign,
    /// The model is from a later release.
    #[error("this model has version {0}; upgrade Blindprop to read it")]
    Version(u64),
    /// The parts do not fit together.
    #[error("the model is damaged: its weights do not fit its schema; fetch it again")]
    Damaged,
}

impl Model {
    /// Converts a network trained on the cell codes of `schema`.
    pub fn new(schema: &Schema, network: &Network) -> Result<Self, ModelError> {
        let origin_and_step = |kind: &Kind| kind.axis().map_or((0.0, 1.0), |axis| (axis.origin, axis.step));
        let axes = schema
            .inputs()
            .iter()
            .flat_map(|c| std::iter::repeat_n(origin_and_step(&c.kind), c.kind.layout().features()));
        let (centre, scale) = (axes.zip(&network.scaling))
            .map(|((origin, step), scaling)| {
                let mean_code = if scaling.scale == 0.0 { 0.0 } else { scaling.offset / scaling.scale };
                ((origin + step * mean_code) as f32, (scaling.scale / step) as f32)
            })
            .unzip();
        let output = match &network.head {
            Head::Sigmoid => Output::Sigmoid,
            Head::Softmax => Output::Softmax,
            Head::Sigmoids => Output::Sigmoids,
            Head::Linear(scaling) => {
                let (scale, offset) = schema.label().kind.axis().ok_or(ModelError::Damaged)?.units(*scaling);
                Output::Linear { scale: scale as f32, offset: offset as f32 }
            }
        };
        let (activation, layers) = (network.activation, network.layers.clone());
        let description =
            Description { version: VERSION, schema: schema.clone(), activation, output, layers: layers.len() };
        Self { description, centre, scale, layers }.checked()
    }

    /// The schema that the model was trained on.
    pub fn schema(&self) -> &Schema {
        &self.description.schema
    }

    /// The bytes of `model.onnx`. They depend on the schema and the network alone.
    pub fn to_onnx(&self) -> Vec<u8> {
        let value = serde_json::to_string(&self.description).expect("a description is plain data");
        let operators = [("", 17), (graph::ML_DOMAIN, 2)];
        let model = ModelProto {
            ir_version: 8,
            producer_name: "blindprop".into(),
            graph: Some(graph::build(self)),
            opset_import: operators.map(|(domain, version)| OperatorSet { domain: domain.into(), version }).into(),
            metadata_props: vec![Property { key: DESCRIPTION_KEY.into(), value }],
        };
        model.encode_to_vec()
    }

    /// Reads what [`Self::to_onnx`] wrote.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self, ModelError> {
        let proto = ModelProto::decode(bytes).map_err(|_| ModelError::Foreign)?;
        let property = proto.metadata_props.iter().find(|property| property.key == DESCRIPTION_KEY);
        let json: serde_json::Value = property.and_then(|p| p.value.parse().ok()).ok_or(ModelError::Foreign)?;
        if let Some(version) = json["version"].as_u64().filter(|&version| version != u64::from(VERSION)) {
            return Err(ModelError::Version(version));
        }
        let description: Description = serde_json::from_value(json).map_err(|_| ModelError::Damaged)?;
        let mut tensors = proto.graph.unwrap_or_default().initializer;
        let mut take = |name: &str| {
            let tensor = tensors.iter_mut().find(|tensor| tensor.name.strip_prefix(RESERVED_PREFIX) == Some(name));
            tensor.map(|tensor| std::mem::take(&mut tensor.float_data)).ok_or(ModelError::Damaged)
        };
        let (centre, scale) = (take("centre")?, take("scale")?);
        let (mut layers, mut inputs) = (Vec::new(), centre.len());
        for index in 0..description.layers {
            let (weights, bias) = (take(&format!("weights_{index}"))?, take(&format!("bias_{index}"))?);
            let outputs = bias.len();
            layers.push(Layer { inputs, outputs, weights, bias });
            inputs = outputs;
        }
        Self { description, centre, scale, layers }.checked()
    }

    fn checked(self) -> Result<Self, ModelError> {
        let features = self.schema().layout().features();
        let last_width = self.layers.iter().try_fold(features, |inputs, layer| {
            let fits = layer.inputs == inputs && layer.outputs > 0 && layer.bias.len() == layer.outputs;
            let is_finite = layer.weights.iter().chain(&layer.bias).all(|value| value.is_finite());
            (fits && is_finite && layer.weights.len() == inputs * layer.outputs).then_some(layer.outputs)
        });
        let outputs = match (self.description.output, self.schema().label().kind.categories().len()) {
            (Output::Linear { scale, offset }, 0) if (scale + offset).is_finite() => 1,
            (Output::Sigmoid, 2) => 1,
            (Output::Softmax | Output::Sigmoids, classes) => classes,
            _ => 0,
        };
        let is_scaled =
            [&self.centre, &self.scale].iter().all(|v| v.len() == features && v.iter().all(|x| x.is_finite()));
        if is_scaled && !self.layers.is_empty() && last_width == Some(outputs) {
            Ok(self)
        } else {
            Err(ModelError::Damaged)
        }
    }
}
