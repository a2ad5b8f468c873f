//! A model as ONNX operators. `predict.rs` computes the same thing directly.

use backprop::{Activation, Feature, Output, RELU_LIMIT};
use table::{Categories, Column, Kind, RESERVED_PREFIX, user_text};

use crate::model::{LabelUnits, Model, Risks};
use crate::onnx::{Attribute, DOUBLE, FLOAT, Graph, INT64, Node, STRING, Tensor, ValueInfo};

pub(crate) const ML_DOMAIN: &str = "ai.onnx.ml";
/// It came with opset 20, which only a model that groups codes by prefix asks for.
pub(crate) const PREFIX_OPERATOR: &str = "RegexFullMatch";

pub(crate) fn build(model: &Model) -> Graph {
    let mut graph = Builder(Graph { name: "blindprop".into(), ..Graph::default() });
    let positions: Vec<String> = model
        .schema()
        .inputs()
        .iter()
        .zip(&model.origins)
        .map(|(column, &origin)| graph.input(column, origin))
        .collect();
    let positions: Vec<&str> = positions.iter().map(String::as_str).collect();
    let positions = graph.node("Concat", &positions, vec![Attribute::int("axis", 1)]);

    let centre = graph.constant("centre", &[model.centre.len()], &model.centre);
    let scale = graph.constant("scale", &[model.scale.len()], &model.scale);
    let centred = graph.op("Sub", &[&positions, &centre]);
    let scaled = graph.op("Mul", &[&centred, &scale]);
    let clamped = graph.clip(&scaled, -model.feature_limit as f32, model.feature_limit as f32);
    let (is_empty, mean) = (graph.op("IsNaN", &[&scaled]), graph.scalar(0.0));
    let mut values = graph.op("Where", &[&is_empty, &mean, &clamped]);

    for (index, layer) in model.layers.iter().enumerate() {
        if index > 0 {
            values = match model.activation {
                Activation::Relu => graph.clip(&values, 0.0, RELU_LIMIT as f32),
                Activation::Sigmoid => graph.op("Sigmoid", &[&values]),
                Activation::Tanh => graph.op("Tanh", &[&values]),
            };
        }
        let weights = graph.constant(&format!("weights_{index}"), &[layer.inputs, layer.outputs], &layer.weights);
        let bias = graph.constant(&format!("bias_{index}"), &[layer.outputs], &layer.bias);
        values = graph.op("Gemm", &[&values, &weights, &bias]);
    }
    graph.outputs(&values, model);
    graph.0
}

struct Builder(Graph);

impl Builder {
    /// Declares a column, and returns each of its features, or NaN for one that has no value.
    fn input(&mut self, column: &Column, origin: Option<f64>) -> String {
        let (name, kind) = (&*user_text::line(&column.name), &column.kind);
        let (categories, float) = (kind.categories(), if origin.is_some() { DOUBLE } else { FLOAT });
        let (element, doc) = match kind {
            Kind::Number { .. } => (float, "a number, or NaN for empty".into()),
            Kind::Date { .. } => (float, "days since 1970-01-01, or NaN for empty".into()),
            _ => (STRING, format!("one of {categories:?}, or \"\" for empty")),
        };
        self.0.input.push(ValueInfo::rows(name, element, Some(1), doc));
        let Some(axis) = kind.axis() else { return self.category(name, column) };
        let number = self.without_codes_for_missing(name, column, float);
        let position = self.position(&number, axis.log_above, origin);
        if !column.layout().features().contains(&Feature::Empty) {
            return position;
        }
        let is_empty = self.op("IsNaN", &[&position]);
        let is_empty = self.as_float(&is_empty);
        self.node("Concat", &[&position, &is_empty], vec![Attribute::int("axis", 1)])
    }

    /// The numbers, with NaN for each that the schema declares missing.
    fn without_codes_for_missing(&mut self, name: &str, column: &Column, float: i32) -> String {
        let codes = column.missing_values();
        if codes.is_empty() {
            return name.into();
        }
        let compared = if matches!(column.kind, Kind::Date { .. }) { self.op("Floor", &[name]) } else { name.into() };
        let empty = self.number(f64::NAN, float);
        codes.into_iter().fold(name.into(), |number: String, code| {
            let code = self.number(code, float);
            let is_code = self.op("Equal", &[&compared, &code]);
            self.op("Where", &[&is_code, &empty, &number])
        })
    }

    fn number(&mut self, value: f64, float: i32) -> String {
        if float == FLOAT {
            return self.scalar(value as f32);
        }
        let name = format!("{RESERVED_PREFIX}constant_{}", self.0.initializer.len());
        let tensor = Tensor { data_type: DOUBLE, double_data: vec![value], name: name.clone(), ..Tensor::default() };
        self.0.initializer.push(tensor);
        name
    }

