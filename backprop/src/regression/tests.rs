//! The parts of Newton's method against floating point, and whole fits on tables that strain its ranges.

use super::formats::{GRADIENT, VALUE};
use super::gram::{gram, place, triangle};
use super::solve::solve;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::fixed::seeded::{Purpose, Stream};
use crate::fixed::{Matrix, Range};
use crate::predict::{self, Answer, Keep, Reply};
use crate::{Column, Divided, Join, Layout, Optimizer, Outcome, Part, Program, Settings, run_clear, train_clear};

const TWO: Column = Column::Category { count: 2 };

fn newton() -> Settings {
    Settings { hidden: Vec::new(), ..Settings::default() }.preferring_newton()
}

fn program(layout: &Layout, settings: &Settings, rows: usize) -> Program {
    Program::new(layout.clone(), settings.clone(), Join::whole(layout, rows)).unwrap()
}

#[test]
fn a_system_of_columns_of_any_size_is_solved_and_a_repeated_one_is_passed_over() {
    const SIZE: usize = 11;
    let (stream, mut ignore) = (Stream::new(1, Purpose::Weights, 0), |_| ());
    let entry = |row: usize, column: usize| (stream.below(row * SIZE + column % 10, 2001) - 1000) << (column % 10);
    let x = Matrix::from_fn(200, SIZE, VALUE.range(), entry);
    let exact = |a, b| (0..200).map(|row| (x.at(row, a) * x.at(row, b)) as f64).sum::<f64>();
    let mut clear = Clear::new(&[], &mut ignore);
    let calc = &mut Calculator::new(&mut clear, Rounding::Nearest);
    let matrix = gram(calc, "x", &x).unwrap().within(Range::around_zero(1 << 50));
    for (a, b) in triangle(SIZE) {
        assert!((matrix.at(0, place(a, b)) as f64 - exact(a, b)).abs() < 1e-3 * libm::sqrt(exact(a, a) * exact(b, b)));
    }

    let wanted = |column: usize| if column < 10 { (column as i64 - 4) << (20 - column) } else { 0 };
    let word =
        |_, row| (0..SIZE).map(|at| i128::from(matrix.at(0, place(row, at))) * i128::from(wanted(at))).sum::<i128>();
    let right = Matrix::from_fn(1, SIZE, GRADIENT.range(), |row, column| (word(row, column) >> 24) as i64);
    let found = solve(calc, &matrix, &right, &right.filled(1)).unwrap();
    assert!(
        (0..SIZE).all(|at| found.at(0, at).abs_diff(wanted(at)) <= 64) && found.at(0, 10) == 0,
        "{:?}",
        found.words()
    );
}

/// The clear arithmetic fails at any value outside the range that is claimed for it.
#[test]
fn every_range_holds_on_hostile_cells() {
    for seed in 0..60 {
        let (stream, label) =
            (Stream::new(seed, Purpose::Weights, 0), if seed % 3 == 0 { Column::Number } else { TWO });
        let kinds = [Column::Number, Column::NumberOrEmpty, TWO, Column::Category { count: 5 }];
        let layout = Layout::new((0..1 + seed as usize % 12).map(|column| kinds[column % 4]).collect(), label);
        let (columns, rows) = (layout.columns(), [24, 70, 600][stream.below(0, 3) as usize]);
        let cell = |at: usize| {
            let (row, column) = (at / columns.len(), at % columns.len());
            let (top, own) = (i64::from(columns[column].max_code()), stream.branch(column as u64));
            match if column + 1 == columns.len() { 1 + own.below(0, 4) } else { own.below(0, 7) } {
                0 => own.below(1 + row, top as u64 + 1),
                1 => 1 + own.below(1 + row, top as u64),
                2 => 1 + i64::from(row == 3) * (top - 1),
                3 => 1 + i64::from(row % 2 == 0) * (top - 1),
                4 => 1 + (row * row) as i64 * (top - 1) / (rows * rows) as i64 + i64::from(row == 0),
                5 => top - own.below(1 + row, 2),
                _ => top * i64::from(row % 5 == 0),
            }
        };
        let cells = Vec::from_iter((0..rows * columns.len()).map(|at| cell(at) as u16));
        let l2 = [Some(0.0), None, Some(1e6), Some(63.0), Some(0.0)][seed as usize % 5];
        let settings = Settings { l2, epochs: Some(20), ..newton() };
        train_clear(&program(&layout, &settings, rows), &[cells], &[], &mut |_| ())
            .unwrap_or_else(|error| panic!("{seed}: {error}"));
    }
}

