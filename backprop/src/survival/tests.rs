//! Scores against lifelines, gradients against their formula, and what one row can move against its noise.

use proptest::prelude::*;

use super::follow_up::FollowUp;
use super::hazards::Hazards;
use super::level::Level;
use super::pairs::{Pairs, groups, pairs_among};
use super::scores::{self, SurvivalSums};
use super::{Horizon, Survival, SurvivalScores};
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::fixed::formats::{CLIPPED_ERROR, ERROR, INPUT, LOSS, NOISY_GRADIENT, WEIGHT, to_fixed, to_float};
use crate::fixed::seeded::{Purpose, Stream};
use crate::fixed::{Matrix, Range};
use crate::network::layers::{Inputs, Pass, Sums};
use crate::prepare::open::Cells;
use crate::privacy::NoiseSeed;
use crate::privacy::clipping::squared_norms;
use crate::{Activation, CODE, Column, Join, Layout, Optimizer, Outcome, Program, Settings, train_clear};

const SCORE: u32 = 9;

/// A row's score, the code of its event's cell, and that of its time.
type Row = (f64, u16, u16);

/// Of the event's four codes, 2 marks it and 4 stands for an empty cell.
fn survival() -> Survival {
    let horizons = [4501, 9001].map(|code| Horizon { time: f64::from(code - 1), code }).into();
    Survival { event: 1, event_codes: vec![2], empty_code: Some(4), horizons }
}

fn layout() -> Layout {
    Layout::new(vec![Column::Number, Column::Category { count: 4 }], Column::Number)
}

fn program(settings: Settings, rows: usize) -> Program {
    Program::new(layout(), Settings { survival: Some(survival()), ..settings }, Join::whole(&layout(), rows)).unwrap()
}

