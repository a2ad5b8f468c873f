//! A model as the bytes of `model.onnx`.

use backprop::privacy::guarantee;
use backprop::{Activation, FEATURE_LIMIT, Layer, Output};
use prost::Message;
use serde::{Deserialize, Serialize};
use table::{RESERVED_PREFIX, Schema};

use crate::graph;
use crate::model::{LabelUnits, Model, ModelError, Risks};
use crate::onnx::{ModelProto, OperatorSet, Property};

/// Version 2 added origins, a limit on features, risks and schemas of version 2. A model without any is written as
/// version 1.
const VERSION: u64 = 2;
const DESCRIPTION_KEY: &str = "blindprop";

/// What the file's metadata says of the graph.
#[derive(Serialize, Deserialize)]
struct Description {
    version: u64,
    schema: Schema,
    activation: Activation,
    output: DescribedOutput,
    layers: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origins: Option<Vec<Option<f64>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    epsilon: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feature_limit: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    risks: Option<Risks>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum DescribedOutput {
    Regression { linear: LabelUnits },
    Classifier(Output),
}

impl Model {
    /// The bytes of `model.onnx`. They depend on the schema and the network alone.
    pub fn to_onnx(&self) -> Vec<u8> {
        let origins = self.origins.iter().any(Option::is_some).then(|| self.origins.clone());
        let feature_limit = Some(self.feature_limit).filter(|&limit| limit != FEATURE_LIMIT);
        let description = Description {
            version: if origins.is_some()
                || feature_limit.is_some()
                || self.risks.is_some()
                || self.schema.version() > 1
            {
                VERSION
            } else {
                1
            },
            schema: self.schema.clone(),
            activation: self.activation,
            output: self
                .label_units
                .map_or(DescribedOutput::Classifier(self.output), |linear| DescribedOutput::Regression { linear }),
            layers: self.layers.len(),
            origins,
            epsilon: self.epsilon,
            feature_limit,
            risks: self.risks.clone(),
        };
        let value = serde_json::to_string(&description).expect("a description is plain data");
        let privacy = self.epsilon.map(|epsilon| Property { key: "privacy".into(), value: guarantee(epsilon) });
        let graph = graph::build(self);
        let has_prefixes = graph.node.iter().any(|node| node.op_type == graph::PREFIX_OPERATOR);
        let operators = [("", if has_prefixes { 20 } else { 17 }), (graph::ML_DOMAIN, 2)];
        let model = ModelProto {
            ir_version: if has_prefixes { 9 } else { 8 },
            producer_name: "blindprop".into(),
            graph: Some(graph),
            opset_import: operators.map(|(domain, version)| OperatorSet { domain: domain.into(), version }).into(),
            metadata_props: [Property { key: DESCRIPTION_KEY.into(), value }].into_iter().chain(privacy).collect(),
        };
        model.encode_to_vec()
    }

    /// Reads what [`Self::to_onnx`] wrote.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self, ModelError> {
        let proto = ModelProto::decode(bytes).map_err(|_| ModelError::Foreign)?;
        let property = proto.metadata_props.iter().find(|property| property.key == DESCRIPTION_KEY);
        let json: serde_json::Value = property.and_then(|p| p.value.parse().ok()).ok_or(ModelError::Foreign)?;
        if let Some(version) = json["version"].as_u64().filter(|version| !(1..=VERSION).contains(version)) {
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
        let (output, label_units) = match description.output {
            DescribedOutput::Regression { linear } => (Output::Number, Some(linear)),
            DescribedOutput::Classifier(output) => (output, None),
        };
        let feature_limit = description.feature_limit.unwrap_or(FEATURE_LIMIT);
        let Description { schema, activation, origins, epsilon, risks, .. } = description;
        let origins = origins.unwrap_or_else(|| vec![None; schema.inputs().len()]);
        Self { schema, origins, centre, scale, feature_limit, layers, activation, output, label_units, epsilon, risks }
            .checked()
    }
}
