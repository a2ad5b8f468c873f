//! Any model as layers over the cells of a study's schema, which is how a job applies it.

use backprop::predict::{Entry, Field, Term, Unlisted};
use backprop::{Activation, CODE, ColumnWeights, Dense, DenseWeights, ModelWords, Output};
use table::{Axis, Categories, Column, Schema};

use crate::{FloatLayer, FloatNetwork, NamedNetwork};

/// A regression's output is counted in so many codes of its label.
const OUTPUT_UNIT: f64 = 1024.0;
/// The logit of a class that the model does not know.
const NEVER: f64 = -4096.0;

/// Why a model cannot be applied to a schema's cells.
#[derive(Debug, thiserror::Error)]
pub enum GivenError {
    /// The model's classes are not named as the label's.
    #[error("the model's classes are {classes:?}, and those of the label {label:?} are {categories:?}")]
    Classes {
        /// The model's.
        classes: Vec<String>,
        /// The label's name.
        label: String,
        /// The label's.
        categories: Vec<String>,
    },
    /// Its columns or outputs are not the schema's.
    #[error("{0}")]
    Unfit(String),
    /// It is past the limits of a job.
    #[error(transparent)]
    Invalid(#[from] backprop::Error),
}

/// A constant, plus multiples of the outputs with these indices.
type Mix = (f64, Vec<(usize, f64)>);
type Result<T> = std::result::Result<T, GivenError>;

fn unfit<T>(column: &Column, fault: impl std::fmt::Display) -> Result<T> {
    Err(GivenError::Unfit(format!("column {:?}: {fault}", column.name)))
}

impl NamedNetwork {
    /// The public shape and the secret words with which a job applies this model to rows of `schema`.
    pub fn on_cells(&self, schema: &Schema) -> Result<(Dense, ModelWords)> {
        self.network.check()?;
        if self.tells_only_class {
            return Err(GivenError::Unfit("the model gives no probabilities, so a job cannot score it".into()));
        }
        let (FloatNetwork { mut layers, relu_cap, output }, label_units) = self.for_label(schema.label())?;
        let mut biases: Vec<Vec<f64>> = layers.iter().map(|layer| layer.bias.clone()).collect();
        let (mut columns, mut needs, mut first_term) = (Vec::new(), Vec::new(), 0);
        for (field, place) in self.fields.iter().zip(self.places(schema)?) {
            let weights = layers[0].weights.get(first_term * biases[0].len()..).unwrap_or_default();
            first_term += field.terms.len();
            let Some(place) = place.filter(|_| !field.terms.is_empty()) else { continue };
            let layer = FloatLayer { weights: weights.into(), bias: vec![0.0; biases[0].len()], activation: None };
            let (own, when_empty) = weights_of(field, &schema.inputs()[place], &layer)?;
            biases[0].iter_mut().zip(when_empty).for_each(|(bias, more)| *bias += more);
            columns.push((place, own));
            needs.extend((!field.takes_empty).then_some(place));
        }
        columns.sort_by_key(|&(place, _)| place);
        needs.sort_unstable();
        let (reads, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let later = layers.iter_mut().skip(1).map(|layer| std::mem::take(&mut layer.weights)).collect();
        let mut weights = DenseWeights { columns, later, biases, label_units };
        let hidden: Vec<_> = layers.iter().filter_map(|layer| Some((layer.bias.len(), layer.activation?))).collect();
        if relu_cap.is_infinite() {
            bring_under_cap(&mut weights, &hidden);
        }
        let relu_cap = (relu_cap.log2().max(0.0) as u32).min(Dense::MAX_RELU_CAP);
        let dense = Dense { reads, needs, hidden, relu_cap, output };
        let words = dense.encode(&schema.layout(), &weights)?;
        Ok((dense, words))
    }

    /// For each field, its column among the schema's inputs. One that the model ignores need not have any.
    fn places(&self, schema: &Schema) -> Result<Vec<Option<usize>>> {
        let (fields, inputs) = (self.fields.len(), schema.inputs().len());
        if !self.has_names() {
            let fault = format!(
                "the model takes {fields} columns without names, and the table has {inputs} besides its label; \
                 export the model from a data frame, so that it names them"
            );
            return if fields == inputs { Ok((0..fields).map(Some).collect()) } else { Err(GivenError::Unfit(fault)) };
        }
        let place = |field: &Field| match schema.find(&field.name).filter(|&place| place < inputs) {
            None if !field.terms.is_empty() => {
                Err(GivenError::Unfit(format!("the model reads {:?}, which is not an input of the schema", field.name)))
            }
            place => Ok(place),
        };
        self.fields.iter().map(place).collect()
    }

    /// The network with its outputs in the order and the form that the label has, and a regression's units.
    fn for_label(&self, label: &Column) -> Result<(FloatNetwork, (f64, f64))> {
        let mut network = self.network.clone();
        let last = network.layers.len() - 1;
        let old = self.network.layers[last].clone();
        let (outputs, units): (Vec<Mix>, _) = match (label.kind.axis(), network.output) {
            (Some(Axis { origin, step, .. }), Output::Number) if old.bias.len() == 1 => {
                let unit = step * OUTPUT_UNIT;
                (vec![(-origin / unit, vec![(0, 1.0 / unit)])], (OUTPUT_UNIT, 0.0))
            }
            (None, Output::Sigmoid | Output::Softmax | Output::Sigmoids) => {
                let logit = |class: &Option<usize>| match (*class, network.output) {
                    (None, _) => (NEVER, Vec::new()),
                    (Some(class), Output::Sigmoid) => (0.0, vec![(0, class as f64)]),
                    (Some(class), _) => (0.0, vec![(class, 1.0)]),
                };
                let mut logits: Vec<_> = self.classes_of(label)?.iter().map(logit).collect();
                network.output = match (&logits[..], network.output) {
                    ([_, _], Output::Sigmoids) => {
                        return unfit(label, "export the model with a softmax or one sigmoid");
                    }
                    ([first, second], _) => {
                        let less_first = first.1.iter().map(|&(output, factor)| (output, -factor));
                        logits = vec![(second.0 - first.0, less_first.chain(second.1.clone()).collect())];
                        Output::Sigmoid
                    }
                    (_, Output::Sigmoids) => Output::Sigmoids,
                    _ => Output::Softmax,
                };
                (logits, (0.0, 0.0))
            }
            (_, Output::Risks) => return unfit(label, "a job cannot apply a survival model"),
            (Some(_), _) => return unfit(label, "the label is a number, and the model does not predict a single one"),
            (None, _) => return unfit(label, "the label is a class, and the model does not choose among classes"),
        };
        let blend = |row: &[f64], factors: &[(usize, f64)]| factors.iter().map(|&(at, by)| row[at] * by).sum::<f64>();
        network.layers[last] = FloatLayer {
            weights: old.rows().flat_map(|row| outputs.iter().map(move |(_, factors)| blend(row, factors))).collect(),
            bias: outputs.iter().map(|(constant, factors)| constant + blend(&old.bias, factors)).collect(),
            activation: None,
        };
        Ok((network, units))
    }

    /// For each category of the label, the model's class of that name.
    fn classes_of(&self, label: &Column) -> Result<Vec<Option<usize>>> {
        let (finder, categories) = (Categories::of_label(label), label.kind.categories());
        let found: Vec<Option<usize>> = self.classes.iter().map(|class| finder.find(class)).collect();
        let classes: Vec<_> = (0..categories.len()).map(|own| found.iter().position(|&at| at == Some(own))).collect();
        if classes.iter().flatten().count() == self.network.output.classes(self.network.units().pop().unwrap_or(0)) {
            return Ok(classes);
        }
        let categories = categories.into_iter().map(String::from).collect();
        Err(GivenError::Classes { classes: self.classes.clone(), label: label.name.clone(), categories })
    }
}

/// What a column's cells add to the first layer's sums, and what an empty one does. `layer` begins with its terms.
fn weights_of(field: &Field, column: &Column, layer: &FloatLayer) -> Result<(ColumnWeights, Vec<f64>)> {
    let sums = |entry| layer.sums(&Vec::from_iter(field.inputs(entry)));
    let when_empty = sums(Entry::Empty);
    let less_empty = |sums: Vec<f64>| Vec::from_iter(sums.iter().zip(&when_empty).map(|(sum, empty)| sum - empty));
    let Some(axis @ Axis { origin, step, log_above, .. }) = column.kind.axis() else {
        let each = entries(field, column)?.into_iter().map(|entry| less_empty(sums(entry)));
        return Ok((ColumnWeights::Categories(each.collect()), when_empty));
    };
    let mut numbers = field.terms.iter().filter_map(|term| if let Term::Number(own) = term { Some(own) } else { None });
    let term = numbers.next().copied().unwrap_or_default();
    if field.terms.iter().any(|term| matches!(term, Term::Category(_) | Term::Equals(_))) {
        return unfit(column, "the model takes it as a category; make it one in the schema");
    }
    if numbers.any(|other| (other.log_above, other.limits) != (term.log_above, term.limits)) {
        return unfit(column, "the model transforms it in several ways, which a job cannot do");
    }
    if term.log_above != log_above {
        let wanted = term.log_above.map_or("no log_above".into(), |size| format!("log_above = {size}"));
        return unfit(column, format_args!("the model needs a schema that gives it {wanted}"));
    }
    let ends = [1, CODE.max].map(|code| code as f64);
    let limits =
        term.limits.map_or(ends, |limits| limits.map(|at| ((at - origin) / step).round().clamp(ends[0], ends[1])));
    let [low, high] = limits.map(|code| less_empty(sums(Entry::Number(axis.value(code)))));
    let slope = Vec::from_iter(low.iter().zip(high).map(|(low, high)| (high - low) / (limits[1] - limits[0]).max(1.0)));
    let filled = low.iter().zip(&slope).map(|(low, slope)| low - slope * limits[0]).collect();
    Ok((ColumnWeights::Number { limits, slope, filled }, when_empty))
}

/// What each category of a column is to the model.
fn entries(field: &Field, column: &Column) -> Result<Vec<Entry>> {
    let (finder, categories) = (Categories::new(column), column.kind.categories());
    let mut listed = vec![None; categories.len()];
    for (index, term) in field.terms.iter().enumerate() {
        let Term::Category(text) = term else { continue };
        match finder.find(text) {
            Some(category) => listed[category] = listed[category].or(Some(Entry::Category(index))),
            None if finder.other().is_some() && field.unlisted != Unlisted::CountsAs(index) => {
                return unfit(column, format_args!("the model knows {text:?}, which the schema counts as \"other\""));
            }
            None => {}
        }
    }
    let entry = |(index, category): (usize, &&str)| {
        let truth = ["0", "1"].into_iter().find(|&digit| finder.find(digit) == Some(index));
        match (listed[index], truth.unwrap_or(category).parse::<f64>().ok().filter(|_| !field.is_text())) {
            (Some(entry), _) => Ok(entry),
            (None, Some(number)) => Ok(Entry::Number(number)),
            (None, None) if field.is_text() && field.unlisted != Unlisted::Refused => Ok(Entry::Unlisted),
            (None, None) => unfit(column, format_args!("the model has no answer for its value {category:?}")),
        }
    };
    categories.iter().enumerate().map(entry).collect()
}

/// Scales each ReLU unit down until no row of the schema can reach a job's cap, and its outgoing weights up to match.
fn bring_under_cap(DenseWeights { columns, later, biases, .. }: &mut DenseWeights, hidden: &[(usize, Activation)]) {
    let mut reach: Vec<f64> = Vec::new();
    for (layer, &(units, activation)) in hidden.iter().enumerate() {
        let most = |unit: usize| {
            let of_column = |column: &ColumnWeights| match column {
                ColumnWeights::Number { limits, slope, filled } => {
                    limits.iter().map(|code| filled[unit] + slope[unit] * code).fold(0.0, f64::max)
                }
                ColumnWeights::Categories(each) => each.iter().map(|own| own[unit]).fold(0.0, f64::max),
            };
            let inputs: f64 = match layer.checked_sub(1) {
                None => columns.iter().map(of_column).sum(),
                Some(before) => later[before].chunks(units).zip(&reach).map(|(row, most)| row[unit].abs() * most).sum(),
            };
            if activation == Activation::Relu { (biases[layer][unit] + inputs).max(0.0) } else { 1.0 }
        };
        reach = (0..units).map(most).collect();
        for (unit, most) in reach.iter_mut().enumerate() {
            let factor = (*most / f64::from(1 << Dense::MAX_RELU_CAP)).max(1.0);
            let mut incoming = vec![&mut biases[layer][unit], most];
            let (before, after) = later.split_at_mut(layer);
            match before.last_mut() {
                Some(weights) => incoming.extend(weights.iter_mut().skip(unit).step_by(units)),
                None => columns.iter_mut().for_each(|column| match column {
                    ColumnWeights::Number { slope, filled, .. } => {
                        incoming.extend([&mut slope[unit], &mut filled[unit]])
                    }
                    ColumnWeights::Categories(each) => incoming.extend(each.iter_mut().map(|own| &mut own[unit])),
                }),
            }
            incoming.into_iter().for_each(|weight| *weight /= factor);
            let outputs = after[0].len() / units;
            after[0][unit * outputs..][..outputs].iter_mut().for_each(|weight| *weight *= factor);
        }
    }
}
