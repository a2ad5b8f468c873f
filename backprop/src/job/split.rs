//! How the joined rows are cut into batches and a holdout.

use std::ops::Range;

use serde::Serialize;

use crate::{MIN_ROWS, Settings};

/// By default a job meets each of these aims: so many steps, or else so many epochs. The optimiser needs about 60
/// steps to settle, and the larger the table, the fewer passes still teach it anything.
const DEFAULT_AIMS: [(usize, usize); 3] = [(60, 60), (140, 6), (3000, 3)];

/// The joined rows cut into blocks: first the training batches, then the holdout.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Split {
    pub training_rows: usize,
    pub holdout_rows: usize,
    pub batches: usize,
    pub holdout_blocks: usize,
    pub epochs: u32,
}

impl Split {
    pub fn new(settings: &Settings, rows: usize) -> Self {
        // The scores of a few rows would show their labels, so a holdout is of some size or not there at all.
        let holdout_rows = match libm::round(rows as f64 * settings.holdout) as usize {
            enough @ MIN_ROWS.. => enough,
            _ if settings.holdout > 0.0 && rows >= 3 * MIN_ROWS => MIN_ROWS,
            _ => 0,
        };
        let training_rows = rows - holdout_rows;
        let batches = training_rows.div_ceil(settings.batch).max(1);
        let suitable =
            DEFAULT_AIMS.map(|(steps, epochs)| steps.div_ceil(batches).min(epochs)).into_iter().fold(1, usize::max);
        let epochs = settings.epochs.unwrap_or(suitable as u32);
        Self { training_rows, holdout_rows, batches, holdout_blocks: holdout_rows.div_ceil(settings.batch), epochs }
    }

    pub fn steps(&self) -> u64 {
        self.batches as u64 * u64::from(self.epochs)
    }

    pub fn blocks(&self) -> usize {
        self.batches + self.holdout_blocks
    }

    pub fn is_training(&self, block: usize) -> bool {
        block < self.batches
    }

    /// The positions of a block's rows in the joined table.
    pub fn positions(&self, block: usize) -> Range<usize> {
        let edge = |block: usize| match block.checked_sub(self.batches) {
            None | Some(0) => block * self.training_rows / self.batches,
            Some(block) => self.training_rows + block * self.holdout_rows / self.holdout_blocks,
        };
        edge(block)..edge(block + 1)
    }
}