fn in_the_clear<T>(compute: impl FnOnce(&mut Calculator<'_>) -> T) -> T {
    let mut ignore = |_| ();
    compute(&mut Calculator::new(&mut Clear::new(&[], &mut ignore), Rounding::Nearest))
}

fn biases() -> Vec<f64> {
    (0..survival().intervals()).map(|interval| 0.5 - interval as f64 / 4.0).collect()
}

fn block(calc: &mut Calculator<'_>, rows: &[Row]) -> (FollowUp, Hazards) {
    let codes = Matrix::from_fn(rows.len(), 3, CODE, |row, column| [1, rows[row].1, rows[row].2][column].into());
    let present = Matrix::from_fn(rows.len(), 3, Range::BIT, |row, column| codes.at(row, column).min(1));
    let scores = Matrix::from_fn(rows.len(), 1, Range::around_zero(1 << 17), |row, _| to_fixed(rows[row].0, SCORE));
    let biases = Matrix::from_fn(1, biases().len(), WEIGHT.range(), |_, at| to_fixed(biases()[at], WEIGHT.fraction));
    let hazards = Hazards {
        scores: Sums { values: scores, fraction: SCORE },
        biases: Sums { values: biases, fraction: WEIGHT.fraction },
    };
    (FollowUp::take_from(calc, &survival(), &mut Cells { codes, present }).unwrap(), hazards)
}

/// The words that would leave a job whose holdout is `rows`, without any noise that it would add.
fn released(epsilon: Option<f64>, rows: &[Row]) -> Vec<i64> {
    let program = program(Settings { epsilon, holdout: 0.5, ..Settings::default() }, 2 * rows.len());
    let mut sums = SurvivalSums::new(&program).unwrap();
    in_the_clear(|calc| {
        for rows in rows.chunks(32) {
            let (rows, hazards) = block(calc, rows);
            sums.add(calc, &program, &survival(), (&rows, rows.time.rows()), &hazards).unwrap();
        }
        sums.released(calc, &survival(), program.noise_from(&[]).as_ref()).unwrap().words().into()
    })
}

fn exact_scores(rows: &[Row]) -> Option<SurvivalScores> {
    scores::read(&survival(), &layout(), None, &released(None, rows), &biases())?.survival
}

/// Many times and scores are tied, and some times are horizons.
fn tied_rows(count: u64) -> Vec<Row> {
    let row = |row: u64| {
        let time = 1 + (row * row * 7919 % 997 + 40) * (30 - row * 37 % 23) / 400 * 500;
        (
            ((row * 37 % 23) as f64 - 11.0) / 8.0,
            if row * 13 % 10 < 7 { 2 } else { 1 + 2 * (row % 2) as u16 },
            time as u16,
        )
    };
    (0..count).map(row).collect()
}

/// The cumulative hazard of a row in each interval.
fn expected_events(score: f64, time: u16) -> Vec<f64> {
    let ends = survival().interval_ends();
    let at_risk =
        super::endpoint::starts(&ends).zip(&ends).map(|(start, &end)| i64::from(time).clamp(start, end) - start);
    at_risk.zip(biases()).map(|(codes, bias)| codes as f64 / 32768.0 * (score + bias).exp()).collect()
}

#[test]
fn the_scores_are_those_of_lifelines_and_rows_without_a_label_do_not_count() {
    let rows = [tied_rows(150), vec![(1.0, 0, 700), (1.0, 2, 0), (-1.0, 4, 900)]].concat();
    let SurvivalScores { events, concordance, horizons } = exact_scores(&rows).unwrap();
    let (concordance, [low, high]) = (concordance.unwrap().value, concordance.unwrap().interval.unwrap());
    // From lifelines' `concordance_index`. The standard error is from its slopes by each row's weight.
    assert!((concordance - 0.646_937_459_7).abs() < 1e-9 && events == 105, "{concordance}");
    assert!(((high - low) / 2.0 / 1.96 - 0.032_824_477).abs() < 1e-6, "{low} to {high}");

    // From its `KaplanMeierFitter`, with Greenwood's standard error.
    for (scores, (observed, error, at_risk)) in
        horizons.iter().zip([(0.163_942, 0.030_625, 119), (0.327_298, 0.039_868, 84)])
    {
        let (all, [low, high]) = (scores.overall, scores.overall.observed.interval.unwrap());
        assert!((all.observed.value - observed).abs() < 1e-3 && (all.rows, all.at_risk) == (150, at_risk), "{all:?}");
        assert!(((high - low) / 2.0 / 1.96 / error - 1.0).abs() < 0.02, "{all:?}");
        let risk = |row: &Row| 1.0 - (-expected_events(row.0, scores.horizon as u16 + 1).iter().sum::<f64>()).exp();
        assert!((all.predicted - rows[..150].iter().map(risk).sum::<f64>() / 150.0).abs() < 0.002, "{all:?}");
        assert_eq!(scores.groups.iter().map(|group| group.rows).sum::<u64>(), 150);
        assert!(scores.groups.len() > 2 && scores.groups.is_sorted_by(|a, b| a.predicted < b.predicted));
    }
    assert_eq!(horizons.len(), 2);
}

#[test]
fn few_labels_leave_as_zeros_and_no_events_give_no_concordance() {
    let few: Vec<Row> =
        tied_rows(40).into_iter().zip(0..).map(|(row, at)| if at < 19 { row } else { (row.0, 0, 9) }).collect();
    assert!(released(None, &few).iter().all(|&word| word == 0));
    let scores = exact_scores(&Vec::from_iter(tied_rows(40).into_iter().map(|row| (row.0, 1, row.2 / 4)))).unwrap();
    assert!(scores.concordance.is_none() && scores.horizons[1].overall.few_at_risk, "{scores:?}");
}

#[test]
fn rows_that_are_censored_just_before_a_horizon_are_not_at_risk_there() {
    let rows = Vec::from_iter((0..60).map(|row| (0.0, 1, [4400, 8900, 8950, 8990, 8990, 9001][row % 6])));
    let horizons = exact_scores(&rows).unwrap().horizons;
    assert_eq!(Vec::from_iter(horizons.iter().map(|scores| scores.overall.at_risk)), [50, 10]);
}

#[test]
fn a_large_holdout_in_groups_gives_nearly_the_concordance_of_all_pairs() {
    let rows = tied_rows(1501);
    let (mut agreeing, mut comparable) = (0.0, 0.0);
    for (first, second) in rows.iter().flat_map(|first| rows.iter().map(move |second| (first, second))) {
        if first.1 == 2 && (first.2 < second.2 || (first.2 == second.2 && second.1 != 2)) {
            agreeing += if first.0 == second.0 { 0.5 } else { f64::from(first.0 > second.0) };
            comparable += 1.0;
        }
    }
    let (mut pairs, groups) = (Pairs::default(), &groups(rows.len()));
    in_the_clear(|calc| {
        for rows in rows.chunks(100) {
            let (rows, hazards) = block(calc, rows);
            pairs.add(calc, groups, (&rows, rows.time.rows()), &hazards.scores).unwrap();
        }
    });
    let found = 0.5 + pairs.exact().at(0, 0) as f64 / pairs.exact().at(0, 1) as f64 / 2.0;
    assert!(pairs_among(rows.len()) <= 200_000 && (found - agreeing / comparable).abs() < 0.003, "{found}");
}

#[test]
fn the_pairs_that_leave_a_noisy_job_do_not_jump_with_the_size_of_its_groups() {
    // Three groups of 333 rows become two of 333 and one of 334.
    let comparable = |count: u16| {
        let rows = Vec::from_iter((1..=count).map(|time| (0.0, 2, time)));
        released(Some(8.0), &rows)[3] as f64 / f64::from(1 << super::pairs::ROW_OF_PAIRS)
    };
    assert!((comparable(1000) - comparable(999) - 0.5).abs() < 0.2);
}

#[test]
fn errors_and_losses_are_those_of_the_likelihood() {
    let rows = [tied_rows(40), vec![(0.5, 2, 1), (-3.0, 1, u16::MAX)]].concat();
    let (found_errors, losses) = in_the_clear(|calc| {
        let (follow_up, hazards) = block(calc, &rows);
        let exposure = follow_up.exposure(calc, &survival().interval_ends()).unwrap();
        let comparison = hazards.compare(calc, &exposure).unwrap();
        (comparison.errors, (comparison.marks)(calc).unwrap().losses)
    });
    for (at, &(score, code, time)) in rows.iter().enumerate() {
        let (event, last) =
            (f64::from(code == 2), survival().interval_ends().partition_point(|&end| end < time.into()));
        let mut errors = expected_events(score, time);
        let loss = errors.iter().sum::<f64>() - event * (score + biases()[last] - 64f64.ln());
        errors[last] -= event;
        errors.insert(0, errors.iter().sum());
        for (column, wanted) in errors.into_iter().enumerate() {
            assert!((to_float(found_errors.at(at, column), ERROR.fraction) - wanted).abs() < 0.02, "row {at}");
        }
        assert!((to_float(losses.at(at, 0), LOSS) - loss).abs() < 0.02, "row {at}");
    }
}

fn any_row() -> impl Strategy<Value = Row> {
    let score = prop_oneof![Just(-100.0), Just(100.0), -6.0..6.0];
    (score, 0..=4u16, prop_oneof![Just(0), Just(1), Just(4501), Just(u16::MAX), 0..12_000u16])
}

/// The squared distance between two vectors, in units of each element's sensitivity.
fn squared_move(before: &[i64], after: &[i64], sensitivities: &[f64]) -> f64 {
    assert_eq!(before.len(), sensitivities.len());
    before.iter().zip(after).zip(sensitivities).map(|((a, b), unit)| ((a - b) as f64 / unit).powi(2)).sum()
}

fn move_of_scores(rows: &[Row], place: usize, other: Row) -> f64 {
    let mut changed = rows.to_vec();
    changed[place] = other;
    let sensitivities = scores::table(&survival(), true).scaled_sensitivities();
    squared_move(&released(Some(8.0), rows), &released(Some(8.0), &changed), &sensitivities)
}

#[test]
fn the_worst_row_moves_the_scores_nearly_as_far_as_their_noise_allows() {
    // It turns from the first event with the highest risk into the last censored row with the same.
    let rows = [vec![(100.0, 2, 1)], vec![(0.0, 2, 5000); 39]].concat();
    assert!((0.9..=1.0).contains(&move_of_scores(&rows, 0, (99.0, 1, u16::MAX))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_row_moves_a_sum_further_than_its_noise_allows(rows in prop::collection::vec(any_row(), 30..50), place in 0..30usize, other in any_row()) {
        prop_assert!(move_of_scores(&rows, place, other) <= 1.0 + 1e-9);
        let level = |row: Row| in_the_clear(|calc| {
            let (mut level, (rows, hazards)) = (Level::default(), block(calc, &[row]));
            let exposure = rows.exposure(calc, &survival().interval_ends()).unwrap();
            level.add(calc, &survival(), &hazards, &exposure).unwrap();
            level.sums.words().to_vec()
        });
        prop_assert!(squared_move(&level(rows[place]), &level(other), &Level::sensitivities()) <= 1.0 + 1e-9);
    }

    #[test]
    fn a_gradient_is_clipped_together_with_that_of_the_biases(row in any_row(), input in -64..=64i64) {
        use crate::arithmetic::TrainingArithmetic;
        let mut ignore = |_| ();
        let mut clear = Clear::new(&[], &mut ignore);
        let (inputs, values) = (Inputs { block: 0, rows: 1 }, Matrix::new(1, 1, INPUT.range(), vec![input]));
        inputs.pack(&mut clear as &mut dyn TrainingArithmetic, values.clone(), true).unwrap();
        let calc = &mut Calculator::new(&mut clear, Rounding::Nearest);
        let (rows, hazards) = block(calc, &[row]);
        let exposure = rows.exposure(calc, &survival().interval_ends()).unwrap();
        let errors = hazards.compare(calc, &exposure).unwrap().errors;
        let pass = Pass::new("test".into(), Activation::Relu, inputs, vec![(Matrix::zeros(1, 1), Matrix::zeros(1, 1))]);
        let norms = squared_norms(calc, &values, INPUT.fraction).unwrap();
        let gradient = pass.backward_clipped(calc, errors.clone(), norms, 1.5).unwrap();
        prop_assert_eq!(gradient.columns(), 2 + survival().intervals());
        prop_assert!(gradient.words().iter().map(|word| word * word).sum::<i64>() <= 1 << (2 * NOISY_GRADIENT));
        let is_felt = |&error: &i64| error.abs() > 1 << (CLIPPED_ERROR - ERROR.fraction);
        prop_assert!(!errors.words()[1..].iter().any(is_felt) || gradient.words()[2..].iter().any(|&word| word != 0));
    }
}

/// Rows whose hazard is `exp(x) / 20000` for each code of time, with `x` from -1.5 to 1.5, censored at random.
fn trained(settings: Settings, rows: usize) -> Outcome {
    let uniform =
        |row, of| (Stream::new(1, Purpose::Weights, of).below(row, 1 << 20) as f64 + 0.5) / f64::from(1 << 20);
    let cells = (0..rows).flat_map(|row| {
        let (x, censored) = (3.0 * uniform(row, 0) - 1.5, 24_000.0 * uniform(row, 1));
        let time = -uniform(row, 2).ln() * 20_000.0 / x.exp();
        [(30_000.0 + 4000.0 * x) as u16, 1 + u16::from(time < censored), 1 + time.min(censored) as u16]
    });
    let seeds = [1, 2].map(|byte| NoiseSeed::from_bytes([byte; 32]));
    train_clear(&program(settings, rows), &[cells.collect()], &seeds, &mut |_| ()).unwrap()
}

#[test]
fn training_finds_the_true_risks_with_and_without_noise() {
    for settings in [Settings::default(), Settings::with_noise(8.0)] {
        let Outcome { network, holdout, .. } = trained(settings, 2500);
        assert_eq!((network.scaling.len(), network.layers.last().unwrap().outputs), (1, 2));
        let scores = holdout.unwrap().survival.unwrap();
        // The true model's is 0.70. Were the event an input, it would be far higher.
        assert!((0.66..0.75).contains(&scores.concordance.unwrap().value), "{scores:?}");
        for horizon in &scores.horizons {
            let risk = |step: i32| 1.0 - (-horizon.horizon / 20_000.0 * (0.03 * f64::from(step) - 1.485).exp()).exp();
            let (truth, all) = ((0..100).map(risk).sum::<f64>() / 100.0, horizon.overall);
            assert!(
                (all.predicted - truth).abs() < 0.05 && (all.observed.value - truth).abs() < 0.06,
                "{truth}: {all:?}"
            );
        }
    }
}

#[test]
fn no_value_outgrows_its_range_under_extreme_settings() {
    for (hidden, activation, optimizer, epsilon) in [
        (vec![], Activation::Relu, Optimizer::Adam, None),
        (vec![300, 2], Activation::Relu, Optimizer::Rmsprop, None),
        (vec![300], Activation::Relu, Optimizer::Adam, Some(0.1)),
        (vec![2], Activation::Tanh, Optimizer::Sgd, Some(1000.0)),
    ] {
        let (batch, epochs, learning_rate) = (Some(crate::MAX_BATCH), Some(4), Some(1.0));
        trained(
            Settings { hidden, activation, optimizer, epsilon, batch, epochs, learning_rate, ..Settings::default() },
            320,
        );
    }
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    let check = |change: fn(&mut Settings, &mut Survival)| {
        let (mut settings, mut survival) = (Settings::default(), survival());
        change(&mut settings, &mut survival);
        Settings { survival: Some(survival), ..settings }.check(&layout())
    };
    assert!(check(|_, _| ()).is_ok());
    for change in [
        (|_, survival| survival.event = 2) as fn(&mut Settings, &mut Survival),
        |_, survival| survival.event_codes = vec![2, 2],
        |_, survival| survival.event_codes = vec![0],
        |_, survival| survival.event_codes = vec![4],
        |_, survival| survival.horizons.clear(),
        |_, survival| survival.horizons.reverse(),
        |_, survival| survival.horizons[0].code = 1,
        |settings, _| settings.balance_classes = true,
        |settings, _| settings.kind = crate::JobKind::Describe,
        |settings, _| settings.keep = Some(crate::predict::Keep { answer: Default::default(), quota: 1 }),
    ] {
        assert!(check(change).is_err());
    }
}
