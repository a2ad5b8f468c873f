//! The tasks that only a survival job has.

use super::State;
use crate::arithmetic::TrainingArithmetic;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::fixed::Matrix;
use crate::fixed::formats::MASTER;
use crate::network::scores::Totals;
use crate::privacy::noise::Noise;
use crate::survival::Survival;
use crate::survival::hazards::Hazards;
use crate::training::preparation::Batch;
use crate::{Error, Program, Result};

const NO_SURVIVAL: Error = Error::Malformed("task");

fn survival(program: &Program) -> Result<&Survival> {
    program.settings.survival.as_ref().ok_or(NO_SURVIVAL)
}

impl State {
    pub(super) fn expect_events(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        block: usize,
    ) -> Result<()> {
        let batch = Batch::load(program, arithmetic, block)?;
        let (_, exposure) = batch.follow_up.as_ref().ok_or(NO_SURVIVAL)?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let (_, scores, parameters) = self.sums(calc, program, &batch)?;
        self.level.add(calc, survival(program)?, &Hazards::new(scores, &parameters, exposure), exposure)
    }

    pub(super) fn level_hazards(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: &Noise<'_>,
    ) -> Result<()> {
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let (master, intervals) = (&self.parameters.master, survival(program)?.intervals());
        let correction = self.level.correction(calc, noise)?.pick_columns(vec![0; intervals]);
        let moved = master + &Matrix::chained([&Matrix::zeros(1, master.columns() - intervals), &correction]);
        self.parameters.master = calc.clamp(&moved, MASTER.range())?;
        Ok(())
    }

    pub(super) fn score_survival(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        block: usize,
    ) -> Result<()> {
        let batch = Batch::load(program, arithmetic, block)?;
        let (rows, exposure) = batch.follow_up.as_ref().ok_or(NO_SURVIVAL)?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let (_, scores, parameters) = self.sums(calc, program, &batch)?;
        let hazards = Hazards::new(scores, &parameters, exposure);
        if program.noise.is_none() {
            let comparison = hazards.compare(calc, exposure)?;
            self.scoring.holdout.add(Totals::of(&batch.labels, comparison.marks)(calc)?);
        }
        let rows = (rows, program.positions(block).len());
        self.scoring.survival.as_mut().ok_or(NO_SURVIVAL)?.add(calc, program, survival(program)?, rows, &hazards)
    }
}