    fn position(&mut self, number: &str, log_above: Option<f64>, origin: Option<f64>) -> String {
        if let Some(origin) = origin {
            let name = format!("{RESERVED_PREFIX}origin_{}", self.0.input.len());
            let tensor =
                Tensor { data_type: DOUBLE, double_data: vec![origin], name: name.clone(), ..Tensor::default() };
            self.0.initializer.push(tensor);
            let moved = self.op("Sub", &[number, &name]);
            return self.as_float(&moved);
        }
        let Some(size) = log_above else { return number.into() };
        let size = self.scalar(size as f32);
        let ratio = self.op("Div", &[number, &size]);
        self.op("Asinh", &[&ratio])
    }

    fn as_float(&mut self, values: &str) -> String {
        self.node("Cast", &[values], vec![Attribute::int("to", FLOAT.into())])
    }

    fn category(&mut self, name: &str, column: &Column) -> String {
        let (categories, features) = (Categories::new(column), column.layout().features());
        let count = column.kind.categories().len();
        // The row after the last category's stands for an empty cell.
        let row = |index: Option<usize>| index.unwrap_or(count) as i64;
        let (keys, rows) = categories.spellings().into_iter().map(|(text, index)| (text.into(), row(index))).unzip();
        let is_grouped = !categories.prefixes().is_empty();
        let attributes = vec![
            Attribute::int("default_int64", if is_grouped { -1 } else { row(categories.other()) }),
            Attribute::strings("keys_strings", keys),
            Attribute::ints("values_int64s", rows),
        ];
        let index = self.node("LabelEncoder", &[name], attributes);
        self.last_node().domain = ML_DOMAIN.into();
        let index =
            if is_grouped { self.or_by_prefix(name, &index, &categories, row(categories.other())) } else { index };

        let cells = (0..count).map(|index| Some(index as f64)).chain([None]);
        let rows: Vec<f32> = cells
            .flat_map(|cell| features.iter().map(move |feature| feature.of(cell).unwrap_or(f64::NAN) as f32))
            .collect();
        let rows = self.constant(&format!("categories_{}", self.0.input.len()), &[count + 1, features.len()], &rows);
        let gathered = self.op("Gather", &[&rows, &index]);
        self.op("Flatten", &[&gathered])
    }

    /// In place of an index of -1, that of the longest prefix that the text has, or else `unlisted`.
    fn or_by_prefix(&mut self, name: &str, index: &str, categories: &Categories, unlisted: i64) -> String {
        let mut found = self.scalar(unlisted as f32);
        for (prefix, category) in categories.prefixes().iter().rev() {
            let escaped: String = prefix.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect();
            let pattern = Attribute::string("pattern", &format!("(?is){escaped}.*"));
            let (has_prefix, category) =
                (self.node(PREFIX_OPERATOR, &[name], vec![pattern]), self.scalar(*category as f32));
            found = self.op("Where", &[&has_prefix, &category, &found]);
        }
        let (index, zero) = (self.as_float(index), self.scalar(0.0));
        let is_unlisted = self.op("Less", &[&index, &zero]);
        let index = self.op("Where", &[&is_unlisted, &found, &index]);
        self.node("Cast", &[&index], vec![Attribute::int("to", INT64.into())])
    }

    fn outputs(&mut self, last: &str, model: &Model) {
        let label = model.schema().label();
        match model.output {
            Output::Number => {
                let LabelUnits { scale, offset } = model.label_units.expect("a regression has label units");
                let (scale, offset) = (self.scalar(scale), self.scalar(offset));
                let scaled = self.op("Mul", &[last, &scale]);
                self.op("Add", &[&scaled, &offset]);
                self.publish("prediction", FLOAT, Some(1), label.name.clone());
                return;
            }
            Output::Risks => return self.risks(last, model),
            Output::Softmax => self.op("Softmax", &[last]),
            Output::Independent => self.op("Sigmoid", &[last]),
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

    /// From the logarithm of each cumulative hazard to the risk by each horizon, and by the last alone.
    fn risks(&mut self, logarithms: &str, model: &Model) {
        let (Risks { event, horizons }, time) =
            (model.risks.as_ref().expect("a survival model has horizons"), &model.schema().label().name);
        let (one, hazards) = (self.scalar(1.0), self.op("Exp", &[logarithms]));
        let negated = self.op("Neg", &[&hazards]);
        let survival = self.op("Exp", &[&negated]);
        self.op("Sub", &[&one, &survival]);
        let risks =
            self.publish("risks", FLOAT, Some(horizons.len()), format!("of {event:?} by {time:?} {horizons:?}"));
        let last: Vec<f32> = (1..=horizons.len()).map(|number| f32::from(number == horizons.len())).collect();
        let last = self.constant("last_horizon", &[horizons.len(), 1], &last);
        self.op("MatMul", &[&risks, &last]);
        self.publish("prediction", FLOAT, Some(1), format!("the risk of {event:?} by the last horizon"));
    }

    /// Makes the last node's result the graph's first output, under a name that no column has.
    fn publish(&mut self, name: &str, element: i32, width: Option<usize>, doc: String) -> String {
        let is_taken = self.0.input.iter().any(|input| input.name == name);
        let name = if is_taken { format!("{RESERVED_PREFIX}{name}") } else { name.into() };
        self.last_node().output = vec![name.clone()];
        self.0.output.insert(0, ValueInfo::rows(&name, element, width, user_text::line(&doc).into()));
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
