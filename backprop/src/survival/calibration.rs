//! Predicted against observed risks at each horizon, from the life table.

use serde::{Deserialize, Serialize};

use super::endpoint::{Horizon, Survival};
use super::life_table::{Grid, POSITION};
use crate::fixed::formats::to_float;
use crate::fixed::functions::risk_of_log_hazard;
use crate::statistics::figure::Sum;
use crate::{Figure, MIN_ROWS};

/// An observed risk rests on too little if fewer rows than this were still followed at its horizon.
const FEW_AT_RISK: f64 = 10.0;
/// Bands are gathered into groups of at least this share of the rows, which makes about five.
const GROUP_SHARE: f64 = 0.14;

/// How the risks by one horizon compare with what happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HorizonScores {
    /// The horizon, in the label's units.
    pub horizon: f64,
    /// Over the whole holdout.
    pub overall: RiskGroup,
    /// In groups from the lowest predicted risk to the highest. A small holdout has none.
    pub groups: Vec<RiskGroup>,
}

/// Some rows' risk of the event by a horizon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskGroup {
    /// How many rows they are.
    pub rows: u64,
    /// Those that were still followed at the horizon.
    pub at_risk: u64,
    /// Whether those are too few to trust the observed risk.
    pub few_at_risk: bool,
    /// The mean of the model's risks.
    pub predicted: f64,
    /// One less the product-limit estimate of survival. Its standard error is Greenwood's.
    pub observed: Figure,
}

/// The rows of one band, or of several together.
#[derive(Clone)]
struct Cohort {
    /// The events of each period, then the rows that leave at the start and at each period's end.
    cells: Vec<Sum>,
    /// The rows that were still followed at each horizon.
    at_risk: Vec<Sum>,
    /// For each band in it, its rows and their mean score.
    bands: Vec<(f64, f64)>,
}

/// `cells` are counted in rows.
pub(super) fn calibration(
    survival: &Survival,
    grid: &Grid,
    biases: &[f64],
    cells: &[Sum],
    positions: &[Sum],
) -> Vec<HorizonScores> {
    let (middles, offset) = (grid.middles(), grid.offset(biases));
    let band = |(band, (cells, sum)): (usize, (&[Sum], &Sum))| {
        let rows = Sum::total(cells.iter().copied()).value;
        let position = (middles[band] as f64 + sum.value / rows.max(1.0))
            .clamp(grid.edges[band] as f64, grid.edges[band + 1] as f64);
        Cohort::of_band(grid, cells, position * to_float(1, POSITION) - offset)
    };
    let bands: Vec<Cohort> = cells.chunks(grid.cells()).zip(positions).enumerate().map(band).collect();
    // The outer bands that seem empty would add nothing but their noise.
    let is_filled = |band: &Cohort| band.rows().value > 2.0 * band.rows().noise;
    let filled = bands.iter().position(is_filled).zip(bands.iter().rposition(is_filled));
    let bands = filled.map_or(&[][..], |(first, last)| &bands[first..=last]);
    let Some(all) = bands.iter().cloned().reduce(Cohort::with).filter(|all| all.is_at_least(0.0)) else {
        return Vec::new();
    };

    let groups = grouped(bands, GROUP_SHARE * all.rows().value);
    let at_horizon = |(index, (horizon, log_baseline)): (usize, (&Horizon, f64))| {
        let periods = grid.horizons[index];
        let groups = groups.iter().filter_map(|group| group.risks(index, periods, log_baseline)).collect();
        Some(HorizonScores { horizon: horizon.time, overall: all.risks(index, periods, log_baseline)?, groups })
    };
    survival.horizons.iter().zip(survival.log_baseline(biases)).enumerate().filter_map(at_horizon).collect()
}

/// Neighbouring bands in groups of at least `least` rows, or none if they make only one.
fn grouped(bands: &[Cohort], least: f64) -> Vec<Cohort> {
    let mut groups: Vec<Cohort> = Vec::new();
    for band in bands.iter().cloned() {
        let open = groups.pop_if(|last| !last.is_at_least(least));
        groups.extend(open.into_iter().chain([band]).reduce(Cohort::with));
    }
    while let Some(rest) = groups.pop_if(|last| !last.is_at_least(least)) {
        let before = groups.pop();
        groups.extend(before.map(|before| before.with(rest)));
    }
    if groups.len() > 1 { groups } else { Vec::new() }
}

/// The cells of the rows that outlasted the first `periods`.
fn outlasting<T: Copy>(cells: &[T], periods: usize) -> impl Iterator<Item = T> {
    let (events, leaving) = cells.split_at(cells.len() / 2);
    events[periods..].iter().chain(&leaving[periods..]).copied()
}

/// The product-limit estimate. Negative counts stay, since dropping them would bias it.
fn survival_of(cells: &[f64], periods: usize) -> f64 {
    let survived = |period: usize| {
        let survivors = outlasting(cells, period + 1).sum::<f64>().max(0.0);
        let at_risk = survivors + cells[period];
        if at_risk >= 0.5 { survivors / at_risk } else { 1.0 }
    };
    (0..periods).map(survived).product()
}

impl Cohort {
    fn of_band(grid: &Grid, all: &[Sum], score: f64) -> Self {
        let (whole, short) = all.split_at(all.len() - grid.horizons.len());
        let (mut cells, mut at_risk) = (whole.to_vec(), Vec::new());
        for (index, &periods) in grid.horizons.iter().enumerate() {
            at_risk.push(Sum::total(outlasting(whole, periods).chain(short[index + 1..].iter().copied())));
            let leaving = &mut cells[grid.periods.len() + periods];
            *leaving = Sum::total([*leaving, short[index]]);
        }
        Self { cells, at_risk, bands: vec![(Sum::total(all.iter().copied()).value, score)] }
    }

    fn rows(&self) -> Sum {
        Sum::total(self.cells.iter().copied())
    }

    /// Whether it has so many rows, and enough to say anything through the noise.
    fn is_at_least(&self, rows: f64) -> bool {
        self.rows().value >= rows.max(MIN_ROWS as f64).max(5.0 * self.rows().noise)
    }

    fn with(mut self, other: Self) -> Self {
        let pairs = self.cells.iter_mut().zip(other.cells).chain(self.at_risk.iter_mut().zip(other.at_risk));
        pairs.for_each(|(sum, more)| *sum = Sum::total([*sum, more]));
        self.bands.extend(other.bands);
        self
    }

    /// The risks by the horizon with this index, which ends the first `periods`.
    fn risks(&self, horizon: usize, periods: usize, log_baseline: f64) -> Option<RiskGroup> {
        let (rows, at_risk) = (self.rows().value, self.at_risk[horizon]);
        let expected = self.bands.iter().map(|(rows, score)| rows * risk_of_log_hazard(score + log_baseline));
        Some(RiskGroup {
            rows: libm::round(rows) as u64,
            at_risk: libm::round(at_risk.value) as u64,
            few_at_risk: at_risk.value < FEW_AT_RISK + 2.0 * at_risk.noise,
            predicted: (expected.sum::<f64>() / rows).clamp(0.0, 1.0),
            observed: Figure::share(&self.cells, at_risk.value, |cells| 1.0 - survival_of(cells, periods))?,
        })
    }
}
