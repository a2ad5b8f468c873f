//! The result of a job, as a member reads it from the two servers' shares.

use serde::{Deserialize, Serialize};

use crate::fixed::formats::{INDICATOR, LOSS, OFFSET, SCALE, WEIGHT, to_float};
use crate::fixed::{Matrix, Range};
use crate::network::layers::split_parameters;
use crate::network::scores::Totals;
use crate::predict::Reading;
use crate::prepare::features::{scaled_columns, scaled_features};
use crate::{Activation, Column, Error, Layout, Result, Settings};

/// A trained network and how it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The network after the last epoch.
    pub network: Network,
    /// Each epoch that ran.
    pub epochs: Vec<Epoch>,
}

/// The scores of one epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// On the training rows, each as its batch met it.
    pub training: Score,
    /// On the holdout at the epoch's end, if it has at least 20 labelled rows.
    pub holdout: Option<Score>,
}

/// How well a network did on some rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// How many of the rows have a label. The other figures are over those.
    pub rows: u64,
    /// The mean loss. A regression's is in variances of the label.
    pub loss: f64,
    /// The fraction classified correctly.
    pub accuracy: Option<f64>,
    /// A regression's root mean square error, in codes of the label.
    pub rmse: Option<f64>,
    /// Counts by true class, then predicted class. Only the last epoch's holdout has them.
    pub confusion: Vec<Vec<u64>>,
}

/// A trained network with all that is needed to apply it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// How each feature is standardised.
    pub scaling: Vec<Scaling>,
    /// The hidden layers, then the output layer.
    pub layers: Vec<Layer>,
    /// The function after each hidden layer. ReLU is capped at 8.
    pub activation: Activation,
    /// How the last layer's sums are read.
    pub head: Head,
}

/// A feature is `v * scale - offset`, clamped to ±4, where `v` is a number's code or a category's 0 or 1. Every
/// feature of an empty cell is 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// One over the standard deviation, to half an octave; 0 for a feature that is switched off.
    pub scale: f64,
    /// The mean, to a quarter of a standard deviation.
    pub offset: f64,
}

/// A dense layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// The number of inputs.
    pub inputs: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// Inputs by outputs, row-major.
    pub weights: Vec<f32>,
    /// One for each output.
    pub bias: Vec<f32>,
}

/// How the last layer's sums are read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Head {
    /// One output, whose sigmoid is the probability of the second class.
    Sigmoid,
    /// The softmax of the outputs is the classes' probabilities.
    Softmax,
    /// Each output's sigmoid scores a class; divided by their sum, they serve as probabilities.
    Sigmoids,
    /// One output; the label's code is `(output + offset) / scale`.
    Linear(Scaling),
}

impl Outcome {
    /// Adds the two servers' shares, and refuses a sum that is no model.
    pub fn from_shares(layout: &Layout, settings: &Settings, cloud: &[i64], agent: &[i64]) -> Result<Self> {
        const NO_MODEL: Error = Error::Malformed("result: the two servers' shares do not add up to a model");
        settings.check(layout)?;
        let words: Vec<i64> = cloud.iter().zip(agent).map(|(a, b)| a.wrapping_add(*b)).collect();
        let mut rest = words.as_slice();
        let mut take = |count| rest.split_off(..count).ok_or(NO_MODEL);
        let (scales, offsets) = (take(scaled_features(layout))?, take(scaled_features(layout))?);
        let (parameters, confusion) = (take(settings.parameters(layout))?, take(layout.classes().pow(2))?);
        let whole_epochs = !rest.is_empty() && rest.len().is_multiple_of(2 * Totals::WORDS);
        if cloud.len() != agent.len() || !whole_epochs || !WEIGHT.range().covers(Range::of(parameters.iter().copied()))
        {
            return Err(NO_MODEL);
        }

        let mut scaling = scaling(layout, scales, offsets);
        let head = match Reading::trained(layout, settings.loss) {
            Reading::Number => {
                Head::Linear(scaling.pop().filter(|label| label.scale > 0.0).ok_or(Error::ConstantLabel)?)
            }
            Reading::Sigmoid => Head::Sigmoid,
            Reading::Softmax => Head::Softmax,
            Reading::Sigmoids | Reading::Independent => Head::Sigmoids,
        };
        let epoch = |totals: &[i64]| {
            let (training, holdout) = totals.split_at(Totals::WORDS);
            Ok(Epoch { training: score(training, head).ok_or(NO_MODEL)?, holdout: score(holdout, head) })
        };
        let mut epochs = rest.chunks(2 * Totals::WORDS).map(epoch).collect::<Result<Vec<_>>>()?;
        if let Some(last) = epochs.last_mut().and_then(|epoch| epoch.holdout.as_mut()) {
            let rows = confusion.chunks(layout.classes().max(1));
            last.confusion = rows.map(|row| row.iter().map(|&count| count as u64).collect()).collect();
        }
        let layers = layers(parameters, &settings.layers(layout));
        Ok(Self { network: Network { scaling, layers, activation: settings.activation, head }, epochs })
    }
}

fn scaling(layout: &Layout, scales: &[i64], offsets: &[i64]) -> Vec<Scaling> {
    let unit = |column| if column == Column::Number { 1.0 } else { INDICATOR as f64 };
    let units = scaled_columns(layout).into_iter().flat_map(|column| vec![unit(column); column.features()]);
    let feature =
        |(unit, (&scale, &offset))| Scaling { scale: to_float(scale, SCALE) * unit, offset: to_float(offset, OFFSET) };
    units.zip(scales.iter().zip(offsets)).map(feature).collect()
}

fn layers(parameters: &[i64], sizes: &[(usize, usize)]) -> Vec<Layer> {
    let floats = |values: &Matrix| values.words().iter().map(|&word| to_float(word, WEIGHT.fraction) as f32).collect();
    let layer = |(weights, biases): &(Matrix, Matrix)| Layer {
        inputs: weights.rows(),
        outputs: weights.columns(),
        weights: floats(weights),
        bias: floats(biases),
    };
    let parameters = Matrix::new(1, parameters.len(), WEIGHT.range(), parameters.to_vec());
    split_parameters(&parameters, sizes).iter().map(layer).collect()
}

fn score(totals: &[i64], head: Head) -> Option<Score> {
    let &[rows @ (1..), loss, correct] = totals else { return None };
    let loss = to_float(loss, LOSS).max(0.0) / rows as f64;
    let (accuracy, rmse) = match head {
        Head::Linear(label) => (None, Some(libm::sqrt(loss) / label.scale)),
        _ => (Some(correct as f64 / rows as f64), None),
    };
    Some(Score { rows: rows as u64, loss, accuracy, rmse, confusion: Vec::new() })
}
