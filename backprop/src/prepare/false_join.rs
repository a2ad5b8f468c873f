//! Whether the same ID means different rows in two uploads, judged by the cells that both fill.
//!
//! Each pair is judged by itself, so that no third upload can add to its evidence or dilute it. With noise, more
//! uploads of the same columns do raise the threshold, by the root of the number of their pairs.

use super::merge::{HeldCell, HeldCells};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::privacy::noise::Noise;
use crate::privacy::plan::{Disclosure, ROW_EVIDENCE};
use crate::{CODE, Program, Result};

/// Two codes of a number agree if they are this close, which allows for values rounded differently.
const TOLERANCE: i64 = 16;
/// A join is false if more than one in this many of the cells filled twice disagree.
const DISAGREEING_ONE_IN: i64 = 8;
/// With noise, the evidence must be this many standard deviations of it above zero.
const NOISE_MARGIN: f64 = 6.0;
/// About this many cells are compared at once, which bounds memory where many uploads hold the same cells.
const CELLS_AT_ONCE: usize = 1 << 16;

/// A cell that both uploads of a pair hold.
struct Twice<'a> {
    pair: usize,
    first: &'a HeldCell,
    second: &'a HeldCell,
}

/// For each pair of rivals, a block's evidence of a false join.
pub fn evidence(calc: &mut Calculator<'_>, program: &Program, uploads: &[HeldCells]) -> Result<Matrix> {
    let (mut evidence, mut cells) = (Matrix::zeros(1, program.rivals.len()), Vec::new());
    for (pair, &(first, second)) in program.rivals.iter().enumerate() {
        cells.extend(uploads[first].iter().filter_map(|first| {
            let at = uploads[second].binary_search_by_key(&first.cell, |held| held.cell).ok()?;
            Some(Twice { pair, first, second: &uploads[second][at] })
        }));
        if !cells.is_empty() && (cells.len() >= CELLS_AT_ONCE || pair + 1 == program.rivals.len()) {
            evidence = &evidence + &compare(calc, program, &cells)?;
            cells.clear();
        }
    }
    Ok(evidence)
}

fn compare(calc: &mut Calculator<'_>, program: &Program, cells: &[Twice<'_>]) -> Result<Matrix> {
    let kinds = program.layout.columns();
    let gather =
        |range, word: &dyn Fn(&Twice<'_>) -> i64| Matrix::from_fn(1, cells.len(), range, |_, at| word(&cells[at]));
    // Different categories are spread apart, so that they are never within the tolerance.
    let spread = |cell: usize| if kinds[cell % kinds.len()].is_number() { 1 } else { TOLERANCE + 1 };
    let gap =
        |twice: &Twice<'_>| twice.first.code.wrapping_sub(twice.second.code).wrapping_mul(spread(twice.first.cell));
    let differs = calc.beyond(&gather(Range::around_zero(CODE.max), &gap), TOLERANCE)?;
    let filled = calc.multiply(
        &gather(Range::BIT, &|twice| twice.first.present),
        &gather(Range::BIT, &|twice| twice.second.present),
    )?;
    let by_cell = &(&calc.multiply(&filled, &differs)? * DISAGREEING_ONE_IN) - &filled;

    let row_of = |twice: &Twice<'_>| (twice.pair, twice.first.cell / kinds.len());
    let rows: Vec<&[Twice<'_>]> = cells.chunk_by(|a, b| row_of(a) == row_of(b)).collect();
    let row_of_cell = rows.iter().enumerate().flat_map(|(row, cells)| std::iter::repeat_n(row, cells.len()));
    let mut by_row = by_cell.sums_by_group(row_of_cell, rows.len());
    if program.noise.is_some() {
        by_row = calc.clamp(&by_row, ROW_EVIDENCE)?;
    }
    Ok(by_row.sums_by_group(rows.iter().map(|cells| cells[0].pair), program.rivals.len()))
}

/// The number of pairs whose evidence, summed over all blocks, says that their join is false.
pub fn false_pairs(calc: &mut Calculator<'_>, evidence: &Matrix, noise: Option<&Noise<'_>>) -> Result<Matrix> {
    let [is_false] = match noise {
        None => calc.at_least(evidence, [1])?,
        Some(noise) => {
            let threshold = (NOISE_MARGIN * noise.plan.deviation(Disclosure::FalseJoin, 0)) as i64;
            calc.at_least(&noise.add(Disclosure::FalseJoin, &[evidence]), [threshold])?
        }
    };
    Ok(is_false.sum())
}
