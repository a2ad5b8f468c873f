//! Following a graph node by node, and telling the rows' way from what only serves it.

use std::collections::HashMap;
use std::path::Path;

use backprop::{Activation, MAX_PARAMETERS, Output};

use super::chain::Chain;
use super::constant::Constant;
use super::error::{ImportError, Result, refuse};
use crate::FloatNetwork;
use crate::onnx::{Attribute, DOUBLE, FLOAT, Graph, Node};

/// What a graph computes.
pub struct Traced {
    pub network: FloatNetwork,
    pub classes: Vec<String>,
    /// What each input is multiplied by, and what is then added, before the first layer.
    pub scaling: Vec<(f64, f64)>,
}

const COMPUTING: &str = "Gemm MatMul Add Sub Mul Div Scaler BatchNormalization Relu Sigmoid Tanh Softmax LogSoftmax";
/// These leave a row's values as they are.
const PASSING: &str = "Identity Dropout Flatten Reshape Squeeze Unsqueeze Cast";
/// These are understood on constants, on sizes, or on the finished answer.
const AUXILIARY: &str = "Constant Transpose Shape Gather Slice Concat ArgMax ZipMap ArrayFeatureExtractor";

/// What a tensor of the graph is.
#[derive(Clone)]
enum Value {
    Constant(std::rc::Rc<Constant>),
    /// Something worked out from a tensor's sizes, for reshaping.
    Sizes,
    /// The rows, after so many computing operators.
    Rows(usize),
    /// The answer in another form, such as the likeliest class.
    Answer,
}

/// Counts the numbers in a graph's constants, since a node of a few bytes can copy a million of them.
#[derive(Default)]
struct Room(usize);

impl Room {
    fn hold(&mut self, constant: Constant) -> Result<Value> {
        self.0 += constant.numbers.len();
        if self.0 > 4 * MAX_PARAMETERS {
            return refuse(format!("takes the model past the limit of {MAX_PARAMETERS} weights"));
        }
        Ok(Value::Constant(constant.into()))
    }
}

pub struct Tracer<'a> {
    folder: &'a Path,
    values: HashMap<&'a str, Value>,
    room: Room,
    chain: Chain,
    steps: usize,
    /// Whether a row may lie along several axes. A softmax would then be one of each part.
    is_split: bool,
    /// Whether the answer has been read, so that nothing more may be computed.
    is_complete: bool,
    output: Option<Output>,
    classes: Vec<String>,
}

fn is_among(list: &str, operator: &str) -> bool {
    list.split(' ').any(|known| known == operator)
}

impl Node {
    pub(super) fn is_known(&self) -> bool {
        ["", "ai.onnx", "ai.onnx.ml"].contains(&&*self.domain)
            && [COMPUTING, PASSING, AUXILIARY].iter().any(|list| is_among(list, &self.op_type))
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).and_then(|attribute| attribute.i).unwrap_or(default)
    }

    fn float(&self, name: &str, default: f64) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.f.unwrap_or(0.0).into())
    }

    fn floats(&self, name: &str, default: f64) -> Vec<f64> {
        self.attribute(name).map_or(vec![default], |attribute| attribute.floats.iter().map(|&x| x.into()).collect())
    }
}

impl<'a> Tracer<'a> {
    /// Follows the whole graph from its `input`, whose rows have `width` values.
    pub fn through(graph: &'a Graph, input: &'a str, width: usize, folder: &'a Path) -> Result<Self> {
        let (mut values, mut room) = (HashMap::new(), Room::default());
        for tensor in &graph.initializer {
            let held = room.hold(Constant::read(tensor, folder)?);
            values
                .insert(&*tensor.name, held.or_else(|cause| refuse(format!("its tensor {:?} {cause}", tensor.name)))?);
        }
        values.insert(input, Value::Rows(0));

        let chain = Chain::new(width);
        let mut tracer = Tracer {
            folder,
            values,
            room,
            chain,
            steps: 0,
            is_split: false,
            is_complete: false,
            output: None,
            classes: Vec::new(),
        };
        for node in &graph.node {
            let value =
                tracer.follow(node).map_err(|cause| ImportError(format!("its operator {} {cause}", node.op_type)))?;
            tracer.values.extend(node.output.first().map(|name| (&**name, value)));
        }
        let is_answer = |name: &str| tracer.values.get(name).is_some_and(|value| tracer.is_latest(value));
        if !graph.output.iter().any(|output| is_answer(&output.name)) {
            return refuse("its last layer is not among its outputs");
        }
        Ok(tracer)
    }

