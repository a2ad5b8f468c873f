//! The tasks that lead from joined cells to packed batches.

use serde::{Deserialize, Serialize};

use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::fixed::Matrix;
use crate::fixed::formats::{INPUT, TARGET};
use crate::network::layers::Inputs;
use crate::network::loss::Labels;
use crate::prepare::features::Features;
use crate::prepare::intake::{Intake, Joined, reveal_positive};
use crate::prepare::noisy_scaling::NoisyMeans;
use crate::prepare::standardise::{Moments, Standardiser};
use crate::privacy::clipping::squared_norms;
use crate::privacy::noise::Noise;
use crate::regression::formats::VALUE;
use crate::statistics::sheet::Truth;
use crate::survival::follow_up::{Exposure, FollowUp};
use crate::{Error, MIN_ROWS, Program, Result};

const OUT_OF_ORDER: Error = Error::Malformed("checkpoint");

/// A block that is ready for the network.
pub struct Batch {
    pub inputs: Inputs,
    pub labels: Labels,
    /// For clipping: each row's squared norm.
    pub input_norms: Option<Matrix>,
    /// The labels of a survival job.
    pub follow_up: Option<(FollowUp, Exposure)>,
}

impl Batch {
    pub fn load(program: &Program, store: &mut dyn TrainingArithmetic, block: usize) -> Result<Self> {
        let (labels, input_norms) = records::load(store, RecordName::Labels(&block_name(block)))?;
        let load = |_| records::load(store, RecordName::Labels(&truth_name(block)));
        let follow_up = program.settings.survival.as_ref().map(load).transpose()?;
        Ok(Self { inputs: inputs(program, block), labels, input_norms, follow_up })
    }
}

fn block_name(block: usize) -> String {
    format!("block/{block}")
}

fn truth_name(block: usize) -> String {
    format!("truth/{block}")
}

/// The labels of a block of the holdout, as they are scored.
pub fn load_truth(store: &mut dyn TrainingArithmetic, block: usize) -> Result<Truth> {
    records::load(store, RecordName::Labels(&truth_name(block)))
}

fn inputs(program: &Program, block: usize) -> Inputs {
    Inputs { block, rows: program.rows_in(block) }
}

/// What has been found out about the table so far.
#[derive(Serialize, Deserialize)]
pub struct Preparation {
    pub intake: Intake,
    moments: Moments,
    noisy_means: Option<NoisyMeans>,
    standardiser: Option<Standardiser>,
}

impl Preparation {
    pub fn new(program: &Program) -> Self {
        Self {
            intake: Intake::new(program),
            moments: Moments::new(&program.layout),
            noisy_means: None,
            standardiser: None,
        }
    }

    pub fn standardiser(&self) -> Result<&Standardiser> {
        self.standardiser.as_ref().ok_or(OUT_OF_ORDER)
    }

    /// The exact number of training rows that have a label.
    pub fn labelled_rows(&self) -> &Matrix {
        &self.moments.labelled
    }

    /// The exact number of training rows of each class.
    pub fn classes(&self) -> &Matrix {
        &self.moments.classes
    }

    pub fn merge(&mut self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<()> {
        let Program { layout, split, noise, .. } = program;
        let Joined { mut cells, given } = self.intake.join(program, arithmetic, block)?;
        if let Some(survival) = &program.settings.survival {
            let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
            let rows = FollowUp::take_from(calc, survival, &mut cells)?;
            let exposure = rows.exposure(calc, &survival.interval_ends())?;
            records::save(arithmetic, RecordName::Labels(&truth_name(block)), &(rows, exposure))?;
        } else if !split.is_training(block) || program.scores_training_rows() {
            records::save(arithmetic, RecordName::Labels(&truth_name(block)), &Truth::new(program, &given))?;
        }
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let columns = [layout.network_inputs(), vec![layout.label]].concat();
        let features = Features::new(calc, &layout.scaled_columns(), &columns, &cells)?;
        match (split.is_training(block), noise) {
            (true, None) => self.moments.add(calc, &features)?,
            (true, Some(_)) => self.moments.add_linear(&features, program.positions(block).len()),
            (false, _) => {}
        }
        records::save(arithmetic, RecordName::Cells(&block_name(block)), &features)
    }

    pub fn measure(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&Noise<'_>>,
    ) -> Result<Option<Error>> {
        if let Some(refusal) = self.intake.check_join(program, arithmetic, noise)? {
            return Ok(Some(refusal));
        }
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        if let Some(noise) = noise {
            self.noisy_means = Some(NoisyMeans::new(calc, noise, program, &self.moments)?);
            return Ok(None);
        }
        self.standardiser = Some(self.moments.standardiser(calc, &program.layout, &program.settings)?);
        let missing = calc.plus(&(&self.moments.labelled * -1), MIN_ROWS as i64);
        Ok(reveal_positive(arithmetic, "too few labels", &missing)?.then_some(Error::TooFewLabels))
    }

    pub fn deviate(&mut self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<()> {
        let means = self.noisy_means.as_mut().ok_or(OUT_OF_ORDER)?;
        if !program.layout.scaled_columns().iter().any(|column| column.is_number()) {
            return Ok(());
        }
        let features = records::load(arithmetic, RecordName::Cells(&block_name(block)))?;
        means.add(&mut Calculator::new(arithmetic, Rounding::Nearest), &program.layout, &features)
    }

    pub fn scale(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: &Noise<'_>,
    ) -> Result<()> {
        let (means, calc) =
            (self.noisy_means.take().ok_or(OUT_OF_ORDER)?, &mut Calculator::new(arithmetic, Rounding::Nearest));
        self.standardiser = Some(means.standardiser(calc, noise, &program.layout)?);
        Ok(())
    }

    /// Stores a block as shares, in the formats of Newton's method.
    pub fn store_fine(&self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<()> {
        let features = records::load(arithmetic, RecordName::Cells(&block_name(block)))?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let batch = self.standardiser()?.batch(calc, &program.layout, features, [VALUE; 2])?;
        records::save(arithmetic, RecordName::Labels(&block_name(block)), &batch)
    }

    /// The inputs and labels of such a block.
    pub fn load_fine(store: &mut dyn TrainingArithmetic, block: usize) -> Result<(Matrix, Labels)> {
        records::load(store, RecordName::Labels(&block_name(block)))
    }

    pub fn pack(&self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<()> {
        let features = records::load(arithmetic, RecordName::Cells(&block_name(block)))?;
        let (calc, is_training) =
            (&mut Calculator::new(arithmetic, Rounding::Nearest), program.split.is_training(block));
        let (values, labels) = self.standardiser()?.batch(calc, &program.layout, features, [INPUT, TARGET])?;
        let is_clipped = is_training && program.noise.is_some();
        let input_norms = is_clipped.then(|| squared_norms(calc, &values, INPUT.fraction)).transpose()?;
        inputs(program, block).pack(arithmetic, values, is_training)?;
        records::save(arithmetic, RecordName::Labels(&block_name(block)), &(labels, input_norms))
    }
}
