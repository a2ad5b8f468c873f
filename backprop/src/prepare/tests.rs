//! The sums over a table of the largest size, which no test could afford to train on.

use super::features::Features;
use super::standardise::Moments;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::fixed::{Matrix, Range};
use crate::{CODE, Column, Layout, MAX_ROWS, Settings};

#[test]
fn the_widest_column_of_the_longest_table_is_measured_exactly() {
    const ROWS: usize = 1 << 14;
    let features = Features {
        values: Matrix::from_fn(ROWS, 1, CODE, |row, _| if row % 2 == 0 { 1 } else { CODE.max }),
        present: Matrix::from_fn(ROWS, 1, Range::BIT, |_, _| 1),
        classes: Matrix::from_fn(ROWS, 2, Range::BIT, |row, class| i64::from(row % 2 == class)),
        labelled: Matrix::from_fn(ROWS, 1, Range::BIT, |_, _| 1),
    };
    let mut ignore = |_| ();
    let mut clear = Clear::new(&[], &mut ignore);
    let calc = &mut Calculator::new(&mut clear, Rounding::Nearest);
    let layout = Layout::new(vec![Column::Number], Column::Category { count: 2 });
    let mut moments = Moments::new(&layout);
    (0..MAX_ROWS / ROWS).for_each(|_| moments.add(calc, &features).unwrap());

    // The mean and the deviation are both about 2^15.
    let standardiser =
        moments.standardiser(calc, &layout, &Settings { balance_classes: true, ..Settings::default() }).unwrap();
    assert_eq!((standardiser.scale.words(), standardiser.offset.words()), (&[1 << 7][..], &[4][..]));
}
