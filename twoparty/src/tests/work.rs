//! Tasks that go through workers, however they are cut, give what the plaintexts say.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bgn::{G1, G2, Gt, SecretKey, Seed};

use crate::Error;
use crate::work::{Capacity, Executor, MIN_TASK_BYTES, Multiply, Pair, Wave, Worker, Workers};

/// One worker that passes for several, and counts its tasks.
struct Loopback {
    workers: usize,
    worker: Worker,
    queue: VecDeque<Vec<u8>>,
    tasks: Arc<AtomicUsize>,
}

impl Workers for Loopback {
    fn capacity(&mut self) -> Capacity {
        Capacity { workers: self.workers, task_bytes: MIN_TASK_BYTES }
    }

    fn submit(&mut self, task: Vec<u8>) -> io::Result<()> {
        assert!(task.len() <= MIN_TASK_BYTES && self.queue.len() < 2 * self.workers + 2);
        self.tasks.fetch_add(1, Ordering::Relaxed);
        self.queue.push_back(task);
        Ok(())
    }

    fn next_answer(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.worker.answer(&self.queue.pop_front().unwrap()))
    }
}

fn executor(workers: usize) -> (Executor, impl Fn() -> usize) {
    let tasks = Arc::new(AtomicUsize::new(0));
    let loopback = Loopback { workers, worker: Worker::default(), queue: VecDeque::new(), tasks: tasks.clone() };
    (Executor(Some(Box::new(loopback))), move || tasks.load(Ordering::Relaxed))
}

fn values(count: usize) -> Vec<i128> {
    (0..count as i128).map(|index| index * 7919 % 23 - 11).collect()
}

fn assert_plaintexts(entries: &[Gt], pads: &[Gt], expected: impl Iterator<Item = i128>) {
    let opened: Vec<Gt> = entries.iter().zip(pads).map(|(&entry, &pad)| entry - pad).collect();
    assert_eq!(opened, expected.map(|value| Gt::from_integer(value as i64)).collect::<Vec<_>>());
}

#[test]
fn a_product_is_cut_along_its_inner_sum_for_the_workers_and_for_the_limit() {
    let seed = Seed::random();
    let (left_secret, right_secret) = (SecretKey::<G1>::derive(&seed, 3), SecretKey::<G2>::derive(&seed, 2));
    let (left_key, right_key) = (&left_secret.public_key(), &right_secret.public_key());
    for (inner, workers, pieces) in [(5, 8, 1), (65, 0, 1), (65, 8, 2), (200, 1, 3)] {
        let (x, w) = (values(3 * inner), values(2 * inner));
        let (left, right) = (&left_secret.encrypt(&x, 3).unwrap(), &right_secret.encrypt(&w, 2).unwrap());
        let (mut executor, tasks) = executor(workers);
        let product = executor.run(&[Multiply { left_key, right_key, left, right }]).next().unwrap().unwrap();
        let pads = product.border().product_pads(&left_secret, &right_secret).unwrap();
        let entry = |entry: usize| (0..inner).map(|k| x[3 * k + entry / 2] * w[2 * k + entry % 2]).sum();
        assert_plaintexts(product.entries(), &pads, (0..6).map(entry));
        assert_eq!(tasks(), pieces);
    }
}

#[test]
fn cells_and_walks_come_back_in_order() {
    let (secret, plain) = (SecretKey::<G1>::derive(&Seed::random(), 31), values(31 * 10));
    let (mut executor, tasks) = executor(1);
    let (key, cells) = (&secret.public_key(), &secret.encrypt(&plain, 31).unwrap());
    let paired = executor.run(&[Pair { key, cells }]).next().unwrap().unwrap();
    assert_plaintexts(paired.entries(), &paired.border().paired_pads(&secret).unwrap(), plain.into_iter());
    assert_eq!(tasks(), 4);

    let (first, second) = paired.entries().split_at(250);
    let waves = [Wave { bound: 500, entries: first }, Wave { bound: 11, entries: second }];
    let walk = |executor: &mut Executor| executor.run(&waves).collect::<Result<Vec<_>, _>>().unwrap();
    assert_eq!(walk(&mut executor), walk(&mut Executor::default()));
    assert_eq!(tasks(), 4 + 3 + 1);
}

#[test]
fn a_task_that_cannot_be_done_is_answered_with_the_reason() {
    let wave = [Wave { bound: u64::MAX, entries: &[Gt::from_integer(1)] }];
    let error = executor(1).0.run(&wave).next().unwrap().unwrap_err();
    assert!(matches!(&error, Error::Worker(reason) if reason.contains("bound")) && !error.is_transient(), "{error}");
    for task in [&[][..], &[1], &[2, 3], &[1, 9], &[1, 3, 255, 255, 255, 255], &[1, 2, 0, 0, 0, 0, 0, 0, 0, 0]] {
        assert_eq!(Worker::default().answer(task).last(), Some(&1), "{task:?}");
    }
}

#[test]
fn the_length_of_an_answer_does_not_depend_on_the_entries() {
    let length = |value| {
        let entries = [Gt::from_integer(value)];
        Wave { bound: 1 << 16, entries: &entries }.padded_answer().unwrap().len()
    };
    assert!((1..30).all(|value| length(value * 1_000_003) == length(0)));
}
