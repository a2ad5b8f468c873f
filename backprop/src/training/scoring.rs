//! The scores of a training job as they are gathered, and as they may leave.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::result::Part;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::fixed::formats::NOISY_COUNT;
use crate::network::layers::Sums;
use crate::network::readout::{LabelUnits, Readout};
use crate::network::scores::Totals;
use crate::prepare::standardise::Standardiser;
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;
use crate::statistics::sheet::{ScoreSums, Truth};
use crate::survival::scores::SurvivalSums;
use crate::{Output, Program, Result};

/// The public matrices become the parts of the result of the same names.
#[derive(Serialize, Deserialize)]
pub struct Scoring {
    pub training: Totals,
    pub holdout: Totals,
    sums: ScoreSums,
    /// A survival job has these in their place.
    pub survival: Option<SurvivalSums>,
    /// Worked out when a regression is first scored.
    label_units: Option<LabelUnits>,
    pub scores: Matrix,
    pub training_rows: Matrix,
    pub epochs: Matrix,
}

impl Scoring {
    pub fn new(program: &Program) -> Self {
        Self {
            training: Totals::default(),
            holdout: Totals::default(),
            sums: ScoreSums::new(program),
            survival: SurvivalSums::new(program),
            label_units: None,
            scores: Matrix::zeros(1, 0),
            training_rows: Matrix::zeros(1, 0),
            epochs: Matrix::zeros(1, 0),
        }
    }

    /// The words of a part of the result that is the same for every optimiser, and none for any other.
    pub fn part<'a>(
        &'a self,
        program: &Program,
        Standardiser { scale, offset, .. }: &'a Standardiser,
        part: Part,
    ) -> &'a [i64] {
        let inputs = program.layout.feature_count();
        match part {
            Part::InputScales => &scale.words()[..inputs],
            Part::LabelScale => &scale.words()[inputs..],
            Part::InputOffsets => &offset.words()[..inputs],
            Part::LabelOffset => &offset.words()[inputs..],
            Part::Scores => self.scores.words(),
            Part::TrainingRows => self.training_rows.words(),
            Part::Epochs => self.epochs.words(),
            Part::Weights | Part::Evidence | Part::Cohort | Part::Predictions => &[],
        }
    }

    /// Adds a block of the holdout to the scores of a model that may be the last, from its last layer's sums.
    pub fn score(
        &mut self,
        calc: &mut Calculator<'_>,
        program: &Program,
        Standardiser { scale, offset, .. }: &Standardiser,
        sums: &Sums,
        truth: &Truth,
    ) -> Result<()> {
        let readout = match Output::trained(&program.layout, program.settings.loss) {
            Output::Number => {
                let [scale, offset] = [scale, offset].map(|all| all.pick_columns([all.columns() - 1]));
                let units = self.label_units.take().map_or_else(|| LabelUnits::undoing(calc, &scale, &offset), Ok)?;
                Readout::Codes(self.label_units.insert(units).codes(calc, sums)?)
            }
            output => Readout::of_classes(calc, output, sums)?,
        };
        self.sums.add(calc, program, &readout, truth)
    }

    /// Records an exact job's epoch. The scores of a holdout with few labels would show them, and become zeros.
    pub fn close_epoch(&mut self, calc: &mut Calculator<'_>, program: &Program, is_last: bool) -> Result<()> {
        if program.scores_training_rows() {
            self.holdout = Totals::default();
        }
        let many = self.holdout.are_many(calc)?;
        let [training, holdout] = [&mut self.training, &mut self.holdout].map(|totals| take(totals).into_row());
        self.epochs =
            Matrix::chained([&self.epochs, &training, &calc.multiply(&many.spread_over(&holdout), &holdout)?]);
        if is_last {
            self.scores = self.released(calc, program, None)?;
        }
        (self.sums, self.survival) = (ScoreSums::new(program), SurvivalSums::new(program));
        Ok(())
    }

    /// Turns a noisy job's sums into what may leave.
    pub fn add_noise(
        &mut self,
        calc: &mut Calculator<'_>,
        program: &Program,
        noise: &Noise<'_>,
        labelled_rows: &Matrix,
    ) -> Result<()> {
        self.training_rows = noise.add(Disclosure::TrainingRows, &[&(labelled_rows * (1 << NOISY_COUNT))]);
        self.scores = self.released(calc, program, Some(noise))?;
        Ok(())
    }

    fn released(&self, calc: &mut Calculator<'_>, program: &Program, noise: Option<&Noise<'_>>) -> Result<Matrix> {
        match self.survival.as_ref().zip(program.settings.survival.as_ref()) {
            Some((sums, survival)) => sums.released(calc, survival, noise),
            None => self.sums.released(calc, program, noise),
        }
    }
}