    fn is_latest(&self, value: &Value) -> bool {
        matches!(value, Value::Answer) || matches!(value, Value::Rows(steps) if *steps == self.steps)
    }

    /// What a node gives.
    fn follow(&mut self, node: &Node) -> Result<Value> {
        use Value::{Answer, Constant as Fixed, Rows, Sizes};
        let named = node.input.iter().filter(|name| !name.is_empty());
        let Some(inputs) = named.map(|name| self.values.get(&**name).cloned()).collect::<Option<Vec<_>>>() else {
            return refuse("reads a tensor that nothing gives");
        };
        let operator = &*node.op_type;
        let is_float = [FLOAT, DOUBLE].map(i64::from).contains(&node.int("to", FLOAT.into()));
        match (operator, &inputs[..]) {
            ("Constant", []) => {
                let tensor = node.attribute("value").and_then(|attribute| attribute.t.as_ref());
                let is_float = node.attribute.iter().any(|attribute| attribute.name.starts_with("value_float"));
                match tensor {
                    Some(tensor) => self.room.hold(Constant::read(tensor, self.folder)?),
                    None if is_float => {
                        Ok(Fixed(Constant::list(node.floats("value_floats", node.float("value_float", 0.0))).into()))
                    }
                    None => Ok(Sizes),
                }
            }
            ("Shape", _) => Ok(Sizes),
            ("Transpose", [Fixed(matrix)]) if node.attribute("perm").is_none_or(|perm| perm.ints == [1, 0]) => {
                self.room.hold(matrix.transposed()?)
            }
            ("Identity" | "Cast", [constant @ Fixed(_)]) if is_float => Ok(constant.clone()),
            // PyTorch's `view(rows, width)`.
            ("Concat", [Sizes, Fixed(last)]) if last.numbers.len() == 1 => {
                Ok(Fixed(Constant::list(vec![0.0, last.numbers[0]]).into()))
            }
            _ if inputs.iter().all(|input| matches!(input, Sizes | Fixed(_))) => Ok(Sizes),
            (_, [Answer, ..]) if is_among(PASSING, operator) => Ok(Answer),
            (_, [rows @ Rows(_), rest @ ..]) if is_among(PASSING, operator) && is_float => {
                match operator {
                    _ if self.is_complete => {}
                    "Reshape" => self.is_split = !self.keeps_rows_whole(rest.first()),
                    "Flatten" if node.int("axis", 1) == 1 => self.is_split = false,
                    _ => {}
                }
                Ok(rows.clone())
            }
            ("ArrayFeatureExtractor" | "Gather", [Fixed(classes), Answer]) => {
                self.classes = classes.names();
                Ok(Answer)
            }
            ("ArgMax", [rows]) if self.is_latest(rows) && node.int("axis", 0) != 0 => self.complete(),
            ("ZipMap", [rows]) if self.is_latest(rows) => self.complete(),
            // scikit-learn puts 1 - p beside a binary classifier's p.
            ("Concat", [first, Rows(second)])
                if self.is_latest(first) && second + 1 == self.steps && self.chain.undo_complement() =>
            {
                self.complete()
            }
            _ if self.is_complete => refuse("computes on the finished answer, which is not supported"),
            _ => {
                self.compute(node, &inputs)?;
                self.steps += 1;
                Ok(Rows(self.steps))
            }
        }
    }

    fn keeps_rows_whole(&self, shape: Option<&Value>) -> bool {
        let sizes = if let Some(Value::Constant(shape)) = shape { &shape.numbers[..] } else { &[] };
        let width = self.chain.width() as f64;
        width == 1.0 || sizes.last() == Some(&width) || matches!(sizes, [-1.0] | [_, -1.0])
    }

