//! Following a graph node by node.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use backprop::{Activation, MAX_PARAMETERS, Output};

use super::affine::{self, Affine};
use super::cell::Prepared;
use super::chain::Chain;
use super::columns::{self, Column};
use super::constant::Constant;
use super::ending::Ending;
use super::error::{Result, misplaced, refuse};
use super::node::{AFFINE, PASSING, PICKING};
use super::value::Value;
use crate::onnx::{BOOL, DOUBLE, FLOAT, Graph, Node, ValueInfo};

/// The most numbers in all of a graph's tensors, since a node of a few bytes can copy a million of them.
const MAX_HELD: usize = 16 * MAX_PARAMETERS;

/// What a graph computes.
pub struct Traced {
    pub columns: Vec<Column>,
    pub ending: Ending,
    /// The names of the classes, if the graph has them.
    pub classes: Vec<String>,
    /// Whether the likeliest class is among its outputs.
    pub picks_a_class: bool,
}

struct Tracer<'a> {
    folder: &'a Path,
    values: HashMap<&'a str, Rc<Value>>,
    held: usize,
    columns: Vec<Column>,
    classes: Vec<String>,
}

/// Follows the whole graph from its `inputs`.
pub fn trace(graph: &Graph, inputs: &[&ValueInfo], folder: &Path) -> Result<Traced> {
    let (columns, tensors) = columns::of_inputs(inputs)?;
    let values = inputs.iter().zip(tensors).map(|(input, own)| (&*input.name, Value::Prepared(own).into())).collect();
    let mut tracer = Tracer { folder, values, held: 0, columns, classes: Vec::new() };
    for tensor in &graph.initializer {
        let held = tracer.hold(Value::Constant(Constant::read(tensor, folder)?));
        let held = held.or_else(|cause| refuse(format!("its tensor {:?} {cause}", tensor.name)))?;
        tracer.values.insert(&tensor.name, held);
    }
    for (place, node) in graph.node.iter().enumerate() {
        let values = tracer.follow(place, node);
        let values = values.or_else(|cause| refuse(format!("its operator {} {cause}", node.op_type)))?;
        tracer.values.extend(node.output.iter().map(String::as_str).zip(values));
    }

    let (mut endings, mut parts, mut picks_a_class) = (Vec::new(), Vec::new(), false);
    for value in graph.output.iter().filter_map(|output| tracer.values.get(&*output.name)) {
        match &**value {
            Value::Rows(chain) => endings.push(Ending::of(chain)?),
            Value::Scores(ending) | Value::Class(ending) => endings.push(ending.clone()),
            Value::SomeScores(ending) => parts.push(ending.clone()),
            Value::Exponential { .. } => {
                return refuse("it ends in Exp; export it without, and apply that to the answers");
            }
            _ => {}
        }
        picks_a_class |= matches!(**value, Value::Class(_));
        if endings.len() > 8 {
            return refuse("it has too many outputs; export it with its answer alone");
        }
    }
    // Some of the scores are no answer by themselves, but beside the class they show how the sums are read.
    endings.extend(parts.pop().filter(|_| picks_a_class));
    Ok(Traced { columns: tracer.columns, ending: Ending::fullest(&endings)?, classes: tracer.classes, picks_a_class })
}

