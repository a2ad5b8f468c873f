//! The order of a job's work.

use super::split::Split;
use crate::fixed::seeded::{Purpose, Stream};
use crate::{CHUNK_ROWS, Layout, Output, Program, Settings, Stage};

/// One piece of work. A checkpoint may fall between any two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    /// Turns a chunk of an upload into checked cells.
    Open { upload: usize, chunk: usize },
    /// Joins the cells of a block's rows. A job that trains nothing also adds them to its result.
    Merge { block: usize },
    /// Checks the joined table, and works out each feature's mean. Without noise, its scale too.
    Measure,
    /// With noise: sums a block's distances from the means.
    Deviate { block: usize },
    /// With noise: works out each feature's scale from those distances.
    Scale,
    /// Standardises a block and stores it ready for products.
    Pack { block: usize },
    /// Updates the weights from a batch.
    Step { block: usize, step: u64 },
    /// The same in a linear regression whose X^T X is known, which costs far less.
    Refine { block: usize, step: u64 },
    /// In a survival job with noise: sums a batch's events, and those that the trained model expects.
    Expect { block: usize },
    /// Then moves all hazards by their ratio.
    Level,
    /// Scores a block of the holdout.
    Evaluate { block: usize },
    /// The same for a model that may be the last, with the counts by class and risk.
    Score { block: usize },
    /// Without noise: records an epoch's scores and decides whether to go on.
    Close { epoch: u32 },
    /// Adds any noise to the scores, or to the result of a job that trains nothing.
    Finish,
}

impl Task {
    pub fn stage(self) -> Stage {
        match self {
            Self::Open { .. } => Stage::Opening,
            Self::Merge { .. } | Self::Measure | Self::Deviate { .. } | Self::Scale => Stage::Joining,
            Self::Pack { .. } => Stage::Packing,
            Self::Refine { .. } => Stage::Training,
            Self::Expect { .. } | Self::Level => Stage::Training,
            Self::Step { .. } | Self::Evaluate { .. } | Self::Score { .. } | Self::Close { .. } | Self::Finish => {
                Stage::Training
            }
        }
    }
}

impl Program {
    /// An exact regression without a holdout reports its error on the training rows, and their loss leaves out the
    /// largest errors. So those rows are scored.
    pub(crate) fn scores_training_rows(&self) -> bool {
        let is_regression = Output::trained(&self.layout, self.settings.loss) == Output::Number;
        is_regression && self.noise.is_none() && self.split.holdout_blocks == 0
    }

    /// Every task in order, each with the epoch it belongs to (0 before training).
    pub(crate) fn tasks(&self) -> impl Iterator<Item = (u32, Task)> {
        let (split, seed) = (self.split, self.settings.seed);
        let open = self.join.uploads().iter().enumerate().flat_map(|(upload, placed)| {
            (0..placed.shape.rows.div_ceil(CHUNK_ROWS)).map(move |chunk| Task::Open { upload, chunk })
        });
        let is_noisy = self.noise.is_some();
        let scaling = (0..split.batches).map(|block| Task::Deviate { block }).chain([Task::Scale]);
        let is_train = self.settings.kind.is_train();
        let preparation = open
            .chain((0..split.blocks()).map(|block| Task::Merge { block }))
            .chain([Task::Measure])
            .chain(scaling.filter(move |_| is_noisy && is_train))
            .chain((0..split.blocks()).map(|block| Task::Pack { block }).filter(move |_| is_train))
            .chain((!is_train).then_some(Task::Finish));
        let training = (1..=split.epochs).filter(move |_| is_train).flat_map(move |epoch| {
            // The accounting of the noise needs a row to come at even intervals.
            let order = match is_noisy {
                true => (0..split.batches).collect(),
                false => Stream::new(seed, Purpose::Shuffle, epoch.into()).permutation(split.batches),
            };
            let first_step = u64::from(epoch - 1) * split.batches as u64;
            let refines = epoch > first_epochs(&self.layout, &self.settings, split);
            let step =
                move |(block, step)| if refines { Task::Refine { block, step } } else { Task::Step { block, step } };
            let steps = order.into_iter().zip(first_step..).map(step);
            let is_scored =
                self.scores_training_rows() && (epoch == split.epochs || self.settings.stop_below.is_some());
            let steps = steps.chain((0..split.batches).map(|block| Task::Score { block }).filter(move |_| is_scored));
            steps.chain(end_of_epoch(&self.settings, split, epoch)).map(move |task| (epoch, task))
        });
        preparation.map(|task| (0, task)).chain(training)
    }
}

/// The epochs that come before any that only refine.
pub(crate) fn first_epochs(layout: &Layout, settings: &Settings, split: Split) -> u32 {
    if settings.uses_newton(layout) && layout.classes() == 0 { 1 } else { split.epochs }
}

/// What follows an epoch's steps. With noise the holdout is scored once, at the end.
pub(crate) fn end_of_epoch(settings: &Settings, split: Split, epoch: u32) -> impl Iterator<Item = Task> {
    let may_be_last = epoch == split.epochs || settings.stop_below.is_some();
    let score = move |block| if may_be_last { Task::Score { block } } else { Task::Evaluate { block } };
    let is_exact = settings.epsilon.is_none();
    let close = if is_exact { Task::Close { epoch } } else { Task::Finish };
    let is_levelled = !is_exact && settings.survival.is_some();
    let levelling = (0..split.batches).map(|block| Task::Expect { block }).chain([Task::Level]);
    let scoring = (split.batches..split.blocks()).map(score).chain([close]);
    levelling.filter(move |_| is_levelled).chain(scoring).filter(move |_| is_exact || may_be_last)
}
