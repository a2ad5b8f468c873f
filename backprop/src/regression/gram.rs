//! The sums of products of every two columns, for values far too wide for a walk.
//!
//! Each column is first shortened by a secret power of two to a norm of at most 2^13. No product of two such columns
//! is above 2^26, and their entries still have 8 bits or more. The powers of two are put back on shares.

use std::ops::RangeInclusive;

use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::arithmetic::{Operand, Product};
use crate::fixed::{Matrix, Range};

const NORM_BITS: u32 = 13;
/// The result is symmetric, so it is made in strips of this many columns that end at the diagonal.
const STRIP: usize = 8;

/// `level(e)` for the least of the `exponents` with `squares <= 4^e`.
pub fn by_norm(
    calc: &mut Calculator<'_>,
    squares: &Matrix,
    exponents: RangeInclusive<u32>,
    level: impl Fn(u32) -> i64,
) -> Result<Matrix> {
    let thresholds: Vec<i64> = (*exponents.start()..*exponents.end()).map(|below| (1 << (2 * below)) + 1).collect();
    calc.staircase(squares, &thresholds, &Vec::from_iter(exponents.map(level)))
}

/// The row and column of each entry of a symmetric matrix as it is stored: column by column, down to the diagonal.
pub fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(|column| (0..=column).map(move |row| (row, column)))
}

/// Where an entry is stored.
pub fn place(row: usize, column: usize) -> usize {
    let (low, high) = (row.min(column), row.max(column));
    high * (high + 1) / 2 + low
}

/// For each entry of the triangle, the product of its row's factor and its column's.
pub fn pair_products(calc: &mut Calculator<'_>, factors: &Matrix) -> Result<Matrix> {
    let pairs = triangle(factors.columns());
    let of_rows = factors.pick_columns(pairs.clone().map(|(row, _)| row));
    calc.multiply(&of_rows, &factors.pick_columns(pairs.map(|(_, column)| column)))
}

/// The triangle of `x^T x`, as one row. It is exactly that of a matrix whose columns are within a thousandth or two of
/// those of `x`, so no rounding makes it indefinite. `name` makes the products distinct from all others.
pub fn gram(calc: &mut Calculator<'_>, name: &str, x: &Matrix) -> Result<Matrix> {
    let squares = calc.square(x)?.column_sums();
    let top = squares.range().bits().div_ceil(2).max(NORM_BITS);
    let shrink = by_norm(calc, &squares, NORM_BITS..=top, |norm| 1 << (top - norm))?;
    let restore = by_norm(calc, &squares, NORM_BITS..=top, |norm| 1 << (norm - NORM_BITS))?;
    let shrunk = calc.multiply(&shrink.spread_over(x), x)?;
    // Rounding adds at most a half to each entry.
    let norm = (1 << NORM_BITS) + (x.rows().isqrt() as i64 + 2) / 2;
    let narrow = calc.round(&shrunk, top - NORM_BITS)?.within(Range::around_zero(norm));

    let strip = |start: usize| {
        let end = x.columns().min(start + STRIP);
        (narrow.pick_columns(0..end).transposed(), narrow.pick_columns(start..end))
    };
    let operands: Vec<(Matrix, Matrix)> = (0..x.columns()).step_by(STRIP).map(strip).collect();
    let products = operands.iter().enumerate().map(|(strip, (left, right))| Product {
        name: format!("{name}/gram/{strip}"),
        left: Operand::Shared(left),
        right,
        bound: Some(norm * norm),
    });
    let strips = calc.products(&Vec::from_iter(products))?;
    let entries = triangle(x.columns()).map(|(row, column)| strips[column / STRIP].at(row, column % STRIP));
    let factors = pair_products(calc, &restore)?;
    calc.multiply(&factors.like(Range::around_zero(norm * norm), Vec::from_iter(entries)), &factors)
}
