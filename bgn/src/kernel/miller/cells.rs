//! Miller products for a few rows. Lanes run across entries, in any arrangement, so every shape fills them. Where there
//! are too few entries, the inner sum is cut into parts that take a lane each.

use super::{Rows, finish, first_order, monomials, skip_lanes, wrapped};
use crate::kernel::field::{Factor, Field, Fp2, Sum, Wide};
use crate::kernel::interpolation::Interpolation;
use crate::kernel::lanes::{Lanes, MAX_LANES, Packed, each_lane, mask_of, outlined};
use crate::kernel::merged_lines::MAX_TERMS;
use crate::kernel::target::multiply;
use crate::kernel::tower::Fp12;

/// What one lane adds up: the terms `part`, `part + parts`, ... of one entry.
#[derive(Clone, Copy)]
struct Cell {
    row: usize,
    column: usize,
    part: usize,
}

type Monomials = [Factor<u64, 1>; MAX_TERMS];
type Coefficients = [Factor<u64, 2>; MAX_TERMS];

pub struct Cells<'a, L> {
    rows: Rows<'a>,
    parts: usize,
    /// In the order in which they fill the lanes.
    cells: Vec<Cell>,
    pub values: Vec<Fp12<L>>,
    monomials: Vec<Monomials>,
    functions: Vec<Coefficients>,
    scratch: Box<Scratch<L>>,
}

impl<'a, L: Lanes> Cells<'a, L> {
    pub fn new(rows: Rows<'a>) -> Self {
        let (terms, entries) = (rows.points.len() / rows.count, rows.count * rows.columns);
        // A cell's squarings cost about as much as two terms.
        let cost = |&parts: &usize| (parts * entries).div_ceil(L::COUNT) * (terms.div_ceil(parts) + 2);
        let parts = (1..=L::COUNT).min_by_key(cost).unwrap_or(1);
        let cell = |at: usize| Cell { part: at / entries, row: at % entries / rows.columns, column: at % rows.columns };

        let mut all = vec![[Field::zero().0; MAX_TERMS]; rows.points.len()];
        outlined!(L, {
            for (points, targets) in rows.points.chunks(L::COUNT).zip(all.chunks_mut(L::COUNT)) {
                monomials::<L>(
                    points,
                    rows.order,
                    #[inline(always)]
                    |order, monomial| monomial.0.scatter(targets, |target| &mut target[order]),
                );
            }
        });
        Self {
            parts,
            cells: (0..parts * entries).map(cell).collect(),
            values: vec![Fp12::repeat(&Fp12::one()); (parts * entries).div_ceil(L::COUNT)],
            monomials: all,
            functions: vec![[Field::zero().0; MAX_TERMS]; rows.finite.len()],
            scratch: Box::new(Scratch::new()),
            rows,
        }
    }

    /// Keeps a vector of functions, whose numbers begin at `first`.
    pub fn store(&mut self, first: usize, functions: &[Fp2<L>]) {
        outlined!(L, {
            for (order, coefficient) in functions.iter().enumerate() {
                let coefficient = if order < 6 { coefficient.0 } else { wrapped(coefficient.sum(), order).factor() };
                coefficient.scatter(&mut self.functions[first..], |target| &mut target[order]);
            }
        });
    }

    /// Multiplies in the values of all the stored functions, which have this `order`.
    pub fn multiply(&mut self, order: usize, multiplier: &mut Interpolation<L>) {
        let Rows { ref points, count, columns, finite, .. } = self.rows;
        let (terms, mut loaded) = (points.len() / count, None);
        for first in (0..terms).step_by(self.parts) {
            for (value, cells) in self.values.iter_mut().zip(self.cells.chunks(L::COUNT)) {
                let cell = |lane: usize| &cells[lane.min(cells.len() - 1)];
                let term = |lane: usize| (first + cell(lane).part).min(terms - 1);
                let p = each_lane::<L, _>(|lane| term(lane) * count + cell(lane).row);
                let q = each_lane::<L, _>(|lane| term(lane) * columns + cell(lane).column);
                let live = mask_of::<L>(|lane| {
                    first + cell(lane).part < terms && !points[p[lane]].is_infinity() && finite[q[lane]]
                });
                if loaded.replace(p) != Some(p) {
                    self.scratch.load_points(order, p.map(|p| &self.monomials[p]));
                }
                self.scratch.evaluate(order, q.map(|q| &self.functions[q]));
                skip_lanes(&mut self.scratch.value, live);
                multiplier.multiply(value, &self.scratch.value);
            }
        }
    }

    /// The products, row by row.
    pub fn products(self) -> Vec<Fp12<u64>> {
        let lanes = self.values.iter().flat_map(|value| finish(value).into_iter().take(L::COUNT));
        let (mut products, entries) = (Vec::from_iter(lanes.take(self.cells.len())), self.cells.len() / self.parts);
        for part in products.split_off(entries).chunks(entries) {
            multiply::<L>(&mut products, part);
        }
        products
    }
}

/// Room to evaluate one vector of functions.
struct Scratch<L> {
    monomials: [Factor<L, 1>; MAX_TERMS],
    value: [Sum<L, 2>; 6],
}

impl<L: Lanes> Scratch<L> {
    fn new() -> Self {
        outlined!(L, { Self { monomials: [Field::zero().0; MAX_TERMS], value: [Sum::zero(); 6] } })
    }

    fn load_points(&mut self, order: usize, points: [&Monomials; MAX_LANES]) {
        outlined!(L, {
            for (at, monomial) in self.monomials[..order + 1].iter_mut().enumerate().skip(2) {
                *monomial = Factor::gather(|lane| &points[lane][at]);
            }
        });
    }

    /// Sets `value` to each lane's function at its point.
    fn evaluate(&mut self, order: usize, functions: [&Coefficients; MAX_LANES]) {
        outlined!(L, {
            for power in 0..6 {
                let mut products = Wide::<L, 2>::zero();
                for part in 0..2 {
                    let mut columns = [L::splat(0); 16];
                    let mut at = first_order(power);
                    while at < order {
                        let coefficient = L::gather(|lane| &functions[lane][at].0[part]);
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
                self.value[power] = value.carried();
            }
        });
    }
}
