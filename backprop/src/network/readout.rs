//! A network's last sums as predictions that can be scored.

use super::layers::Sums;
use super::loss::{behind_greatest, first_zeros};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{OFFSET, SCALE, to_fixed, to_float};
use crate::fixed::{Matrix, Range};
use crate::{CODE, Output, Result};

/// The fraction bits of the logit that stands for the risk of the second of two classes.
pub const RISK_LOGIT: u32 = 8;
/// That logit is clamped to this size.
pub const RISK_LOGIT_LIMIT: i64 = 64;
/// The fraction bits of the probability that stands for the risk of one of several classes.
pub const RISK_PROBABILITY: u32 = 2 * ODDS;
/// A regression's predictions reach one range of the label past each of its ends.
pub const PREDICTED_CODE: Range = Range::new(-CODE.max, 2 * CODE.max);
/// The fraction bits of a regression's output, and of the gain that makes codes of it.
pub const GAIN: u32 = 12;
pub const GAINS: Range = Range::new(0, (1 << (17 + GAIN)) - 1);

/// The fraction bits of a table's index, of a softmax's exponentials, and of their sum as an index.
const INDEX: u32 = 5;
const ODDS: u32 = 14;
const ODDS_SUM: u32 = 8;

/// What a network says of each row of a block.
pub enum Readout {
    Classes {
        /// A bit for each class, set for the likeliest.
        likeliest: Matrix,
        /// The logit of the second of two classes, or the probability of each of several.
        risks: Matrix,
    },
    /// A regression's prediction, as a code of the label.
    Codes(Matrix),
}

/// A regression's output times `gain`, plus `offset`, is a code of its label.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct LabelUnits {
    pub gain: Matrix,
    pub offset: Matrix,
}

impl LabelUnits {
    /// Undoes the standardising of a label.
    pub fn undoing(calc: &mut Calculator<'_>, scale: &Matrix, offset: &Matrix) -> Result<Self> {
        let gain = calc.divide(&calc.public(scale.filled(1 << (SCALE + GAIN))), scale, GAINS.bits())?;
        let mean = calc.multiply(offset, &gain)?;
        Ok(Self { offset: calc.round(&mean, OFFSET + GAIN)?, gain })
    }

    pub fn codes(&self, calc: &mut Calculator<'_>, sums: &Sums) -> Result<Matrix> {
        let outputs = sums.clamped(calc, GAIN, 1 << 12)?;
        let scaled = calc.multiply(&outputs, &self.gain.spread_over(&outputs))?;
        let codes = &calc.round(&scaled, 2 * GAIN)? + &self.offset.spread_over(&scaled);
        calc.clamp(&codes, PREDICTED_CODE)
    }
}

impl Sums {
    /// With these fraction bits, from `-limit` to just under `limit`.
    pub fn clamped(&self, calc: &mut Calculator<'_>, fraction: u32, limit: i64) -> Result<Matrix> {
        let limits = Range::new(-limit << fraction, (limit << fraction) - 1);
        match fraction.checked_sub(self.fraction) {
            Some(more) => calc.clamp(&(&self.values * (1 << more)), limits),
            None => self.rounded_into(calc, fraction, limits),
        }
    }
}

impl Readout {
    /// Reads the sums of a classifier.
    pub fn of_classes(calc: &mut Calculator<'_>, output: Output, sums: &Sums) -> Result<Self> {
        if output == Output::Sigmoid {
            let [second] = calc.at_least(&sums.values, [1])?;
            let risks = sums.clamped(calc, RISK_LOGIT, RISK_LOGIT_LIMIT)?;
            return Ok(Self::Classes { likeliest: Matrix::beside([&calc.not(&second), &second]), risks });
        }
        let mut behind = Sums { values: behind_greatest(calc, &sums.values)?, fraction: sums.fraction };
        let likeliest = first_zeros(calc, &behind.values)?;
        if output != Output::Softmax {
            // Sigmoids divided by their sum are the softmax of their logarithms.
            let log_sigmoid = |x| to_fixed(-libm::log1p(libm::exp(-to_float(x, INDEX))), ODDS_SUM);
            let logits = sums.clamped(calc, INDEX, 16)?;
            let [logs] = calc.apply(&logits, [&log_sigmoid])?;
            behind = Sums { values: behind_greatest(calc, &logs)?, fraction: ODDS_SUM };
        }
        let behind = behind.clamped(calc, INDEX, 16)?;
        let [odds] = calc.apply(&behind, [&|x| to_fixed(libm::exp(-to_float(x, INDEX)), ODDS)])?;
        // The greatest output contributes exactly 1.
        let total = odds.row_sums().within(Range::new(1 << ODDS, (odds.columns() as i64) << ODDS));
        let total = calc.round(&total, ODDS - ODDS_SUM)?;
        let [reciprocals] = calc.apply(&total, [&|total| to_fixed(1.0 / to_float(total, ODDS_SUM), ODDS)])?;
        Ok(Self::Classes { likeliest, risks: calc.multiply(&odds, &reciprocals.spread_over(&odds))? })
    }
}
