//! The penalty on squared weights.
//!
//! The default is about as strong as the pull of pure chance, which grows with the root of the rows and of the columns.
//! After each epoch it is eased by how much of the label the network explains, so that it holds back a network that
//! has little to learn, and leaves alone one that has much.

use serde::{Deserialize, Serialize};

use super::scores::Totals;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::fixed::formats::{GRADIENT, LOSS, WEIGHT, to_fixed, to_float};
use crate::{Program, Result};

/// A stronger pull on one batch would only make the weights swing about zero.
const STRONGEST: f64 = 256.0;
/// The default for 1,000 rows of 20 columns.
const DEFAULT: f64 = 13.0;
/// Past this many rows the default grows no more, since they support weak effects that it would remove.
const MOST_ROWS: usize = 2000;
/// The fraction bits of the share of the loss that remains.
const UNEXPLAINED: u32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Penalty {
    /// The mean loss of a model without inputs. That of a standardised label is about 1.
    pub base_loss: Matrix,
    /// What the default has been eased to. It is secret, as the loss is.
    eased: Option<Matrix>,
}

/// The factor between a weight and its part in one batch's gradient, for a share of the full penalty.
fn factor(Program { layout, settings, split, noise, .. }: &Program, share: f64) -> i64 {
    let default = || {
        let size = libm::sqrt(split.training_rows.min(MOST_ROWS) as f64 / 1000.0 * layout.inputs.len() as f64 / 20.0);
        // Balancing only ever weighs rows down.
        DEFAULT * size * if settings.balance_classes { 0.5 } else { 1.0 }
    };
    let l2 = settings.l2.unwrap_or_else(|| if settings.has_linear_path(layout) { default() } else { 0.0 });
    let unit = noise.as_ref().map_or(1.0, |noise| noise.clip_norm);
    to_fixed((share * l2 / unit / split.batches as f64).min(STRONGEST), GRADIENT - WEIGHT.fraction)
}

impl Penalty {
    pub fn new(calc: &Calculator<'_>) -> Self {
        Self { base_loss: calc.public(Matrix::zeros(1, 1).filled(1 << LOSS)), eased: None }
    }

    /// What it adds to one batch's gradient. Biases go free.
    pub fn gradient(
        &self,
        calc: &mut Calculator<'_>,
        program: &Program,
        layers: &[(Matrix, Matrix)],
    ) -> Result<Matrix> {
        let weights = layers.iter().flat_map(|(weights, biases)| [weights.clone(), biases.zeroed()]);
        let weights = Matrix::chained(&Vec::from_iter(weights));
        match &self.eased {
            None => Ok(&weights * factor(program, 1.0)),
            Some(eased) => calc.multiply(&eased.spread_over(&weights), &weights),
        }
    }

    /// Eases the default after an exact job's epoch.
    pub fn ease(&mut self, calc: &mut Calculator<'_>, program: &Program, training: &Totals) -> Result<()> {
        let Program { layout, settings, .. } = program;
        // A survival model's loss has no zero from which to measure what is explained.
        if settings.l2.is_some() || settings.survival.is_some() || !settings.has_linear_path(layout) {
            return Ok(());
        }
        let (loss, base) = (calc.raise_to(&training.loss, 0)?, calc.multiply(&self.base_loss, &training.rows)?);
        let unexplained = calc.divide(&(&loss * (1 << UNEXPLAINED)), &base, UNEXPLAINED)?;
        let eased = |unexplained: i64| factor(program, to_float((unexplained + 1).pow(2), 2 * UNEXPLAINED));
        let [eased] = calc.apply(&unexplained, [&eased])?;
        self.eased = Some(eased);
        Ok(())
    }
}
