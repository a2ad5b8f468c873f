//! Nothing leaves a job, or steers it, but noisy sums, and those cost no more than their shares of rho.
//!
//! A job runs on one table, and then on a neighbour with every noisy sum replaced by the first run's. Whatever else
//! depended on the rows would make the results differ. The distances between the two runs' sums are the privacy loss.

use std::cell::RefCell;
use std::collections::VecDeque;

use proptest::prelude::*;
use strum::VariantArray;

use super::{Upload, codes, program, pseudonym, seed};
use crate::fixed::Matrix;
use crate::privacy::plan::Disclosure;
use crate::privacy::{TRAINING_EPSILON, rho_of};
use crate::survival::{Horizon, Survival};
use crate::{
    Activation, Column, Dense, GivenModel, JobKind, Layout, Loss, ModelWords, Optimizer, Output, Program, Settings,
    run_clear,
};

struct Disclosed {
    disclosure: Disclosure,
    exact: Matrix,
    noisy: Matrix,
}

#[derive(Default)]
struct Tape {
    recorded: Vec<Disclosed>,
    replayed: VecDeque<Matrix>,
}

thread_local!(static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) });

/// Sees every noisy sum of a job.
pub fn intercept(disclosure: Disclosure, exact: &Matrix, noisy: Matrix) -> Matrix {
    TAPE.with_borrow_mut(|tape| {
        let Some(tape) = tape else { return noisy };
        let noisy = tape.replayed.pop_front().unwrap_or(noisy);
        tape.recorded.push(Disclosed { disclosure, exact: exact.clone(), noisy: noisy.clone() });
        noisy
    })
}

/// All that a server and the members see of a job, and its sums.
fn observe(program: &Program, uploads: &[Upload], replayed: &[Disclosed]) -> (String, Vec<Disclosed>) {
    TAPE.set(Some(Tape { recorded: Vec::new(), replayed: replayed.iter().map(|sum| sum.noisy.clone()).collect() }));
    let mut progress = Vec::new();
    let result = run_clear(program, &codes(uploads), &[seed(1)], &mut |step| progress.push(step));
    let released = result.map(|result| result.divide(program.settings()).released.to_vec());
    if let Err(error) = &released {
        assert!(matches!(error, crate::Error::FalseJoin), "{error}");
    }
    (format!("{progress:?} {released:?}"), TAPE.take().unwrap().recorded)
}

/// The rho that a disclosure cost, against someone who knows the other server's seed.
fn spent(program: &Program, disclosure: Disclosure, first: &[Disclosed], second: &[Disclosed]) -> f64 {
    let sigmas = program.noise.as_ref().unwrap().sigmas(disclosure);
    let pairs = Vec::from_iter(first.iter().zip(second).filter(|(sum, _)| sum.disclosure == disclosure));
    assert!(disclosure == Disclosure::Gradients || pairs.len() <= 1, "{disclosure:?} used its noise twice");
    // How far the second run's samples must be from the first's, given that each step takes back 7/8 of the last.
    let (mut shifts, mut rho) = (Vec::<f64>::new(), 0.0);
    for (first, second) in pairs {
        shifts.resize(first.exact.words().len(), 0.0);
        assert!(disclosure == Disclosure::Gradients || sigmas.len() == shifts.len());
        for (at, shift) in shifts.iter_mut().enumerate() {
            *shift = 0.875 * *shift + (first.exact.words()[at] - second.exact.words()[at]) as f64;
            rho += (*shift / sigmas[at % sigmas.len()] as f64).powi(2) / 2.0;
        }
    }
    rho
}

/// Two runs differ in their noisy sums alone, and by no more than a change of so many `persons` may cost.
pub(super) fn assert_paid_for([(program, table), (other, neighbour)]: [(&Program, &[Upload]); 2], persons: f64) {
    let (seen, sums) = observe(program, table, &[]);
    let (seen_of_neighbour, neighbours_sums) = observe(other, neighbour, &sums);
    assert_eq!(seen, seen_of_neighbour);

    let (rho, mut total) = (rho_of(program.settings.epsilon.unwrap()) * persons * persons, 0.0);
    for &disclosure in Disclosure::VARIANTS {
        let spent = spent(program, disclosure, &sums, &neighbours_sums) / rho;
        assert!(spent <= disclosure.share(program.layout()) * (1.0 + 1e-9), "{disclosure:?} spent {spent} of rho");
        total += spent;
    }
    assert!(total <= 1.0);
}

