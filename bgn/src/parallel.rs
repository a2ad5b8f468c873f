//! Spreading tasks over rayon's threads.
//!
//! Rayon's iterators are compiled anew for each closure, so for each back end too, and would take longer to compile
//! than all the arithmetic. Here they are compiled once.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Does `work` for each of `tasks`, on all cores. Each should be worth a few microseconds or more.
pub fn for_each<I: ExactSizeIterator + Send>(tasks: I, work: impl Fn(I::Item) + Sync) {
    let (count, tasks) = (tasks.len(), Mutex::new(tasks));
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    run_workers(count, &|| std::iter::from_fn(next).for_each(&work));
}

/// Like [`for_each`], and returns the results in the order of the tasks.
pub fn map<I: ExactSizeIterator + Send, R: Send>(tasks: I, work: impl Fn(I::Item) -> R + Sync) -> Vec<R> {
    let mut results = Vec::new();
    results.resize_with(tasks.len(), || None);
    for_each(tasks.zip(&mut results), |(task, result)| *result = Some(work(task)));
    results.into_iter().flatten().collect()
}

/// A single worker runs on the calling thread. So that several tasks always stay within the pool, they get two or more.
#[inline(never)]
fn run_workers(tasks: usize, worker: &(dyn Fn() + Sync)) {
    (0..tasks.min(rayon::current_num_threads().max(2))).into_par_iter().with_max_len(1).for_each(|_| worker());
}

/// A long list of values that are each quick to make, in tasks of at least `least`.
#[inline(never)]
pub fn collect<T: Send>(count: usize, least: usize, value: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    (0..count).into_par_iter().with_min_len(least).map(value).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nested_tasks_each_run_once_and_keep_their_order() {
        for count in [0, 1, 2, 300] {
            let sums = super::map(0..count, |last| super::map(0..last + 1, |term| term).iter().sum::<usize>());
            assert_eq!(sums, Vec::from_iter((0..count).map(|last| last * (last + 1) / 2)));
        }
    }
}
