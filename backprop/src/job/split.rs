//! How the joined rows are cut into batches and a holdout.

use serde::Serialize;

use super::edges::Edges;
use super::settings::EXACT_BATCH;
use crate::{Layout, MAX_BATCH, MIN_ROWS, Settings};

/// By default an exact job meets each of these aims: so many steps, or else so many epochs. The optimiser needs about 60
/// steps to settle, and the larger the table, the fewer passes still teach it anything.
const DEFAULT_AIMS: [(usize, usize); 3] = [(60, 60), (140, 6), (3000, 3)];

/// The joined rows cut into blocks: first the training batches, then the holdout. In a noisy job these sizes are
/// noisy too, and the real blocks only come near them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Split {
    pub training_rows: usize,
    pub holdout_rows: usize,
    pub batches: usize,
    pub holdout_blocks: usize,
    pub epochs: u32,
}

impl Split {
    /// `continues_person` says whether the row at a position is of the same person as the one before.
    pub fn new(layout: &Layout, settings: &Settings, rows: usize, continues_person: impl Fn(usize) -> bool) -> Self {
        // A noisy job is padded with empty rows, since refusing it for its size would tell how the IDs overlap.
        let rows = if settings.epsilon.is_some() { rows.max(3 * MIN_ROWS) } else { rows };
        if !settings.kind.is_train() {
            let batches = rows.div_ceil(MAX_BATCH).max(1);
            return Self { training_rows: rows, holdout_rows: 0, batches, holdout_blocks: 0, epochs: 1 };
        }
        // The scores of a few rows would show their labels, so a holdout is of some size or not there at all.
        let wanted = match libm::round(rows as f64 * settings.holdout) as usize {
            enough @ MIN_ROWS.. => enough,
            _ if settings.holdout > 0.0 && rows >= 3 * MIN_ROWS => MIN_ROWS,
            _ => 0,
        };
        let training_rows = (1..=rows - wanted).rev().find(|&edge| !continues_person(edge)).unwrap_or(rows);
        let holdout_rows = rows - training_rows;

        if settings.uses_newton(layout) {
            let [batches, holdout_blocks] = [training_rows.max(1), holdout_rows].map(|rows| rows.div_ceil(MAX_BATCH));
            return Self {
                training_rows,
                holdout_rows,
                batches,
                holdout_blocks,
                epochs: settings.newton_epochs(layout),
            };
        }

        // The noise of a step does not grow with its batch, so noisy batches are large.
        let noisy_batch = settings.epsilon.map(|_| training_rows.div_ceil(4).clamp(EXACT_BATCH, MAX_BATCH));
        let batch = settings.batch.or(noisy_batch).unwrap_or(EXACT_BATCH);
        let batches = training_rows.div_ceil(batch).max(1);
        let suitable =
            DEFAULT_AIMS.map(|(steps, epochs)| steps.div_ceil(batches).min(epochs)).into_iter().fold(1, usize::max);
        let epochs = settings.fixed_epochs().unwrap_or(suitable as u32);
        Self { training_rows, holdout_rows, batches, holdout_blocks: holdout_rows.div_ceil(batch), epochs }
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

    /// The blocks, if each has the size that is aimed at.
    pub fn edges(&self) -> Edges {
        Edges::even(self.training_rows, self.batches).followed_by(self.holdout_rows, self.holdout_blocks)
    }
}
