//! The sums from which a model's scores follow, made on shares. Training's holdout and `evaluate` share them.

use serde::{Deserialize, Serialize};

use super::bins::{bin_bits, sums_of_groups};
use super::regression::ErrorSums;
use super::risks::RiskBins;
use super::units::Table;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::network::readout::Readout;
use crate::prepare::merge::HeldCells;
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;
use crate::{CODE, Error, Layout, MAX_ROWS, MIN_ROWS, Program, Result};

/// The share of the scores' rho that goes to the table by owner, where there is one.
const BY_OWNER: f64 = 1.0 / 3.0;

/// The order of the sums over one group of rows. A classifier has its counts by true and predicted class, and then for
/// each scored class the other rows' and its own by bin of risk. A regression has [`ErrorSums`].
#[derive(Clone, Copy)]
pub struct Sheet {
    pub classes: usize,
    pub is_noisy: bool,
}

impl Sheet {
    pub fn new(layout: &Layout, is_noisy: bool) -> Self {
        Self { classes: layout.classes(), is_noisy }
    }

    /// The classes whose risks are counted. Of two, the second says all.
    pub fn scored_classes(self) -> std::ops::Range<usize> {
        usize::from(self.classes == 2)..self.classes
    }

    pub fn risk_bins(self) -> RiskBins {
        RiskBins::new(self.classes, self.is_noisy)
    }

    fn sensitivities(self) -> Vec<f64> {
        if self.classes == 0 {
            return ErrorSums { is_noisy: self.is_noisy }.sensitivities();
        }
        // In each table of counts, a row leaves one cell and enters another.
        let (tables, confusion) = (self.scored_classes().len(), if self.classes == 2 { 0.2 } else { 0.5 });
        let risks = vec![libm::sqrt(2.0 * tables as f64 / (1.0 - confusion)); 2 * tables * self.risk_bins().len()];
        [vec![libm::sqrt(2.0 / confusion); self.classes.pow(2)], risks].concat()
    }

    /// The sums over all rows, and then those of each of `sites`. A row counts for one site alone.
    pub fn table(self, sites: usize) -> Table {
        let at_share = |share: f64| Vec::from_iter(self.sensitivities().into_iter().map(|own| own / libm::sqrt(share)));
        let overall = at_share(if sites == 0 { 1.0 } else { 1.0 - BY_OWNER });
        Table { disclosure: Disclosure::Scores, sensitivities: [overall, at_share(BY_OWNER).repeat(sites)].concat() }
    }

    /// How many of the first sums together count each row once.
    fn counting_sums(self) -> usize {
        if self.classes == 0 { ErrorSums::BINS } else { self.classes.pow(2) }
    }

    /// Each label's part in each sum.
    fn parts(self, calc: &mut Calculator<'_>, readout: &Readout, truth: &Truth) -> Result<Matrix> {
        let (likeliest, risks) = match readout {
            Readout::Codes(codes) => {
                return ErrorSums { is_noisy: self.is_noisy }.parts(calc, &truth.rows_of(codes), &truth.codes);
            }
            Readout::Classes { likeliest, risks } => (likeliest, risks),
        };
        let (classes, bins) = (self.classes, self.risk_bins());
        let codes = truth.codes.clone().within(Range::new(0, classes as i64));
        let own = bin_bits(calc, &codes, &Vec::from_iter(1..=classes as i64))?;
        let masks = Matrix::beside([&(&own.row_sums().spread_over(&own) - &own), &own]).within(Range::BIT);
        let in_bin = bin_bits(calc, risks, &bins.starts())?;
        let bits = truth.rows_of(&Matrix::beside([likeliest, &in_bin]));

        // Each sum is that of one mask times one bit.
        let mut pairs: Vec<_> = (0..classes.pow(2)).map(|cell| (classes + cell / classes, cell % classes)).collect();
        for (table, class) in self.scored_classes().enumerate() {
            let first = classes + table * bins.len();
            pairs.extend(
                [class, classes + class].iter().flat_map(|&mask| (0..bins.len()).map(move |bin| (mask, first + bin))),
            );
        }
        let (mask_of, bit_of): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        calc.multiply(&masks.pick_columns(mask_of), &bits.pick_columns(bit_of))
    }
}

