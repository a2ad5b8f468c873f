//! Running a job: every task in turn, with checkpoints between them.

use super::estimate::TaskCosts;
use super::state::State;
use crate::arithmetic::clear::Clear;
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::privacy::NoiseSeed;
use crate::privacy::plan::NoisePlan;
use crate::{Error, Holdout, JobResult, Outcome, Program, Progress, Result, Stage};

/// A crash repeats at most this many tasks, and none of their pairings.
const TASKS_A_CHECKPOINT: usize = 16;

/// Runs a job, or the rest of it, and returns this party's words of the result.
///
/// A noisy job needs `seeds`: a server's own, or in the clear both servers'.
pub fn run(program: &Program, arithmetic: &mut dyn TrainingArithmetic, seeds: &[NoiseSeed]) -> Result<JobResult> {
    if program.noise.is_some() && !(1..=2).contains(&seeds.len()) {
        return Err(Error::Malformed("job: it has noise, but no seed for it"));
    }
    let mut noise = program.noise_from(seeds);
    let costs = TaskCosts::new(&program.layout, &program.settings, program.join.rows())?;
    let weight = |task| costs.of(program, task).microseconds as u64;
    let (mut done, total) = (0, program.tasks().map(|(_, task)| weight(task)).sum());

    let resumed = records::load_if_saved(arithmetic, RecordName::Checkpoint)?;
    let mut state = resumed.unwrap_or_else(|| State::new(program, arithmetic));
    for (index, (epoch, task)) in program.tasks().enumerate() {
        if index == state.tasks_done && state.last_epoch.is_none() {
            arithmetic.report(Progress { stage: task.stage(), epoch, done, total })?;
            if let Some(refusal) = state.perform(program, arithmetic, noise.as_mut(), task)? {
                return Err(refusal);
            }
            if state.tasks_done % TASKS_A_CHECKPOINT == 0 || state.last_epoch.is_some() {
                records::save(arithmetic, RecordName::Checkpoint, &state)?;
            }
        }
        done += weight(task);
    }
    arithmetic.report(Progress { stage: Stage::Training, epoch: state.last_epoch.unwrap_or(0), done, total })?;
    state.result(program, arithmetic.holds_constants())
}

/// Trains without encryption, to the same model. Each upload is its row-major codes, with rows in pseudonym order.
/// A noisy job takes the two servers' seeds, and an exact one needs none.
pub fn train_clear(
    program: &Program,
    uploads: &[Vec<u16>],
    seeds: &[NoiseSeed],
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Outcome> {
    let result = run(program, &mut Clear::new(uploads, on_progress), seeds)?;
    Outcome::new(&program.layout, &program.settings, &result)
}

/// How the model of a noisy job really does, which only someone who holds all its uploads may know.
pub fn score_exactly(program: &Program, uploads: &[Vec<u16>], seeds: &[NoiseSeed]) -> Result<Option<Holdout>> {
    let program = Program { noise: program.noise.clone().map(NoisePlan::with_exact_scores), ..program.clone() };
    Ok(train_clear(&program, uploads, seeds, &mut |_| ())?.holdout)
}
