//! What a job will cost, from a rehearsal of each kind of task on the plan arithmetic.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use super::regression::Regression;
use super::run::JobState;
use super::state::State;
use crate::arithmetic::clear::Clear;
use crate::arithmetic::plan::{Plan, Work};
use crate::error::check_limit;
use crate::job::blur::usual_padding;
use crate::job::program::most_block_rows;
use crate::job::schedule::{Task, end_of_epoch, first_epochs};
use crate::job::split::Split;
use crate::kinds::state::OnePass;
use crate::limits::MAX_ROWS;
use crate::survival::pairs::{cost_of_a_pair, pairs_among};
use crate::{CHUNK_ROWS, Cost, Join, Layout, ModelWords, Program, Result, Settings, UploadShape};

/// The cost of each kind of task in one job.
pub(crate) struct TaskCosts {
    by_kind: HashMap<Discriminant<Task>, Work>,
    /// Checking an opened chunk takes some messages, and other work for each cell.
    checking_a_chunk: Work,
    checking_a_cell: Work,
}

/// The blocks of a job on so many joined rows, and the empty rows that are spread over them on average.
fn usual_split(layout: &Layout, settings: &Settings, rows: usize) -> (Split, usize) {
    let padding = settings.epsilon.map_or(0, |epsilon| usual_padding(epsilon, layout.rows_per_person));
    let (rows, spread) = if settings.kind.is_train() { (rows, padding) } else { (rows + padding, 0) };
    (Split::new(layout, settings, rows, |_| false), spread)
}

impl TaskCosts {
    /// Rehearses two epochs of one batch and one block of holdout, each as large as the real job's.
    pub fn new(layout: &Layout, settings: &Settings, rows: usize) -> Result<Self> {
        let (real, padding) = usual_split(layout, settings, rows);
        let padded = |own: usize| own + padding * own / (real.training_rows + real.holdout_rows).max(1);
        let [training_rows, holdout_rows] =
            [(real.training_rows, real.batches), (real.holdout_rows, real.holdout_blocks)]
                .map(|(own, blocks)| padded(own).div_ceil(blocks.max(1)).clamp(1, most_block_rows(layout, settings)));
        let split = Split { training_rows, holdout_rows, batches: 1, holdout_blocks: 1, epochs: 2 };
        let join = Join::whole(layout, training_rows + holdout_rows);
        let words = ModelWords(vec![0; settings.kind.model().map_or(0, |model| model.words(layout))].into());
        let program = Program::unchecked(layout.clone(), settings.clone(), join, split).with_model(words);
        if settings.uses_newton(layout) {
            return Self::rehearse::<Regression>(&program);
        }
        let rehearse = if settings.kind.is_train() { Self::rehearse::<State> } else { Self::rehearse::<OnePass> };
        let mut costs = rehearse(&program)?;
        if settings.survival.is_some() {
            // The rehearsal compared a block's rows with each other alone.
            let pairs_of_block = pairs_among(real.holdout_rows) as f64 / real.holdout_blocks.max(1) as f64;
            let more = pairs_of_block - pairs_among(holdout_rows) as f64;
            *costs.by_kind.entry(discriminant(&Task::Score { block: 0 })).or_default() += cost_of_a_pair()? * more;
        }
        Ok(costs)
    }

    fn rehearse<S: JobState>(program: &Program) -> Result<Self> {
        let cells = program.join.rows() * (program.layout.inputs.len() + 1);
        let mut ignore = |_| ();
        let mut plan = Plan::new(Clear::new(&[], &mut ignore), program.settings.products);
        let (mut state, mut noise) = (S::start(program, &mut plan), program.noise_from(&[]));
        let mut costs =
            Self { by_kind: HashMap::new(), checking_a_chunk: Work::default(), checking_a_cell: Work::default() };
        for (_, task) in program.tasks() {
            state.perform(program, &mut plan, noise.as_mut(), task)?;
            let work = std::mem::take(&mut plan.work);
            costs.by_kind.entry(discriminant(&task)).or_insert(work);
            if let Task::Open { chunk, .. } = task {
                let (messages, rest) = work.split_off_messages();
                costs.checking_a_chunk = if chunk == 0 { messages } else { costs.checking_a_chunk };
                costs.checking_a_cell += rest * (1.0 / cells as f64);
            }
        }
        Ok(costs)
    }

    pub fn of(&self, program: &Program, task: Task) -> Work {
        let Task::Open { upload, chunk } = task else { return self.of_kind(task) };
        let shape = &program.join.uploads()[upload].shape;
        self.of_chunk(&program.layout, shape, (shape.rows - chunk * CHUNK_ROWS).min(CHUNK_ROWS), false)
    }

    fn of_chunk(&self, layout: &Layout, shape: &UploadShape, rows: usize, is_opened: bool) -> Work {
        let (mut work, kinds) = (self.checking_a_cell * (rows * shape.columns.len()) as f64, layout.columns());
        work += self.checking_a_chunk;
        if !is_opened {
            work += Work::of_opening(rows, shape.columns.iter().map(|&column| kinds[column]));
        }
        work
    }

    fn of_kind(&self, task: Task) -> Work {
        self.by_kind.get(&discriminant(&task)).copied().unwrap_or_default()
    }
}

/// The cost of a job whose uploads join into `joined_rows` rows.
///
/// Before every owner has approved, the real number must stay hidden: ask with the least and the most it could be.
pub fn estimate(layout: &Layout, settings: &Settings, uploads: &[UploadShape], joined_rows: usize) -> Result<Cost> {
    estimate_with_opened(layout, settings, uploads, &[], joined_rows)
}

/// The same, where earlier jobs have opened the uploads at the positions in `opened`.
pub fn estimate_with_opened(
    layout: &Layout,
    settings: &Settings,
    uploads: &[UploadShape],
    opened: &[usize],
    joined_rows: usize,
) -> Result<Cost> {
    settings.check(layout)?;
    check_limit("the number of joined rows", joined_rows, 0..=MAX_ROWS)?;
    let (costs, (split, _)) =
        (TaskCosts::new(layout, settings, joined_rows)?, usual_split(layout, settings, joined_rows));
    let mut work = Work::default();
    for (position, upload) in uploads.iter().enumerate() {
        upload.check(layout)?;
        let of_chunk = |rows| costs.of_chunk(layout, upload, rows, opened.contains(&position));
        let before_last = upload.rows.saturating_sub(1) / CHUNK_ROWS;
        work += of_chunk(CHUNK_ROWS) * before_last as f64;
        work += of_chunk(upload.rows - before_last * CHUNK_ROWS);
    }
    let whole_steps = split.batches as f64 * f64::from(first_epochs(layout, settings, split));
    for (task, times) in [
        (Task::Merge { block: 0 }, split.blocks() as f64),
        (Task::Measure, 1.0),
        (Task::Deviate { block: 0 }, split.batches as f64),
        (Task::Scale, 1.0),
        (Task::Pack { block: 0 }, split.blocks() as f64),
        (Task::Step { block: 0, step: 0 }, whole_steps),
        (Task::Refine { block: 0, step: 0 }, split.steps() as f64 - whole_steps),
    ] {
        work += costs.of_kind(task) * times;
    }
    for (epoch, times) in [(0, split.epochs - 1), (split.epochs, 1)] {
        end_of_epoch(settings, split, epoch).for_each(|task| work += costs.of_kind(task) * f64::from(times));
    }
    Ok(work.into())
}
