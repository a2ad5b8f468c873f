//! What leaves the arithmetic for the sender of a query, and how the sender reads it.

use serde::{Deserialize, Serialize};

use super::Shape;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::network::activation::sigmoid;
use crate::network::head::{behind_greatest, first_zeros};
use crate::{Error, Result};
use crate::{Layout, Loss};

/// The fraction bits of a logit that is released.
const LOGIT: u32 = 8;
/// A logit is clamped to this size, past which a probability is within 2e-7 of 0 or 1.
const LOGIT_LIMIT: i64 = 16;

/// How much a classifier tells. A regression always tells its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Answer {
    /// The likeliest class and each class's probability
    #[default]
    Probabilities,
    /// The likeliest class alone, which says far less about the model
    Class,
}

/// What a network's last sums mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    /// The one output is the prediction.
    Number,
    /// The sigmoid of the one output is the probability of the second class.
    Sigmoid,
    /// The softmax of the outputs is the classes' probabilities.
    Softmax,
    /// Each output's sigmoid, divided by the sum of all, is a class's probability.
    Sigmoids,
    /// Each output's sigmoid is a class's probability, whatever the others are.
    Independent,
}

/// What a network says of one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// A regression's output.
    Number(f64),
    /// A classifier's.
    Class {
        /// The likeliest class.
        index: usize,
        /// One for each class, or none if only the class is told.
        probabilities: Vec<f64>,
    },
}

pub(super) fn first_greatest<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

impl Reading {
    /// That of a network trained here.
    pub(crate) fn trained(layout: &Layout, loss: Loss) -> Self {
        match (layout.classes(), loss) {
            (0, _) => Self::Number,
            (2, _) => Self::Sigmoid,
            (_, Loss::CrossEntropy) => Self::Softmax,
            (_, Loss::SquaredError) => Self::Sigmoids,
        }
    }

    /// The classes of a network with this many outputs; 0 for a regression.
    pub fn classes(self, outputs: usize) -> usize {
        match self {
            Self::Number => 0,
            Self::Sigmoid => 2,
            _ => outputs,
        }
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
            Self::Number => return Reply::Number(outputs[0]),
            Self::Sigmoid => return Self::Softmax.reply(&[0.0, outputs[0]]),
            Self::Softmax => softmax(outputs.into()),
            Self::Sigmoids => softmax(outputs.iter().map(|x| x.min(0.0) - libm::log1p(libm::exp(-x.abs()))).collect()),
            Self::Independent => outputs.iter().map(|&logit| sigmoid(logit)).collect(),
        };
        Reply::Class { index: first_greatest(outputs), probabilities }
    }
}

/// Cuts the last sums down to the answer. A row of a classifier has a bit for each class, set for the likeliest,
/// and then any logits.
pub(super) fn release(shape: &Shape, calc: &mut Calculator<'_>, sums: Matrix) -> Result<Matrix> {
    let (likeliest, logits) = match shape.reading {
        Reading::Number => return Ok(sums),
        Reading::Sigmoid => {
            let [second] = calc.at_least(&sums, [1])?;
            (Matrix::beside([&calc.not(&second), &second]), sums)
        }
        reading => {
            let behind = behind_greatest(calc, &sums)?;
            // A softmax shows only the gaps between its logits, so no more than those may leave.
            (first_zeros(calc, &behind)?, if reading == Reading::Softmax { &behind * -1 } else { sums })
        }
    };
    if shape.answer == Answer::Class {
        return Ok(likeliest);
    }
    let logits = calc.round(&logits, shape.fraction as u32 - shape.logit_fraction())?;
    let logits = calc.clamp(&logits, Range::around_zero(LOGIT_LIMIT << shape.logit_fraction()))?;
    Ok(Matrix::beside([&likeliest, &logits]))
}

impl Shape {
    fn logit_fraction(&self) -> u32 {
        (self.fraction as u32).min(LOGIT)
    }

    /// The words in the answer to one row.
    pub fn answer_width(&self) -> usize {
        match (self.reading, self.answer) {
            (Reading::Number, _) => 1,
            (_, Answer::Class) => self.classes(),
            (_, Answer::Probabilities) => self.classes() + self.outputs(),
        }
    }

    /// Adds the two parties' words of the answers to `rows` rows, and refuses a sum that is no answer.
    pub fn replies(&self, rows: usize, first: &[i64], second: &[i64]) -> Result<Vec<Reply>> {
        const NO_ANSWER: Error = Error::Malformed("answer: its two shares do not add up");
        self.check()?;
        if [first.len(), second.len()] != [rows * self.answer_width(); 2] {
            return Err(NO_ANSWER);
        }
        let words: Vec<i64> = first.iter().zip(second).map(|(a, b)| a.wrapping_add(*b)).collect();
        let reply = |words: &[i64]| {
            if self.reading == Reading::Number {
                let is_sum = words[0].unsigned_abs() >> 40 == 0;
                return is_sum.then(|| Reply::Number(libm::ldexp(words[0] as f64, -self.fraction))).ok_or(NO_ANSWER);
            }
            let (bits, logits) = words.split_at(self.classes());
            let index = first_greatest(bits);
            let logits: Vec<f64> =
                logits.iter().map(|&x| libm::ldexp(x as f64, -(self.logit_fraction() as i32))).collect();
            let is_answer = bits.iter().enumerate().all(|(class, &bit)| bit == i64::from(class == index))
                && logits.iter().all(|logit| logit.abs() <= LOGIT_LIMIT as f64);
            let probabilities = match (!logits.is_empty()).then(|| self.reading.reply(&logits)) {
                Some(Reply::Class { probabilities, .. }) => probabilities,
                _ => Vec::new(),
            };
            is_answer.then_some(Reply::Class { index, probabilities }).ok_or(NO_ANSWER)
        };
        words.chunks(self.answer_width()).map(reply).collect()
    }
}
