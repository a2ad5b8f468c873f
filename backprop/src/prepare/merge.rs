//! Joining the uploads' cells into rows. Which cells are empty stays secret throughout.

use std::collections::HashMap;
use std::mem::replace;
use std::ops::RangeInclusive;

use zeroize::Zeroizing;

use super::open::{Cells, record_name};
use crate::arithmetic::calculator::Calculator;
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::fixed::{Matrix, Range};
use crate::{CHUNK_ROWS, CODE, Program, Result};

/// A noisy job uses so many of one owner's uploads for one cell. With more, a member could make one row take so long
/// that the job's time would show whether it is in the join.
pub const MOST_COPIES: usize = 4;

/// One upload's version of one cell of a block.
#[derive(Clone, Copy, Default)]
pub struct HeldCell {
    /// Its row-major position in the block.
    pub cell: usize,
    pub code: i64,
    pub present: i64,
}

impl zeroize::DefaultIsZeroes for HeldCell {}

/// The cells that one upload holds of a block, in ascending order.
pub type HeldCells = Zeroizing<Vec<HeldCell>>;

/// Reads each upload's chunks in turn. Uploads and blocks are in the same order, so one chunk an upload is enough.
#[derive(Default)]
pub struct BlockReader {
    chunks: HashMap<usize, (usize, Cells)>,
}

impl BlockReader {
    /// What each upload holds of a block.
    pub fn read(
        &mut self,
        store: &mut dyn TrainingArithmetic,
        program: &Program,
        block: usize,
    ) -> Result<Vec<HeldCells>> {
        let (positions, width) = (program.positions(block), program.layout.inputs.len() + 1);
        let (padding, mut is_held, mut uploads) = (program.padding_in(block), vec![false; width], Vec::new());
        for (upload, placed) in program.join.uploads().iter().enumerate() {
            let placements = placed.within(&positions);
            let padded =
                Vec::from_iter(placed.shape.columns.iter().filter(|&&column| !replace(&mut is_held[column], true)));
            let cells = placements.len() * placed.shape.columns.len() + padding.len() * padded.len();
            let mut held = HeldCells::new(Vec::with_capacity(cells));
            let last_read =
                placed.within(&(0..positions.start)).last().map_or(0, |last| last.row as usize / CHUNK_ROWS);
            for placement in placements {
                let (chunk, row) = (placement.row as usize / CHUNK_ROWS, placement.row as usize % CHUNK_ROWS);
                self.advance(store, program, upload, last_read..=chunk)?;
                let (_, cells) = &self.chunks[&upload];
                held.extend(placed.shape.columns.iter().enumerate().map(|(index, column)| HeldCell {
                    cell: (placement.position as usize - positions.start) * width + column,
                    code: cells.codes.at(row, index),
                    present: cells.present.at(row, index),
                }));
            }
            // Each column's first holder gets the empty cells of the padding, so that they take as long as real ones.
            for row in padding.clone() {
                held.extend(padded.iter().map(|&column| HeldCell { cell: row * width + column, code: 0, present: 0 }));
            }
            if program.noise.is_some() && block + 1 == program.split.blocks() {
                self.advance(store, program, upload, last_read..=(placed.shape.rows - 1) / CHUNK_ROWS)?;
            }
            uploads.push(held);
        }
        if program.noise.is_some() && uploads.len() > MOST_COPIES {
            drop_further_copies(&mut uploads, &program.sites);
        }
        Ok(uploads)
    }

    /// Brings the last of `chunks` to hand. A noisy job reads every chunk on the way, so that its time does not show
    /// which of them have a row in the join.
    fn advance(
        &mut self,
        store: &mut dyn TrainingArithmetic,
        program: &Program,
        upload: usize,
        chunks: RangeInclusive<usize>,
    ) -> Result<()> {
        let (first, last) = chunks.into_inner();
        let next = self.chunks.get(&upload).map_or(first, |(at_hand, _)| at_hand + 1);
        for chunk in (next..=last).filter(|&chunk| program.noise.is_some() || chunk == last) {
            let cells = records::load(store, RecordName::Cells(&record_name(upload, chunk)))?;
            self.chunks.insert(upload, (chunk, cells));
        }
        Ok(())
    }
}

fn drop_further_copies(uploads: &mut [HeldCells], sites: &[usize]) {
    let mut copies = HashMap::new();
    for (cells, site) in uploads.iter_mut().zip(sites) {
        cells.retain(|held| {
            *copies.entry((site, held.cell)).and_modify(|count| *count += 1).or_insert(1) <= MOST_COPIES
        });
    }
}

/// The cells of a block. Of several uploads that fill a cell, the first wins, and the others' become empty.
pub fn merge(calc: &mut Calculator<'_>, rows: usize, width: usize, uploads: &mut [HeldCells]) -> Result<Cells> {
    // Every cell's first holder, then every second holder, and so on.
    let (mut holders, mut ranks) = (vec![0; rows * width], Vec::<Vec<&mut HeldCell>>::new());
    for held in uploads.iter_mut().flat_map(|upload| upload.iter_mut()) {
        if holders[held.cell] == ranks.len() {
            ranks.push(Vec::new());
        }
        holders[held.cell] += 1;
        ranks[holders[held.cell] - 1].push(held);
    }

    let mut codes = Zeroizing::new(vec![0i64; rows * width]);
    let mut present = codes.clone();
    for (rank, cells) in ranks.iter_mut().enumerate() {
        let gather =
            |range, word: &dyn Fn(&HeldCell) -> i64| Matrix::from_fn(1, cells.len(), range, |_, at| word(cells[at]));
        let (mut new_code, mut new_present) =
            (gather(CODE, &|held| held.code), gather(Range::BIT, &|held| held.present));
        if rank > 0 {
            let vacant = calc.not(&gather(Range::BIT, &|held| present[held.cell]));
            let both =
                calc.multiply(&Matrix::chained([&vacant, &vacant]), &Matrix::chained([&new_code, &new_present]))?;
            (new_code, new_present) = (both.part(0, 1, cells.len()), both.part(cells.len(), 1, cells.len()));
        }
        for (index, held) in cells.iter_mut().enumerate() {
            (held.code, held.present) = (new_code.at(0, index), new_present.at(0, index));
            codes[held.cell] = codes[held.cell].wrapping_add(held.code);
            present[held.cell] = present[held.cell].wrapping_add(held.present);
        }
    }
    let codes = Matrix::new(rows, width, CODE, codes);
    Ok(Cells { present: codes.like(Range::BIT, present), codes })
}
