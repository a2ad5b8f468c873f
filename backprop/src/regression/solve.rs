//! Solving a secret, positive semidefinite system by Cholesky's method.
//!
//! The matrix is scaled by powers of two to a diagonal between a quarter and 1, so that no entry of its factor is
//! above 1. A column that the earlier ones explain is passed over, and its unknown is 0. Every value that rounding
//! could drive out of its range is clamped.

use super::formats::{CURVATURE, GRADIENT, LEAST_PIVOT_BITS};
use super::gram::{by_norm, pair_products, place};
use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{Format, to_fixed};
use crate::fixed::{Matrix, Range};

/// An entry of the scaled matrix or of its factor.
const ENTRY: Format = Format::new(24, 1);
/// The right side and the unknowns, scaled like the matrix.
const UNKNOWN: Format = Format::new(GRADIENT.fraction, 1 << 17);
/// The fraction bits of a pivot's inverse root in a substitution, where a small error does no harm.
const COARSE_ROOT: u32 = 16;
/// No word on the diagonal is above 4 to this power.
const LARGEST_NORM: u32 = 25;
/// A column whose word on the diagonal is below 4 to this power holds nothing to learn from.
const LEAST_NORM: u32 = 6;
/// A first guess at an inverse root is within 1.1%, and two refinements take that below the last place.
const STAIRS_AN_OCTAVE: u32 = 16;
const REFINEMENTS: usize = 2;

/// The x with `matrix x = right`, in the format of `right`, and 0 where `is_free` is. `matrix` is a triangle.
pub fn solve(calc: &mut Calculator<'_>, matrix: &Matrix, right: &Matrix, is_free: &Matrix) -> Result<Matrix> {
    let size = right.columns();
    let diagonal = matrix.pick_columns((0..size).map(|index| place(index, index)));
    let scale = |norm: u32| if norm == LEAST_NORM { 0 } else { 1i64 << (LARGEST_NORM - norm) };
    let scales = by_norm(calc, &diagonal, LEAST_NORM..=LARGEST_NORM, scale)?;
    let scales = calc.multiply(is_free, &scales)?;
    let pairs = pair_products(calc, &scales)?;
    // No entry of a positive semidefinite matrix is larger than the mean of the two on its diagonal.
    let scaled = calc.multiply_within(&pairs, matrix, Range::around_zero(1 << (2 * LARGEST_NORM)))?;
    let scaled = calc.round(&scaled, 2 * LARGEST_NORM - ENTRY.fraction)?;
    let factor = Factor::new(calc, &scaled, size)?;

    let rescale = |calc: &mut Calculator<'_>, row: &Matrix| {
        let scaled = calc.multiply(&scales, row)?;
        calc.round(&scaled, LARGEST_NORM - CURVATURE / 2)
    };
    let right = rescale(calc, right)?;
    let halfway = factor.substitute(calc, &right, 0..size)?;
    let unknowns = factor.substitute(calc, &halfway, (0..size).rev())?;
    rescale(calc, &unknowns)
}

/// The upper triangular U with U^T U equal to the matrix.
struct Factor {
    /// Each row, from the diagonal on.
    rows: Vec<Matrix>,
    /// One over each entry of the diagonal, or 0 for a column that was passed over.
    inverses: Matrix,
}

impl Factor {
    fn new(calc: &mut Calculator<'_>, matrix: &Matrix, size: usize) -> Result<Self> {
        let (mut rows, mut inverses) = (Vec::<Matrix>::new(), Vec::new());
        for pivot in 0..size {
            let mut row = matrix.pick_columns((pivot..size).map(|column| place(pivot, column)));
            if pivot > 0 {
                let entry = |above: usize, column: usize| rows[above].at(0, pivot + column - above);
                let above = Matrix::from_fn(pivot, size - pivot, ENTRY.range(), entry);
                let explained = calc.multiply(&above.pick_columns([0]).spread_over(&above), &above)?.column_sums();
                let rest = &row - &calc.round(&explained, ENTRY.fraction)?;
                row = calc.clamp(&rest, ENTRY.range())?;
            }
            let inverse = inverse_root(calc, &row.pick_columns([0]))?;
            rows.push(product_in(calc, &row, &inverse.spread_over(&row), ENTRY.fraction, ENTRY)?);
            inverses.push(inverse);
        }
        Ok(Self { rows, inverses: calc.round(&Matrix::chained(&inverses), ENTRY.fraction - COARSE_ROOT)? })
    }

    /// Solves for U^T if the `order` of the unknowns ascends, and for U if it descends.
    fn substitute(
        &self,
        calc: &mut Calculator<'_>,
        right: &Matrix,
        order: impl Iterator<Item = usize>,
    ) -> Result<Matrix> {
        let mut known: Vec<(usize, Matrix)> = Vec::new();
        for index in order {
            let mut rest = right.pick_columns([index]);
            if !known.is_empty() {
                let entry = |_, at: usize| self.rows[index.min(known[at].0)].at(0, index.abs_diff(known[at].0));
                let entries = Matrix::from_fn(1, known.len(), ENTRY.range(), entry);
                let terms = calc.multiply(&entries, &Matrix::chained(known.iter().map(|(_, value)| value)))?;
                rest = &rest - &calc.round(&terms, ENTRY.fraction)?.sum();
            }
            let rest = calc.clamp(&rest, UNKNOWN.range())?;
            known.push((index, product_in(calc, &rest, &self.inverses.pick_columns([index]), COARSE_ROOT, UNKNOWN)?));
        }
        known.sort_by_key(|(index, _)| *index);
        Ok(Matrix::chained(known.iter().map(|(_, value)| value)))
    }
}

/// `a * b` without its last `bits`, clamped to a format.
fn product_in(calc: &mut Calculator<'_>, a: &Matrix, b: &Matrix, bits: u32, format: Format) -> Result<Matrix> {
    let product = calc.multiply(a, b)?;
    calc.round_into(&product, bits, format.range())
}

/// One over the square root of an entry, or 0 if that is below the least pivot.
fn inverse_root(calc: &mut Calculator<'_>, pivot: &Matrix) -> Result<Matrix> {
    let power = |stair: f64| libm::exp2(stair / f64::from(STAIRS_AN_OCTAVE) - f64::from(LEAST_PIVOT_BITS));
    let stairs = (0..LEAST_PIVOT_BITS * STAIRS_AN_OCTAVE).map(f64::from);
    let thresholds: Vec<i64> = stairs.clone().map(|stair| to_fixed(power(stair), ENTRY.fraction)).collect();
    let guesses = stairs.map(|stair| to_fixed(1.0 / libm::sqrt(power(stair + 0.5)), ENTRY.fraction));
    let mut inverse = calc.staircase(pivot, &thresholds, &Vec::from_iter([0].into_iter().chain(guesses)))?;

    // The guess is near enough for the root, and for the root times its inverse, to stay below 2.
    let (range, below_two) = (Range::new(0, inverse.range().max / 8 * 9), Range::new(0, 2 << ENTRY.fraction));
    for _ in 0..REFINEMENTS {
        let root = calc.multiply(pivot, &inverse)?;
        let root = calc.round(&root, ENTRY.fraction - 2)?.within(below_two.scaled(4));
        let one = calc.multiply(&root, &inverse)?;
        let one = calc.round(&one, ENTRY.fraction + 2)?.within(below_two);
        let correction = calc.multiply(&calc.plus(&one, -1 << ENTRY.fraction), &inverse)?;
        inverse = (&inverse - &calc.round(&correction, ENTRY.fraction + 1)?).within(range);
    }
    Ok(inverse)
}