const PEOPLE: usize = 80;
const INPUTS: [Column; 4] =
    [Column::Number, Column::NumberOrEmpty, Column::Category { count: 2 }, Column::Category { count: 3 }];

/// Two owners who agree on all but one person, whose cells `chosen` gives.
pub(super) fn uploads(layout: &Layout, person: usize, chosen: &[u16]) -> [Upload; 2] {
    let rows = usize::from(layout.rows_per_person);
    [0, 1].map(|owner| {
        let row = |at: usize| {
            let cell = |(index, column): (usize, &Column)| match at / rows == person {
                true => chosen[owner * 5 + index].min(column.max_code()),
                false => 1 + (at * (index + 3) * 7919 / 13 % usize::from(column.max_code())) as u16,
            };
            (pseudonym(at / rows, at % rows), layout.columns().iter().enumerate().map(cell).collect())
        };
        (0..PEOPLE * rows).map(row).collect()
    })
}

fn cells() -> impl Strategy<Value = Vec<u16>> {
    prop::collection::vec(prop_oneof![Just(0), Just(1), Just(u16::MAX), any::<u16>()], 10)
}

fn settings(label: Column) -> impl Strategy<Value = Settings> {
    let activation = prop::sample::select(vec![Activation::Relu, Activation::Sigmoid, Activation::Tanh]);
    let optimizer = prop::sample::select(vec![Optimizer::Sgd, Optimizer::Adam, Optimizer::Rmsprop]);
    let hidden = prop::collection::vec(1..5usize, 0..3);
    let epsilon = prop::sample::select(vec![0.1, TRAINING_EPSILON, 1000.0]);
    let horizons = [9000, 40_000].map(|code| Horizon { time: code.into(), code }).into();
    let survival = prop::option::of(Just(Survival { event: 3, event_codes: vec![1], empty_code: Some(2), horizons }));
    (activation, optimizer, hidden, epsilon, any::<bool>(), prop::option::of(Just(1.0)), survival).prop_map(
        move |(activation, optimizer, hidden, epsilon, balance, learning_rate, survival)| Settings {
            survival: survival.filter(|_| label.is_number()),
            activation,
            optimizer,
            hidden,
            learning_rate,
            balance_classes: balance && !label.is_number(),
            epochs: Some(3),
            ..Settings::with_noise(epsilon)
        },
    )
}

pub(super) fn evaluation(label: Column) -> JobKind {
    let output = Output::trained(&Layout::new(Vec::new(), label), Loss::CrossEntropy);
    let hidden = vec![(2, Activation::Relu)];
    let network = Dense { reads: vec![0, 1, 2, 3], needs: vec![0], hidden, relu_cap: 3, output };
    JobKind::Evaluate(GivenModel::Sealed { network, sha256: String::new() })
}

/// The words of a model that a hostile proposer might give, of this many bits.
pub(super) fn hostile_model(layout: &Layout, kind: &JobKind, bits: u32) -> ModelWords {
    let count = kind.model().map_or(0, |model| model.sealed_words(layout));
    ModelWords(seed(2).gaussian("model", 0, 1 << bits, count))
}

pub(super) fn job() -> impl Strategy<Value = (Layout, Settings)> {
    let labels = vec![Column::Number, Column::Category { count: 2 }, Column::Category { count: 3 }];
    (prop::sample::select(labels), prop::sample::select(vec![1, 1, 3])).prop_flat_map(|(label, rows_per_person)| {
        let other = |kind| Just(Settings { kind, ..Settings::with_noise(TRAINING_EPSILON) });
        let settings = prop_oneof![2 => settings(label), 1 => other(JobKind::Describe), 1 => other(evaluation(label))];
        (Just(Layout { rows_per_person, ..Layout::new(INPUTS.into(), label) }), settings)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn all_that_leaves_follows_from_sums_that_are_paid_for(
        (layout, settings) in job(),
        person in prop_oneof![Just(0), Just(PEOPLE - 1), 0..PEOPLE],
        [cells, other_cells] in [cells(), cells()],
        model_bits in 10..44u32,
    ) {
        let (table, neighbour) = (uploads(&layout, person, &cells), uploads(&layout, person, &other_cells));
        let program = program(&layout, &settings, &table).with_model(hostile_model(&layout, &settings.kind, model_bits));
        assert_paid_for([(&program, &table), (&program, &neighbour)], 1.0);
    }
}
