//! What a network's last sums mean.

use serde::{Deserialize, Serialize};

use crate::fixed::functions::{risk_of_log_hazard, sigmoid};
use crate::{Layout, Loss};

/// What a network's last sums mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    /// Each output is a prediction.
    Number,
    /// The sigmoid of the one output is the probability of the second class.
    Sigmoid,
    /// The softmax of the outputs is the classes' probabilities.
    Softmax,
    /// Each output's sigmoid, divided by the sum of all, is a class's probability.
    Sigmoids,
    /// Each output's sigmoid is a class's probability, whatever the others are.
    Independent,
    /// Each output is the logarithm of the cumulative hazard by one horizon.
    Risks,
}

/// What a network says of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// A regression's output.
    Number(f64),
    /// The outputs of a regression that has several, or the risks by a survival model's horizons.
    Numbers(Vec<f64>),
    /// A classifier's.
    Class {
        /// The likeliest class.
        index: usize,
        /// One for each class, or none if only the class is told.
        probabilities: Vec<f64>,
    },
}

/// The position of the greatest value, and of the first if several are equal.
pub fn first_greatest<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

impl Output {
    /// That of a network trained here.
    pub(crate) fn trained(layout: &Layout, loss: Loss) -> Self {
        match (layout.classes(), loss) {
            _ if layout.event.is_some() => Self::Risks,
            (0, _) => Self::Number,
            (2, _) => Self::Sigmoid,
            (_, Loss::CrossEntropy) => Self::Softmax,
            (_, Loss::SquaredError) => Self::Sigmoids,
        }
    }

    /// The classes of a network with this many outputs; 0 for a regression.
    pub fn classes(self, outputs: usize) -> usize {
        match self {
            Self::Number | Self::Risks => 0,
            Self::Sigmoid => 2,
            _ => outputs,
        }
    }

    /// Whether the servers can apply a network with this many outputs.
    pub fn allows(self, outputs: usize) -> bool {
        self == Self::Number || (self != Self::Risks && (self == Self::Sigmoid) == (outputs == 1))
    }

    /// Reads one row's outputs.
    pub fn reply(self, outputs: &[f64]) -> Reply {
        let softmax = |logits: Vec<f64>| {
            let greatest = logits[first_greatest(&logits)];
            let odds = logits.iter().map(|logit| libm::exp(logit - greatest));
            let total: f64 = odds.clone().sum();
            odds.map(|odds| odds / total).collect()
        };
        let probabilities = match self {
            Self::Number if outputs.len() > 1 => return Reply::Numbers(outputs.into()),
            Self::Number => return Reply::Number(outputs[0]),
            Self::Risks => return Reply::Numbers(outputs.iter().map(|&x| risk_of_log_hazard(x)).collect()),
            Self::Sigmoid => return Self::Softmax.reply(&[0.0, outputs[0]]),
            Self::Softmax => softmax(outputs.into()),
            Self::Sigmoids => softmax(outputs.iter().map(|x| x.min(0.0) - libm::log1p(libm::exp(-x.abs()))).collect()),
            Self::Independent => outputs.iter().map(|&logit| sigmoid(logit)).collect(),
        };
        Reply::Class { index: first_greatest(outputs), probabilities }
    }
}
