//! The jobs that train nothing, in the clear arithmetic, against plain floating point.

use blindprop_backprop::predict::Reply;
use blindprop_backprop::privacy::{NoiseSeed, rho_of};
use blindprop_backprop::*;
use proptest::prelude::*;

const TWO: Column = Column::Category { count: 2 };
const THREE: Column = Column::Category { count: 3 };

type Row = [u16; 3];

fn uniform(row: usize, purpose: usize) -> f64 {
    let z = ((row as u64) << 20 | purpose as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((z ^ (z >> 32)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 11) as f64 / (1u64 << 53) as f64
}

/// The logit of the model in [`linear`].
fn logit([number, category, _]: Row) -> f64 {
    (if number == 0 { 0.0 } else { (f64::from(number) - 30_000.0) / 2500.0 })
        + [0.0, -1.0, 0.0, 0.5][usize::from(category)]
}

/// A bell-shaped number with some empty cells, a category, and a label drawn from [`logit`].
fn table(rows: std::ops::Range<usize>, label: Column) -> Vec<Row> {
    let row = |row| {
        let bell = (0..4).map(|purpose| uniform(row, purpose)).sum::<f64>() - 2.0;
        let number = if row % 11 == 0 { 0 } else { (30_000.0 + 6000.0 * bell) as u16 };
        let inputs = [number, (4.0 * uniform(row, 4)) as u16, 0];
        let label = match label {
            TWO => 1 + u16::from(uniform(row, 5) < 1.0 / (1.0 + (-logit(inputs)).exp())),
            // Rare spikes, far beyond the other errors.
            _ => {
                (10_000.0 + 100.0 * (logit(inputs) + uniform(row, 5)) + if row % 97 == 0 { 40_000.0 } else { 0.0 })
                    as u16
            }
        };
        [inputs[0], inputs[1], label]
    };
    rows.map(row).collect()
}

fn layout(label: Column) -> Layout {
    Layout::new(vec![Column::Number, THREE], label)
}

fn linear(label: Column, needs: &[usize]) -> (GivenModel, ModelWords) {
    let output = if label == TWO { Output::Sigmoid } else { Output::Number };
    let network = Dense { reads: vec![0, 1], needs: needs.into(), hidden: Vec::new(), relu_cap: 3, output };
    let columns = vec![
        ColumnWeights::Number { limits: [1.0, 65_535.0], slope: vec![1.0 / 2500.0], filled: vec![-12.0] },
        ColumnWeights::Categories(vec![vec![-1.0], vec![0.0], vec![0.5]]),
    ];
    let weights = DenseWeights { columns, later: Vec::new(), biases: vec![vec![0.0]], label_units: (100.0, 10_000.0) };
    let words = network.encode(&layout(label), &weights).unwrap();
    (GivenModel::Sealed { network, sha256: String::new() }, words)
}

/// The rows and columns of a table that one upload holds.
type Part<'a> = (std::ops::Range<usize>, &'a [usize]);
const ALL: &[usize] = &[0, 1, 2];

fn job(label: Column, settings: &Settings, words: &ModelWords, table: &[Row], parts: &[Part], seed: u8) -> JobResult {
    let pseudonyms: Vec<Vec<Pseudonym>> =
        parts.iter().map(|(rows, _)| rows.clone().map(|row| (row as u128).to_be_bytes()).collect()).collect();
    let uploads: Vec<_> = parts.iter().zip(&pseudonyms).map(|((_, columns), rows)| (*columns, &rows[..])).collect();
    let codes =
        |(rows, columns): &Part| table[rows.clone()].iter().flat_map(|row| columns.iter().map(|&at| row[at])).collect();
    let join = Join::new(&layout(label), settings, &uploads).unwrap();
    let program = Program::new(layout(label), settings.clone(), join).unwrap().with_model(words.clone());
    let seeds = [0, 1].map(|server| NoiseSeed::from_bytes(std::array::from_fn(|at| [seed, server][at % 2])));
    run_clear(&program, &Vec::from_iter(parts.iter().map(codes)), &seeds, &mut |_| ()).unwrap()
}

fn settings(kind: JobKind, epsilon: Option<f64>) -> Settings {
    Settings { kind, epsilon, ..Settings::default() }
}

fn evaluate(label: Column, epsilon: Option<f64>, table: &[Row], parts: &[Part], seed: u8) -> Holdout {
    let (model, words) = linear(label, &[]);
    let result = job(label, &settings(JobKind::Evaluate(model), epsilon), &words, table, parts, seed);
    Holdout::read(&layout(label), epsilon, &result).unwrap()
}

fn auc(table: &[Row]) -> f64 {
    let [others, own] =
        [1, 2].map(|class| Vec::from_iter(table.iter().filter(|row| row[2] == class).map(|&row| logit(row))));
    let wins =
        |own: &f64| others.iter().map(|other| f64::from(own > other) + f64::from(own == other) / 2.0).sum::<f64>();
    own.iter().map(wins).sum::<f64>() / (own.len() * others.len()) as f64
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn number(cells: &CellSummary) -> (f64, MeanAndDeviation) {
    let CellSummary::Number(distribution) = cells else { panic!("{cells:?}") };
    (distribution.filled().value, distribution.moments(&|code| code).unwrap())
}

#[test]
fn an_exact_cohort_table_has_each_owners_moments_and_counts_a_shared_cell_once() {
    let (table, settings) = (table(0..600, TWO), settings(JobKind::Describe, None));
    let parts = [(0..400, ALL), (300..600, &[0, 1])];
    let cohort = Cohort::read(&layout(TWO), &settings, &job(TWO, &settings, &ModelWords::default(), &table, &parts, 0));
    let [numbers, categories, labels] = &cohort.columns[..] else { panic!() };
    for (cells, rows) in [(&numbers.overall, 0..600), (&numbers.sites[0].1, 0..400), (&numbers.sites[1].1, 400..600)] {
        let values: Vec<f64> = table[rows].iter().filter(|row| row[0] > 0).map(|row| row[0].into()).collect();
        let (count, centre) = (values.len() as f64, mean(values.clone()));
        let deviation = (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        let (filled, moments) = number(cells);
        assert_eq!(filled, count);
        assert!(
            (moments.mean.value - centre).abs() < 1e-6 && (moments.deviation.unwrap().value - deviation).abs() < 1e-3
        );
    }
    let CellSummary::Categories { counts, .. } = &categories.overall else { panic!() };
    let expected = [1, 2, 3].map(|code| table.iter().filter(|row| row[1] == code).count() as f64);
    assert_eq!(Vec::from_iter(counts.iter().map(|count| count.value)), expected);
    assert_eq!(labels.sites.len(), 1);
}

#[test]
fn scores_are_those_of_floating_point_however_the_cells_are_dealt() {
    let table = table(0..700, TWO);
    let whole = evaluate(TWO, None, &table, &[(0..700, ALL)], 0);
    let errors = table.iter().map(|&row| (1.0 / (1.0 + (-logit(row)).exp()) - f64::from(row[2] - 1)).powi(2));
    assert!(
        (whole.auc.unwrap().value - auc(&table)).abs() < 1e-3 && (whole.brier.unwrap() - mean(errors)).abs() < 2e-4
    );
    assert_eq!(evaluate(TWO, None, &table, &[(0..700, &[0, 2]), (0..700, &[1])], 0), whole);

    let by_rows = evaluate(TWO, None, &table, &[(0..400, ALL), (300..690, ALL), (690..700, ALL)], 0);
    let alone = |rows| Some(evaluate(TWO, None, &table, &[(rows, ALL)], 0));
    assert_eq!(by_rows.sites, [(0, alone(0..400)), (1, alone(400..690)), (2, None)]);
    assert_eq!(Holdout { sites: Vec::new(), ..by_rows }, whole);
}

#[test]
fn a_regressions_error_includes_its_largest() {
    let table = table(0..1000, Column::Number);
    let rmse = mean(table.iter().map(|&row| (10_000.0 + 100.0 * logit(row) - f64::from(row[2])).powi(2))).sqrt();
    let given = evaluate(Column::Number, None, &table, &[(0..1000, ALL)], 0);
    assert!((given.rmse.unwrap() / rmse - 1.0).abs() < 1e-4, "{given:?}");

    // The holdout has two spikes, each ten deviations of the label high.
    let trained = job(Column::Number, &Settings::default(), &ModelWords::default(), &table, &[(0..1000, ALL)], 0);
    let rmse = Holdout::read(&layout(Column::Number), None, &trained).unwrap().rmse.unwrap();
    assert!((rmse / 4000.0 - 1.0).abs() < 0.02, "{rmse}");

    // All the rows have eleven.
    let settings = Settings { holdout: 0.0, ..Settings::default() };
    let trained = job(Column::Number, &settings, &ModelWords::default(), &table, &[(0..1000, ALL)], 0);
    let outcome = Outcome::new(&layout(Column::Number), &settings, &trained).unwrap();
    let rmse = outcome.epochs.last().unwrap().training.rmse.unwrap();
    assert!(outcome.holdout.is_none() && (rmse / 4195.0 - 1.0).abs() < 0.02, "{rmse}");
}

#[test]
fn intervals_and_margins_cover_the_truth_through_the_noise() {
    let population = table(0..6000, TWO);
    let (truth, mut covered, mut widths) = (auc(&population), [0; 3], Vec::new());
    let mut slopes = 0;
    for seed in 0..100 {
        let table = table(400 * seed..400 * (seed + 1), TWO);
        let scores = evaluate(TWO, Some(4.0), &table, &[(0..400, ALL)], seed as u8);
        let covers = |figure: Option<Figure>, truth| {
            figure.is_some_and(|own| own.interval.is_some_and(|[low, high]| low < truth && truth < high))
        };
        let settings = settings(JobKind::Describe, Some(2.0));
        let result = job(TWO, &settings, &ModelWords::default(), &table, &[(0..400, ALL)], seed as u8);
        let noisy = number(&Cohort::read(&layout(TWO), &settings, &result).columns[0].overall).1.mean;
        let exact = mean(table.iter().filter(|row| row[0] > 0).map(|row| row[0].into()));
        let hits = [
            covers(scores.auc, truth),
            scores.risks[0].calibration_slope.is_none_or(|slope| covers(Some(slope), 1.0)),
            (noisy.value - exact).abs() < noisy.margin(),
        ];
        widths.push([scores.auc.unwrap().margin(), noisy.margin()]);
        slopes += u32::from(scores.risks[0].calibration_slope.is_some());
        covered = std::array::from_fn(|at| covered[at] + u32::from(hits[at]));
    }
    assert!(covered.iter().all(|&covered| covered >= 90) && slopes >= 50, "{covered:?}, {slopes} slopes");
    // Wide intervals would cover too.
    assert!(
        mean(widths.iter().map(|own| own[0])) < 0.3 && mean(widths.iter().map(|own| own[1])) < 5000.0,
        "{widths:?}"
    );
}

#[test]
fn the_margin_of_a_small_sites_mean_allows_for_a_tail_that_the_noise_hides() {
    // The noise on a bin is that of a table of nine columns at epsilon 2.
    let (settings, mut hits) = (settings(JobKind::Describe, Some(1.1)), Vec::new());
    let table = Vec::from_iter((0..200).map(|row| [(12_000.0 - 8000.0 * uniform(row, 0).ln()).min(65e3) as u16, 1, 1]));
    let exact = mean(table.iter().map(|row| row[0].into()));
    for seed in 0..100 {
        let result = job(TWO, &settings, &ModelWords::default(), &table, &[(0..200, ALL)], seed);
        let moments = number(&Cohort::read(&layout(TWO), &settings, &result).columns[0].overall).1;
        assert!(moments.deviation.is_none_or(|deviation| deviation.value > 0.0));
        hits.push(f64::from((moments.mean.value - exact).abs() < moments.mean.margin()));
    }
    assert!(mean(hits.clone()) >= 0.9, "{}", mean(hits));
}

#[test]
fn the_noisy_scores_of_a_good_model_are_not_perfect_and_fit_together() {
    let sharpened = |[number, category, label]: Row| {
        let row = [number, category, 1 + u16::from(logit([number, category, 0]) > 0.0)];
        if number % 8 == 1 { [number, category, label] } else { row }
    };
    let (table, parts) =
        (Vec::from_iter(table(0..240, TWO).into_iter().map(sharpened)), [(0..120, ALL), (120..240, ALL)]);
    let exact = evaluate(TWO, None, &table, &parts, 0).risks[0].calibration_intercept.unwrap().value;
    let mut hits = Vec::new();
    for seed in 0..60 {
        let scores = evaluate(TWO, Some(4.0), &table, &parts, seed);
        let (second, accuracy) = (&scores.risks[0], scores.accuracy.unwrap().value);
        assert!(second.auc.unwrap().value < 0.9995 && second.brier.value > 0.0005 && accuracy < 0.9995, "{scores:?}");
        let share = second.prevalence.value;
        assert!((scores.baseline.unwrap() - share.max(1.0 - share)).abs() < 1e-6);
        assert!(second.thresholds.iter().filter_map(|at| Some(-at.sensitivity?.value)).is_sorted());
        assert!(second.thresholds.iter().filter_map(|at| Some(at.specificity?.value)).is_sorted());
        if let [(_, Some(first)), (_, Some(other))] = &scores.sites[..] {
            assert!((first.rows + other.rows).abs_diff(scores.rows) <= 1);
            assert!((first.accuracy.unwrap().value - accuracy) * (other.accuracy.unwrap().value - accuracy) <= 0.0);
        }
        let interval = second.calibration_intercept.and_then(|intercept| intercept.interval);
        hits.extend(interval.map(|[low, high]| f64::from(low < exact && exact < high)));
    }
    assert!(hits.len() >= 40 && mean(hits.clone()) >= 0.93, "{hits:?}");
}

#[test]
fn a_score_job_predicts_the_rows_of_its_upload_and_no_others() {
    let (table, (model, words)) = (table(0..300, TWO), linear(TWO, &[0]));
    let settings = settings(JobKind::Score { model: model.clone(), upload: 1 }, None);
    let result = job(TWO, &settings, &words, &table, &[(0..250, &[0]), (200..300, &[1])], 0);
    let predictions = model.predictions(&layout(TWO), &result).unwrap();
    assert_eq!(predictions.len(), 100);
    for (row, prediction) in (200..).zip(predictions) {
        assert_eq!(prediction.is_some(), row < 250 && table[row][0] > 0);
        if let Some(Reply::Class { probabilities, .. }) = prediction {
            assert!((probabilities[1] - 1.0 / (1.0 + (-logit(table[row])).exp())).abs() < 1e-4);
        }
    }
    assert!(Settings { epsilon: Some(4.0), ..settings }.check(&layout(TWO)).is_err());
}

/// What a result's words cost in rho when `first` changes to `second`, with each word's sigma measured from its noise.
fn rho_spent(label: Column, settings: &Settings, words: &ModelWords, [first, second]: [Row; 2]) -> f64 {
    let part = if settings.kind == JobKind::Describe {
        blindprop_backprop::Part::Cohort
    } else {
        blindprop_backprop::Part::Scores
    };
    // A second owner of the label brings in the table by owner.
    let parts = [(0..1, ALL), (0..2, &[2][..])];
    let sums = |row: Row, seed| {
        Vec::from_iter(
            job(label, settings, words, &[row, [0; 3]], &parts[..], seed)[part].iter().map(|&word| word as f64),
        )
    };
    let noises: Vec<Vec<f64>> = (0..200).map(|seed| sums([0; 3], seed)).collect();
    let (first, second) = (sums(first, 0), sums(second, 0));
    // The variance of both servers' noise is twice the square of one's sigma.
    (0..first.len())
        .map(|at| (first[at] - second[at]).powi(2) / mean(noises.iter().map(|noise| noise[at].powi(2))))
        .sum()
}

#[test]
fn the_widest_change_of_a_row_spends_most_of_rho_and_no_more() {
    let ends = [[1, 1, 1], [65_535, 3, 2]];
    let cases = [
        (TWO, settings(JobKind::Describe, Some(2.0)), ModelWords::default(), ends),
        (TWO, settings(JobKind::Evaluate(linear(TWO, &[]).0), Some(2.0)), linear(TWO, &[]).1, ends),
        (
            Column::Number,
            settings(JobKind::Evaluate(linear(Column::Number, &[]).0), Some(2.0)),
            linear(Column::Number, &[]).1,
            [[0, 0, 1809], [0, 0, 42_767]],
        ),
    ];
    for (label, settings, words, rows) in cases {
        let share = rho_spent(label, &settings, &words, rows) / rho_of(2.0);
        assert!((0.6..1.1).contains(&share), "{label:?}, {}: {share}", settings.kind);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The clear arithmetic fails on any value outside its claimed range, so this tests every claim.
    #[test]
    fn no_model_drives_a_value_out_of_its_range_or_counts_a_row_twice(
        words in prop::collection::vec((0..51u32, -1..=1i64).prop_map(|(bits, sign)| sign << bits), 64),
        (label, output) in prop::sample::select(vec![(TWO, Output::Sigmoid), (THREE, Output::Softmax), (THREE, Output::Sigmoids), (Column::Number, Output::Number)]),
        hidden in prop::collection::vec((1..4usize, prop::sample::select(vec![Activation::Relu, Activation::Sigmoid, Activation::Tanh])), 0..3),
    ) {
        let network = Dense { reads: vec![0, 1], needs: Vec::new(), hidden, relu_cap: Dense::MAX_RELU_CAP, output };
        let model = GivenModel::Sealed { network, sha256: String::new() };
        let words = ModelWords(words[..model.sealed_words(&layout(label))].to_vec().into());
        let table: Vec<Row> = (0..24).map(|row| [[0, 1, 65_535][row % 3], row as u16 % 4, [1, label.max_code()][row % 2]]).collect();
        let result = job(label, &settings(JobKind::Evaluate(model), None), &words, &table, &[(0..24, ALL)], 0);
        prop_assert_eq!(Holdout::read(&layout(label), None, &result).unwrap().rows, 24);
    }
}
