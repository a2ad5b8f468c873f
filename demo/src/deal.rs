//! Deals one table out among owners.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use owner::dry_run::{Holding, from_seed};
use table::{Cells, Rows};

/// What is dealt.
#[derive(Clone, Copy, ValueEnum)]
pub enum Partition {
    /// Each owner has whole rows
    Rows,
    /// Each owner has whole columns; with more owners than columns, several split a column's rows
    Columns,
    /// Each cell goes to an owner at random
    Cells,
}

impl fmt::Display for Partition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Gives each cell to exactly one owner, who holds the rows and columns in which it got any.
pub fn deal(table: &Cells, owners: usize, partition: Partition, seed: u64) -> Result<Vec<Holding>> {
    let (whole, width) = (table.read(0..table.rows())?, table.columns().len());
    let mut chance = blake3::Hasher::new_keyed(&from_seed(seed, "dealing")).finalize_xof();
    let mut owner_of = |row: usize, column: usize| match partition {
        // Rows are in the order of their pseudonyms, which is a shuffle already.
        Partition::Rows => row % owners,
        Partition::Columns if owners <= width => column * owners / width,
        Partition::Columns => column + width * (row % (owners - column).div_ceil(width)),
        Partition::Cells => {
            let mut bytes = [0; 4];
            chance.fill(&mut bytes);
            u32::from_le_bytes(bytes) as usize % owners
        }
    };
    let mut hands = vec![Vec::new(); owners];
    for cell in 0..whole.codes.len() {
        hands[owner_of(cell / width, cell % width)].push(cell);
    }

    let holding = |(hand, number): (Vec<usize>, usize)| {
        ensure!(
            !hand.is_empty(),
            "there are too few {partition} to give some to each of {owners} owners; lower --owners"
        );
        let mut is_held = vec![false; width];
        hand.iter().for_each(|cell| is_held[cell % width] = true);
        // An owner of scattered cells lists every column, and leaves empty those it got none of.
        let held: Vec<usize> = (0..width).filter(|&c| is_held[c] || matches!(partition, Partition::Cells)).collect();
        let mut rows = Rows::default();
        for cells in hand.chunk_by(|a, b| a / width == b / width) {
            let row = cells[0] / width;
            rows.pseudonyms.push(whole.pseudonyms[row]);
            let code = |cell: usize| cells.binary_search(&cell).map_or(0, |_| whole.codes[cell]);
            rows.codes.extend(held.iter().map(|column| code(row * width + column)));
        }
        let columns = held.iter().map(|&column| table.columns()[column]).collect();
        Ok(Holding { name: format!("Owner {number}"), cells: Cells::from_rows(columns, &rows)? })
    };
    hands.into_iter().zip(1..).map(holding).collect()
}
