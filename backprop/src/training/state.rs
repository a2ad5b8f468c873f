//! What lasts from one task of a job to the next, and what each task does to it.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::result::{JobResult, Part};
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{Arithmetic, RecordName, TrainingArithmetic, records};
use crate::fixed::Matrix;
use crate::fixed::seeded::{Purpose, Stream};
use crate::job::schedule::Task;
use crate::network::layers::{Inputs, Pass, initial_parameters, split_parameters, working_parameters};
use crate::network::loss::{Comparison, Labels, compare_with_labels};
use crate::network::optimizer::Parameters;
use crate::network::scores::{Totals, confusion};
use crate::prepare::features::Features;
use crate::prepare::merge::Merger;
use crate::prepare::open::open_chunk;
use crate::prepare::standardise::{Moments, Standardiser};
use crate::{CHUNK_ROWS, Error, MIN_ROWS, MIN_STEPS, Program, Result};

/// Everything that lasts from one task to the next.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub tasks_done: usize,
    pub stopped: bool,
    faults: Matrix,
    false_join: Matrix,
    moments: Moments,
    standardiser: Option<Standardiser>,
    parameters: Parameters,
    training: Totals,
    holdout: Totals,
    confusion: Matrix,
    history: Matrix,
    #[serde(skip)]
    merger: Merger,
}

fn block_name(block: usize) -> String {
    format!("block/{block}")
}

fn inputs(program: &Program, block: usize) -> Inputs {
    Inputs { block, rows: program.split.positions(block).len() }
}

impl State {
    pub fn new(program: &Program, arithmetic: &mut dyn Arithmetic) -> Self {
        let Program { layout, settings, .. } = program;
        let master = initial_parameters(&settings.layers(layout), settings.seed);
        Self {
            tasks_done: 0,
            stopped: false,
            faults: Matrix::zeros(1, 1),
            false_join: Matrix::zeros(1, 1),
            moments: Moments::new(layout),
            standardiser: None,
            parameters: Parameters::new(Calculator::new(arithmetic, Rounding::Nearest).public(master)),
            training: Totals::default(),
            holdout: Totals::default(),
            confusion: Matrix::zeros(1, layout.classes().pow(2)),
            history: Matrix::zeros(1, 0),
            merger: Merger::default(),
        }
    }

    fn standardiser(&self) -> Result<&Standardiser> {
        self.standardiser.as_ref().ok_or(Error::Malformed("checkpoint"))
    }

    /// The epochs that have ended.
    pub fn epochs_done(&self) -> u32 {
        (self.history.columns() / (2 * Totals::WORDS)) as u32
    }

    /// This party's words of the result, once the last task is done.
    pub fn result(&self, program: &Program) -> Result<JobResult> {
        let (Standardiser { scale, offset, .. }, inputs) = (self.standardiser()?, program.layout.feature_count());
        Ok(JobResult::new(|part| match part {
            Part::InputScales => &scale.words()[..inputs],
            Part::LabelScale => &scale.words()[inputs..],
            Part::InputOffsets => &offset.words()[..inputs],
            Part::LabelOffset => &offset.words()[inputs..],
            Part::Weights => self.parameters.master.words(),
            Part::Confusion => self.confusion.words(),
            Part::Epochs => self.history.words(),
        }))
    }

