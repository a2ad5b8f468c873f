//! The sums from which a survival model's scores follow, and how a recipient reads them.
//!
//! In their order: the censored rows and the events, the sums over pairs, the life table's cells, and its positions.

use serde::{Deserialize, Serialize};

use super::calibration::{HorizonScores, calibration};
use super::concordance::concordance;
use super::endpoint::Survival;
use super::follow_up::FollowUp;
use super::hazards::Hazards;
use super::life_table::{Grid, LifeTable, ROW};
use super::pairs::{Pairs, ROW_OF_PAIRS};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::Matrix;
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;
use crate::statistics::figure::Sum;
use crate::statistics::units::Table;
use crate::{Figure, Holdout, Layout, MIN_ROWS, Program, Result};

// The shares of the scores' rho.
const OF_OUTCOMES: f64 = 0.07;
const OF_PAIRS: f64 = 0.42;
const OF_CELLS: f64 = 0.45;
const OF_POSITIONS: f64 = 1.0 - OF_OUTCOMES - OF_PAIRS - OF_CELLS;

/// How a survival model did on the holdout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurvivalScores {
    /// The rows that had the event.
    pub events: u64,
    /// Harrell's concordance, if any two rows can be compared.
    pub concordance: Option<Figure>,
    /// The calibration at each horizon, unless the noise drowns it.
    pub horizons: Vec<HorizonScores>,
}

fn sums_of_pairs(is_noisy: bool) -> usize {
    if is_noisy { 2 } else { 5 }
}

pub fn table(survival: &Survival, is_noisy: bool) -> Table {
    let grid = Grid::new(survival, is_noisy);
    // A row leaves one cell of a table of counts, and enters another. Split between two, it moves them less.
    let count = |share: f64| libm::sqrt(2.0 / share);
    // Each of a row's pairs may turn from agreeing to disagreeing, which moves the two sums more than any other change.
    let pairs = 2.0 * f64::from(1 << ROW_OF_PAIRS) / libm::sqrt(OF_PAIRS);
    // A row moves by a band's width within it, or by half the width of each of two.
    let positions = grid.edges.windows(2).map(|ends| (ends[1] - ends[0]) as f64 / libm::sqrt(OF_POSITIONS));
    let sensitivities = [
        vec![count(OF_OUTCOMES); 2],
        vec![pairs; sums_of_pairs(is_noisy)],
        vec![count(OF_CELLS) * f64::from(1 << ROW); grid.bands() * grid.cells()],
        positions.collect(),
    ];
    Table { disclosure: Disclosure::Scores, sensitivities: sensitivities.concat() }
}

/// Sums over the holdout's rows so far.
#[derive(Serialize, Deserialize)]
pub struct SurvivalSums {
    outcomes: Matrix,
    pairs: Pairs,
    life_table: LifeTable,
}

impl SurvivalSums {
    /// `None` unless it is a survival job.
    pub fn new(program: &Program) -> Option<Self> {
        let life_table = LifeTable::new(&Grid::new(program.settings.survival.as_ref()?, program.noise.is_some()));
        Some(Self { outcomes: Matrix::zeros(1, 2), pairs: Pairs::default(), life_table })
    }

    /// Adds the holdout's next block, whose first `used` rows are real.
    pub fn add(
        &mut self,
        calc: &mut Calculator<'_>,
        program: &Program,
        survival: &Survival,
        (rows, used): (&FollowUp, usize),
        hazards: &Hazards,
    ) -> Result<()> {
        self.outcomes = &self.outcomes + &Matrix::beside([&(&rows.labelled - &rows.event), &rows.event]).column_sums();
        if let Some(groups) = &program.pair_groups {
            self.pairs.add(calc, groups, (rows, used), &hazards.scores)?;
        }
        self.life_table.add(calc, &Grid::new(survival, program.noise.is_some()), rows, hazards)
    }

    /// The sums as they may leave. Without noise, those of a few rows would show their labels, and become zeros.
    pub fn released(
        &self,
        calc: &mut Calculator<'_>,
        survival: &Survival,
        noise: Option<&Noise<'_>>,
    ) -> Result<Matrix> {
        let LifeTable { cells, positions } = &self.life_table;
        let with_pairs = |pairs: Matrix| Matrix::chained([&self.outcomes, &pairs, cells, positions]);
        if let Some(noise) = noise {
            let sums = with_pairs(self.pairs.in_rows.clone());
            return Ok(table(survival, true).with_noise(&sums, noise));
        }
        let (sums, [are_many]) =
            (with_pairs(self.pairs.exact()), calc.at_least(&self.outcomes.sum(), [MIN_ROWS as i64])?);
        calc.multiply(&are_many.spread_over(&sums), &sums)
    }
}

/// Reads the words that left, with the model's `biases`. `None` if the holdout has too few labels to score.
pub fn read(
    survival: &Survival,
    layout: &Layout,
    epsilon: Option<f64>,
    words: &[i64],
    biases: &[f64],
) -> Option<Holdout> {
    let (is_noisy, grid) = (epsilon.is_some(), Grid::new(survival, epsilon.is_some()));
    let sums = table(survival, is_noisy).read(words, layout, epsilon);
    let (&[censored, events], rest) = sums.split_first_chunk()?;
    let (pairs, rest) = rest.split_at_checked(sums_of_pairs(is_noisy))?;
    let (cells, positions) = rest.split_at_checked(grid.bands() * grid.cells())?;
    let rows = Some(Sum::total([censored, events])).filter(|rows| rows.stands_out())?;
    let in_rows = |cell: &Sum| Sum { value: cell.value / f64::from(1 << ROW), noise: cell.noise / f64::from(1 << ROW) };
    let scores = SurvivalScores {
        events: events.count().value.min(rows.count().value) as u64,
        concordance: concordance(pairs, events.value),
        horizons: calibration(survival, &grid, biases, &Vec::from_iter(cells.iter().map(in_rows)), positions),
    };
    Some(Holdout { rows: rows.count().value as u64, survival: Some(scores), ..Holdout::default() })
}
