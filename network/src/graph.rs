//! A model as ONNX operators. `predict.rs` computes the same thing directly.

use backprop::Activation;
use table::{Categories, Column, Kind, RESERVED_PREFIX};

use crate::Model;
use crate::model::{FEATURE_LIMIT, Output, RELU_LIMIT};
use crate::onnx::{Attribute, FLOAT, Graph, Node, STRING, Tensor, ValueInfo};

pub(crate) const ML_DOMAIN: &str = "ai.onnx.ml";

pub(crate) fn build(model: &Model) -> Graph {
    let mut graph = Builder(Graph { name: "blindprop".into(), ..Graph::default() });
    let positions: Vec<String> = model.schema().inputs().iter().map(|column| graph.input(column)).collect();
    let positions: Vec<&str> = positions.iter().map(String::as_str).collect();
    let positions = graph.node("Concat", &positions, vec![Attribute::int("axis", 1)]);

    let centre = graph.constant("centre", &[model.centre.len()], &model.centre);
    let scale = graph.constant("scale", &[model.scale.len()], &model.scale);
    let centred = graph.op("Sub", &[&positions, &centre]);
    let scaled = graph.op("Mul", &[&centred, &scale]);
    let clamped = graph.clip(&scaled, -FEATURE_LIMIT, FEATURE_LIMIT);
    let (is_empty, mean) = (graph.op("IsNaN", &[&scaled]), graph.scalar(0.0));
    let mut values = graph.op("Where", &[&is_empty, &mean, &clamped]);

    for (index, layer) in model.layers.iter().enumerate() {
        if index > 0 {
            values = match model.description.activation {
                Activation::Relu => graph.clip(&values, 0.0, RELU_LIMIT),
                Activation::Sigmoid => graph.op("Sigmoid", &[&values]),
                Activation::Tanh => graph.op("Tanh", &[&values]),
            };
        }
        let weights = graph.constant(&format!("weights_{index}"), &[layer.inputs, layer.outputs], &layer.weights);
        let bias = graph.constant(&format!("bias_{index}"), &[layer.outputs], &layer.bias);
        values = graph.op("Gemm", &[&values, &weights, &bias]);
    }
    graph.outputs(&values, model.description.output, model.schema().label());
    graph.0
}

struct Builder(Graph);

impl Builder {
    /// Declares a column, and returns its position along each of its features, or NaN where it is empty.
    fn input(&mut self, Column { name, kind }: &Column) -> String {
        let categories = kind.categories();
        let (element, doc) = match kind {
            Kind::Number { .. } => (FLOAT, "a number, or NaN for empty".into()),
            Kind::Date { .. } => (FLOAT, "days since 1970-01-01, or NaN for empty".into()),
            _ => (STRING, format!("one of {categories:?}, or \"\" for empty")),
        };
        self.0.input.push(ValueInfo::rows(name, element, Some(1), doc));
        match kind.axis().map(|axis| axis.log_above) {
            Some(None) => name.clone(),
            Some(Some(size)) => {
                let size = self.scalar(size as f32);
                let ratio = self.op("Div", &[name, &size]);
                self.op("Asinh", &[&ratio])
            }
            None => self.category(name, kind),
        }
    }

    fn category(&mut self, name: &str, kind: &Kind) -> String {
        let (categories, count, width) = (Categories::new(kind), kind.categories().len(), kind.layout().features());
        // The row after the last category's stands for an empty cell.
        let row = |index: Option<usize>| index.unwrap_or(count) as i64;
        let (keys, rows) = categories.spellings().into_iter().map(|(text, index)| (text.into(), row(index))).unzip();
        let attributes = vec![
            Attribute::int("default_int64", row(categories.other())),
            Attribute::strings("keys_strings", keys),
            Attribute::ints("values_int64s", rows),
        ];
        let index = self.node("LabelEncoder", &[name], attributes);
        self.last_node().domain = ML_DOMAIN.into();

        let one_hot = (0..count).flat_map(|row| (count - width..count).map(move |column| f32::from(row == column)));
        let rows: Vec<f32> = one_hot.chain(std::iter::repeat_n(f32::NAN, width)).collect();
        let rows = self.constant(&format!("categories_{}", self.0.input.len()), &[count + 1, width], &rows);
        let gathered = self.op("Gather", &[&rows, &index]);
        self.op("Flatten", &[&gathered])
    }

