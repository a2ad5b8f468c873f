//! The order of a job's work.

use crate::fixed::seeded::{Purpose, Stream};
use crate::{CHUNK_ROWS, Program, Stage};

/// One piece of work. A checkpoint may fall between any two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    /// Turns a chunk of an upload into checked cells.
    Open { upload: usize, chunk: usize },
    /// Joins the cells of a block's rows.
    Merge { block: usize },
    /// Checks the joined table and works out each feature's scaling.
    Measure,
    /// Standardises a block and stores it ready for products.
    Pack { block: usize },
    /// Updates the weights from a batch.
    Step { block: usize, step: u64 },
    /// Scores a block of the holdout.
    Evaluate { block: usize },
    /// Records an epoch's scores and decides whether to go on.
    Close { epoch: u32 },
}

impl Task {
    pub fn stage(self) -> Stage {
        match self {
            Self::Open { .. } => Stage::Opening,
            Self::Merge { .. } | Self::Measure => Stage::Joining,
            Self::Pack { .. } => Stage::Packing,
            Self::Step { .. } | Self::Evaluate { .. } | Self::Close { .. } => Stage::Training,
        }
    }
}

impl Program {
    /// Every task in order, each with the epoch it belongs to (0 before training).
    pub(crate) fn tasks(&self) -> impl Iterator<Item = (u32, Task)> {
        let (split, seed) = (self.split, self.settings.seed);
        let open = self.join.uploads().iter().enumerate().flat_map(|(upload, placed)| {
            (0..placed.shape.rows.div_ceil(CHUNK_ROWS)).map(move |chunk| Task::Open { upload, chunk })
        });
        let preparation = open
            .chain((0..split.blocks()).map(|block| Task::Merge { block }))
            .chain([Task::Measure])
            .chain((0..split.blocks()).map(|block| Task::Pack { block }));
        let training = (1..=split.epochs).flat_map(move |epoch| {
            let order = Stream::new(seed, Purpose::Shuffle, epoch.into()).permutation(split.batches);
            let first_step = u64::from(epoch - 1) * split.batches as u64;
            let steps = order.into_iter().zip(first_step..).map(|(block, step)| Task::Step { block, step });
            let holdout = (split.batches..split.blocks()).map(|block| Task::Evaluate { block });
            steps.chain(holdout).chain([Task::Close { epoch }]).map(move |task| (epoch, task))
        });
        preparation.map(|task| (0, task)).chain(training)
    }
}
