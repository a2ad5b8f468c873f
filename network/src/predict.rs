//! Predictions on this machine, equal to those of the ONNX graph.

use backprop::predict::Reply;
use backprop::{Feature, Scaling, features_of};
use table::{Axis, Binding, FileError, Oddities, Row, Table, Value};

use crate::Model;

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
    /// The answers of a regression with several outputs, or a survival model's risk by each horizon.
    Numbers(Vec<f32>),
}

impl From<Reply> for Prediction {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Number(number) => Self::Number(number as f32),
            Reply::Numbers(numbers) => Self::Numbers(numbers.into_iter().map(|number| number as f32).collect()),
            Reply::Class { index, probabilities } => {
                Self::Class { index, probabilities: probabilities.into_iter().map(|p| p as f32).collect() }
            }
        }
    }
}

type OnCells<'a> = Box<dyn Fn(&[Option<f64>]) -> Prediction + 'a>;

impl Model {
    /// The model as a function of a row with a [cell](Predictor::cell) for each input column.
    pub fn on_cells(&self) -> OnCells<'_> {
        let (network, features) = (self.float_network(), features_of(&self.schema().layout().inputs));
        Box::new(move |cells| {
            let input = |(&(column, feature), (&centre, &scale)): (&(usize, Feature), (&f32, &f32))| {
                let centred = feature.of(cells[column]).map(|value| value - f64::from(centre));
                Scaling { scale: scale.into(), offset: 0.0 }.apply(centred, self.feature_limit)
            };
            let inputs = features.iter().zip(self.centre.iter().zip(&self.scale)).map(input);
            network.predict(&inputs.collect::<Vec<_>>()).into()
        })
    }
}

/// Applies a model to the rows of one table.
pub struct Predictor<'a> {
    model: &'a Model,
    on_cells: OnCells<'a>,
    binding: Binding<'a>,
    axes: Vec<Option<Axis>>,
    oddities: Oddities,
}

impl<'a> Predictor<'a> {
    /// Matches the table's columns to the model's by name.
    pub fn new(model: &'a Model, table: &'a Table) -> Result<Self, FileError> {
        Ok(Self {
            model,
            on_cells: model.on_cells(),
            binding: Binding::new(table, model.schema())?,
            axes: model.schema().inputs().iter().map(|column| column.kind.axis()).collect(),
            oddities: Oddities::default(),
        })
    }

    /// For each column that had values unlike any in training, the first of them and their number.
    pub fn warnings(&self) -> Vec<String> {
        self.oddities.warnings()
    }

    /// Predicts one row.
    pub fn predict(&mut self, row: Row) -> Result<Prediction, FileError> {
        let cells = (0..self.axes.len()).map(|column| self.cell(row, column)).collect::<Result<Vec<_>, _>>()?;
        Ok((self.on_cells)(&cells))
    }

    /// A number's position, rounded as the graph rounds it, or a category's index.
    pub fn cell(&mut self, row: Row, column: usize) -> Result<Option<f64>, FileError> {
        let value = self.binding.value(row, column)?;
        let mut warn = |then| self.oddities.note(column, || self.binding.outside(row, column, then));
        Ok(match (value, self.axes[column]) {
            (Value::Number(number), Some(Axis { range: [low, high], log_above, .. })) => {
                if !(low..=high).contains(&number) {
                    warn("the model has seen nothing like it");
                }
                // Past the largest float, a switched-off input would be infinity times zero.
                let number = ((number - self.model.origins[column].unwrap_or(0.0)) as f32).clamp(f32::MIN, f32::MAX);
                Some(log_above.map_or(number, |size| (number / size as f32).clamp(f32::MIN, f32::MAX).asinh()).into())
            }
            (Value::Category(index) | Value::Unlisted(Some(index)), _) => Some(index as f64),
            (Value::Empty, _) => None,
            _ => {
                warn("it counts as an empty cell");
                None
            }
        })
    }
}
