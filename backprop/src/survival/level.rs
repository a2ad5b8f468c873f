//! With noise: setting the level of all hazards right after training.
//!
//! Clipping shortens the gradients of events more than the others, so the trained hazards are too low. One more pass
//! over the training rows compares their events with those that the model expects, and all biases move by the
//! logarithm of the ratio. A row is followed only until one event is expected of it, which bounds its part in both
//! sums and leaves their means equal under a true model.

use serde::{Deserialize, Serialize};

use super::endpoint::Survival;
use super::follow_up::Exposure;
use super::hazards::Hazards;
use crate::Result;
use crate::arithmetic::calculator::{Calculator, Clamped};
use crate::fixed::formats::MASTER;
use crate::fixed::{Matrix, Range};
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;

/// The fraction bits of an event.
const EVENT: u32 = 14;
/// Those of a logarithm.
const LOG: u32 = 5;

/// The events up to the last horizon, and those that the model expects.
#[derive(Serialize, Deserialize)]
pub struct Level {
    pub(super) sums: Matrix,
}

impl Default for Level {
    fn default() -> Self {
        Self { sums: Matrix::zeros(1, 2) }
    }
}

impl Level {
    /// A row moves each of the two sums by at most one event.
    pub fn sensitivities() -> Vec<f64> {
        vec![std::f64::consts::SQRT_2 * f64::from(1 << EVENT); 2]
    }

    pub fn add(
        &mut self,
        calc: &mut Calculator<'_>,
        survival: &Survival,
        hazards: &Hazards,
        exposure: &Exposure,
    ) -> Result<()> {
        let intervals = 0..survival.widths_to_last_horizon().len();
        let expected = hazards.expected(calc, &exposure.at_risk.pick_columns(intervals.clone()), EVENT)?.row_sums();
        let Clamped { value, inside } = calc.round_with_slope(&expected, 0, Range::new(-1, 1 << EVENT))?;
        let events = calc.multiply(&inside, &exposure.events.pick_columns(intervals).row_sums().within(Range::BIT))?;
        self.sums = &self.sums + &Matrix::beside([&(&events * (1 << EVENT)), &value]).column_sums();
        Ok(())
    }

    /// What to add to each bias as the optimiser holds it.
    pub fn correction(&self, calc: &mut Calculator<'_>, noise: &Noise<'_>) -> Result<Matrix> {
        // Both sums start from the size of the noise, so that a few events correct little.
        let least = (noise.plan.deviation(Disclosure::Level, 0) as i64).max(1 << EVENT);
        let sums = calc.plus(&noise.add(Disclosure::Level, &[&self.sums]), least);
        let start_of = |step: i64| (least as f64 * libm::exp(libm::ldexp(step as f64 - 0.5, -(LOG as i32)))) as i64;
        let thresholds: Vec<i64> = (1..).map(start_of).take_while(|&start| start <= sums.range().max).collect();
        let logarithms = calc.staircase(&sums, &thresholds, &Vec::from_iter(0..=thresholds.len() as i64))?;
        Ok(&(&logarithms.pick_columns([0]) - &logarithms.pick_columns([1])) * (1 << (MASTER.fraction - LOG)))
    }
}
