//! A network from another program, and the checks on its graph as a whole.

use std::collections::BTreeSet;
use std::path::Path;

use backprop::predict::{Field, check_sizes};
use prost::Message;

use super::affine::Affine;
use super::columns::axes_of;
use super::ending::Meaning;
use super::error::{Result, refuse};
use super::fields::Fields;
use super::tracer::{Traced, trace};
use crate::onnx::{Graph, ModelProto};
use crate::{FloatNetwork, NamedNetwork};

/// A network that another program exported.
#[derive(Clone, Debug)]
pub struct Imported {
    /// Its layers and columns. These have names if each of the graph's inputs is one column.
    pub named: NamedNetwork,
    /// The sizes of a row's axes, if the graph has one input.
    pub axes: Vec<usize>,
    /// For each input of the first layer, the value that the graph scales to 0, and the change that it scales to 1.
    pub(crate) units: Vec<(f64, f64)>,
}

fn numbered_classes(network: &FloatNetwork) -> Vec<String> {
    (0..network.output.classes(network.units().pop().unwrap_or(0))).map(|class| class.to_string()).collect()
}

fn require_known_operators(graph: &Graph) -> Result<()> {
    let unknown: BTreeSet<&str> =
        graph.node.iter().filter(|node| !node.is_known()).map(|node| &*node.op_type).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    refuse(format!(
        "it uses {}; only linear models and dense layers with Sigmoid, Tanh or Relu are supported, after selecting, \
         filling, encoding and scaling columns. Train such a model, or export only that part and give it the \
         earlier steps' results as columns",
        Vec::from_iter(unknown).join(", ")
    ))
}

impl Imported {
    /// Layers from elsewhere than a file, whose inputs are a table's numbers in order.
    pub fn of_numbers(network: FloatNetwork) -> Self {
        let (inputs, classes) = (network.inputs(), numbered_classes(&network));
        let fields = vec![Field::number(String::new()); inputs];
        let named = NamedNetwork { network, fields, classes, tells_only_class: false };
        Self { named, axes: vec![inputs], units: vec![(0.0, 1.0); inputs] }
    }

    /// Reads an ONNX file. Weights that it has in a file of their own are looked for in `folder`.
    pub fn from_onnx(bytes: &[u8], folder: &Path, meaning: Option<Meaning>) -> Result<Self> {
        let proto = ModelProto::decode(bytes).unwrap_or_default();
        let Some(graph) = proto.graph.filter(|graph| !graph.node.is_empty()) else {
            return refuse("this is not an ONNX model; export it with torch.onnx.export or skl2onnx.to_onnx");
        };
        require_known_operators(&graph)?;
        let constants: BTreeSet<&str> = graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let inputs: Vec<_> = graph.input.iter().filter(|input| !constants.contains(&*input.name)).collect();
        let Traced { columns, ending, classes, picks_a_class } = trace(&graph, &inputs, folder)?;

        let tells_only_class = picks_a_class && ending.output.is_none() && meaning.is_none();
        // scikit-learn's classifiers always pick a class, where PyTorch's often end in bare logits.
        let is_regression =
            proto.producer_name == "skl2onnx" || graph.node.iter().any(|node| node.op_type == "LinearRegressor");
        let implied = if picks_a_class { Some(Meaning::Logits) } else { is_regression.then_some(Meaning::Numbers) };
        let meaning = meaning.or(implied.filter(|_| ending.output.is_none()));

        let Fields { fields, blends, scaling } = Fields::new(&columns, &ending.sums.cells)?;
        let (layers, output) = ending.into_layers(meaning)?;
        let mut network = FloatNetwork { layers, relu_cap: f64::INFINITY, output };
        check_sizes(scaling.len(), &network.units()).or_else(|cause| refuse(cause.to_string()))?;
        network.layers[0] = network.layers[0].over(scaling.len(), &blends);
        network.check().or_else(|cause| refuse(cause.to_string()))?;

        let numbered = numbered_classes(&network);
        let classes = if classes.len() == numbered.len() { classes } else { numbered };
        let axes =
            if let [input] = inputs[..] { axes_of(input).sizes().unwrap_or_default().into() } else { Vec::new() };
        let units = scaling.iter().map(|&Affine { scale, shift }| (-shift / scale, scale.abs().recip())).collect();
        Ok(Self { named: NamedNetwork { network, fields, classes, tells_only_class }, axes, units })
    }
}
