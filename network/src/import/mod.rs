//! Dense networks from ONNX files that other programs wrote.
//!
//! The graph is followed from its one input. Scaling, normalisation and linear layers without an activation between
//! them are folded together, and an operator that is not understood is refused by name.

mod chain;
mod constant;
mod ranges;
mod tracer;

use std::collections::BTreeSet;
use std::path::Path;

use backprop::MAX_FEATURES;
use backprop::predict::FloatNetwork;
use prost::Message;

use self::tracer::Tracer;
use crate::onnx::ModelProto;

/// A network that takes one tensor of numbers.
#[derive(Clone, Debug)]
pub struct Imported {
    /// Its layers.
    pub network: FloatNetwork,
    /// The name of each class; none in a regression.
    pub classes: Vec<String>,
    /// The width and height of its input, if that is declared as one grey image.
    pub image: Option<[u32; 2]>,
    /// What the graph multiplies each input by, and then adds, before its first layer.
    scaling: Vec<(f64, f64)>,
}

/// Why a file could not be imported.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

type Result<T> = std::result::Result<T, ImportError>;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(ImportError(reason.into()))
}

impl Imported {
    /// Reads an ONNX file. Weights that it keeps in a file of their own are looked for in `folder`.
    pub fn from_onnx(bytes: &[u8], folder: &Path) -> Result<Self> {
        let proto = ModelProto::decode(bytes).unwrap_or_default();
        let Some(graph) = proto.graph.filter(|graph| !graph.node.is_empty()) else {
            return refuse("this is not an ONNX model; export it with torch.onnx.export or skl2onnx.to_onnx");
        };
        let unknown: BTreeSet<&str> =
            graph.node.iter().filter(|node| !node.is_known()).map(|node| &*node.op_type).collect();
        if !unknown.is_empty() {
            let names = Vec::from_iter(unknown).join(", ");
            return refuse(format!(
                "it uses {names}; only dense layers with Sigmoid, Tanh, Relu and Softmax are supported"
            ));
        }

        let constants: BTreeSet<&str> = graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let inputs: Vec<_> = graph.input.iter().filter(|input| !constants.contains(&*input.name)).collect();
        let [input] = inputs[..] else {
            return refuse(format!("it has {} inputs; export it with one tensor of rows", inputs.len()));
        };
        let axes = &input.r#type.tensor_type.shape.dim;
        let sizes: Vec<i64> =
            axes.iter().skip(usize::from(axes.len() > 1)).map(|axis| axis.dim_value.unwrap_or(0)).collect();
        let width = sizes.iter().fold(i64::from(!sizes.is_empty()), |width, &size| width.saturating_mul(size.max(0)));
        if !(1..=MAX_FEATURES as i64).contains(&width) {
            return refuse(format!("a row of its input must have a fixed size of 1 to {MAX_FEATURES} values"));
        }
        let image = match sizes.iter().copied().filter(|&size| size > 1).collect::<Vec<_>>()[..] {
            [height, width] => Some([width as u32, height as u32]),
            _ => None,
        };
        Tracer::through(&graph, &input.name, width as usize, folder)?.finish(image, proto.producer_name == "skl2onnx")
    }
}

#[cfg(test)]
mod tests;
