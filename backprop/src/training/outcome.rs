//! The result of a job, as a member reads it from the two servers' shares.

use serde::{Deserialize, Serialize};

use super::holdout::Holdout;
use super::result::{JobResult, NO_MODEL, Part};
use crate::fixed::formats::{Format, INPUT, LOSS, NOISY_COUNT, WEIGHT, to_float};
use crate::fixed::{Matrix, Range};
use crate::network::layers::split_parameters;
use crate::network::scores::Totals;
use crate::survival::Survival;
use crate::{Activation, Error, Inference, Layout, Output, Result, Scaling, Settings, regression};

/// A trained network and how it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The network after the last epoch.
    pub network: Network,
    /// The exact scores of each epoch that ran. A job with noise has none.
    pub epochs: Vec<Epoch>,
    /// The training rows that have a label.
    pub training_rows: u64,
    /// How the network did on the holdout, if that has labels enough.
    pub holdout: Option<Holdout>,
    /// The uncertainty of the weights, if Newton's method fitted them and they were released.
    pub inference: Option<Inference>,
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
}

/// A trained network with all that is needed to apply it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// How each feature is standardised.
    pub scaling: Vec<Scaling>,
    /// The size to which a standardised feature is clamped.
    pub feature_limit: i64,
    /// The hidden layers, then the output layer.
    pub layers: Vec<Layer>,
    /// The function after each hidden layer. ReLU is capped at 8.
    pub activation: Activation,
    /// How the last layer's sums are read.
    pub output: Output,
    /// For a regression: the label's code is `(output + offset) / scale`.
    pub label_scaling: Option<Scaling>,
    /// The differential privacy that it was trained with. `None` if it had no noise.
    pub epsilon: Option<f64>,
    /// For a survival model: the column that it does not read, and the horizon of each output.
    pub survival: Option<Survival>,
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

impl Outcome {
    /// Adds the two servers' shares, and refuses a sum that is no model.
    pub fn from_shares(layout: &Layout, settings: &Settings, cloud: &[i64], trust_agent: &[i64]) -> Result<Self> {
        Self::new(layout, settings, &JobResult::from_shares(layout, settings, cloud, trust_agent)?)
    }

    /// The passes over the rows that were made.
    pub fn epochs_run(&self, settings: &Settings) -> usize {
        if self.epochs.is_empty() { settings.fixed_epochs().unwrap_or(0) as usize } else { self.epochs.len() }
    }

    /// Reads the result of a training job.
    pub fn new(layout: &Layout, settings: &Settings, result: &JobResult) -> Result<Self> {
        let (input, weight) = match settings.uses_newton(layout) {
            true => (regression::formats::VALUE, regression::formats::WEIGHT),
            false => (INPUT, WEIGHT),
        };
        if !settings.kind.is_train() || !weight.range().covers(Range::of(result[Part::Weights].iter().copied())) {
            return Err(NO_MODEL);
        }
        let layout = &settings.applied_to(layout);
        let label_scaling =
            Scaling::from_words(&[layout.label], &result[Part::LabelScale], &result[Part::LabelOffset]).pop();
        if label_scaling.is_some_and(|label| label.scale <= 0.0) {
            return Err(Error::ConstantLabel);
        }
        let epoch = |totals: &[i64]| {
            let (training, holdout) = totals.split_at(Totals::WORDS);
            let training = score(training, layout, label_scaling).ok_or(NO_MODEL)?;
            Ok(Epoch { training, holdout: score(holdout, layout, label_scaling) })
        };
        let mut epochs = result[Part::Epochs].chunks(2 * Totals::WORDS).map(epoch).collect::<Result<Vec<_>>>()?;
        let mut layers = layers(&result[Part::Weights], &settings.layers(layout), weight);
        if let Some((survival, last)) = settings.survival.as_ref().zip(layers.last_mut()) {
            *last = survival.output_layer(last, &survival.biases(&result[Part::Weights]));
        }
        let network = Network {
            scaling: Scaling::from_words(
                &layout.network_inputs(),
                &result[Part::InputScales],
                &result[Part::InputOffsets],
            ),
            layers,
            feature_limit: input.limit,
            activation: settings.activation,
            output: Output::trained(layout, settings.loss),
            label_scaling,
            epsilon: settings.epsilon,
            survival: settings.survival.clone(),
        };
        let training_rows = match (epochs.last(), &result[Part::TrainingRows]) {
            (Some(epoch), _) => epoch.training.rows,
            (None, noisy) => noisy.first().map_or(0, |&rows| libm::round(to_float(rows, NOISY_COUNT)) as u64),
        };
        let mut holdout = Holdout::of_trained(layout, settings, settings.epsilon, result);
        // Scores without a holdout are those of the training rows.
        if let (Some(Epoch { training, holdout: None }), Some(_)) = (epochs.last_mut(), label_scaling) {
            training.rmse = holdout.take().and_then(|scores| scores.rmse).or(training.rmse);
        }
        // A regression of version 0.2.0 has no scores but those of its epochs.
        if let (Some(Epoch { holdout: Some(Score { rows, rmse, .. }), .. }), []) =
            (epochs.last(), &result[Part::Scores])
        {
            holdout = Some(Holdout { rows: *rows, rmse: *rmse, ..Holdout::default() });
        }
        let inference = (settings.uses_newton(layout) && settings.keep.is_none()).then(|| {
            let l2 = settings.newton_penalty(layout);
            Inference::new(layout, l2, training_rows, &result[Part::Weights], &result[Part::Evidence]).ok_or(NO_MODEL)
        });
        Ok(Self { network, epochs, training_rows, holdout, inference: inference.transpose()? })
    }
}

fn layers(parameters: &[i64], sizes: &[(usize, usize)], format: Format) -> Vec<Layer> {
    let floats = |values: &Matrix| values.words().iter().map(|&word| to_float(word, format.fraction) as f32).collect();
    let layer = |(weights, biases): &(Matrix, Matrix)| Layer {
        inputs: weights.rows(),
        outputs: weights.columns(),
        weights: floats(weights),
        bias: floats(biases),
    };
    let parameters = Matrix::new(1, parameters.len(), format.range(), parameters.to_vec());
    split_parameters(&parameters, sizes).iter().map(layer).collect()
}

fn score(totals: &[i64], layout: &Layout, label_scaling: Option<Scaling>) -> Option<Score> {
    let &[rows @ (1..), loss, correct] = totals else { return None };
    let loss = to_float(loss, LOSS).max(0.0) / rows as f64;
    let (accuracy, rmse) = match label_scaling {
        Some(label) => (None, Some(libm::sqrt(loss) / label.scale)),
        None => ((layout.classes() > 0).then(|| correct as f64 / rows as f64), None),
    };
    Some(Score { rows: rows as u64, loss, accuracy, rmse })
}
