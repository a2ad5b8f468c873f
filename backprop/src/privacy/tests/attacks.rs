//! Three ways for a member to read another's row. Each works on an exact job, and none on one with the default noise.

use super::{Upload, output, program, pseudonym, seed, train, upload};
use crate::privacy::TRAINING_EPSILON;
use crate::{Column, Layout, Network, Optimizer, Settings};

const TWO: Column = Column::Category { count: 2 };
const COLUMNS: usize = 30;

fn defaults() -> [Settings; 2] {
    [Settings::default(), Settings::with_noise(TRAINING_EPSILON)].map(|settings| Settings { holdout: 0.0, ..settings })
}

/// A patient's laboratory values, in standard deviations.
fn values(patient: usize) -> Vec<f64> {
    seed(0).gaussian("values", patient as u64, 1000, COLUMNS).iter().map(|&value| value as f64 / 1000.0).collect()
}

fn row(values: &[f64], label: u16) -> Vec<u16> {
    values.iter().map(|value| (32_768.0 + 4096.0 * value) as u16).chain([label]).collect()
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b) / libm::sqrt(dot(a, a) * dot(b, b)).max(1e-12)
}

fn trained(settings: &Settings, uploads: &[Upload], trial: usize) -> Network {
    let program = program(&Layout::new(vec![Column::Number; COLUMNS], TWO), settings, uploads);
    train(&program, uploads, &[seed(2 * trial as u64 + 1), seed(2 * trial as u64 + 2)])
}

fn mean_of(trials: usize, trial: impl Fn(usize) -> f64) -> f64 {
    (0..trials).map(trial).sum::<f64>() / trials as f64
}

#[test]
fn a_clinic_labels_one_real_id_among_invented_ones() {
    let read = |settings: &Settings, patient: usize| {
        // The invented rows come in opposite pairs, so that they favour no direction.
        let invented = (0..40).map(|at| {
            let sign = if at % 2 == 0 { 1.0 } else { -1.0 };
            (pseudonym(100 + at, 0), row(&Vec::from_iter(values(100 + at / 2).iter().map(|value| sign * value)), 1))
        });
        let real = (pseudonym(patient, 0), [vec![0; COLUMNS], vec![2]].concat());
        let clinic: Upload = [real].into_iter().chain(invented).collect();
        let lab = vec![(pseudonym(patient, 0), row(&values(patient), 0))];
        let network = trained(settings, &[clinic, lab], patient);
        let along =
            |column, step| output(&network, &Vec::from_iter((0..COLUMNS).map(|at| step * f64::from(at == column))));
        correlation(&Vec::from_iter((0..COLUMNS).map(|at| along(at, 4.0) - along(at, -4.0))), &values(patient))
    };
    let [exact, noisy] = defaults().map(|settings| mean_of(30, |patient| read(&settings, patient)));
    assert!(exact > 0.6 && noisy < 0.2, "{exact}, {noisy}");
}

#[test]
fn settings_write_single_rows_into_the_weights() {
    let read = |settings: &Settings, trial: usize| {
        let rows = Vec::from_iter((0..60).map(|patient| values(100 * trial + patient)));
        let table = [upload(rows.iter().zip(0..).map(|(values, at)| row(values, 1 + at % 2)))];
        let hostile = |learning_rate| Settings {
            hidden: vec![32, 1],
            batch: Some(1),
            epochs: Some(1),
            optimizer: Optimizer::Sgd,
            learning_rate: Some(learning_rate),
            seed: trial as u64,
            ..settings.clone()
        };
        // The first weights are public, and a tiny rate leaves them as they are.
        let [first, last] =
            [0.0001, 4.0].map(|rate| trained(&hostile(rate), &table, trial).layers.swap_remove(0).weights);
        let moved =
            |unit| Vec::from_iter((0..COLUMNS).map(|at| f64::from(last[at * 32 + unit] - first[at * 32 + unit])));
        let likeness = |unit| rows.iter().map(move |row| correlation(&moved(unit), row).abs());
        (0..32).flat_map(likeness).fold(0.0, f64::max)
    };
    // By chance alone the best of so many pairs is about 0.6.
    let [exact, noisy] = defaults().map(|settings| (0..10).filter(|&trial| read(&settings, trial) > 0.85).count());
    assert!(exact >= 3 && noisy == 0, "{exact}, {noisy}");
}

#[test]
fn a_member_who_knows_all_other_cells_tries_guesses_until_the_model_matches() {
    let table = |guess: usize| {
        let mut rows = Vec::from_iter((0..60).map(|patient| row(&values(patient), 1 + patient as u16 % 2)));
        rows[7][3] = 20_000 + 3000 * guess as u16;
        [upload(rows)]
    };
    let [exact, noisy] = defaults().map(|settings| {
        let released = trained(&settings, &table(5), 0);
        Vec::from_iter((0..10).filter(|&guess| trained(&settings, &table(guess), 1) == released))
    });
    assert_eq!((exact, noisy), (vec![5], vec![]));
}