impl Tracer<'_> {
    fn hold(&mut self, value: Value) -> Result<Rc<Value>> {
        self.held += value.size();
        if self.held > MAX_HELD {
            return refuse(format!("takes the model past the limit of {MAX_PARAMETERS} weights"));
        }
        Ok(value.into())
    }

    /// A node's outputs.
    fn follow(&mut self, place: usize, node: &Node) -> Result<Vec<Rc<Value>>> {
        let named = node.input.iter().filter(|name| !name.is_empty());
        let Some(shared) = named.map(|name| self.values.get(&**name).cloned()).collect::<Option<Vec<_>>>() else {
            return refuse("reads a tensor that nothing gives");
        };
        let inputs: Vec<&Value> = shared.iter().map(Rc::as_ref).collect();
        if node.op_type == "ZipMap" || node.op_type == "LinearClassifier" {
            self.classes = node.typed("classlabels_", self.folder)?.map_or(Vec::new(), |labels| labels.names());
        }
        if passes_on(node, &inputs) {
            return Ok(shared[..1].into());
        }
        let values = if node.op_type == "Shape" {
            vec![Value::Sizes]
        } else if inputs.iter().all(|input| matches!(input, Value::Sizes | Value::Constant(_))) {
            vec![self.on_constants(node, &inputs)?]
        } else if node.op_type == "LinearClassifier" {
            self.classifier(place, node, &inputs)?
        } else if let Some(prepared) = self.on_columns(node, &inputs)? {
            vec![Value::Prepared(prepared)]
        } else if let Some(value) = self.on_answer(node, &inputs)? {
            vec![value]
        } else {
            vec![on_rows(place, node, &inputs)?]
        };
        values.into_iter().map(|value| self.hold(value)).collect()
    }

    fn on_constants(&self, node: &Node, inputs: &[&Value]) -> Result<Value> {
        let constant = match (&*node.op_type, inputs) {
            ("Constant", []) => node.typed("value", self.folder)?,
            ("Transpose", [Value::Constant(matrix)]) if node.attribute("perm").is_none_or(|own| own.ints == [1, 0]) => {
                Some(matrix.transposed()?)
            }
            // PyTorch's `view(rows, width)`.
            ("Concat", [Value::Sizes, Value::Constant(last)]) if last.numbers.len() == 1 => {
                Some(Constant::list(vec![0.0, last.numbers[0]]))
            }
            // scikit-learn writes a constant text as the one value of an encoder.
            ("LabelEncoder", [Value::Constant(key)]) => {
                let is_only_key = node.typed("keys_", self.folder)?.is_some_and(|keys| keys.keys() == key.keys());
                node.typed("values_", self.folder)?.filter(|_| is_only_key)
            }
            _ => None,
        };
        Ok(constant.map_or(Value::Sizes, Value::Constant))
    }

    /// The result of an operator that works on each column by itself, before the first layer.
    fn on_columns(&mut self, node: &Node, inputs: &[&Value]) -> Result<Option<Prepared>> {
        let (columns, folder) = (&mut self.columns, self.folder);
        let parts: Vec<&Prepared> = inputs.iter().filter_map(|input| input.prepared()).collect();
        let constants: Vec<&Constant> = inputs.iter().filter_map(|input| input.constant()).collect();
        let (is_all, is_known) = (parts.len() == inputs.len(), parts.len() + constants.len() == inputs.len());
        let Some(place) = inputs.iter().position(|input| input.prepared().is_some()) else { return Ok(None) };
        let prepared = match (&*node.op_type, place, &parts[..]) {
            ("Concat", ..) if is_all => Prepared::joined(&parts, node.int("axis", 1)),
            ("FeatureVectorizer", ..) if is_all => Prepared::vectorised(node, &parts),
            ("Where", 0, [condition, text]) if inputs.len() == 3 => {
                inputs[1].constant().map_or_else(misplaced, |fill| text.filled(condition, fill))
            }
            ("Cast", 0, [rows]) => rows.cast(node.int("to", 0), columns),
            ("Imputer", 0, [rows]) => rows.imputed(node, columns, folder),
            ("OneHotEncoder", 0, [rows]) => rows.one_hot(node, columns, folder),
            ("LabelEncoder", 0, [rows]) => rows.labelled(node, columns, folder),
            (_, 0, [rows, ..]) if node.is_among(PASSING) => {
                Ok(Prepared { cells: rows.cells.clone(), axes: rows.axes.after(node, constants.first().copied()) })
            }
            (_, 0, [rows]) if node.is_among(PICKING) && is_known => rows.picked(node, &constants),
            (_, _, [rows]) if node.is_among(AFFINE) && is_known => {
                let steps = affine::of_node(node, &rows.axes, place, &constants)?;
                rows.map(|at, cell| cell.numeric().map(|numeric| numeric.apply(steps[at])))
            }
            _ => return Ok(None),
        };
        prepared.map(Some)
    }

    /// The class and the scores of a `LinearClassifier`.
    fn classifier(&self, place: usize, node: &Node, inputs: &[&Value]) -> Result<Vec<Value>> {
        let Some(rows) = inputs.first().and_then(|input| input.chain()) else { return misplaced() };
        let sums = linear(place, node, rows, self.classes.len())?;
        let scores = match &*node.text("post_transform", "NONE") {
            "NONE" => Value::Rows(sums.clone()),
            "LOGISTIC" => Value::Rows(sums.clone().activated(Activation::Sigmoid)?),
            "SOFTMAX" => Value::Scores(Ending::new(&sums, Some(Output::Softmax))?),
            other => return refuse(format!("ends in {other:?}; only LOGISTIC and SOFTMAX are supported")),
        };
        Ok(vec![Value::Class(Ending::new(&sums, None)?), scores])
    }

    /// The result of an operator that reads the last sums as probabilities or as a class.
    fn on_answer(&mut self, node: &Node, inputs: &[&Value]) -> Result<Option<Value>> {
        use Value::{Always, Class, Constant as Fixed, Exponential, Rows, Scores, SomeScores, Total};
        let normalised = |logits: &Chain| Ending::new(logits, Some(Output::Sigmoids)).map(Scores);
        Ok(Some(match (&*node.op_type, inputs) {
            ("Softmax" | "LogSoftmax", [Rows(rows)]) => {
                if !rows.axes.is_along(node.int("axis", -1)) {
                    return refuse("works on several groups of outputs, or across rows; export a model for each group");
                }
                Scores(Ending::new(rows, Some(Output::Softmax))?)
            }
            ("ArgMax", [Rows(rows)]) if rows.width() > 1 && rows.axes.is_along(node.int("axis", 0)) => {
                Class(Ending::of(rows)?)
            }
            ("ArgMax", [Scores(ending)]) if node.int("axis", 0) != 0 => Class(ending.clone()),
            ("ArrayFeatureExtractor" | "Gather", [Fixed(classes), Class(ending)]) => {
                self.classes = classes.names();
                Class(ending.clone())
            }
            (_, [Rows(rows), ..]) if node.is_among(PICKING) => SomeScores(Ending::of(rows)?),
            (_, [Scores(ending), ..]) if node.is_among(PICKING) => SomeScores(ending.clone()),
            // scikit-learn puts 1 - p beside a binary classifier's p, or -s beside its score.
            ("Concat", [Rows(first), Rows(second)]) if second.width() == 1 => {
                let shift = f64::from(second.logits().is_some());
                if !second.clone().scaled([Affine { scale: -1.0, shift }]).is_same(first) {
                    return misplaced();
                }
                Scores(Ending::of(second)?)
            }
            // One class against the rest: sigmoids, which may be written out, are divided by their sum.
            ("Normalizer", [Rows(rows)]) if node.text("norm", "MAX") == "L1" => {
                rows.logits().map_or_else(misplaced, |logits| normalised(&logits))?
            }
            ("ReduceSum", [Rows(rows), rest @ ..]) => {
                let axes = node.whole_numbers("axes", rest.first().and_then(|axes| axes.constant()));
                let is_by_row = matches!(axes.as_deref(), Some(&[axis]) if rows.axes.is_along(axis));
                rows.logits().filter(|_| is_by_row).map_or_else(misplaced, |logits| Ok(Total(logits)))?
            }
            ("Div", [Rows(rows), Total(logits)]) if rows.logits().is_some_and(|own| own.is_same(logits)) => {
                normalised(logits)?
            }
            ("Exp", [Rows(rows)]) => Exponential { rows: rows.clone(), addend: 0.0 },
            ("Add", [Exponential { rows, addend }, Fixed(more)]) if more.numbers.len() == 1 => {
                Exponential { rows: rows.clone(), addend: addend + more.numbers[0] }
            }
            ("Reciprocal", [Exponential { rows, addend: 1.0 }]) => {
                let negated = std::iter::repeat(Affine { scale: -1.0, shift: 0.0 });
                Rows(rows.clone().scaled(negated).activated(Activation::Sigmoid)?)
            }
            // The guard against a sum of 0, which sigmoids reach only by underflow.
            ("Cast", [Total(_)]) if node.int("to", 0) == i64::from(BOOL) => Always(true),
            ("Not", [Always(truth)]) => Always(!truth),
            _ => return Ok(None),
        }))
    }
}

