//! What lasts from one task of a job to the next, and what each task does to it.

use serde::{Deserialize, Serialize};

use super::preparation::{Batch, Preparation, load_truth};
use super::result::{JobResult, Part};
use super::run::JobState;
use super::scoring::Scoring;
use crate::arithmetic::TrainingArithmetic;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::fixed::formats::{GRADIENT, LOSS, NOISY_GRADIENT};
use crate::fixed::seeded::{Purpose, Stream};
use crate::fixed::{Matrix, Range};
use crate::job::schedule::Task;
use crate::network::initial::{BaseRate, initial_parameters};
use crate::network::layers::{Pass, Sums, split_parameters, working_parameters};
use crate::network::loss::{Comparison, compare_with_labels};
use crate::network::optimizer::Parameters;
use crate::network::penalty::Penalty;
use crate::network::scores::Totals;
use crate::prepare::intake::reveal_positive;
use crate::privacy::noise::Noise;
use crate::survival::hazards::Hazards;
use crate::survival::level::Level;
use crate::{Error, MIN_STEPS, Program, Result};

mod survival;

/// The widest gradient that the optimisers take. Only noise that drowns every signal reaches it.
const GRADIENT_RANGE: Range = Range::around_zero(1 << 24);

/// Everything that lasts from one task to the next.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    tasks_done: usize,
    /// The epoch after which training ended.
    last_epoch: Option<u32>,
    preparation: Preparation,
    parameters: Parameters,
    penalty: Penalty,
    scoring: Scoring,
    level: Level,
}

impl JobState for State {
    fn start(program: &Program, arithmetic: &mut dyn TrainingArithmetic) -> Self {
        let Program { layout, settings, .. } = program;
        let calc = Calculator::new(arithmetic, Rounding::Nearest);
        let master = initial_parameters(layout, settings).padded_to(settings.parameters(layout));
        Self {
            tasks_done: 0,
            last_epoch: None,
            preparation: Preparation::new(program),
            parameters: Parameters::new(calc.public(master)),
            penalty: Penalty::new(&calc),
            scoring: Scoring::new(program),
            level: Level::default(),
        }
    }

    fn tasks_done(&self) -> usize {
        self.tasks_done
    }

    fn ended_in_epoch(&self) -> Option<u32> {
        self.last_epoch
    }

    fn result(&self, program: &Program, holds_constants: bool) -> Result<JobResult> {
        let standardiser = self.preparation.standardiser()?;
        Ok(JobResult::new(program, holds_constants, |part| match part {
            Part::Weights => self.parameters.master.words(),
            _ => self.scoring.part(program, standardiser, part),
        }))
    }

    fn perform(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&mut Noise<'_>>,
        task: Task,
    ) -> Result<Option<Error>> {
        let mut refusal = None;
        match (task, noise) {
            (Task::Open { upload, chunk }, _) => {
                refusal = self.preparation.intake.open(program, arithmetic, upload, chunk)?
            }
            (Task::Merge { block }, _) => self.preparation.merge(program, arithmetic, block)?,
            (Task::Measure, noise) => {
                refusal = self.preparation.measure(program, arithmetic, noise.as_deref())?;
                self.start_from_base_rate(&mut Calculator::new(arithmetic, Rounding::Nearest), program)?;
            }
            (Task::Deviate { block }, _) => self.preparation.deviate(program, arithmetic, block)?,
            (Task::Scale, Some(noise)) => self.preparation.scale(program, arithmetic, noise)?,
            (Task::Pack { block }, _) => self.preparation.pack(program, arithmetic, block)?,
            (Task::Step { block, step }, noise) => self.step(program, arithmetic, noise, block, step)?,
            (Task::Expect { block }, _) => self.expect_events(program, arithmetic, block)?,
            (Task::Level, Some(noise)) => self.level_hazards(program, arithmetic, noise)?,
            (Task::Score { block }, _) if program.settings.survival.is_some() => {
                self.score_survival(program, arithmetic, block)?
            }
            (Task::Evaluate { block } | Task::Score { block }, _) => {
                let batch = Batch::load(program, arithmetic, block)?;
                let truth = matches!(task, Task::Score { .. }).then(|| load_truth(arithmetic, block)).transpose()?;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let (_, sums, comparison) = self.forward(calc, program, &batch)?;
                if program.noise.is_none() {
                    self.scoring.holdout.add(Totals::of(&batch.labels, comparison.marks)(calc)?);
                }
                if let Some(truth) = truth {
                    self.scoring.score(calc, program, self.preparation.standardiser()?, &sums, &truth)?;
                }
            }
            (Task::Refine { .. }, _) => return Err(Error::Malformed("task")),
            (Task::Close { epoch }, None) => self.close(program, arithmetic, epoch)?,
            (Task::Finish, Some(noise)) => {
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                self.scoring.add_noise(calc, program, noise, self.preparation.labelled_rows())?;
                self.finish(calc, program.split.epochs)?;
            }
            (Task::Scale | Task::Level | Task::Finish, None) | (Task::Close { .. }, Some(_)) => {
                return Err(Error::Malformed("task"));
            }
        }
        self.tasks_done += 1;
        Ok(refusal)
    }
}