    fn complete(&mut self) -> Result<Value> {
        self.is_complete = true;
        Ok(Value::Answer)
    }

    fn compute(&mut self, node: &Node, inputs: &[Value]) -> Result<()> {
        let constants: Vec<&Constant> = inputs
            .iter()
            .filter_map(|input| if let Value::Constant(constant) = input { Some(&**constant) } else { None })
            .collect();
        let place =
            inputs.iter().position(|input| self.is_latest(input)).filter(|_| constants.len() + 1 == inputs.len());
        let Some(place) = place else {
            return refuse("joins or starts a branch; only a plain chain of layers is supported");
        };
        // A dense layer fits only whole rows, and gives whole rows.
        self.is_split &= !is_among("MatMul Gemm", &node.op_type);
        let chain = &mut self.chain;
        let each =
            |values: &[f64], function: &dyn Fn(f64) -> f64| values.iter().map(|&x| function(x)).collect::<Vec<_>>();
        match (&*node.op_type, place, &constants[..]) {
            ("MatMul", 0, [weights]) => chain.dense(weights),
            ("Gemm", 0, [weights, bias @ ..]) if node.int("transA", 0) == 0 => {
                if node.int("transB", 0) == 0 { chain.dense(weights) } else { chain.dense(&weights.transposed()?) }?;
                let bias = bias.first().map_or(vec![0.0], |bias| each(&bias.numbers, &|x| x * node.float("beta", 1.0)));
                chain.scale_and_shift(&[node.float("alpha", 1.0)], &bias)
            }
            ("Add", _, [addend]) => chain.scale_and_shift(&[1.0], &addend.numbers),
            ("Sub", 0, [taken]) => chain.scale_and_shift(&[1.0], &each(&taken.numbers, &|x| -x)),
            ("Sub", _, [whole]) => chain.scale_and_shift(&[-1.0], &whole.numbers),
            ("Mul", _, [factor]) => chain.scale_and_shift(&factor.numbers, &[0.0]),
            ("Div", 0, [divisor]) => chain.scale_and_shift(&each(&divisor.numbers, &f64::recip), &[0.0]),
            ("Scaler", _, []) => {
                chain.scale_and_shift(&[1.0], &each(&node.floats("offset", 0.0), &|x| -x))?;
                chain.scale_and_shift(&node.floats("scale", 1.0), &[0.0])
            }
            ("BatchNormalization", 0, [scale, bias, mean, variance]) if node.int("training_mode", 0) == 0 => {
                chain.scale_and_shift(&[1.0], &each(&mean.numbers, &|x| -x))?;
                chain.scale_and_shift(
                    &each(&variance.numbers, &|x| (x + node.float("epsilon", 1e-5)).sqrt().recip()),
                    &[0.0],
                )?;
                chain.scale_and_shift(&scale.numbers, &bias.numbers)
            }
            ("Relu", _, []) => chain.activate(Activation::Relu),
            ("Sigmoid", _, []) => chain.activate(Activation::Sigmoid),
            ("Tanh", _, []) => chain.activate(Activation::Tanh),
            ("Softmax" | "LogSoftmax", _, []) if node.int("axis", -1) != 0 => {
                (self.output, self.is_complete) = (Some(Output::Softmax), true);
                Ok(())
            }
            _ => refuse("is not supported in this place; only a plain chain of dense layers is"),
        }
    }

    pub fn finish(self, is_scikit_learn: bool) -> Result<Traced> {
        if self.is_split {
            return refuse("it reshapes its outputs into several groups; export a model for each");
        }
        let (network, scaling) = self.chain.finish(self.output)?;
        network.check().or_else(|cause| refuse(cause.to_string()))?;
        // PyTorch's classifiers often end in bare logits. scikit-learn's never do.
        if is_scikit_learn && self.output.is_none() && network.output == Output::Softmax {
            return refuse("it is a regression with several outputs; export a model for each");
        }
        let count = network.output.classes(network.units().pop().unwrap_or(0));
        let classes = if self.classes.len() == count {
            self.classes
        } else {
            (0..count).map(|class| class.to_string()).collect()
        };
        Ok(Traced { network, classes, scaling })
    }
}
