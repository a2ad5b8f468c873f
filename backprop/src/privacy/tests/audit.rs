//! A lower bound on epsilon, from telling two worst-case neighbouring tables apart by their released models alone.
//!
//! The rates of the two errors, at their upper confidence limits, give a Gaussian mechanism that is at least as
//! revealing. Its epsilon is the bound, as in Nasr and others (2023), "Tight auditing of differentially private machine
//! learning". Only one server's noise is added, since the other may work with the auditor.

use super::{Upload, output, program, seed, train, upload};
use crate::privacy::plan::{Disclosure, NoisePlan};
use crate::privacy::{DELTA, TRAINING_EPSILON};
use crate::{Column, Layout, Program, Settings};

const COLUMNS: usize = 16;

/// The only row with a label stands far from all the others, so its gradient is clipped and no other hides it.
fn table(label: u16) -> [Upload; 1] {
    let row = |row| if row == 0 { [vec![2; COLUMNS], vec![label]] } else { [vec![1; COLUMNS], vec![0]] }.concat();
    [upload((0..60).map(row))]
}

fn normal_below(x: f64) -> f64 {
    libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0
}

/// Where a rising function crosses zero.
fn root(mut low: f64, mut high: f64, function: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        if function(middle) < 0.0 { low = middle } else { high = middle }
    }
    low
}

/// Wilson's limit, which the true rate is under 99 times in 100.
fn upper_limit(errors: usize, runs: usize) -> f64 {
    let (rate, runs) = (errors as f64 / runs as f64, runs as f64);
    root(rate, 1.0, |limit| limit - rate - 2.33 * libm::sqrt(limit * (1.0 - limit) / runs))
}

fn lower_bound(runs: usize, (batch, epochs): (usize, u32), tamper: fn(&mut NoisePlan)) -> f64 {
    let two = Column::Category { count: 2 };
    let settings = Settings {
        hidden: Vec::new(),
        holdout: 0.0,
        batch: Some(batch),
        epochs: Some(epochs),
        ..Settings::with_noise(TRAINING_EPSILON)
    };
    let mut program: Program = program(&Layout::new(vec![two; COLUMNS], two), &settings, &table(1));
    tamper(program.noise.as_mut().unwrap());
    let scores = |label: u16| {
        let score = |run| {
            let network = train(&program, &table(label), &[seed(2 * run as u64 + u64::from(label))]);
            output(
                &network,
                &Vec::from_iter(network.scaling.iter().map(|scaling| scaling.apply(Some(1.0), network.feature_limit))),
            )
        };
        Vec::from_iter((0..runs + runs / 4).map(score))
    };
    // The threshold comes from runs of its own.
    let (first, second) = (scores(1), scores(2));
    let threshold = first[runs..].iter().chain(&second[runs..]).sum::<f64>() / (runs / 4 * 2) as f64;
    let errors = [
        first[..runs].iter().filter(|&&score| score > threshold).count(),
        second[..runs].iter().filter(|&&score| score <= threshold).count(),
    ];
    let distance: f64 =
        errors.map(|errors| -root(-10.0, 10.0, |x| normal_below(x) - upper_limit(errors, runs))).iter().sum();
    let delta = |epsilon: f64| {
        let tail = |sign: f64| normal_below(sign * distance / 2.0 - epsilon / distance);
        tail(1.0) - libm::exp(epsilon) * tail(-1.0)
    };
    if distance > 0.0 { root(0.0, 100.0, |epsilon| DELTA - delta(epsilon)) } else { 0.0 }
}

fn halve_noise(plan: &mut NoisePlan) {
    plan.sigmas[Disclosure::Gradients as usize][0] /= 2;
}

/// The same noise and steps, in a unit so large that no row is clipped.
fn skip_clipping(plan: &mut NoisePlan) {
    plan.sigmas[Disclosure::Gradients as usize][0] /= 8;
    (plan.clip_norm, plan.rate) = (8.0 * plan.clip_norm, 8.0 * plan.rate);
}

fn audit(runs: usize) {
    let (one_step, many_steps) = ((60, 1), (30, 4));
    let honest = [one_step, many_steps].map(|steps| lower_bound(runs, steps, |_| ()));
    let tampered = [halve_noise, skip_clipping].map(|tamper| lower_bound(runs, one_step, tamper));
    println!(
        "Stated {TRAINING_EPSILON}; in one step and in eight {honest:.2?}; half the noise, no clipping {tampered:.2?}"
    );
    assert!(honest.iter().all(|bound| (1.0..TRAINING_EPSILON).contains(bound)), "{honest:?}");
    assert!(tampered.iter().all(|&bound| bound > TRAINING_EPSILON), "{tampered:?}");
}

#[test]
fn the_bound_is_under_the_stated_epsilon_unless_noise_or_clipping_is_missing() {
    audit(600);
}

#[test]
#[ignore = "long: .ci/long runs it"]
fn ten_thousand_runs_say_the_same() {
    audit(10_000);
}
