//! The cohort table: each column's distribution at each owner.
//!
//! Each cell counts for one owner, so the whole table's sums are those of the owners added up, and cost no more rho.

use serde::{Deserialize, Serialize};

use super::bins::{bin_bits, sums_of_groups};
use super::figure::{Figure, Sum};
use super::spread::{Distribution, Spread};
use super::units::Table;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::job::sites::SiteColumn;
use crate::prepare::merge::HeldCells;
use crate::privacy::noise::Noise;
use crate::privacy::plan::Disclosure;
use crate::{Column, JobResult, Layout, Part, Program, Result, Settings};

/// So many cells are sorted into bins at once, which bounds memory.
const CELLS_AT_ONCE: usize = 1 << 13;

fn sensitivities(column: Column, is_noisy: bool) -> Vec<f64> {
    match column {
        // A cell leaves one count, and enters another.
        Column::Category { count } => vec![std::f64::consts::SQRT_2; count.into()],
        _ => Spread::new(is_noisy).sensitivities(),
    }
}

/// The sums of all groups in turn. A row has one cell in each column, and the columns share rho equally.
pub fn table(layout: &Layout, groups: &[SiteColumn], is_noisy: bool) -> Table {
    let (kinds, columns) = (layout.columns(), groups.chunk_by(|a, b| a.column == b.column).count());
    let all = groups.iter().flat_map(|group| sensitivities(kinds[group.column], is_noisy));
    Table { disclosure: Disclosure::Cohort, sensitivities: all.map(|own| own * libm::sqrt(columns as f64)).collect() }
}

/// For each of a job's groups, its sums so far.
#[derive(Serialize, Deserialize)]
pub struct CohortSums(Vec<Matrix>);

impl CohortSums {
    pub fn new(Program { layout, groups, noise, .. }: &Program) -> Self {
        let kinds = layout.columns();
        let zeros = |group: &SiteColumn| Matrix::zeros(1, sensitivities(kinds[group.column], noise.is_some()).len());
        Self(groups.iter().map(zeros).collect())
    }

    /// Adds the cells that each upload gives to a block.
    pub fn add(&mut self, calc: &mut Calculator<'_>, program: &Program, given: &[HeldCells]) -> Result<()> {
        let kinds = program.layout.columns();
        let mut cells = Vec::new();
        for (upload, &site) in given.iter().zip(&program.sites) {
            for held in upload.iter() {
                let column = held.cell % kinds.len();
                let group = program.groups.partition_point(|group| *group < SiteColumn { column, site });
                cells.push((kinds[column].max_code(), group, held));
            }
        }
        cells.sort_by_key(|&(max_code, group, _)| (max_code, group));
        for alike in cells.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(CELLS_AT_ONCE)) {
            let (max_code, first, _) = alike[0];
            let codes = Matrix::from_fn(alike.len(), 1, Range::new(0, max_code.into()), |at, _| alike[at].2.code);
            let parts = match kinds[program.groups[first].column].is_number() {
                true => Spread::new(program.noise.is_some()).parts(calc, &codes)?,
                false => bin_bits(calc, &codes, &Vec::from_iter(1..=i64::from(max_code)))?,
            };
            let runs: Vec<_> = alike.chunk_by(|a, b| a.1 == b.1).collect();
            let run_of_cell = runs.iter().enumerate().flat_map(|(run, cells)| std::iter::repeat_n(run, cells.len()));
            let sums = sums_of_groups(&parts, &Vec::from_iter(run_of_cell), runs.len());
            for (run, cells) in runs.iter().enumerate() {
                let own = &mut self.0[cells[0].1];
                *own = &*own + &sums.part(run * sums.columns(), 1, sums.columns());
            }
        }
        Ok(())
    }

    /// The table as it may leave.
    pub fn released(&self, program: &Program, noise: Option<&Noise<'_>>) -> Matrix {
        let sums = Matrix::chained(&self.0);
        noise.map(|noise| table(&program.layout, &program.groups, true).with_noise(&sums, noise)).unwrap_or(sums)
    }
}

/// The result of a `describe` job.
#[derive(Clone, Debug, PartialEq)]
pub struct Cohort {
    /// Each column that some upload holds, in the layout's order.
    pub columns: Vec<CohortColumn>,
}

/// One column of a cohort table.
#[derive(Clone, Debug, PartialEq)]
pub struct CohortColumn {
    /// An index into the layout.
    pub column: usize,
    /// All its cells.
    pub overall: CellSummary,
    /// For each owner that holds it, the position of that owner's first upload, and its cells.
    pub sites: Vec<(usize, CellSummary)>,
}

/// Some cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum CellSummary {
    /// Those of a number.
    Number(Distribution),
    /// Those of a category.
    Categories {
        /// How many are filled.
        filled: Figure,
        /// How many have each category.
        counts: Vec<Figure>,
    },
}

impl Cohort {
    /// Reads the result of a `describe` job.
    pub fn read(layout: &Layout, settings: &Settings, result: &JobResult) -> Self {
        let (groups, kinds, is_noisy) = (result.groups(), layout.columns(), settings.epsilon.is_some());
        let sums = table(layout, groups, is_noisy).read(&result[Part::Cohort], layout, settings.epsilon);
        let mut rest = &sums[..];
        let column = |groups: &[SiteColumn]| {
            let (column, kind) = (groups[0].column, kinds[groups[0].column]);
            let width = sensitivities(kind, is_noisy).len();
            let sites = rest.split_off(..groups.len() * width).unwrap_or_default().chunks(width);
            let summary = |sums: &[Sum]| match kind.is_number() {
                true => CellSummary::Number(Spread::new(is_noisy).read(sums)),
                false => CellSummary::Categories {
                    filled: Sum::total(sums.iter().copied()).count(),
                    counts: sums.iter().map(|sum| sum.count()).collect(),
                },
            };
            let overall: Vec<Sum> = (0..width).map(|at| Sum::total(sites.clone().map(|sums| sums[at]))).collect();
            let sites = groups.iter().zip(sites).map(|(group, sums)| (group.site, summary(sums))).collect();
            CohortColumn { column, overall: summary(&overall), sites }
        };
        Self { columns: groups.chunk_by(|a, b| a.column == b.column).map(column).collect() }
    }
}
