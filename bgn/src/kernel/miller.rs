//! The matrix of pairing products: entry (i, j) is the sum over k of e(left_k\[i\], right_k\[j\]).
//!
//! Each point of G2 is turned into [merged lines](super::merged_lines) once for all rows, and each point of G1 into
//! the monomials that those need once for all columns. A pair then costs one dot product and one multiplication in
//! Fp12 for every few steps, and the squarings are shared by the whole inner sum.
//!
//! Lanes run across entries, in any arrangement, so every shape fills them. Where there are too few entries, the
//! inner sum is cut into parts that take a lane each.
//!
//! Strassen's method does not pay on tiles. Its seven half-size products prepare 7/4 as many points of G2 and need
//! padding for odd sizes, so even without its additions they take about as long as the whole product.
//!
//! The lines of a point are not cached between products. They take 35 kB, and training never multiplies one
//! ciphertext in G2 twice: the backward product needs the weights packed the other way.

use std::iter::once;
use std::ops::Range;

use rayon::prelude::*;

use super::constants::X;
use super::curve::Affine;
use super::field::{Factor, Field, Fp, Sum, Wide};
use super::generators::GENERATORS;
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, each_lane, mask_of, outlined};
use super::merged_lines::{Loops, MAX_TERMS, Step, order_of};
use super::target::{final_exponentiation, gathered, multiply};
use super::tower::Fp12;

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
/// A task takes about this many points of G1 at a time, counting a point of G2 as two. Each needs 1.3 kB.
const POINTS_IN_TASK: usize = 4096;

/// Cuts `0..length` into `count` nearly equal ranges.
fn cut(length: usize, count: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = count.min(length);
    (0..count).map(move |index| index * length / count..(index + 1) * length / count)
}

/// All entries, row by row.
pub fn pairings<L: Lanes>(operands: Operands) -> Vec<Fp12<u64>> {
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
    blocks.into_par_iter().for_each(|(rows, columns)| {
        let terms = (POINTS_IN_TASK / (rows.len() + 2 * columns.len())).max(32);
        let block = (cut(inner, inner.div_ceil(terms)).collect::<Vec<_>>().into_par_iter())
            .map(|terms| Task { operands, rows: rows.clone(), columns: columns.clone(), terms }.run::<L>())
            .reduce_with(|mut product, other| {
                multiply::<L>(&mut product, &other);
                product
            });
        let mut entries = results.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        for (row, values) in rows.zip(block.unwrap_or_default().chunks(columns.len())) {
            entries[row * operands.columns..][columns.clone()].copy_from_slice(values);
        }
    });
    final_exponentiation::<L>(&mut entries);
    entries
}

/// The loop's steps, in groups of `width` doublings.
fn schedule(width: usize) -> Vec<Vec<Step>> {
    let bits: Vec<u32> = (0..X.ilog2()).rev().collect();
    let steps = |&bit: &u32| [Step::Double, Step::Add].into_iter().take(1 + (X >> bit & 1) as usize);
    bits.rchunks(width).rev().map(|bits| bits.iter().flat_map(steps).collect()).collect()
}

/// How many doublings to merge. Longer functions cost more to make, which only enough rows repay. Five are slower
/// than four even at 33 rows.
fn merge_width(rows: usize) -> usize {
    match rows {
        0..=2 => 2,
        3..=12 => 3,
        _ => 4,
    }
}

/// What one lane adds up: the terms `part`, `part + parts`, ... of one entry.
#[derive(Clone, Copy)]
struct Cell {
    row: usize,
    column: usize,
    part: usize,
}

/// A block of entries over a range of the inner sum.
struct Task<'a> {
    operands: Operands<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
    terms: Range<usize>,
}

type Monomials = [Factor<u64, 1>; MAX_TERMS];
type Coefficients = [Factor<u64, 2>; MAX_TERMS];

