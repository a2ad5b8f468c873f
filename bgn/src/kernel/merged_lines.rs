//! The G2 side of the Miller loop: the lines of several steps, merged into one function.
//!
//! Over `k` steps that take the running point from T to T', the loop raises its value to the power 2^k and
//! multiplies it by a product of powers of lines. Up to vertical lines, which the final exponentiation removes, that
//! product is the polynomial function with a zero of order 2^k at T, one at -T', one at Q for each time Q went into
//! T', and no others (Costello, Boyd, González Nieto and Wong, 2010). It has about 2^k terms.
//!
//! A function is written in the basis 1, x, y, x^2, xy, x^3, ..., whose members have poles of order 0, 2, 3, 4, 5, 6,
//! ... at infinity. Multiplying two members adds their orders, and if both hold a y, then y^2 = x^3 + b also leaves b
//! times the member six below. Every function here is monic, so exact division runs from the top and inverts nothing.
//! A function is a slice of the coefficients below the leading one, so its length is its order. Order 1 is unused.

use super::curve::{Affine, Projective, times_b};
use super::field::{Factor, Field, Fp2, Sum, Wide};
use super::invert::invert_all;
use super::lanes::{Lanes, outlined};
use super::vector_limbs::{self, carry};

/// One more than the highest order that merging four steps gives.
pub const MAX_TERMS: usize = 21;

/// The terms of one coefficient: products, and those whose other factor is a leading 1.
struct Terms<'a, L> {
    products: [Option<[&'a Factor<L, 2>; 2]>; 8],
    count: usize,
    singles: Sum<L, 2>,
}

impl<'a, L: Lanes> Terms<'a, L> {
    #[inline(always)]
    fn new() -> Self {
        Self { products: [None; 8], count: 0, singles: Sum::zero() }
    }

    #[inline(always)]
    fn push(&mut self, a: &'a Factor<L, 2>, b: &'a Factor<L, 2>) {
        self.products[self.count] = Some([a, b]);
        self.count += 1;
    }

    /// Adds `by` times the coefficient that `function` has at `order`.
    #[inline(always)]
    fn push_multiple(&mut self, function: &'a [Fp2<L>], order: Option<usize>, by: &'a Fp2<L>) {
        match order {
            Some(order) if order == function.len() => self.singles = self.singles + *by,
            Some(order) if order < function.len() && order != 1 => self.push(&function[order], by),
            _ => {}
        }
    }

    /// The sum. Karatsuba's three products are each added up before they are combined.
    #[inline(always)]
    fn total(&self) -> Fp2<L> {
        outlined!(L, {
            let products = || self.products[..self.count].iter().flatten();
            let mut like = [[L::splat(0); 16]; 2];
            for (part, like) in like.iter_mut().enumerate() {
                let mut columns = [L::splat(0); 16];
                for [a, b] in products() {
                    L::multiply_add(&mut columns, &a.0[part], &b.0[part]);
                }
                *like = columns;
            }
            let mut crossed = [L::splat(0); 16];
            for [Factor(a), Factor(b)] in products() {
                L::multiply_add(
                    &mut crossed,
                    &carry(vector_limbs::add(&a[0], &a[1])),
                    &carry(vector_limbs::add(&b[0], &b[1])),
                );
            }
            let imaginary = vector_limbs::sub(&vector_limbs::sub(&crossed, &like[0]), &like[1]);
            (Wide([vector_limbs::sub(&like[0], &like[1]), imaginary]).montgomery() + self.singles).reduce()
        })
    }
}

/// The coefficient that `function` has at `order`.
#[inline(always)]
fn coefficient<L: Lanes>(function: &[Fp2<L>], order: Option<usize>) -> Sum<L, 2> {
    match order {
        Some(order) if order == function.len() => Field::one().sum(),
        Some(order) if order < function.len() && order != 1 => function[order].sum(),
        _ => Sum::zero(),
    }
}

/// Fills `out` with `function * factor / divisor`, which must be a polynomial. One of the two is a line, of order 3,
/// and the other a vertical, of order 2. The divisor's lower coefficients come negated.
fn times_over<L: Lanes>(function: &[Fp2<L>], factor: &[Fp2<L>], minus_divisor: &[Fp2<L>], out: &mut [Fp2<L>]) {
    outlined!(L, {
        for order in (0..out.len()).rev().filter(|&order| order != 1) {
            let (sum, mut terms) = (order + minus_divisor.len(), Terms::new());
            for (polynomial, short) in [(function, factor), (&*out, minus_divisor)] {
                for at in (0..short.len()).step_by(2) {
                    terms.push_multiple(polynomial, sum.checked_sub(at), &short[at]);
                }
            }
            terms.singles = terms.singles + coefficient(function, sum.checked_sub(factor.len()));
            // The line's leading y meets the members that hold a y.
            if sum % 2 == 0 && factor.len() == 3 {
                terms.singles = terms.singles + times_b(coefficient(function, Some(sum + 3)));
            } else if sum % 2 == 0 {
                terms.singles = terms.singles - times_b(coefficient(out, Some(sum + 3)));
            }
            out[order] = terms.total();
        }
    });
}

/// Room to square a function.
struct Squarer<L> {
    doubled: [Factor<L, 2>; MAX_TERMS / 2],
    times_b: [Factor<L, 2>; MAX_TERMS / 2],
    square: [Fp2<L>; MAX_TERMS],
}

impl<L: Lanes> Squarer<L> {
    /// The square, from order 3 up, which is all that an exact division by a line needs.
    fn square(&mut self, function: &[Fp2<L>]) -> &[Fp2<L>] {
        let top = function.len();
        outlined!(L, {
            for (order, value) in function.iter().enumerate().filter(|&(order, _)| order != 1) {
                self.doubled[order] = value.plus(value);
                if order % 2 == 1 {
                    self.times_b[order] = times_b(value.sum()).factor();
                }
            }
            for order in 3..2 * top {
                let mut terms = Terms::new();
                for (sum, wraps) in [(order, false), (order + 6, true)] {
                    for i in sum.saturating_sub(top)..sum / 2 + 1 {
                        let j = sum - i;
                        if i == 1 || (wraps && i & j & 1 == 0) {
                            continue;
                        }
                        if j < top {
                            let left = if wraps { &self.times_b[i] } else { &function[i] };
                            terms.push(left, if i == j { &function[j] } else { &self.doubled[j] });
                        } else {
                            let single = if i == j { Field::one().sum() } else { function[i] + function[i] };
                            terms.singles = terms.singles + if wraps { times_b(single) } else { single };
                        }
                    }
                }
                self.square[order] = terms.total();
            }
        });
        &self.square[..2 * top]
    }
}

/// One step of the Miller loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Double,
    Add,
}

