//! Seeded sequences of owners' actions and faults, on the real services in this process.
//!
//! The rule: every job gives the right model or a clear failure, no budget is renewed, and no noise is used on two
//! computations. Nor does a restore undo what the other service knew. A seed fixes the steps and the byte at which each
//! fault strikes, and not the order of threads, so a failure can take a few tries to show again.

mod machine;
mod owners;
mod regressions;
mod rules;
mod steps;
mod template;
mod world;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use steps::Step;
use world::World;

/// A sequence spends most of its time waiting for a service to try again, so several run side by side.
const SIDE_BY_SIDE: usize = 10;

/// Runs the sequences, and fails with those that broke the rule. Returns how often each outcome was seen.
fn simulate(sequences: &[(String, Vec<Step>)]) -> BTreeMap<String, usize> {
    let (next, seen, broken) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let run = |(name, steps): &(String, Vec<Step>)| {
        let mut world = World::new();
        if catch_unwind(AssertUnwindSafe(|| world.run(steps))).is_err() {
            eprintln!("{name} broke the rule:\n{}", world.trace.join("\n"));
            broken.lock().unwrap().push(name.clone());
        }
        world.seen.iter().for_each(|outcome| *seen.lock().unwrap().entry(outcome.clone()).or_default() += 1);
    };
    thread::scope(|scope| {
        for _ in 0..SIDE_BY_SIDE {
            scope.spawn(|| std::iter::from_fn(|| sequences.get(next.fetch_add(1, Ordering::Relaxed))).for_each(run));
        }
    });
    let (seen, broken) = (seen.into_inner().unwrap(), broken.into_inner().unwrap());
    seen.iter().for_each(|(outcome, times)| println!("{times:6} {outcome}"));
    assert!(broken.is_empty(), "{} of {} sequences broke the rule: {broken:?}", broken.len(), sequences.len());
    seen
}

fn drawn(seeds: std::ops::Range<u64>) -> Vec<(String, Vec<Step>)> {
    seeds.map(|seed| (format!("seed {seed}"), steps::draw(seed))).collect()
}

#[test]
fn a_few_sequences_keep_the_rule() {
    if crate::database_url().is_some() {
        return eprintln!("skipped: the simulation is on SQLite, and has run with the other tests");
    }
    let seen = simulate(&[regressions::all(), drawn(0..1)].concat());
    assert!(seen.contains_key("a fetched model was right") && seen.contains_key("a job failed: restored"));
}

#[test]
#[ignore = "belongs to the long checks"]
fn the_rule_is_broken_without_a_guard() {
    for (trigger, sequence, complaint) in regressions::WITHOUT_A_GUARD {
        let mut world = World::new();
        world.take_out_guard(trigger);
        let broken = catch_unwind(AssertUnwindSafe(|| world.run(&regressions::all()[sequence].1))).expect_err(trigger);
        let said = broken.downcast_ref::<String>().map(String::as_str).or(broken.downcast_ref::<&str>().copied());
        assert!(said.is_some_and(|said| said.contains(complaint)), "{trigger}: {said:?}");
    }
}

/// `BLINDPROP_TEST_SEQUENCES` says how many, and `BLINDPROP_TEST_SEED` gives the first seed.
#[test]
#[ignore = "takes minutes"]
fn thousands_of_sequences_keep_the_rule() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let first = setting("BLINDPROP_TEST_SEED").unwrap_or(u32::from_le_bytes(protocol::random()).into());
    let seeds = first..first + setting("BLINDPROP_TEST_SEQUENCES").unwrap_or(2000);
    println!("seeds {seeds:?}");
    simulate(&drawn(seeds));
}
