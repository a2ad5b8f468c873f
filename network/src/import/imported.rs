//! A network from another program, and the checks on its graph as a whole.

use std::collections::BTreeSet;
use std::path::Path;

use backprop::MAX_FEATURES;
use prost::Message;

use super::error::{Result, refuse};
use super::tracer::{Traced, Tracer};
use crate::FloatNetwork;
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
    pub(super) scaling: Vec<(f64, f64)>,
}

impl Imported {
    /// Reads an ONNX file. Weights that it has in a file of their own are looked for in `folder`.
    pub fn from_onnx(bytes: &[u8], folder: &Path) -> Result<Self> {
        let proto = ModelProto::decode(bytes).unwrap_or_default();
        let Some(graph) = proto.graph.filter(|graph| !graph.node.is_empty()) else {
            return refuse("this is not an ONNX model; export it with torch.onnx.export or skl2onnx.to_onnx");
        };
        let constants: BTreeSet<&str> = graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let inputs: Vec<_> = graph.input.iter().filter(|input| !constants.contains(&*input.name)).collect();
        let [input] = inputs[..] else {
            return refuse(format!(
                "it has {} inputs, as a model exported from a data frame does; export it with one tensor of rows, \
                 as in skl2onnx.to_onnx(model, frame.to_numpy(dtype=\"float32\")[:1])",
                inputs.len()
            ));
        };
        let unknown: BTreeSet<&str> =
            graph.node.iter().filter(|node| !node.is_known()).map(|node| &*node.op_type).collect();
        if !unknown.is_empty() {
            let names = Vec::from_iter(unknown).join(", ");
            return refuse(format!(
                "it uses {names}; only dense layers with Sigmoid, Tanh, Relu and Softmax are supported"
            ));
        }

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
        let tracer = Tracer::through(&graph, &input.name, width as usize, folder)?;
        let Traced { network, classes, scaling } = tracer.finish(proto.producer_name == "skl2onnx")?;
        Ok(Self { network, classes, image, scaling })
    }
}
