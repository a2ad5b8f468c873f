//! What leaves a `score` job for each row, and how its recipient reads that.

use super::given::Applied;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::fixed::formats::to_float;
use crate::network::layers::Sums;
use crate::network::loss::behind_greatest;
use crate::network::readout::PREDICTED_CODE;
use crate::predict::Reply;
use crate::training::result::NO_MODEL;
use crate::{GivenModel, JobResult, Layout, Output, Part, Result};

/// The fraction bits of a logit that leaves.
const LOGIT: u32 = 12;
/// It is clamped to this size, past which a probability is within 2e-7 of 0 or 1.
const LOGIT_LIMIT: i64 = 16;

/// For each row, 1 and its logits or its code; or zeros, if it lacks a cell that the model needs.
pub fn released(calc: &mut Calculator<'_>, applied: &Applied<'_>) -> Result<Matrix> {
    let Applied { output, sums, is_complete, label_units } = applied;
    let outputs = match output {
        Output::Number => label_units.codes(calc, sums)?,
        // A softmax shows only the gaps between its logits, so no more than those may leave.
        Output::Softmax => {
            Sums { values: &behind_greatest(calc, &sums.values)? * -1, ..*sums }.clamped(calc, LOGIT, LOGIT_LIMIT)?
        }
        _ => sums.clamped(calc, LOGIT, LOGIT_LIMIT)?,
    };
    Ok(Matrix::beside([is_complete, &calc.multiply(&is_complete.spread_over(&outputs), &outputs)?]))
}

impl GivenModel {
    /// Reads the result of a `score` job: for each row of its upload, in their order, the prediction if there is one.
    /// A regression's is a code of the label.
    pub fn predictions(&self, layout: &Layout, result: &JobResult) -> Result<Vec<Option<Reply>>> {
        let (output, width) = (self.output(), 1 + layout.label.feature_count());
        let reply = |words: &[i64]| match words {
            _ if words.len() != width => Err(NO_MODEL),
            [0, ..] => Ok(None),
            [1, code] if output == Output::Number && (PREDICTED_CODE.min..=PREDICTED_CODE.max).contains(code) => {
                Ok(Some(Reply::Number(*code as f64)))
            }
            [1, logits @ ..] if logits.iter().all(|logit| logit.unsigned_abs() <= (LOGIT_LIMIT as u64) << LOGIT) => {
                Ok(Some(output.reply(&Vec::from_iter(logits.iter().map(|&logit| to_float(logit, LOGIT))))))
            }
            _ => Err(NO_MODEL),
        };
        result[Part::Predictions].chunks(width).map(reply).collect()
    }
}