/// The order of the function that merges `steps`.
pub fn order_of(steps: &[Step]) -> usize {
    steps.iter().fold(2, |order, step| if *step == Step::Double { 2 * order - 1 } else { order + 1 })
}

/// The line y = slope x + intercept of one step, and the x of the running point before and after it.
struct Chord<L> {
    slope: Fp2<L>,
    intercept: Fp2<L>,
    before: Fp2<L>,
    after: Fp2<L>,
}

/// The running points of many Miller loops, which share each step's inversion.
pub struct Loops<L> {
    bases: Vec<Affine<L, 2>>,
    running: Vec<Affine<L, 2>>,
    /// By step, then loop.
    chords: Vec<Chord<L>>,
    inverses: Vec<Fp2<L>>,
    /// Whether a step has met infinity or added a point to itself, which none does from a point of order r.
    has_strayed: bool,
    squarer: Box<Squarer<L>>,
    merged: Box<[Fp2<L>; MAX_TERMS]>,
}

impl<L: Lanes> Loops<L> {
    /// Starts from finite points on the curve. The functions mean nothing unless [`Self::began_in_subgroup`].
    pub fn new(bases: Vec<Affine<L, 2>>) -> Self {
        outlined!(L, {
            let (function, half) = ([Field::zero(); MAX_TERMS], [Field::zero().0; MAX_TERMS / 2]);
            Self {
                running: bases.clone(),
                bases,
                chords: Vec::new(),
                inverses: Vec::new(),
                has_strayed: false,
                squarer: Box::new(Squarer { doubled: half, times_b: half, square: function }),
                merged: Box::new(function),
            }
        })
    }

    /// Takes `steps`, the first a doubling, and hands each loop's merged function to `visit`.
    pub fn advance(&mut self, steps: &[Step], mut visit: impl FnMut(usize, &[Fp2<L>])) {
        self.chords.clear();
        for &step in steps {
            self.step(step);
        }
        for index in 0..self.bases.len() {
            visit(index, self.merge(steps, index));
        }
    }

    /// After the last step, whether every loop began at a point of order r. The running points are then the very
    /// multiples that the test needs.
    pub fn began_in_subgroup(&self) -> bool {
        let passes = |(base, end): (&Affine<L, 2>, _)| base.in_subgroup_given(&Projective::from_affine(end)) == L::ALL;
        !self.has_strayed && self.bases.iter().zip(&self.running).all(passes)
    }

    fn step(&mut self, step: Step) {
        outlined!(L, {
            let inverses = &mut self.inverses;
            inverses.clear();
            for (point, base) in self.running.iter().zip(&self.bases) {
                inverses.push(if step == Step::Double { point.y + point.y } else { point.x - base.x }.reduce());
            }
            invert_all(inverses);
            self.has_strayed |= inverses.first().is_some_and(|inverse| inverse.zeros() != 0);
            for ((point, base), inverse) in self.running.iter_mut().zip(&self.bases).zip(&*inverses) {
                let (rise, both_x) = match step {
                    Step::Double => (point.x.square().sum().triple(), point.x + point.x),
                    Step::Add => (point.y - base.y, point.x + base.x),
                };
                let slope = rise.factor().mul(inverse);
                let intercept = (-slope).wide(&point.x).reduce_plus(&point.y.sum());
                let x = slope.wide_square().reduce_plus(&(Sum::zero() - both_x));
                self.chords.push(Chord { slope, intercept, before: point.x, after: x });
                *point = Affine { x, y: -slope.wide(&x).reduce_plus(&intercept.sum()) };
            }
        });
    }

    fn merge(&mut self, steps: &[Step], index: usize) -> &[Fp2<L>] {
        let (merged, zero) = (&mut *self.merged, Field::zero);
        outlined!(L, {
            let first = &self.chords[index];
            (merged[0], merged[2]) = (-first.intercept, -first.slope);
            for (at, step) in steps.iter().enumerate().skip(1) {
                let chord = &self.chords[at * self.bases.len() + index];
                let (before, after) = (order_of(&steps[..at]), order_of(&steps[..at + 1]));
                let line = [-chord.intercept, zero(), -chord.slope];
                // Each step moves the zero at minus the running point. The mirrored tangent passes through it twice.
                if *step == Step::Double {
                    let square = self.squarer.square(&merged[..before]);
                    times_over(square, &[-chord.after, zero()], &line, &mut merged[..after]);
                } else {
                    let copy = &mut self.squarer.square[..before];
                    copy.copy_from_slice(&merged[..before]);
                    times_over(copy, &line, &[chord.before, zero()], &mut merged[..after]);
                }
            }
        });
        &merged[..order_of(steps)]
    }
}
