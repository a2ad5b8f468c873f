//! Running a job: every task in turn, with checkpoints between them.

use super::estimate::TaskCosts;
use super::state::State;
use crate::arithmetic::clear::Clear;
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::{JobResult, Outcome, Program, Progress, Result, Stage};

/// A crash repeats at most this many tasks, and none of their pairings.
const TASKS_A_CHECKPOINT: usize = 16;

/// Runs a job, or the rest of it, and returns this party's words of the result.
pub fn run(program: &Program, arithmetic: &mut dyn TrainingArithmetic) -> Result<JobResult> {
    let costs = TaskCosts::new(&program.layout, &program.settings, program.join.rows())?;
    let weight = |task| costs.of(program, task).microseconds as u64;
    let (mut done, total) = (0, program.tasks().map(|(_, task)| weight(task)).sum());

    let resumed = records::load_if_saved(arithmetic, RecordName::Checkpoint)?;
    let mut state = resumed.unwrap_or_else(|| State::new(program, arithmetic));
    for (index, (epoch, task)) in program.tasks().enumerate() {
        if index == state.tasks_done && !state.stopped {
            arithmetic.report(Progress { stage: task.stage(), epoch, done, total })?;
            if let Some(refusal) = state.perform(program, arithmetic, task)? {
                return Err(refusal);
            }
            if state.tasks_done % TASKS_A_CHECKPOINT == 0 || state.stopped {
                records::save(arithmetic, RecordName::Checkpoint, &state)?;
            }
        }
        done += weight(task);
    }
    arithmetic.report(Progress { stage: Stage::Training, epoch: state.epochs_done(), done, total })?;
    state.result(program)
}

/// Trains without encryption, to the same model. Each upload is its row-major codes, with rows in pseudonym order.
pub fn train_clear(program: &Program, uploads: &[Vec<u16>], on_progress: &mut dyn FnMut(Progress)) -> Result<Outcome> {
    let result = run(program, &mut Clear::new(uploads, on_progress))?;
    Outcome::new(&program.layout, &program.settings, &result)
}