/// Whether a node changes nothing that matters in its first input.
fn passes_on(node: &Node, inputs: &[&Value]) -> bool {
    use Value::{Always, Class, Constant as Fixed, Rows, Scores, SomeScores, Total};
    let is_float = [FLOAT, DOUBLE].map(i64::from).contains(&node.int("to", FLOAT.into()));
    match (&*node.op_type, inputs) {
        ("Identity" | "Cast", [Fixed(_)]) => is_float,
        ("ZipMap", [Rows(_) | Scores(_)]) | ("Add", [Rows(_) | Total(_), Always(false)]) => true,
        ("Mul", [Always(false), Fixed(_)]) => true,
        ("Abs", [Rows(rows)]) => rows.logits().is_some(),
        ("Normalizer", [Scores(ending)]) => ending.output.is_some() && node.text("norm", "MAX") == "L1",
        (_, [Class(_) | Always(_), ..]) => node.is_among(PASSING),
        (_, [Scores(_) | SomeScores(_), ..]) => node.is_among(PASSING) && is_float,
        _ => false,
    }
}

/// The layer of a `LinearClassifier` or `LinearRegressor`, which lists one output's weights after another.
fn linear(place: usize, node: &Node, rows: Chain, outputs: usize) -> Result<Chain> {
    let coefficients = node.floats("coefficients", 0.0);
    if Some(coefficients.len()) != outputs.checked_mul(rows.width()) {
        return refuse(format!("has weights that do not fit {outputs} outputs and rows of {} values", rows.width()));
    }
    let weights = Constant::matrix(outputs, rows.width(), coefficients).transposed()?;
    rows.dense(place, &weights, 1.0, &Constant::list(node.floats("intercepts", 0.0)))
}

