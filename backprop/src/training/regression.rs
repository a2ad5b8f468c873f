//! The tasks of a job that Newton's method fits. Its batches are stored as shares, and not packed.

use serde::{Deserialize, Serialize};

use super::preparation::{Preparation, load_truth};
use super::result::{JobResult, Part};
use super::run::JobState;
use super::scoring::Scoring;
use crate::arithmetic::TrainingArithmetic;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::fixed::Matrix;
use crate::fixed::formats::LOSS;
use crate::job::schedule::Task;
use crate::network::layers::Sums;
use crate::network::loss::{Labels, Marks, compare_with_labels};
use crate::network::scores::Totals;
use crate::privacy::noise::Noise;
use crate::regression::formats::{CURVATURE, VALUE};
use crate::regression::newton::{Newton, Problem};
use crate::{Error, Layout, Loss, Program, Result};

/// Everything that lasts from one task to the next.
#[derive(Serialize, Deserialize)]
pub(crate) struct Regression {
    tasks_done: usize,
    last_epoch: Option<u32>,
    preparation: Preparation,
    newton: Newton,
    scoring: Scoring,
}

impl JobState for Regression {
    fn start(program: &Program, _: &mut dyn TrainingArithmetic) -> Self {
        let (preparation, scoring) = (Preparation::new(program), Scoring::new(program));
        Self { tasks_done: 0, last_epoch: None, preparation, newton: Newton::new(&program.layout), scoring }
    }

    fn tasks_done(&self) -> usize {
        self.tasks_done
    }

    fn ended_in_epoch(&self) -> Option<u32> {
        self.last_epoch
    }

    fn result(&self, program: &Program, holds_constants: bool) -> Result<JobResult> {
        let (standardiser, weights, evidence) =
            (self.preparation.standardiser()?, self.newton.parameters(), self.newton.evidence());
        Ok(JobResult::new(program, holds_constants, |part| match part {
            Part::Weights => weights.words(),
            Part::Evidence => evidence.words(),
            _ => self.scoring.part(program, standardiser, part),
        }))
    }

    fn perform(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        _: Option<&mut Noise<'_>>,
        task: Task,
    ) -> Result<Option<Error>> {
        let (Program { layout, settings, split, .. }, mut refusal) = (program, None);
        let problem = Problem { layout, rows: split.training_rows, l2: settings.newton_penalty(layout) };
        match task {
            Task::Open { upload, chunk } => {
                refusal = self.preparation.intake.open(program, arithmetic, upload, chunk)?
            }
            Task::Merge { block } => self.preparation.merge(program, arithmetic, block)?,
            Task::Measure => refusal = self.preparation.measure(program, arithmetic, None)?,
            Task::Pack { block } => self.preparation.store_fine(program, arithmetic, block)?,
            Task::Step { block, step } | Task::Refine { block, step } => {
                let (inputs, labels) = Preparation::load_fine(arithmetic, block)?;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let values = self.newton.add(calc, problem, &format!("task/{}", self.tasks_done), &inputs, &labels)?;
                self.scoring.training.add(totals(calc, layout, &Sums { values, fraction: VALUE.fraction }, &labels)?);
                if (step + 1).is_multiple_of(split.batches as u64) {
                    self.newton.judge(calc, problem)?;
                }
            }
            Task::Evaluate { block } | Task::Score { block } => {
                let (inputs, labels) = Preparation::load_fine(arithmetic, block)?;
                let truth = matches!(task, Task::Score { .. }).then(|| load_truth(arithmetic, block)).transpose()?;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let sums = Sums { values: self.newton.predict(calc, &inputs)?, fraction: VALUE.fraction };
                self.scoring.holdout.add(totals(calc, layout, &sums, &labels)?);
                if let Some(truth) = truth {
                    self.scoring.score(calc, program, self.preparation.standardiser()?, &sums, &truth)?;
                }
            }
            Task::Close { epoch } => {
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                self.scoring.close_epoch(calc, program, epoch == split.epochs)?;
                // The last epoch takes no step, so that its sums are those of the model.
                match epoch == split.epochs {
                    true => self.last_epoch = Some(epoch),
                    false => self.newton.step(calc, problem)?,
                }
            }
            _ => return Err(Error::Malformed("task")),
        }
        self.tasks_done += 1;
        Ok(refusal)
    }
}

/// What a block adds to the scores of an epoch.
fn totals(calc: &mut Calculator<'_>, layout: &Layout, sums: &Sums, labels: &Labels) -> Result<Totals> {
    if layout.classes() == 2 {
        return Totals::of(labels, compare_with_labels(calc, layout, Loss::CrossEntropy, sums, &labels.truth)?.marks)(
            calc,
        );
    }
    let errors: Matrix = calc.clamp(&(&sums.values - &labels.truth), VALUE.range())?;
    let squares = calc.square(&errors)?;
    Totals::of(labels, Box::new(move |calc| calc.round(&squares, CURVATURE - LOSS).map(Marks::of_losses)))(calc)
}