    /// Does the next task. If the data fail one of its checks, it returns the reason to refuse the job.
    pub fn perform(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        task: Task,
    ) -> Result<Option<Error>> {
        let Program { layout, settings, split, join } = program;
        let mut refusal = None;
        match task {
            Task::Open { upload, chunk } => {
                self.faults = &self.faults + &open_chunk(arithmetic, program, upload, chunk)?;
                if (chunk + 1) * CHUNK_ROWS >= join.uploads()[upload].shape.rows {
                    let is_invalid = Calculator::new(arithmetic, Rounding::Nearest).reveal_positive(&self.faults)?;
                    refusal = is_invalid.then_some(Error::InvalidUpload { upload });
                    self.faults = Matrix::zeros(1, 1);
                }
            }
            Task::Merge { block } => {
                let (cells, evidence) = self.merger.merge(arithmetic, program, block)?;
                self.false_join = &self.false_join + &evidence;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let features = Features::new(calc, &layout.scaled_columns(), &layout.columns(), &cells)?;
                if split.is_training(block) {
                    self.moments.add(calc, &features)?;
                }
                records::save(arithmetic, RecordName::Cells(&block_name(block)), &features)?;
            }
            Task::Measure => {
                self.merger = Merger::default();
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let labels_missing = calc.plus(&(&self.moments.labelled * -1), MIN_ROWS as i64);
                if calc.reveal_positive(&self.false_join)? {
                    refusal = Some(Error::FalseJoin);
                } else if calc.reveal_positive(&labels_missing)? {
                    refusal = Some(Error::TooFewLabels);
                } else {
                    self.standardiser = Some(self.moments.standardiser(calc, settings.balance_classes)?);
                }
            }
            Task::Pack { block } => {
                let features = records::load(arithmetic, RecordName::Cells(&block_name(block)))?;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let (values, labels) = self.standardiser()?.batch(calc, layout, features)?;
                inputs(program, block).pack(arithmetic, values, split.is_training(block))?;
                records::save(arithmetic, RecordName::Labels(&block_name(block)), &labels)?;
            }
            Task::Step { block, step } => {
                let labels = records::load(arithmetic, RecordName::Labels(&block_name(block)))?;
                let dither = Stream::new(settings.seed, Purpose::Dither, step);
                let calc = &mut Calculator::new(arithmetic, Rounding::Dithered(dither));
                let (pass, comparison) = self.forward(calc, program, block, &labels)?;
                self.training.add(calc, &labels, &comparison)?;
                let errors = labels.weigh(calc, &comparison.errors)?;
                let gradient = pass.backward(calc, errors)?;
                self.parameters.update(calc, program, step, &gradient)?;
            }
            Task::Evaluate { block } => {
                let labels = records::load(arithmetic, RecordName::Labels(&block_name(block)))?;
                let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
                let (_, comparison) = self.forward(calc, program, block, &labels)?;
                self.holdout.add(calc, &labels, &comparison)?;
                if layout.classes() > 0 {
                    self.confusion = &self.confusion + &confusion(calc, &labels, &comparison)?;
                }
            }
            Task::Close { epoch } => self.close(&mut Calculator::new(arithmetic, Rounding::Nearest), program, epoch)?,
        }
        self.tasks_done += 1;
        Ok(refusal)
    }

    fn forward(
        &self,
        calc: &mut Calculator<'_>,
        program: &Program,
        block: usize,
        labels: &Labels,
    ) -> Result<(Pass, Comparison)> {
        let Program { layout, settings, .. } = program;
        let layers = split_parameters(&working_parameters(calc, &self.parameters.master)?, &settings.layers(layout));
        let name = format!("task/{}", self.tasks_done);
        let mut pass = Pass::new(name, settings.activation, inputs(program, block), layers);
        let sums = pass.forward(calc)?;
        let comparison = compare_with_labels(calc, layout, settings.loss, &sums, &labels.truth)?;
        Ok((pass, comparison))
    }

    fn close(&mut self, calc: &mut Calculator<'_>, program: &Program, epoch: u32) -> Result<()> {
        let long_enough = u64::from(epoch) * program.split.batches as u64 >= MIN_STEPS;
        self.stopped = match program.settings.stop_below {
            _ if epoch == program.split.epochs => true,
            Some(threshold) if long_enough => self.training.reveal_below(calc, threshold)?,
            _ => false,
        };
        let many = self.holdout.are_many(calc)?;
        let [training, holdout] = [&mut self.training, &mut self.holdout].map(|totals| take(totals).into_row());
        let holdout = calc.multiply(&many.spread_over(&holdout), &holdout)?;
        self.history = Matrix::chained([&self.history, &training, &holdout]);
        if self.stopped {
            self.confusion = calc.multiply(&many.spread_over(&self.confusion), &self.confusion)?;
            // The model leaves as the holdout measured it. The master's finer bits would only say more about the rows.
            self.parameters = Parameters::new(working_parameters(calc, &self.parameters.master)?);
        } else {
            self.confusion = self.confusion.zeroed();
        }
        Ok(())
    }
}