impl Task<'_> {
    /// The Miller products of the block, row by row.
    fn run<L: Lanes>(&self) -> Vec<Fp12<u64>> {
        let Operands { left, right, rows: all_rows, columns: all_columns } = self.operands;
        let (rows, columns, terms) = (self.rows.len(), self.columns.len(), self.terms.len());
        let left: Vec<_> = self.terms.clone().flat_map(|k| &left[k * all_rows..][self.rows.clone()]).collect();
        let right: Vec<_> = self.terms.clone().flat_map(|k| &right[k * all_columns..][self.columns.clone()]).collect();
        let finite_left: Vec<_> = left.iter().map(|point| !point.is_infinity()).collect();
        let finite_right: Vec<_> = right.iter().map(|point| !point.is_infinity()).collect();

        let schedule = schedule(merge_width(rows));
        let monomials = monomials::<L>(&left, schedule.iter().map(|steps| order_of(steps)).max().unwrap_or(0));
        // A point at infinity would spoil the shared inversions. The generator stands in, and its pairs are skipped.
        let bases: Vec<_> =
            right.iter().map(|&point| if point.is_infinity() { GENERATORS.g2 } else { *point }).collect();
        let mut loops = Loops::<L>::new(bases.chunks(L::COUNT).map(Affine::load).collect());
        let mut functions: Vec<Coefficients> = vec![[Field::zero().0; MAX_TERMS]; right.len()];

        let (parts, cells) = self.cells::<L>();
        let mut values = vec![Fp12::<L>::repeat(&Fp12::one()); cells.len().div_ceil(L::COUNT)];
        let mut scratch = Scratch::new();
        for (group, steps) in schedule.iter().enumerate() {
            loops.advance(steps, |index, function| {
                store_function(function, &mut functions[index * L::COUNT..]);
            });
            let squarings = if group == 0 { 0 } else { steps.iter().filter(|&&step| step == Step::Double).count() };
            for value in &mut values {
                (0..squarings).for_each(|_| value.square_assign());
            }
            let order = order_of(steps);
            let mut loaded = None;
            for first in (0..terms).step_by(parts) {
                for (value, cells) in values.iter_mut().zip(cells.chunks(L::COUNT)) {
                    let cell = |lane: usize| &cells[lane.min(cells.len() - 1)];
                    let term = |lane: usize| (first + cell(lane).part).min(terms - 1);
                    let p = each_lane::<L, _>(|lane| term(lane) * rows + cell(lane).row);
                    let q = each_lane::<L, _>(|lane| term(lane) * columns + cell(lane).column);
                    let live = mask_of::<L>(|lane| {
                        first + cell(lane).part < terms && finite_left[p[lane]] && finite_right[q[lane]]
                    });
                    if loaded.replace(p) != Some(p) {
                        scratch.load_points(order, p.map(|p| &monomials[p]));
                    }
                    scratch.evaluate(order, q.map(|q| &functions[q]), live);
                    value.mul_assign_factors(scratch.value.each_ref());
                }
            }
        }

        let mut products = vec![Fp12::one(); parts * rows * columns];
        let mut lanes = [Fp12::one(); MAX_LANES];
        for (value, cells) in values.iter().zip(cells.chunks(L::COUNT)) {
            // The curve's parameter is negative.
            value.conjugate().store(&mut lanes);
            for (cell, lane) in cells.iter().zip(&lanes) {
                products[(cell.part * rows + cell.row) * columns + cell.column] = *lane;
            }
        }
        for part in products.split_off(rows * columns).chunks(rows * columns) {
            multiply::<L>(&mut products, part);
        }
        products
    }

    /// Into how many parts to cut the inner sum, and the cells in the order in which they fill the lanes.
    fn cells<L: Lanes>(&self) -> (usize, Vec<Cell>) {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        // A cell's squarings cost about as much as two terms.
        let cost =
            |&parts: &usize| (parts * rows * columns).div_ceil(L::COUNT) * (self.terms.len().div_ceil(parts) + 2);
        let parts = (1..=L::COUNT).min_by_key(cost).unwrap_or(1);
        // Whole vectors within one column come first. Their lanes share a function, and neighbours share their points.
        let whole = rows - rows % L::COUNT;
        let mut cells = Vec::with_capacity(parts * rows * columns);
        for rows in (0..whole).step_by(L::COUNT).map(|first| first..first + L::COUNT).chain(once(whole..rows)) {
            for part in 0..parts {
                for column in 0..columns {
                    cells.extend(rows.clone().map(|row| Cell { row, column, part }));
                }
            }
        }
        (parts, cells)
    }
}