/// The result of a layer, an activation or a scaling. One input is the rows, and all others are constants.
fn on_rows(place: usize, node: &Node, inputs: &[&Value]) -> Result<Value> {
    let constants: Vec<&Constant> = inputs.iter().filter_map(|input| input.constant()).collect();
    let mut chains = inputs.iter().enumerate().filter_map(|(at, input)| Some((at, input.chain()?)));
    let Some((at, mut rows)) = chains.next() else { return misplaced() };
    if chains.next().is_some() {
        return refuse("joins two branches; only a plain chain of layers is supported");
    }
    let zero = Constant::list(vec![0.0]);
    let rows = match (&*node.op_type, at, &constants[..]) {
        ("Cast", ..) if ![FLOAT, DOUBLE].map(i64::from).contains(&node.int("to", 0)) => misplaced(),
        (_, 0, _) if node.is_among(PASSING) => {
            rows.axes = rows.axes.after(node, constants.first().copied());
            Ok(rows)
        }
        _ if constants.len() + 1 != inputs.len() => misplaced(),
        ("MatMul", 0, [weights]) => rows.dense(place, weights, 1.0, &zero),
        ("Gemm", 0, [weights, bias @ ..]) if node.int("transA", 0) == 0 => {
            let transposed = (node.int("transB", 0) != 0).then(|| weights.transposed()).transpose()?;
            let bias = bias.first().map_or(zero, |bias| bias.times(node.float("beta", 1.0)));
            rows.dense(place, transposed.as_ref().unwrap_or(weights), node.float("alpha", 1.0), &bias)
        }
        ("LinearRegressor", ..) if node.text("post_transform", "NONE") == "NONE" => {
            linear(place, node, rows, node.int("targets", 1) as usize)
        }
        ("Relu", ..) => rows.activated(Activation::Relu),
        ("Sigmoid", ..) => rows.activated(Activation::Sigmoid),
        ("Tanh", ..) => rows.activated(Activation::Tanh),
        _ => affine::of_node(node, &rows.axes, at, &constants).map(|steps| rows.scaled(steps)),
    };
    rows.map(Value::Rows)
}
