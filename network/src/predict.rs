//! Predictions on this machine, equal to those of the ONNX graph.

use backprop::{Activation, Layer};
use table::{Axis, Binding, FileError, Oddities, Row, Table, Value};

use crate::Model;
use crate::model::{FEATURE_LIMIT, Output, RELU_LIMIT};

/// What a model says of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Prediction {
    /// A classifier's answer.
    Class {
        /// The likeliest class, as an index into the label's categories.
        index: usize,
        /// One for each class.
        probabilities: Vec<f32>,
    },
    /// A regression's answer, in the label's units.
    Number(f32),
}

/// Applies a model to the rows of one table.
pub struct Predictor<'a> {
    model: &'a Model,
    binding: Binding<'a>,
    inputs: Vec<Input>,
    oddities: Oddities,
}

struct Input {
    axis: Option<Axis>,
    categories: usize,
    features: usize,
}

impl<'a> Predictor<'a> {
    /// Matches the table's columns to the model's by name.
    pub fn new(model: &'a Model, table: &'a Table) -> Result<Self, FileError> {
        let inputs = model.schema().inputs().iter().map(|column| Input {
            axis: column.kind.axis(),
            categories: column.kind.categories().len(),
            features: column.kind.layout().features(),
        });
        Ok(Self {
            model,
            binding: Binding::new(table, model.schema())?,
            inputs: inputs.collect(),
            oddities: Oddities::default(),
        })
    }

    /// The table's column of IDs, if it has the model's.
    pub fn id(&self) -> Option<usize> {
        self.binding.id()
    }

    /// The model's inputs that the table lacks. They count as empty in every row.
    pub fn absent(&self) -> Vec<&'a str> {
        self.binding.absent_inputs()
    }

    /// For each column that had values unlike any in training, the first of them and their number.
    pub fn warnings(&self) -> Vec<String> {
        self.oddities.warnings()
    }

    /// Predicts one row.
    pub fn predict(&mut self, row: Row) -> Result<Prediction, FileError> {
        let model = self.model;
        let mut values = self.positions(row)?;
        for ((value, centre), scale) in values.iter_mut().zip(&model.centre).zip(&model.scale) {
            let scaled = (*value - centre) * scale;
            *value = if scaled.is_nan() { 0.0 } else { scaled.clamp(-FEATURE_LIMIT, FEATURE_LIMIT) };
        }
        let activation: fn(f32) -> f32 = match model.description.activation {
            Activation::Relu => |value| value.clamp(0.0, RELU_LIMIT),
            Activation::Sigmoid => sigmoid,
            Activation::Tanh => f32::tanh,
        };
        for (index, layer) in model.layers.iter().enumerate() {
            if index > 0 {
                values.iter_mut().for_each(|value| *value = activation(*value));
            }
            values = affine(layer, &values);
        }
        let probabilities = match model.description.output {
            Output::Linear { scale, offset } => return Ok(Prediction::Number(values[0] * scale + offset)),
            Output::Sigmoid => vec![1.0 - sigmoid(values[0]), sigmoid(values[0])],
            Output::Softmax => softmax(values),
            Output::Sigmoids => softmax(values.iter().map(|x| x.min(0.0) - (-x.abs()).exp().ln_1p()).collect()),
        };
        let best = |best: usize, index: usize| if probabilities[index] > probabilities[best] { index } else { best };
        Ok(Prediction::Class { index: (0..probabilities.len()).fold(0, best), probabilities })
    }

    fn positions(&mut self, row: Row) -> Result<Vec<f32>, FileError> {
        let mut positions = Vec::with_capacity(self.model.centre.len());
        for (column, input) in self.inputs.iter().enumerate() {
            let value = self.binding.value(row, column)?;
            let mut warn = |then| self.oddities.note(column, || self.binding.outside(row, column, then));
            match (value, input.axis) {
                (Value::Number(number), Some(Axis { range: [low, high], log_above, .. })) => {
                    if !(low..=high).contains(&number) {
                        warn("the model has seen nothing like it");
                    }
                    positions.push(log_above.map_or(number as f32, |size| (number as f32 / size as f32).asinh()));
                }
                (Value::Category(index) | Value::Unlisted(Some(index)), _) => {
                    let categories = input.categories - input.features..input.categories;
                    positions.extend(categories.map(|category| f32::from(category == index)));
                }
                _ => {
                    if value != Value::Empty {
                        warn("it counts as an empty cell");
                    }
                    positions.extend(std::iter::repeat_n(f32::NAN, input.features));
                }
            }
        }
        Ok(positions)
    }
}

fn affine(layer: &Layer, inputs: &[f32]) -> Vec<f32> {
    let mut sums = layer.bias.clone();
    for (input, weights) in inputs.iter().zip(layer.weights.chunks(layer.outputs)) {
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
    }
    sums
}

fn sigmoid(value: f32) -> f32 {
    1.0 / (1.0 + (-value).exp())
}

fn softmax(mut values: Vec<f32>) -> Vec<f32> {
    let greatest = values.iter().copied().fold(f32::MIN, f32::max);
    values.iter_mut().for_each(|value| *value = (*value - greatest).exp());
    let sum: f32 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= sum);
    values
}
