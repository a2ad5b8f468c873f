//! Joining the uploads' cells into rows. Which cells are empty stays secret throughout.

use std::collections::HashMap;

use zeroize::Zeroizing;

use super::open::{CODE, Cells, record_name};
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::fixed::{Matrix, Range};
use crate::{CHUNK_ROWS, Program, Result};

/// Two codes of a number agree if they are this close, which allows for values rounded differently.
const TOLERANCE: i64 = 16;
/// A join is false if more than one in this many of the cells filled twice disagree.
const DISAGREEING_ONE_IN: i64 = 8;

/// One upload's version of one cell of a block.
#[derive(Clone, Copy, Default)]
struct Offer {
    cell: usize,
    code: i64,
    present: i64,
}

impl zeroize::DefaultIsZeroes for Offer {}

/// Reads each upload's chunks in turn. Uploads and blocks are in the same order, so one chunk an upload is enough.
#[derive(Default)]
pub struct Merger {
    chunks: HashMap<usize, (usize, Cells)>,
}

impl Merger {
    /// The cells of a block, and its evidence of a false join: above zero, summed over all blocks, means false.
    pub fn merge(
        &mut self,
        arithmetic: &mut dyn TrainingArithmetic,
        program: &Program,
        block: usize,
    ) -> Result<(Cells, Matrix)> {
        let (kinds, rows) = (program.layout.columns(), program.split.positions(block).len());
        let mut codes = Zeroizing::new(vec![0i64; rows * kinds.len()]);
        let mut present = codes.clone();
        let mut evidence = Matrix::zeros(1, 1);

        let ranks = self.offers(arithmetic, program, block)?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        for (rank, offers) in ranks.iter().enumerate() {
            let gather = |range, word: &dyn Fn(&Offer) -> i64| {
                Matrix::from_fn(1, offers.len(), range, |_, index| word(&offers[index]))
            };
            let (mut new_code, mut new_present) = (gather(CODE, &|o| o.code), gather(Range::BIT, &|o| o.present));
            if rank > 0 {
                // Different categories are spread apart, so that they are never within the tolerance.
                let spread = |cell: usize| if kinds[cell % kinds.len()].is_number() { 1 } else { TOLERANCE + 1 };
                let gap = |o: &Offer| o.code.wrapping_sub(codes[o.cell]).wrapping_mul(spread(o.cell));
                let differs = calc.beyond(&gather(Range::around_zero(CODE.max), &gap), TOLERANCE)?;
                let filled = gather(Range::BIT, &|o| present[o.cell]);
                let twice = calc.multiply(&filled, &new_present)?;
                let disagrees = calc.multiply(&twice, &differs)?;
                evidence = &evidence + &(&(&disagrees * DISAGREEING_ONE_IN) - &twice).sum();
                new_code = calc.multiply(&calc.not(&filled), &new_code)?;
                new_present = &new_present - &twice;
            }
            for (index, offer) in offers.iter().enumerate() {
                codes[offer.cell] = codes[offer.cell].wrapping_add(new_code.at(0, index));
                present[offer.cell] = present[offer.cell].wrapping_add(new_present.at(0, index));
            }
        }
        let codes = Matrix::new(rows, kinds.len(), CODE, codes);
        Ok((Cells { present: codes.like(Range::BIT, present), codes }, evidence))
    }

    /// Every cell's first holder, then every second holder, and so on.
    fn offers(
        &mut self,
        arithmetic: &mut dyn TrainingArithmetic,
        program: &Program,
        block: usize,
    ) -> Result<Vec<Zeroizing<Vec<Offer>>>> {
        let (positions, width) = (program.split.positions(block), program.layout.inputs.len() + 1);
        let mut holders = vec![0; positions.len() * width];
        let mut ranks: Vec<Zeroizing<Vec<Offer>>> = Vec::new();
        for (upload, placed) in program.join.uploads().iter().enumerate() {
            for placement in placed.within(&positions) {
                let (chunk, row) = (placement.row as usize / CHUNK_ROWS, placement.row as usize % CHUNK_ROWS);
                if self.chunks.get(&upload).is_none_or(|(at_hand, _)| *at_hand != chunk) {
                    self.chunks.insert(
                        upload,
                        (chunk, records::load(arithmetic, RecordName::Cells(&record_name(upload, chunk)))?),
                    );
                }
                let (_, cells) = &self.chunks[&upload];
                for (index, column) in placed.shape.columns.iter().enumerate() {
                    let cell = (placement.position as usize - positions.start) * width + column;
                    if holders[cell] == ranks.len() {
                        ranks.push(Vec::with_capacity(holders.len()).into());
                    }
                    let (code, present) = (cells.codes.at(row, index), cells.present.at(row, index));
                    ranks[holders[cell]].push(Offer { cell, code, present });
                    holders[cell] += 1;
                }
            }
        }
        Ok(ranks)
    }
}
