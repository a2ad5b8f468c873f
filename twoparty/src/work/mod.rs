//! The cloud's heavy work, as tasks that run either here or on other machines.
//!
//! A task holds ciphertexts and public keys, never a share or a secret key. A worker does choose the blinding, and
//! its answers are not checked, so it belongs to the cloud, and what carries tasks must authenticate and hide them.

mod tasks;
mod worker;

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use tasks::{Answer, Task};
pub(crate) use tasks::{Multiply, Pair, Wave};
pub use worker::Worker;

use crate::tiles::tiles;
use crate::{Error, Result};

/// The least [`Capacity::task_bytes`] that every task can be cut down to.
pub const MIN_TASK_BYTES: usize = 64 << 10;

/// What decides how finely tasks are cut.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The workers alive now.
    pub workers: usize,
    /// The longest task that can be submitted. An answer may be longer.
    pub task_bytes: usize,
}

/// Carries tasks to [`Worker`]s, and their answers back.
pub trait Workers: Send {
    /// What there is at this moment.
    fn capacity(&mut self) -> Capacity;

    /// Queues a task.
    fn submit(&mut self, task: Vec<u8>) -> io::Result<()>;

    /// Waits for the answer to the oldest task whose answer has not been taken.
    fn next_answer(&mut self) -> io::Result<Vec<u8>>;
}

/// Who does the tasks: by default this process.
#[derive(Default)]
pub(crate) struct Executor(pub Option<Box<dyn Workers>>);

impl Executor {
    /// The tasks' results, in order and as they are asked for. Take them all, or do not use this executor again.
    pub fn run<'a, T: Task>(&'a mut self, tasks: &'a [T]) -> impl Iterator<Item = Result<T::Output>> {
        let mut handout = self.0.as_deref_mut().map(|workers| Handout::new(workers, tasks));
        (0..tasks.len()).map(move |task| match &mut handout {
            Some(handout) => handout.collect(task),
            None => tasks[task].run(),
        })
    }
}

/// Tasks on their way through the workers, cut into pieces.
struct Handout<'a, T> {
    workers: &'a mut dyn Workers,
    tasks: &'a [T],
    /// The task and units of each piece that is not yet answered. The first `submitted` are with the workers.
    pieces: VecDeque<(usize, Range<usize>)>,
    submitted: usize,
    /// Enough pieces under way to keep every worker busy, and few enough to bound the memory.
    window: usize,
}

impl<'a, T: Task> Handout<'a, T> {
    fn new(workers: &'a mut dyn Workers, tasks: &'a [T]) -> Self {
        let capacity = workers.capacity();
        let wanted = capacity.workers.div_ceil(tasks.len().max(1));
        let cut = |(index, task): (usize, &T)| {
            let size = task.size();
            let worthwhile = wanted.min(size.units / size.least_units).max(1);
            let fitting = (capacity.task_bytes.saturating_sub(size.fixed_bytes) / size.unit_bytes).max(1);
            tiles(size.units, fitting.min(size.units.div_ceil(worthwhile))).map(move |units| (index, units))
        };
        let pieces = tasks.iter().enumerate().flat_map(cut).collect();
        Self { workers, tasks, pieces, submitted: 0, window: 2 * capacity.workers + 2 }
    }

    fn collect(&mut self, task: usize) -> Result<T::Output> {
        let mut output = self.next_piece()?;
        while self.pieces.front().is_some_and(|(owner, _)| *owner == task) {
            output = output.join(self.next_piece()?)?;
        }
        Ok(output)
    }

    fn next_piece(&mut self) -> Result<T::Output> {
        for (task, units) in self.pieces.iter().take(self.window).skip(self.submitted) {
            self.workers.submit(self.tasks[*task].encode(units.clone())?).map_err(Error::Host)?;
            self.submitted += 1;
        }
        let answer = self.workers.next_answer().map_err(Error::Host)?;
        self.pieces.pop_front();
        self.submitted -= 1;
        T::Output::decode(worker::read_answer(&answer)?)
    }
}
