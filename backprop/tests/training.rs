//! Whole jobs in the clear arithmetic.

use blindprop_backprop::*;
use proptest::prelude::*;

type Table = Vec<Vec<u16>>;

fn noise(a: usize, b: usize) -> u16 {
    let z = ((a as u64) << 20 | b as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((z ^ (z >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48) as u16
}

/// Two numbers, a category of three, and a label that depends on the numbers.
fn table(rows: usize, label: Column) -> (Layout, Table) {
    let layout = Layout::new(vec![Column::Number, Column::Number, Column::Category { count: 3 }], label);
    let row = |row| {
        let (x, y) = (noise(row, 0) / 8, noise(row, 1) / 8);
        let label = match label {
            Column::Number | Column::NumberOrEmpty => 10_000 + x + 2 * y,
            Column::Category { count } => 1 + (u32::from(x + y) * u32::from(count) / 16_384) as u16,
        };
        vec![20_000 + x, 1 + y, 1 + noise(row, 2) % 3, label]
    };
    (layout, (0..rows).map(row).collect())
}

/// Some rows and columns of a table, with the other cells than those that `is_filled` names left empty.
struct Upload {
    columns: Vec<usize>,
    pseudonyms: Vec<Pseudonym>,
    codes: Vec<u16>,
}

fn upload(
    table: &Table,
    rows: std::ops::Range<usize>,
    columns: &[usize],
    is_filled: impl Fn(usize, usize) -> bool,
) -> Upload {
    let cells = rows.clone().flat_map(|row| columns.iter().map(move |&column| (row, column)));
    Upload {
        columns: columns.to_vec(),
        pseudonyms: rows.map(|row| (row as u128).to_be_bytes()).collect(),
        codes: cells.map(|(row, column)| if is_filled(row, column) { table[row][column] } else { 0 }).collect(),
    }
}

fn whole(table: &Table) -> Upload {
    upload(table, 0..table.len(), &[0, 1, 2, 3], |_, _| true)
}

fn join(layout: &Layout, rows: RowChoice, uploads: &[Upload]) -> Result<Join> {
    Join::new(
        layout,
        &Settings { rows, ..Settings::default() },
        &uploads.iter().map(|u| (&u.columns[..], &u.pseudonyms[..])).collect::<Vec<_>>(),
    )
}

fn train(layout: &Layout, settings: &Settings, uploads: &[Upload]) -> Result<Outcome> {
    let program = Program::new(layout.clone(), settings.clone(), join(layout, settings.rows, uploads)?)?;
    train_clear(&program, &uploads.iter().map(|u| u.codes.clone()).collect::<Vec<_>>(), &[], &mut |_| ())
}

/// Less the scores by owner, which depend on who holds each label.
fn overall(outcome: Result<Outcome>) -> Outcome {
    let outcome = outcome.unwrap();
    Outcome { holdout: outcome.holdout.map(|holdout| Holdout { sites: Vec::new(), ..holdout }), ..outcome }
}

fn holdout(outcome: &Outcome) -> &Score {
    outcome.epochs.last().unwrap().holdout.as_ref().unwrap()
}

const TWO: Column = Column::Category { count: 2 };
const THREE: Column = Column::Category { count: 3 };

#[test]
fn every_activation_optimizer_and_loss_learns_with_its_defaults() {
    for label in [TWO, THREE, Column::Number] {
        let (layout, table) = table(600, label);
        for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
            for optimizer in [Optimizer::Adam, Optimizer::Rmsprop, Optimizer::Sgd] {
                for loss in [Loss::CrossEntropy, Loss::SquaredError] {
                    let settings = Settings { activation, optimizer, loss, epochs: Some(10), ..Settings::default() };
                    let outcome = train(&layout, &settings, &[whole(&table)]).unwrap();
                    let score = holdout(&outcome);
                    // The regression label's standard deviation is 5,300 codes.
                    let good = score.accuracy > Some(0.9) || score.rmse.is_some_and(|rmse| rmse < 800.0);
                    assert!(good, "{label:?}, {activation}, {optimizer}, {loss}: {score:?}");
                }
            }
        }
    }
}

#[test]
fn any_dealing_of_the_cells_gives_the_same_model() {
    let (layout, table) = table(300, THREE);
    let (settings, all) = (Settings::default(), [0, 1, 2, 3]);
    let expected = train(&layout, &settings, &[whole(&table)]).unwrap();
    let by_rows = vec![upload(&table, 0..130, &all, |_, _| true), upload(&table, 100..300, &all, |_, _| true)];
    let by_columns = vec![upload(&table, 0..300, &[0, 3], |_, _| true), upload(&table, 0..300, &[1, 2], |_, _| true)];
    let by_cells = (0..3).map(|owner| upload(&table, 0..300, &all, |r, c| noise(r, c + 9) % 3 == owner)).collect();
    for uploads in [by_rows, by_columns, by_cells] {
        assert_eq!(overall(train(&layout, &settings, &uploads)), expected);
    }
}

#[test]
fn the_first_holder_of_a_cell_wins() {
    let (layout, table) = table(200, TWO);
    let mut altered = table.clone();
    altered.iter_mut().step_by(5).for_each(|row| row[0] = 60_000);
    let model = |uploads: &[Upload]| overall(train(&layout, &Settings::default(), uploads));
    assert_eq!(model(&[whole(&table), whole(&altered)]), model(&[whole(&table)]));
    assert_ne!(model(&[whole(&altered), whole(&table)]), model(&[whole(&table)]));
}

#[test]
fn scaling_is_coarse_and_thin_columns_are_switched_off() {
    let (layout, table) = table(400, TWO);
    let sparse = upload(&table, 0..400, &[0, 1, 2, 3], |row, column| column != 1 || row < 9);
    let scaling = train(&layout, &Settings::default(), &[sparse]).unwrap().network.scaling;
    // Uniform over 8,192 codes: the deviation 2,365 rounds to 2^11, and the mean to a quarter of that.
    let mean = table[..320].iter().map(|row| f64::from(row[0])).sum::<f64>() / 320.0;
    assert_eq!(scaling[0], Scaling { scale: 1.0 / 2048.0, offset: (mean / 512.0).round() / 4.0 });
    assert_eq!(scaling[1], Scaling { scale: 0.0, offset: 0.0 });
    // One of several categories is not scaled, and a third of the rows rounds to a quarter.
    assert_eq!(scaling[2], Scaling { scale: 1.0, offset: 0.25 });
}

#[test]
fn scores_count_only_labelled_rows() {
    let (layout, table) = table(400, THREE);
    let half = upload(&table, 0..400, &[0, 1, 2, 3], |row, column| column != 3 || row % 2 == 0);
    let outcome = train(&layout, &Settings::default(), &[half]).unwrap();
    let score = holdout(&outcome);
    let confusion = &outcome.holdout.as_ref().unwrap().confusion;
    assert_eq!((outcome.epochs[0].training.rows, score.rows), (160, 40));
    for (class, predictions) in confusion.iter().enumerate() {
        let members = (320..400).step_by(2).filter(|&row| usize::from(table[row][3]) == class + 1).count();
        assert_eq!(predictions.iter().sum::<u64>(), members as u64);
    }
    assert_eq!(score.accuracy, Some((0..3).map(|class| confusion[class][class]).sum::<u64>() as f64 / 40.0));
}

#[test]
fn the_scores_of_a_few_rows_are_never_released() {
    let (layout, table) = table(200, TWO);
    let holdout_rows = |holdout, upload| {
        let outcome = train(&layout, &Settings { holdout, ..Settings::default() }, &[upload]).unwrap();
        outcome.epochs.last().unwrap().holdout.as_ref().map(|score| score.rows)
    };
    assert_eq!(holdout_rows(0.005, whole(&table)), Some(20));
    assert_eq!(holdout_rows(0.2, upload(&table, 0..59, &[0, 3], |_, _| true)), None);
    assert_eq!(holdout_rows(0.2, upload(&table, 0..200, &[0, 3], |row, _| row < 179)), None);
}

/// Stored products are reused after a crash, so a job must compute the same for as long as the version is the same.
#[test]
fn models_change_only_with_the_program_version() {
    let digest = |(label, activation, optimizer)| {
        let (layout, table) = table(100, label);
        let outcome = train(&layout, &Settings { activation, optimizer, ..Settings::default() }, &[whole(&table)]);
        let Outcome { network, epochs, holdout, .. } = outcome.unwrap();
        let confusion = |is_last: bool| {
            holdout.iter().filter(|_| is_last).flat_map(|last| last.confusion.clone()).collect::<Vec<_>>()
        };
        let scores = |(epoch, number): (&Epoch, usize)| {
            (
                (epoch.training.clone(), confusion(false)),
                epoch.holdout.clone().map(|score| (score, confusion(number == epochs.len()))),
            )
        };
        let epochs: Vec<_> = epochs.iter().zip(1..).map(scores).collect();
        let output = [Output::Sigmoid, Output::Softmax, Output::Sigmoids, Output::Number]
            .iter()
            .position(|&own| own == network.output);
        let layers = postcard::to_allocvec(&(network.scaling, network.layers, network.activation, output.unwrap()));
        let label = network.label_scaling.map(|scaling| postcard::to_allocvec(&scaling).unwrap());
        let bytes = [layers.unwrap(), label.unwrap_or_default(), postcard::to_allocvec(&epochs).unwrap()].concat();
        bytes.iter().fold(0u32, |digest, &byte| (digest ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    };
    let cases = [
        (THREE, Activation::Relu, Optimizer::Adam),
        (TWO, Activation::Sigmoid, Optimizer::Sgd),
        (Column::Number, Activation::Tanh, Optimizer::Rmsprop),
    ];
    assert_eq!((PROGRAM_VERSION, cases.map(digest)), (3, [3075123357, 2931915436, 2025291487]));
}

#[test]
fn training_stops_at_the_first_epoch_below_the_threshold() {
    let (layout, table) = table(300, TWO);
    let settings = Settings { epochs: Some(30), ..Settings::default() };
    let full = train(&layout, &settings, &[whole(&table)]).unwrap();
    let first = full.epochs.iter().position(|epoch| epoch.training.loss < 0.1).unwrap();
    let stopped = train(&layout, &Settings { stop_below: Some(0.1), ..settings }, &[whole(&table)]).unwrap();
    assert!(first > 0 && first < 29);
    assert_eq!(stopped.epochs.len(), first + 1);
}

#[test]
fn balancing_finds_more_of_a_rare_class() {
    let (layout, mut table) = table(2000, TWO);
    for (index, row) in table.iter_mut().enumerate() {
        row[3] = if row[1] > 5000 && noise(index, 5).is_multiple_of(4) { 2 } else { 1 };
    }
    let recall = |balance_classes| {
        let outcome = train(&layout, &Settings { balance_classes, ..Settings::default() }, &[whole(&table)]).unwrap();
        let rare = &outcome.holdout.unwrap().confusion[1];
        rare[1] as f64 / (rare[0] + rare[1]) as f64
    };
    assert!(recall(false) < 0.2 && recall(true) > 0.8, "{} and {}", recall(false), recall(true));
}

#[test]
fn jobs_that_would_mislead_or_expose_are_refused() {
    let (layout, table) = table(200, TWO);
    let refusal = |uploads: &[Upload]| train(&layout, &Settings::default(), uploads).unwrap_err();
    let all = |_, _| true;

    let mut other = table.clone();
    other.reverse();
    assert!(matches!(refusal(&[whole(&table), whole(&other)]), Error::FalseJoin));
    assert!(matches!(refusal(&[whole(&table), upload(&other, 0..200, &[2], all)]), Error::FalseJoin));
    other[150][2] = 4;
    assert!(matches!(refusal(&[whole(&table), whole(&other)]), Error::InvalidUpload { upload: 1 }));
    let apart = [upload(&table, 0..100, &[0, 3], all), upload(&table, 100..200, &[1, 2], all)];
    assert!(matches!(refusal(&apart), Error::Disjoint { upload: 1 }));
    assert!(matches!(refusal(&apart[1..]), Error::NoLabel));
    assert!(matches!(refusal(&[upload(&table, 0..19, &[0, 3], all)]), Error::TooFewRows { rows: 19 }));
    assert!(matches!(refusal(&[upload(&table, 0..200, &[0, 3], |row, _| row < 19)]), Error::TooFewLabels));
    let brief = Settings { epochs: Some(1), batch: Some(100), ..Settings::default() };
    assert!(matches!(train(&layout, &brief, &[whole(&table)]), Err(Error::TooFewSteps { steps: 2 })));
}

#[test]
fn a_join_reports_overlap_and_coverage() {
    let (layout, table) = table(100, TWO);
    let uploads = [upload(&table, 0..60, &[0, 3], |_, _| true), upload(&table, 40..100, &[1], |_, _| true)];
    let labelled = join(&layout, RowChoice::Labelled, &uploads).unwrap();
    assert_eq!((labelled.rows(), labelled.overlap(0, 1)), (60, 20));
    assert_eq!([0, 1, 2, 3].map(|column| labelled.coverage(column)), [60, 20, 0, 60]);
    assert_eq!(join(&layout, RowChoice::Complete, &uploads).unwrap().rows(), 20);
}

#[test]
fn a_step_at_the_extreme_rates_and_batch_sizes_stays_inside_a_word() {
    let layout = Layout::new(vec![Column::Number], Column::Category { count: MAX_CATEGORIES });
    for (optimizer, rate) in [(Optimizer::Adam, 1.0), (Optimizer::Rmsprop, 1.0), (Optimizer::Sgd, 16.0)] {
        for batch in [1, MAX_BATCH] {
            let settings = Settings {
                optimizer,
                learning_rate: Some(rate),
                batch: Some(batch),
                holdout: 0.0,
                ..Settings::default()
            };
            assert!(estimate(&layout, &settings, &[], MAX_ROWS).unwrap().pairings > 0);
        }
    }
}

#[test]
fn shares_that_do_not_belong_together_are_refused() {
    let (layout, _) = table(0, TWO);
    for length in [0, 10, 77, 83] {
        let share: Vec<i64> = (0..length).map(|index| noise(index, 0).into()).collect();
        assert!(Outcome::from_shares(&layout, &Settings::default(), &share, &share).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The clear arithmetic fails on any value outside its claimed range, so this tests every claim.
    #[test]
    fn no_table_drives_a_value_out_of_its_range(
        numbers in prop::collection::vec(prop_oneof![Just(0), Just(1), Just(u16::MAX), any::<u16>()], 180),
        label in prop::sample::select(vec![TWO, THREE, Column::Number]),
        activation in prop::sample::select(vec![Activation::Relu, Activation::Sigmoid, Activation::Tanh]),
        optimizer in prop::sample::select(vec![Optimizer::Adam, Optimizer::Rmsprop, Optimizer::Sgd]),
        loss in prop::sample::select(vec![Loss::CrossEntropy, Loss::SquaredError]),
        hidden in prop::collection::vec(1..6usize, 0..3),
        balance: bool,
    ) {
        let (layout, mut table) = table(60, label);
        for (row, numbers) in table.iter_mut().zip(numbers.chunks(3)) {
            row[..2].copy_from_slice(&numbers[..2]);
            row[3] = 1 + numbers[2] % label.max_code();
        }
        let (learning_rate, balance_classes) = (Some(1.0), balance && label != Column::Number);
        let settings = Settings { hidden, activation, optimizer, loss, learning_rate, balance_classes, ..Settings::default() };
        let outcome = train(&layout, &settings, &[whole(&table)]);
        prop_assert!(outcome.is_ok(), "{outcome:?}");
    }
}

/// The holdout's AUC with the defaults, for each of five seeds. A row's label follows its `log_odds`.
fn default_aucs(inputs: Vec<Column>, rows: usize, log_odds: impl Fn(&[u16]) -> f64) -> Vec<f64> {
    let row = |row| {
        let cell = |(at, column): (usize, &Column)| 1 + noise(row, at) % column.max_code();
        let cells: Vec<u16> = inputs.iter().enumerate().map(cell).collect();
        let is_set = f64::from(noise(row, 999)) < 65_536.0 / (1.0 + (-log_odds(&cells)).exp());
        [cells, vec![1 + u16::from(is_set)]].concat()
    };
    let table: Table = (0..rows).map(row).collect();
    let (uploads, layout) =
        ([upload(&table, 0..rows, &Vec::from_iter(0..=inputs.len()), |_, _| true)], Layout::new(inputs, TWO));
    let auc = |seed| train(&layout, &Settings { seed, ..Settings::default() }, &uploads).unwrap().holdout?.auc;
    (0..5).map(|seed| auc(seed).unwrap().value).collect()
}

#[test]
fn every_seed_learns_from_many_categories_of_many_values() {
    let log_odds = |cells: &[u16]| cells[..2].iter().map(|&cell| if cell % 2 == 0 { 1.5 } else { -1.5 }).sum();
    let aucs = default_aucs(vec![Column::Category { count: 45 }; 20], 2500, log_odds);
    // scikit-learn's logistic regression has 0.833 at its best penalty.
    assert!(aucs.iter().all(|&auc| auc > 0.815), "{aucs:?}");
}

#[test]
fn a_rare_outcome_in_many_weak_columns_is_found_about_as_well_as_by_a_regression() {
    let log_odds =
        |cells: &[u16]| cells[..40].iter().map(|&cell| 0.5 * (f64::from(cell) / 65_536.0 - 0.5)).sum::<f64>() - 3.0;
    let aucs = default_aucs(vec![Column::Number; 40], 4000, log_odds);
    // scikit-learn's logistic regression has 0.686.
    assert!(aucs.iter().sum::<f64>() / 5.0 > 0.686 - 0.01, "{aucs:?}");
}
