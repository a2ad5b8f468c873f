//! The scores of a job as they are gathered, and as they may leave.

use std::mem::take;

use serde::{Deserialize, Serialize};

use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::NOISY_COUNT;
use crate::fixed::{Matrix, Range};
use crate::network::layers::Sums;
use crate::network::loss::{Comparison, Labels};
use crate::network::scores::{Totals, confusion, risk_cells, risk_counts, risk_edges};
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;
use crate::{Program, Result};

/// The public fields but the first become the parts of the result of the same names.
#[derive(Serialize, Deserialize)]
pub struct Scoring {
    pub training: Totals,
    holdout: Totals,
    pub confusion: Matrix,
    pub risks: Matrix,
    pub training_rows: Matrix,
    pub squared_error: Matrix,
    pub epochs: Matrix,
}

impl Scoring {
    pub fn new(Program { layout, noise, .. }: &Program) -> Self {
        Self {
            training: Totals::default(),
            holdout: Totals::default(),
            confusion: Matrix::zeros(1, layout.classes().pow(2)),
            risks: Matrix::zeros(1, risk_cells(layout.classes(), noise.is_some())),
            training_rows: Matrix::zeros(1, 0),
            squared_error: Matrix::zeros(1, 0),
            epochs: Matrix::zeros(1, 0),
        }
    }

    /// Adds a block of the holdout. With the last layer's `sums`, its rows are also counted by class and risk.
    pub fn add_holdout(
        &mut self,
        calc: &mut Calculator<'_>,
        Program { layout, noise, .. }: &Program,
        labels: &Labels,
        mut comparison: Comparison,
        sums: Option<&Sums>,
    ) -> Result<()> {
        if let Some(noise) = noise {
            comparison.losses = calc.clamp(&comparison.losses, Range::new(0, noise.loss_limit))?;
        }
        self.holdout.add(calc, labels, &comparison)?;
        if sums.is_some() && layout.classes() > 0 {
            self.confusion = &self.confusion + &confusion(calc, labels, &comparison)?;
        }
        if let Some(sums) = sums.filter(|_| layout.classes() == 2) {
            self.risks = &self.risks + &risk_counts(calc, labels, sums, &risk_edges(noise.is_some()))?;
        }
        Ok(())
    }

    /// Records an exact job's epoch. The scores of a holdout with few labels would show them, and become zeros.
    pub fn close_epoch(&mut self, calc: &mut Calculator<'_>, is_last: bool) -> Result<()> {
        let many = self.holdout.are_many(calc)?;
        let mut if_many = |scores: &Matrix| calc.multiply(&many.spread_over(scores), scores);
        let [training, holdout] = [&mut self.training, &mut self.holdout].map(|totals| take(totals).into_row());
        self.epochs = Matrix::chained([&self.epochs, &training, &if_many(&holdout)?]);
        for counts in [&mut self.confusion, &mut self.risks] {
            *counts = if is_last { if_many(counts)? } else { counts.zeroed() };
        }
        Ok(())
    }

    /// Turns a noisy job's sums into what may leave.
    pub fn add_noise(&mut self, program: &Program, noise: &Noise<'_>, labelled_rows: &Matrix) {
        let counts = |rows: &Matrix| rows * (1 << NOISY_COUNT);
        self.training_rows = noise.add(Disclosure::TrainingRows, &[&counts(labelled_rows)]);
        self.risks = noise.add(Disclosure::Risks, &[&counts(&self.risks)]);
        match program.layout.classes() {
            0 => self.squared_error = noise.add(Disclosure::Totals, &[&counts(&self.holdout.rows), &self.holdout.loss]),
            _ => self.confusion = noise.add(Disclosure::Totals, &[&counts(&self.confusion)]),
        }
    }
}