/// The labels of a block, as their holders give them. Of a row's several holders, all but one have an empty cell.
#[derive(Serialize, Deserialize)]
pub struct Truth {
    rows: Vec<usize>,
    /// Indices into the job's groups, or 0 if it has none.
    sites: Vec<usize>,
    codes: Matrix,
}

impl Truth {
    pub fn new(program: &Program, given: &[HeldCells]) -> Self {
        let width = program.layout.inputs.len() + 1;
        let mut labels = Vec::new();
        for (upload, &site) in given.iter().zip(&program.sites) {
            let site = program.groups.iter().position(|group| group.site == site).unwrap_or(0);
            labels.extend(upload.iter().filter(|held| held.cell % width == width - 1).map(|held| (held, site)));
        }
        Self {
            rows: labels.iter().map(|(held, _)| held.cell / width).collect(),
            sites: labels.iter().map(|&(_, site)| site).collect(),
            codes: Matrix::from_fn(labels.len(), 1, CODE, |at, _| labels[at].0.code),
        }
    }

    /// Empties the label of each row whose bit is 0.
    pub fn retain(&mut self, calc: &mut Calculator<'_>, bits: &Matrix) -> Result<()> {
        if !self.rows.is_empty() {
            self.codes = calc.multiply(&self.rows_of(bits), &self.codes)?;
        }
        Ok(())
    }

    fn rows_of(&self, block: &Matrix) -> Matrix {
        block.rearranged(self.rows.len(), block.columns(), |at, column| (self.rows[at], column))
    }
}

/// A sheet for each site, or a single one.
#[derive(Serialize, Deserialize)]
pub struct ScoreSums(Matrix);

impl ScoreSums {
    pub fn new(program: &Program) -> Self {
        Self(Matrix::zeros(program.groups.len().max(1), sheet(program).sensitivities().len()))
    }

    pub fn add(
        &mut self,
        calc: &mut Calculator<'_>,
        program: &Program,
        readout: &Readout,
        truth: &Truth,
    ) -> Result<()> {
        if truth.sites.iter().any(|&site| site >= self.0.rows()) {
            return Err(Error::Malformed("stored record"));
        }
        if !truth.rows.is_empty() {
            let parts = sheet(program).parts(calc, readout, truth)?;
            self.0 = &self.0 + &sums_of_groups(&parts, &truth.sites, self.0.rows());
        }
        Ok(())
    }

    /// The table as it may leave. Without noise, the sums of a few rows would show their labels, and become zeros.
    pub fn released(&self, calc: &mut Calculator<'_>, program: &Program, noise: Option<&Noise<'_>>) -> Result<Matrix> {
        let (sheet, sites, width) = (sheet(program), program.groups.len(), self.0.columns());
        let sums = Matrix::chained([&self.0.column_sums(), &self.0.part(0, sites, width)]);
        if let Some(noise) = noise {
            return Ok(sheet.table(sites).with_noise(&sums, noise));
        }
        // No sum of real rows comes near the widest range, though the bounds of all sites together may pass it.
        let sheets = sums.part(0, 1 + sites, width).within(Range::WIDEST);
        let rows = sheets.pick_columns(0..sheet.counting_sums()).row_sums().within(Range::new(0, MAX_ROWS as i64));
        let [are_many] = calc.at_least(&rows, [MIN_ROWS as i64])?;
        Ok(Matrix::chained([&calc.multiply(&are_many.spread_over(&sheets), &sheets)?]))
    }
}

fn sheet(program: &Program) -> Sheet {
    Sheet::new(&program.layout, program.noise.is_some())
}
