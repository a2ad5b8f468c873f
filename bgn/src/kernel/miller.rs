//! The matrix of pairing products: entry (i, j) is the sum over k of e(left_k\[i\], right_k\[j\]).
//!
//! Each point of G2 is turned into [merged lines](super::merged_lines) once for all rows, and each point of G1 into
//! the monomials that those need once for all columns. A pair then costs one dot product and one multiplication in
//! Fp12 for every few steps, and the squarings are shared by the whole inner sum.
//!
//! Rows that fill [whole vectors](row_vectors) meet each function together, and the multiplications in Fp12 are by
//! [interpolation](super::interpolation). The rows that are left over become [cells], which fill the lanes in any shape.
//!
//! Strassen's method does not pay on tiles. Its seven half-size products prepare 7/4 as many points of G2 and need
//! padding for odd sizes, so even without its additions they take about as long as the whole product.
//!
//! The lines of a point are not cached between products. They take 35 kB, and training never multiplies one
//! ciphertext in G2 twice: the backward product needs the weights packed the other way.

mod cells;
mod row_vectors;

use std::ops::Range;

use self::cells::Cells;
use self::row_vectors::RowVectors;
use super::constants::X;
use super::curve::Affine;
use super::field::{Fp, Sum};
use super::generators::GENERATORS;
use super::interpolation::Interpolation;
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, outlined};
use super::merged_lines::{Loops, Step, order_of};
use super::target::{final_exponentiation, gathered, multiply};
use super::tower::Fp12;
use crate::error::Error;
use crate::parallel;

/// The two operands, each as its vectors one after another.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub left: &'a [Affine<u64, 1>],
    pub rows: usize,
    pub right: &'a [Affine<u64, 2>],
    pub columns: usize,
}

/// The most rows and columns in one task, so that its running values stay in the second-level cache.
const BLOCK: (usize, usize) = (256, 8);
/// A task takes about this many points of G1 at a time, counting a point of G2 as two. Each needs 1.7 kB.
const POINTS_IN_TASK: usize = 4096;

/// Cuts `0..length` into `count` nearly equal ranges.
fn cut(length: usize, count: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let count = count.min(length);
    (0..count).map(move |index| index * length / count..(index + 1) * length / count)
}