impl State {
    /// Starts the output at the classes' odds, so that the first steps do not bend the weights to learn those.
    fn start_from_base_rate(&mut self, calc: &mut Calculator<'_>, program: &Program) -> Result<()> {
        let Program { layout, settings, .. } = program;
        if layout.classes() == 2 && settings.has_linear_path(layout) && !settings.balance_classes {
            let BaseRate { log_odds, loss } = BaseRate::new(calc, self.preparation.classes(), LOSS)?;
            let master = &self.parameters.master;
            self.parameters.master = Matrix::chained([&master.pick_columns(0..master.columns() - 1), &log_odds]);
            self.penalty.base_loss = loss;
        }
        Ok(())
    }

    /// A batch's way to the last layer's sums, and all the parameters as they were used.
    fn sums(&self, calc: &mut Calculator<'_>, program: &Program, batch: &Batch) -> Result<(Pass, Sums, Matrix)> {
        let Program { layout, settings, .. } = program;
        let parameters = working_parameters(calc, &self.parameters.master)?;
        let layers = split_parameters(&parameters, &settings.layers(layout));
        let mut pass = Pass::new(format!("task/{}", self.tasks_done), settings.activation, batch.inputs, layers);
        let sums = pass.forward(calc)?;
        Ok((pass, sums, parameters))
    }

    fn forward(&self, calc: &mut Calculator<'_>, program: &Program, batch: &Batch) -> Result<(Pass, Sums, Comparison)> {
        let Program { layout, settings, .. } = program;
        let (pass, sums, parameters) = self.sums(calc, program, batch)?;
        if let Some((_, exposure)) = &batch.follow_up {
            let hazards = Hazards::new(sums, &parameters, exposure);
            let comparison = hazards.compare(calc, exposure)?;
            return Ok((pass, hazards.scores, comparison));
        }
        let comparison = compare_with_labels(calc, layout, settings.loss, &sums, &batch.labels.truth)?;
        Ok((pass, sums, comparison))
    }

    fn step(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&mut Noise<'_>>,
        block: usize,
        step: u64,
    ) -> Result<()> {
        let (Program { layout, settings, split, .. }, batch) = (program, Batch::load(program, arithmetic, block)?);
        let dither = Stream::new(program.dither_seed(), Purpose::Dither, step);
        let calc = &mut Calculator::new(arithmetic, Rounding::Dithered(dither));
        let (pass, _, comparison) = self.forward(calc, program, &batch)?;
        let errors = batch.labels.weigh(calc, &comparison.errors)?;
        let penalty = self.penalty.gradient(calc, program, pass.layers())?;
        let optimizer = settings.optimizer_for(layout);
        let penalised = |gradient: Matrix| &gradient + &penalty.padded_to(gradient.columns());
        let Some(noise) = noise else {
            let totals = Totals::of(&batch.labels, comparison.marks);
            let (totals, gradient) = calc.alongside(totals, |calc| pass.backward(calc, errors))?;
            self.scoring.training.add(totals);
            let rate = settings.initial_rate(layout);
            return self.parameters.update(calc, (optimizer, rate), split, step, |_| Ok(penalised(gradient)));
        };
        let input_norms = batch.input_norms.ok_or(Error::Malformed("stored record"))?;
        self.parameters.update(calc, (optimizer, noise.plan.rate), split, step, |calc| {
            let clipped = pass.backward_clipped(calc, errors, input_norms, noise.plan.clip_norm)?;
            let noisy = noise.add_to_gradient(step, &clipped);
            calc.round_into(&noisy, NOISY_GRADIENT - GRADIENT, GRADIENT_RANGE).map(penalised)
        })
    }

    fn close(&mut self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, epoch: u32) -> Result<()> {
        let long_enough = u64::from(epoch) * program.split.batches as u64 >= MIN_STEPS;
        let is_last = match program.settings.stop_below {
            _ if epoch == program.split.epochs => true,
            Some(threshold) if long_enough => {
                reveal_positive(arithmetic, &format!("stop/{epoch}"), &self.scoring.training.margin_below(threshold))?
            }
            _ => false,
        };
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        self.penalty.ease(calc, program, &self.scoring.training)?;
        self.scoring.close_epoch(calc, program, is_last)?;
        if is_last { self.finish(calc, epoch) } else { Ok(()) }
    }

    /// The model leaves as the holdout measured it. The master's finer bits would only say more about the rows.
    fn finish(&mut self, calc: &mut Calculator<'_>, epoch: u32) -> Result<()> {
        self.parameters = Parameters::new(working_parameters(calc, &self.parameters.master)?);
        self.last_epoch = Some(epoch);
        Ok(())
    }
}
