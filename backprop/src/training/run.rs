//! Running a job of any kind: every task in turn, with checkpoints between them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::estimate::TaskCosts;
use super::regression::Regression;
use super::state::State;
use crate::arithmetic::clear::Clear;
use crate::arithmetic::{RecordName, TrainingArithmetic, records};
use crate::job::schedule::Task;
use crate::kinds::state::OnePass;
use crate::privacy::NoiseSeed;
use crate::privacy::noise::Noise;
use crate::privacy::plan::NoisePlan;
use crate::{Error, Holdout, JobResult, Outcome, Program, Progress, Result, Stage};

/// A crash repeats at most this many tasks, and none of their pairings.
const TASKS_A_CHECKPOINT: usize = 16;
/// An epsilon whose noise is too small to matter.
const NEXT_TO_EXACT: f64 = 1e12;

/// Everything that lasts from one task of a job to the next.
pub(crate) trait JobState: Serialize + DeserializeOwned {
    fn start(program: &Program, arithmetic: &mut dyn TrainingArithmetic) -> Self;

    fn tasks_done(&self) -> usize;

    /// `None` while tasks are left to do.
    fn ended_in_epoch(&self) -> Option<u32>;

    /// Does the next task. If the data fail one of its checks, it returns the reason to refuse the job.
    fn perform(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&mut Noise<'_>>,
        task: Task,
    ) -> Result<Option<Error>>;

    /// This party's words of the result, once the last task is done.
    fn result(&self, program: &Program, holds_constants: bool) -> Result<JobResult>;
}

/// Runs a job, or the rest of it, and returns this party's words of the result.
///
/// A noisy job needs `seeds`: a server's own, or in the clear both servers'.
pub fn run(program: &Program, arithmetic: &mut dyn TrainingArithmetic, seeds: &[NoiseSeed]) -> Result<JobResult> {
    if program.noise.is_some() && !(1..=2).contains(&seeds.len()) {
        return Err(Error::Malformed("job: it has noise, but no seed for it"));
    }
    match program.settings.kind.is_train() {
        true if program.settings.uses_newton(&program.layout) => run_tasks::<Regression>(program, arithmetic, seeds),
        true => run_tasks::<State>(program, arithmetic, seeds),
        false => run_tasks::<OnePass>(program, arithmetic, seeds),
    }
}

fn run_tasks<S: JobState>(
    program: &Program,
    arithmetic: &mut dyn TrainingArithmetic,
    seeds: &[NoiseSeed],
) -> Result<JobResult> {
    let mut noise = program.noise_from(seeds);
    let costs = TaskCosts::new(&program.layout, &program.settings, program.join.rows())?;
    let weight = |task| costs.of(program, task).microseconds as u64;
    let (mut done, total) = (0, program.tasks().map(|(_, task)| weight(task)).sum());
    let stage_of =
        |stage| if program.settings.kind.is_train() || stage == Stage::Opening { stage } else { Stage::Computing };

    let resumed = records::load_if_saved(arithmetic, RecordName::Checkpoint)?;
    let mut state = resumed.unwrap_or_else(|| S::start(program, arithmetic));
    for (index, (epoch, task)) in program.tasks().enumerate() {
        if index == state.tasks_done() && state.ended_in_epoch().is_none() {
            arithmetic.report(Progress { stage: stage_of(task.stage()), epoch, done, total })?;
            if let Some(refusal) = state.perform(program, arithmetic, noise.as_mut(), task)? {
                return Err(refusal);
            }
            if state.tasks_done() % TASKS_A_CHECKPOINT == 0 || state.ended_in_epoch().is_some() {
                records::save(arithmetic, RecordName::Checkpoint, &state)?;
            }
        }
        done += weight(task);
    }
    let epoch = state.ended_in_epoch().unwrap_or(0);
    arithmetic.report(Progress { stage: stage_of(Stage::Training), epoch, done, total })?;
    state.result(program, arithmetic.holds_constants())
}

/// Runs a job without encryption, to the same result. Each upload is its row-major codes, with rows in pseudonym order.
/// A noisy job takes the two servers' seeds, and an exact one needs none.
pub fn run_clear(
    program: &Program,
    uploads: &[Vec<u16>],
    seeds: &[NoiseSeed],
    on_progress: &mut dyn FnMut(Progress),
) -> Result<JobResult> {
    run(program, &mut Clear::new(uploads, on_progress), seeds)
}

/// [`run_clear`] for a training job.
pub fn train_clear(
    program: &Program,
    uploads: &[Vec<u16>],
    seeds: &[NoiseSeed],
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Outcome> {
    Outcome::new(&program.layout, &program.settings, &run_clear(program, uploads, seeds, on_progress)?)
}

/// How the model of a noisy job really does, which only someone who holds all its uploads may know.
pub fn score_exactly(program: &Program, uploads: &[Vec<u16>], seeds: &[NoiseSeed]) -> Result<Option<Holdout>> {
    let program = Program { noise: program.noise.clone().map(NoisePlan::with_exact_scores), ..program.clone() };
    let result = run_clear(&program, uploads, seeds, &mut |_| ())?;
    Ok(Holdout::of_trained(
        &program.layout,
        &program.settings,
        program.settings.epsilon.map(|_| NEXT_TO_EXACT),
        &result,
    ))
}