/// The value at each point of the basis functions up to `order`.
fn monomials<L: Lanes>(points: &[&Affine<u64, 1>], order: usize) -> Vec<Monomials> {
    let mut all = vec![[Field::zero().0; MAX_TERMS]; points.len()];
    outlined!(L, {
        for (points, targets) in points.chunks(L::COUNT).zip(all.chunks_mut(L::COUNT)) {
            let Affine { x, y } = Affine::<L, 1>::gather(|lane| points[lane.min(points.len() - 1)]);
            let mut latest: [Fp<L>; 2] = [x, y];
            for order in 2..order + 1 {
                if order > 3 {
                    latest[order % 2] = latest[order % 2].mul(&x);
                }
                latest[order % 2].0.scatter(targets, |target| &mut target[order]);
            }
        }
    });
    all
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

fn store_function<L: Lanes>(lower: &[Field<L, 2>], targets: &mut [Coefficients]) {
    outlined!(L, {
        for (order, coefficient) in lower.iter().enumerate() {
            let coefficient = if order < 6 { coefficient.0 } else { wrapped(coefficient.sum(), order).factor() };
            coefficient.scatter(targets, |target| &mut target[order]);
        }
    });
}

/// Room to evaluate one vector of functions.
struct Scratch<L> {
    monomials: [Factor<L, 1>; MAX_TERMS],
    value: [Factor<L, 2>; 6],
}

impl<L: Lanes> Scratch<L> {
    fn new() -> Self {
        outlined!(L, { Self { monomials: [Field::zero().0; MAX_TERMS], value: [Field::zero().0; 6] } })
    }

    fn load_points(&mut self, order: usize, points: [&Monomials; MAX_LANES]) {
        outlined!(L, {
            for (at, monomial) in self.monomials[..order + 1].iter_mut().enumerate().skip(2) {
                *monomial = Factor::gather(|lane| &points[lane][at]);
            }
        });
    }

    /// Sets `value` to each lane's function at its point, or to 1 outside `live`.
    fn evaluate(&mut self, order: usize, functions: [&Coefficients; MAX_LANES], live: Mask) {
        outlined!(L, {
            let shared = functions.iter().all(|function| std::ptr::eq(*function, functions[0]));
            for power in 0..6 {
                let mut products = Wide::<L, 2>::zero();
                for part in 0..2 {
                    let mut columns = [L::splat(0); 16];
                    let mut at = if power < 2 { power + 6 } else { power };
                    while at < order {
                        let coefficient = match shared {
                            true => super::vector_limbs::splat(&functions[0][at].0[part]),
                            false => L::gather(|lane| &functions[lane][at].0[part]),
                        };
                        L::multiply_add(&mut columns, &self.monomials[at].0[0], &coefficient);
                        at += 6;
                    }
                    products.0[part] = columns;
                }
                // The lowest monomial and the highest coefficient are 1, so neither term needs a product.
                let mut value = products.montgomery();
                if power == 0 {
                    value = value + Sum(Factor::gather(|lane| &functions[lane][0]).0);
                }
                if power == order % 6 {
                    value = value + wrapped(Sum([self.monomials[order].0[0], [L::splat(0); 8]]), order);
                }
                self.value[power] = value.factor();
            }
            if live != L::ALL {
                for (value, one) in self.value.iter_mut().zip(&Fp12::one().0) {
                    *value = Field::select(live, &Field(*value), one).0;
                }
            }
        });
    }
}
