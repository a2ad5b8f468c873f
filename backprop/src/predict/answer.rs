//! What leaves the arithmetic for the sender of a query, and how the sender reads it.

use super::{Answer, Reply, Shape, first_greatest};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::network::loss::{behind_greatest, first_zeros};
use crate::{Error, Output, Result};

/// The fraction bits of a logit that is released.
const LOGIT: u32 = 8;
/// A logit is clamped to this size, past which a probability is within 2e-7 of 0 or 1.
const LOGIT_LIMIT: i64 = 16;

/// Cuts the last sums down to the answer. A row of a classifier has a bit for each class, set for the likeliest,
/// and then any logits.
pub(super) fn release(shape: &Shape, calc: &mut Calculator<'_>, sums: Matrix) -> Result<Matrix> {
    let (likeliest, logits) = match shape.output {
        Output::Number => return Ok(sums),
        Output::Sigmoid => {
            let [second] = calc.at_least(&sums, [1])?;
            (Matrix::beside([&calc.not(&second), &second]), sums)
        }
        output => {
            let behind = behind_greatest(calc, &sums)?;
            // A softmax shows only the gaps between its logits, so no more than those may leave.
            (first_zeros(calc, &behind)?, if output == Output::Softmax { &behind * -1 } else { sums })
        }
    };
    if shape.answer == Answer::Class {
        return Ok(likeliest);
    }
    let bits = shape.fraction as u32 - shape.logit_fraction();
    let logits = calc.round_into(&logits, bits, Range::around_zero(LOGIT_LIMIT << shape.logit_fraction()))?;
    Ok(Matrix::beside([&likeliest, &logits]))
}

impl Shape {
    fn logit_fraction(&self) -> u32 {
        (self.fraction as u32).min(LOGIT)
    }

    /// The words in the answer to one row.
    pub fn answer_width(&self) -> usize {
        match (self.output, self.answer) {
            (Output::Number, _) => self.outputs(),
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
            if self.output == Output::Number {
                let are_sums = words.iter().all(|word| word.unsigned_abs() >> 40 == 0);
                return are_sums.then(|| self.output.reply(&self.decode(words))).ok_or(NO_ANSWER);
            }
            let (bits, logits) = words.split_at(self.classes());
            let index = first_greatest(bits);
            let logits: Vec<f64> =
                logits.iter().map(|&x| libm::ldexp(x as f64, -(self.logit_fraction() as i32))).collect();
            let is_answer = bits.iter().enumerate().all(|(class, &bit)| bit == i64::from(class == index))
                && logits.iter().all(|logit| logit.abs() <= LOGIT_LIMIT as f64);
            let probabilities = match (!logits.is_empty()).then(|| self.output.reply(&logits)) {
                Some(Reply::Class { probabilities, .. }) => probabilities,
                _ => Vec::new(),
            };
            is_answer.then_some(Reply::Class { index, probabilities }).ok_or(NO_ANSWER)
        };
        words.chunks(self.answer_width()).map(reply).collect()
    }
}