#[test]
fn a_kept_regression_releases_nothing_of_its_fit_and_answers_as_the_released_one_does() {
    for label in [TWO, Column::Number] {
        let layout = Layout::new(vec![Column::Number, Column::Category { count: 3 }], label);
        let row = |row: u16| {
            let number = if row == 190 { 3000 } else { 1 + row * 73 % 200 };
            let score = number + 30 * (row % 4) + row % 150;
            [number, row % 4, if label == TWO { 1 + u16::from(score > 220) } else { score }]
        };
        let (uploads, keep) = ([(0..200).flat_map(row).collect()], Keep { answer: Answer::Probabilities, quota: 1 });
        let settings = Settings { keep: Some(keep), ..newton() };
        let result = run_clear(&program(&layout, &settings, 200), &uploads, &[], &mut |_| ()).unwrap();
        let Divided { released, kept } = result.divide(&settings);
        let left = crate::JobResult::from_shares(&layout, &settings, &released, &vec![0; released.len()]).unwrap();
        for part in [Part::Weights, Part::Evidence, Part::InputScales] {
            assert!(left[part].iter().all(|&word| word == 0) && result[part].iter().any(|&word| word != 0));
        }
        assert_eq!(Outcome::new(&layout, &settings, &left).unwrap().inference, None);

        let (network, shape) =
            (Outcome::new(&layout, &newton(), &result).unwrap().network, keep.shape(&layout, &settings));
        let codes: Vec<i64> = (170..200).flat_map(|index| [row(index)[0], row(index)[1]]).map(i64::from).collect();
        let words = predict::run(&shape, &mut Clear::new(&[], &mut |_| ()), &kept.unwrap(), &codes).unwrap();
        for (codes, reply) in codes.chunks(2).zip(shape.replies(30, &words, &vec![0; words.len()]).unwrap()) {
            let indicators = (1..=3).map(|code| (codes[1] > 0).then_some(f64::from(codes[1] == code)));
            let values = [Some(codes[0] as f64)].into_iter().chain(indicators).zip(&network.scaling);
            let inputs = values.map(|(value, scaling)| scaling.apply(value, network.feature_limit));
            let terms = inputs.zip(&network.layers[0].weights).map(|(input, &weight)| input * f64::from(weight));
            let sum = terms.sum::<f64>() + f64::from(network.layers[0].bias[0]);
            let number = |reply| match reply {
                Reply::Class { probabilities, .. } => probabilities[1],
                Reply::Number(number) => number,
                Reply::Numbers(_) => f64::NAN,
            };
            assert!((number(reply) - number(network.output.reply(&[sum]))).abs() < 0.002);
        }
    }
}

#[test]
fn newton_is_chosen_only_for_a_plain_regression() {
    let layout = |columns, count| Layout::new(vec![Column::Number; columns], Column::Category { count });
    let chosen = |columns, count| newton().optimizer_for(&layout(columns, count));
    assert_eq!([chosen(127, 2), chosen(128, 2), chosen(1, 3)], [Optimizer::Newton, Optimizer::Adam, Optimizer::Adam]);
    let plain = || Settings { optimizer: Optimizer::Sgd, ..newton() };
    for settings in [
        Settings { hidden: vec![1], ..plain() },
        Settings { epsilon: Some(8.0), ..plain() },
        Settings { balance_classes: true, ..plain() },
        Settings { epochs: Some(1), ..plain() },
    ] {
        assert!(Settings { optimizer: Optimizer::Newton, ..settings.clone() }.check(&layout(1, 2)).is_err());
        assert_eq!(settings.preferring_newton().optimizer, Optimizer::Sgd);
    }
}
