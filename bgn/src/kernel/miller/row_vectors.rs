//! Miller products for rows that fill whole vectors. All lanes meet the same function, so each coordinate of its value
//! is a [`Form`] in the points' monomials.

use super::{Rows, finish, first_order, monomials, skip_lanes, wrapped};
use crate::kernel::field::{Factor, Field, Fp2, Sum};
use crate::kernel::forms::{Form, Input};
use crate::kernel::interpolation::{Interpolation, PRODUCTS};
use crate::kernel::lanes::{Lanes, Mask, Packed, mask_of, outlined};
use crate::kernel::merged_lines::MAX_TERMS;
use crate::kernel::tower::Fp12;

/// The most terms that fall on one power of w.
const FORM_TERMS: usize = MAX_TERMS.div_ceil(6);
const _: () = assert!(FORM_TERMS <= 4, "the limbs of a longer form are too large for interpolation");

pub struct RowVectors<'a, L> {
    rows: Rows<'a>,
    /// By column, then vector.
    pub values: Vec<Fp12<L>>,
    /// By term, then vector, then order from 2.
    monomials: Vec<Input<L>>,
    /// By term, then vector: the lanes whose point is finite.
    live: Vec<Mask>,
    /// By coordinate, then the function's lane.
    forms: Vec<Form<FORM_TERMS>>,
    /// By vector: one function's values.
    factors: Vec<[Sum<L, 2>; 6]>,
}

impl<'a, L: Lanes> RowVectors<'a, L> {
    pub fn new(rows: Rows<'a>) -> Self {
        let vectors = rows.count.div_ceil(L::COUNT);
        let mut inputs = Vec::with_capacity(rows.points.len() / rows.count * vectors * (rows.order - 1));
        let mut live = Vec::new();
        outlined!(L, {
            for points in rows.points.chunks(rows.count).flat_map(|points| points.chunks(L::COUNT)) {
                live.push(mask_of::<L>(|lane| !points[lane.min(points.len() - 1)].is_infinity()));
                monomials::<L>(
                    points,
                    rows.order,
                    #[inline(always)]
                    |_, monomial| inputs.push(Input::new(monomial)),
                );
            }
        });
        let one = Fp12::<L>::repeat(&Fp12::one());
        Self {
            values: vec![one; rows.columns * vectors],
            monomials: inputs,
            live,
            forms: vec![Form::ZERO; 12 * L::COUNT],
            factors: vec![one.0.map(Field::sum); vectors],
            rows,
        }
    }

    /// Multiplies in the values of a vector of functions, whose numbers begin at `first`.
    pub fn multiply(&mut self, first: usize, functions: &[Fp2<L>], multiplier: &mut Interpolation<L>) {
        self.prepare(functions);
        let (&Rows { columns, finite, .. }, vectors) = (&self.rows, self.factors.len());
        let orders = self.rows.order - 1;
        let share = orders.div_ceil(columns);
        for (lane, function) in (first..finite.len()).take(L::COUNT).enumerate().filter(|&(_, at)| finite[at]) {
            let first_vector = function / columns * vectors;
            // The forms and the multiplier do not fit the first-level cache together.
            self.evaluate(lane, first_vector);
            for (vector, factor) in self.factors.iter_mut().enumerate() {
                skip_lanes(factor, self.live[first_vector + vector]);
                let at = function % columns * vectors + vector;
                let (before, rest) = self.values.split_at_mut(at);
                let Some((value, after)) = rest.split_first_mut() else { continue };
                // The values outgrow the first-level cache, and the monomials the second. Each multiplication fetches
                // the next value, and its share of the next term's monomials.
                let next = after.first().or(before.first());
                let upcoming = self.monomials.get((first_vector + vectors) * orders + at * share..).unwrap_or_default();
                multiplier.multiply_fetching(value, factor, &|turn| {
                    next.inspect(|next| next.prefetch::<L>(turn));
                    (turn..share).step_by(PRODUCTS).filter_map(|at| upcoming.get(at)).for_each(Input::prefetch);
                });
            }
        }
    }

    fn prepare(&mut self, functions: &[Fp2<L>]) {
        outlined!(L, {
            let (zero, one) = (Field::<L, 1>::zero().0, Field::one());
            let mut coefficients = [[zero; FORM_TERMS]; 2];
            for (power, forms) in self.forms.chunks_mut(2 * L::COUNT).enumerate() {
                let mut terms = 0;
                for order in (first_order(power)..functions.len() + 1).step_by(6) {
                    let Factor(parts) = wrapped(functions.get(order).unwrap_or(&one).sum(), order).factor();
                    (coefficients[0][terms].0[0], coefficients[1][terms].0[0]) = (parts[0], parts[1]);
                    terms += 1;
                }
                for (part, forms) in forms.chunks_mut(L::COUNT).enumerate() {
                    let constant = if power == 0 { functions[0].part(part).0 } else { zero };
                    Form::prepare(forms, &constant, &coefficients[part][..terms]);
                }
            }
        });
    }

    /// Sets `factors` to the values of one lane's function, each coordinate below 40p.
    fn evaluate(&mut self, lane: usize, first_vector: usize) {
        outlined!(L, {
            let orders = self.rows.order - 1;
            for (factor, monomials) in
                self.factors.iter_mut().zip(self.monomials[first_vector * orders..].chunks(orders))
            {
                for (coordinate, forms) in self.forms.chunks(L::COUNT).enumerate() {
                    let (power, part) = (coordinate / 2, coordinate % 2);
                    let inputs = monomials.get(first_order(power) - 2..).unwrap_or_default();
                    factor[power].0[part] = forms[lane].apply(inputs, 6).0[0];
                }
            }
        });
    }

    /// The products, row by row.
    pub fn products(self) -> Vec<Fp12<u64>> {
        let (&Rows { count, columns, .. }, vectors) = (&self.rows, self.factors.len());
        let mut products = vec![Fp12::one(); count * columns];
        for (at, value) in self.values.iter().enumerate() {
            let targets = products[at % vectors * L::COUNT * columns + at / vectors..].iter_mut().step_by(columns);
            targets.zip(&finish(value)[..L::COUNT]).for_each(|(target, lane)| *target = *lane);
        }
        products
    }
}