    fn outputs(&mut self, last: &str, output: Output, label: &Column) {
        match output {
            Output::Linear { scale, offset } => {
                let (scale, offset) = (self.scalar(scale), self.scalar(offset));
                let scaled = self.op("Mul", &[last, &scale]);
                self.op("Add", &[&scaled, &offset]);
                self.publish("prediction", FLOAT, Some(1), label.name.clone());
                return;
            }
            Output::Softmax => self.op("Softmax", &[last]),
            Output::Sigmoid => {
                let (one, second) = (self.scalar(1.0), self.op("Sigmoid", &[last]));
                let first = self.op("Sub", &[&one, &second]);
                self.node("Concat", &[&first, &second], vec![Attribute::int("axis", 1)])
            }
            // Normalised in logarithms, since all the sigmoids may be too small for a float.
            Output::Sigmoids => {
                let negated = self.op("Neg", &[last]);
                let softplus = self.op("Softplus", &[&negated]);
                let logarithms = self.op("Neg", &[&softplus]);
                self.op("Softmax", &[&logarithms])
            }
        };
        let classes = label.kind.categories();
        let probabilities = self.publish("probabilities", FLOAT, Some(classes.len()), format!("of {classes:?}"));
        let best =
            self.node("ArgMax", &[&probabilities], vec![Attribute::int("axis", 1), Attribute::int("keepdims", 0)]);
        let name = format!("{RESERVED_PREFIX}classes");
        self.0.initializer.push(Tensor {
            dims: vec![classes.len() as i64],
            data_type: STRING,
            string_data: classes.into_iter().map(Vec::from).collect(),
            name: name.clone(),
            ..Tensor::default()
        });
        self.op("Gather", &[&name, &best]);
        self.publish("prediction", STRING, None, label.name.clone());
    }

    /// Makes the last node's result the graph's first output, under a name that no column has.
    fn publish(&mut self, name: &str, element: i32, width: Option<usize>, doc: String) -> String {
        let is_taken = self.0.input.iter().any(|input| input.name == name);
        let name = if is_taken { format!("{RESERVED_PREFIX}{name}") } else { name.into() };
        self.last_node().output = vec![name.clone()];
        self.0.output.insert(0, ValueInfo::rows(&name, element, width, doc));
        name
    }

    fn clip(&mut self, values: &str, low: f32, high: f32) -> String {
        let (low, high) = (self.scalar(low), self.scalar(high));
        self.op("Clip", &[values, &low, &high])
    }

    fn scalar(&mut self, value: f32) -> String {
        self.constant(&format!("constant_{}", self.0.initializer.len()), &[], &[value])
    }

    fn constant(&mut self, name: &str, dims: &[usize], values: &[f32]) -> String {
        let (name, dims) = (format!("{RESERVED_PREFIX}{name}"), dims.iter().map(|&size| size as i64).collect());
        let tensor =
            Tensor { dims, data_type: FLOAT, float_data: values.into(), name: name.clone(), ..Tensor::default() };
        self.0.initializer.push(tensor);
        name
    }

    fn op(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node(operator, inputs, Vec::new())
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let output = format!("{RESERVED_PREFIX}{operator}_{}", self.0.node.len());
        let input = inputs.iter().map(|&name| name.into()).collect();
        self.0.node.push(Node {
            input,
            output: vec![output.clone()],
            op_type: operator.into(),
            attribute,
            ..Node::default()
        });
        output
    }

    fn last_node(&mut self) -> &mut Node {
        self.0.node.last_mut().expect("a node was just added")
    }
}
