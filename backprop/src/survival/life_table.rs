//! The holdout's life table, in bands of the predicted risk, summed without being seen.
//!
//! In each band a row is one of the events of a period, or it leaves at a period's end. A row that is censored within
//! a period is split between the two ends around it, by how much of the period it saw. Such a part at a horizon has a
//! cell of its own, since that row was no longer followed there.

use serde::{Deserialize, Serialize};

use super::endpoint::{START, Survival, TIME_UNIT, starts, widths};
use super::follow_up::{Exposure, FollowUp};
use super::hazards::Hazards;
use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{to_fixed, to_float};
use crate::fixed::{Matrix, Range};
use crate::network::layers::Sums;
use crate::statistics::bins::bin_bits;

/// The fraction bits of a row in a cell.
pub(super) const ROW: u32 = 8;
/// Those of a row's position.
pub(super) const POSITION: u32 = 7;
/// Those of an interval's share of the time up to the last horizon.
const SHARE: u32 = 6;
/// An exact job cuts the time up to the last horizon into about so many periods.
const EXACT_PERIODS: usize = 18;

/// The public lines of the table. Each cell has noise of its own, so a noisy job has few.
///
/// A row's *position* is roughly the logarithm of its cumulative hazard by the last horizon. It is its score plus a
/// weighted mean of the biases, which takes no logarithm on shares, and which a member can undo exactly.
pub(super) struct Grid {
    /// The last code of each period. Each horizon is one.
    pub periods: Vec<i64>,
    /// For each horizon, how many periods lead up to it.
    pub horizons: Vec<usize>,
    /// The position at which each band starts, and last the one at which the highest ends.
    pub edges: Vec<i64>,
    /// Each bias's weight in a position.
    shares: Vec<i64>,
    /// The position of a row whose score and biases are 0.
    origin: i64,
}

impl Grid {
    pub fn new(survival: &Survival, is_noisy: bool) -> Self {
        let horizons = survival.horizon_codes();
        let parts = if is_noisy { 1 } else { (EXACT_PERIODS / horizons.len()).max(1) as i64 };
        let cut = |(start, width): (i64, i64)| (1..=parts).map(move |part| start + width * part / parts);
        let mut periods: Vec<i64> =
            starts(&horizons).zip(widths(&horizons)).flat_map(cut).filter(|&end| end > START).collect();
        periods.dedup();
        let horizons = horizons.iter().map(|&horizon| periods.partition_point(|&end| end <= horizon)).collect();

        let inner = if is_noisy { (-30..=6).step_by(6) } else { (-36..=12).step_by(3) };
        let edges = [-56].into_iter().chain(inner).chain([28]).map(|eighths: i64| eighths << (POSITION - 3)).collect();

        let widths = survival.widths_to_last_horizon();
        let total = widths.iter().sum::<i64>() as f64;
        let shares = widths.iter().map(|&width| to_fixed(width as f64 / total, SHARE)).collect();
        Self {
            periods,
            horizons,
            edges,
            shares,
            origin: to_fixed(libm::log(libm::ldexp(total, -(TIME_UNIT as i32))), POSITION),
        }
    }

    pub fn bands(&self) -> usize {
        self.edges.len() - 1
    }

    /// A band's cells: the events of each period, the rows that leave at the start and at each period's end, and the
    /// parts of rows that fall short of each horizon.
    pub fn cells(&self) -> usize {
        2 * self.periods.len() + 1 + self.horizons.len()
    }

    pub fn middles(&self) -> Vec<i64> {
        self.edges.windows(2).map(|ends| ends[0].midpoint(ends[1])).collect()
    }

    /// A row's position less its score.
    pub fn offset(&self, biases: &[f64]) -> f64 {
        let weighted = self.shares.iter().zip(biases).map(|(&share, bias)| to_float(share, SHARE) * bias);
        weighted.sum::<f64>() + to_float(self.origin, POSITION)
    }

    fn positions(&self, calc: &mut Calculator<'_>, Hazards { scores, biases }: &Hazards) -> Result<Matrix> {
        let weighted = biases.values.pick_columns(0..self.shares.len()).times_columns(&self.shares).sum();
        let offset = Sums { values: weighted, fraction: biases.fraction + SHARE }.rounded(calc, POSITION)?;
        let scores = scores.rounded(calc, POSITION)?;
        let positions = calc.plus(&(&scores + &offset.spread_over(&scores)), self.origin);
        calc.clamp(&positions, Range::of(self.edges.iter().copied()))
    }

    /// Each row's part in the cells of its band. None is negative, and together they are one row, or none.
    fn parts(&self, calc: &mut Calculator<'_>, rows: &FollowUp) -> Result<Matrix> {
        let Exposure { at_risk, events } = rows.exposure(calc, &self.periods)?;
        // A reciprocal that is rounded up makes a whole period exactly 1, since no period has 2^16 codes.
        let reciprocal = |width: i64| (1u64 << (16 + ROW)).div_ceil(width as u64) as i64;
        let seen = calc.floor(&at_risk.times_columns(&Vec::from_iter(widths(&self.periods).map(reciprocal))), 16)?;
        let survived = calc.multiply(&calc.not(&events), &seen)?;
        let (one, none) = (1 << ROW, rows.labelled.zeroed());
        let (events, entered) = (&events * one, Matrix::beside([&(&rows.labelled * one), &survived]));
        let leaving = &entered - &Matrix::beside([&(&survived + &events), &none]);
        let at_horizons = survived.pick_columns(self.horizons.iter().map(|periods| periods - 1));
        let short = &at_horizons - &(&calc.floor(&at_horizons, ROW)? * one);
        let place = |end: usize| self.horizons.iter().position(|&horizon| horizon == end).unwrap_or(short.columns());
        let leaving = &leaving - &Matrix::beside([&short, &none]).pick_columns((0..leaving.columns()).map(place));
        Ok(Matrix::beside([&events, &leaving, &short]).within(Range::new(0, one)))
    }
}

/// Sums over the rows so far.
#[derive(Serialize, Deserialize)]
pub(super) struct LifeTable {
    /// Band by band, each cell's rows.
    pub cells: Matrix,
    /// For each band, the sum of its rows' positions, counted from its middle.
    pub positions: Matrix,
}

impl LifeTable {
    pub fn new(grid: &Grid) -> Self {
        Self { cells: Matrix::zeros(1, grid.bands() * grid.cells()), positions: Matrix::zeros(1, grid.bands()) }
    }

    pub fn add(&mut self, calc: &mut Calculator<'_>, grid: &Grid, rows: &FollowUp, hazards: &Hazards) -> Result<()> {
        let (positions, bands) = (grid.positions(calc, hazards)?, grid.bands());
        let in_band = bin_bits(calc, &positions, &grid.edges[..bands])?;
        let in_band = calc.multiply(&rows.labelled.spread_over(&in_band), &in_band)?;

        let by_cell = in_band.pick_columns((0..bands * grid.cells()).map(|cell| cell / grid.cells()));
        let parts = grid.parts(calc, rows)?.spread_over(&by_cell);
        self.cells = &self.cells + &calc.multiply(&by_cell, &parts)?.column_sums();
        let positions = calc.multiply(&in_band, &positions.spread_over(&in_band))?;
        self.positions = &self.positions + &(&positions - &in_band.times_columns(&grid.middles())).column_sums();
        Ok(())
    }
}