/// All entries, row by row, for points on their curves. A point on the right must also have order r, which this checks.
pub fn pairings<L: Lanes>(operands: Operands) -> Result<Vec<Fp12<u64>>, Error> {
    let Operands { rows, columns, .. } = operands;
    let inner = operands.right.len() / columns;
    let threads = rayon::current_num_threads();
    // Cutting the rows repeats the work on G2, so the columns are cut first.
    let column_cuts = columns.div_ceil(BLOCK.1).next_multiple_of(threads).min(columns);
    let row_cuts = rows.div_ceil(BLOCK.0).max((threads / column_cuts).min(rows / 32));
    let blocks: Vec<_> = cut(rows, row_cuts)
        .flat_map(|rows| cut(columns, column_cuts).map(move |columns| (rows.clone(), columns)))
        .collect();

    let mut entries = gathered(rows * columns, |_| Fp12::one());
    let results = std::sync::Mutex::new(&mut entries);
    let outcomes = parallel::map(blocks.into_iter(), |(rows, columns)| {
        let terms = (POINTS_IN_TASK / (rows.len() + 2 * columns.len())).max(32);
        let run = |terms| Task { operands, rows: rows.clone(), columns: columns.clone(), terms }.run::<L>();
        let parts: Vec<_> =
            parallel::map(cut(inner, inner.div_ceil(terms)), run).into_iter().collect::<Result<_, _>>()?;
        let block = parts.into_iter().reduce(|mut product, other| {
            multiply::<L>(&mut product, &other);
            product
        });
        let mut entries = results.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        for (row, values) in rows.zip(block.unwrap_or_default().chunks(columns.len())) {
            entries[row * operands.columns..][columns.clone()].copy_from_slice(values);
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<(), Error>>()?;
    final_exponentiation::<L>(&mut entries);
    Ok(entries)
}

/// The loop's steps, in groups of `width` doublings.
fn schedule(width: usize) -> Vec<Vec<Step>> {
    let bits: Vec<u32> = (0..X.ilog2()).rev().collect();
    let steps = |&bit: &u32| [Step::Double, Step::Add].into_iter().take(1 + (X >> bit & 1) as usize);
    bits.rchunks(width).rev().map(|bits| bits.iter().flat_map(steps).collect()).collect()
}

/// How many doublings to merge. Longer functions cost more to make, which only enough rows repay. Five are slower
/// than four even at 65 rows.
fn merge_width(rows: usize) -> usize {
    match rows {
        0..=2 => 2,
        3..=12 => 3,
        _ => 4,
    }
}

/// How many of `rows` go into whole vectors. Spare lanes in the last are cheaper than cells for three quarters of it.
fn rows_in_vectors<L: Lanes>(rows: usize) -> usize {
    // Fewer do not repay the work on each function.
    const LEAST: usize = 6;
    let left_over = rows % L::COUNT;
    match rows {
        ..LEAST => 0,
        _ if 4 * left_over >= 3 * L::COUNT => rows,
        _ => rows - left_over,
    }
}

/// A block of entries over a range of the inner sum.
struct Task<'a> {
    operands: Operands<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
    terms: Range<usize>,
}

/// Some rows of a task. The task's functions are numbered by term and then by column.
struct Rows<'a> {
    /// By term, then row.
    points: Vec<&'a Affine<u64, 1>>,
    count: usize,
    columns: usize,
    /// For each function, whether its point of G2 is finite.
    finite: &'a [bool],
    /// The highest order of any function.
    order: usize,
}

impl Task<'_> {
    /// The Miller products of the block, row by row, each times some element of Fp2.
    fn run<L: Lanes>(&self) -> Result<Vec<Fp12<u64>>, Error> {
        let Operands { left, right, rows: all_rows, columns: all_columns } = self.operands;
        let right: Vec<_> = self.terms.clone().flat_map(|k| &right[k * all_columns..][self.columns.clone()]).collect();
        let finite: Vec<_> = right.iter().map(|point| !point.is_infinity()).collect();
        // A point at infinity would spoil the shared inversions. The generator stands in, and its pairs are skipped.
        let bases: Vec<_> =
            right.iter().map(|&point| if point.is_infinity() { GENERATORS.g2 } else { *point }).collect();
        let mut loops = Loops::<L>::new(bases.chunks(L::COUNT).map(Affine::load).collect());

        let schedule = schedule(merge_width(self.rows.len()));
        let rows = |rows: Range<usize>| Rows {
            points: self.terms.clone().flat_map(|k| &left[k * all_rows..][rows.clone()]).collect(),
            count: rows.len(),
            columns: self.columns.len(),
            finite: &finite,
            order: schedule.iter().map(|steps| order_of(steps)).max().unwrap_or(0),
        };
        let split = self.rows.start + rows_in_vectors::<L>(self.rows.len());
        let mut vectors = (split > self.rows.start).then(|| RowVectors::<L>::new(rows(self.rows.start..split)));
        let mut cells = (split < self.rows.end).then(|| Cells::<L>::new(rows(split..self.rows.end)));

        let mut multiplier = Box::new(Interpolation::new());
        for (group, steps) in schedule.iter().enumerate() {
            let squarings = if group == 0 { 0 } else { steps.iter().filter(|&&step| step == Step::Double).count() };
            let of_cells = cells.iter_mut().flat_map(|cells| &mut cells.values);
            for value in vectors.iter_mut().flat_map(|vectors| &mut vectors.values).chain(of_cells) {
                (0..squarings).for_each(|_| multiplier.square(value));
            }
            loops.advance(steps, |index, functions| {
                if let Some(vectors) = &mut vectors {
                    vectors.multiply(index * L::COUNT, functions, &mut multiplier);
                }
                if let Some(cells) = &mut cells {
                    cells.store(index * L::COUNT, functions);
                }
            });
            if let Some(cells) = &mut cells {
                cells.multiply(order_of(steps), &mut multiplier);
            }
        }
        if !loops.began_in_subgroup() {
            return Err(Error::NotInSubgroup);
        }
        let mut products = vectors.map(RowVectors::products).unwrap_or_default();
        products.extend(cells.map(Cells::products).unwrap_or_default());
        Ok(products)
    }
}

/// Hands `visit` each order from 2 to `order`, and the monomial of that order at a vector of `points`.
#[inline(always)]
fn monomials<L: Lanes>(points: &[&Affine<u64, 1>], order: usize, mut visit: impl FnMut(usize, &Fp<L>)) {
    let Affine { x, y } = Affine::<L, 1>::gather(|lane| points[lane.min(points.len() - 1)]);
    let mut latest: [Fp<L>; 2] = [x, y];
    for order in 2..order + 1 {
        if order > 3 {
            latest[order % 2] = latest[order % 2].mul(&x);
        }
        visit(order, &latest[order % 2]);
    }
}

/// The lowest order, other than 0, whose term is a multiple of w^`power`. Every sixth from there is one too.
fn first_order(power: usize) -> usize {
    if power < 2 { power + 6 } else { power }
}

/// Times (1 + i)^(order / 6). A point of G1 lies on the twist as (x w^2, y w^3), so the basis function of some
/// order takes the value of its monomial times w^order, and w^6 = 1 + i.
#[inline(always)]
fn wrapped<L: Lanes>(mut value: Sum<L, 2>, order: usize) -> Sum<L, 2> {
    for _ in 0..order / 6 {
        value = value.twist();
    }
    value
}

/// Sets the lanes outside `live` to 1.
fn skip_lanes<L: Lanes>(value: &mut [Sum<L, 2>; 6], live: Mask) {
    if live != L::ALL {
        outlined!(L, {
            for (value, one) in value.iter_mut().zip(&Fp12::one().0) {
                *value = Sum::select(live, value, &one.sum());
            }
        });
    }
}

/// The lanes of a finished loop.
fn finish<L: Lanes>(value: &Fp12<L>) -> [Fp12<u64>; MAX_LANES] {
    let mut lanes = [Fp12::one(); _];
    // The curve's parameter is negative.
    value.conjugate().store(&mut lanes);
    lanes
}
