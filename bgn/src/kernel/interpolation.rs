//! A product in Fp12 from 12 products in Fp2, where Karatsuba's tower takes 18, up to a constant factor.
//!
//! Let u = 1 + i = w^6. Coefficient k of a f is the sum over j of T(k - j) a_j, where T(m) is f_m, or u f_(m + 6) for
//! negative m. On the eight diagonals from -3 to 4, T splits into a part that repeats every four, and one that is
//! multiplied by u^4 = -4 instead. With d_m = T(m) - T(m - 4), for m from 1 to 4, they are
//!
//! ```text
//! (4 T(m - 4) + T(m)) / 5     and     u^m (-d_m u^(4 - m) / 5)
//! ```
//!
//! Each is a cyclic convolution of length four, the second after a_j is divided by u^j and before coefficient k is
//! multiplied by u^k. A Fourier transform over i makes it four products. This is interpolation at the powers of i and at
//! u times those, transposed so that the long sums are over the short operands. Three diagonals remain, in the
//! matrix's corners, and take four products for what the two parts got wrong there: one of them twice.
//!
//! Nothing is divided, so the result is 80 u times the product. The final exponentiation removes that factor.
//!
//! # Bounds
//!
//! An operand is a sum of at most 56 coordinates of f, each within 2^10 p of zero, or of 48 of a, each below 3p. With
//! their offsets they are below 2^17 p and 2^9 p. A coordinate of their product is below 2^29 p^2, and a coefficient of
//! the result sums at most 38 of those. So it is within 2^35 p^2 of zero, which is less than pR, and its columns are
//! within 76 times 2^56.

use std::ops::{Add, Sub};

use super::field::{Field, Sum, Wide};
use super::lanes::{Lanes, outlined};
use super::limbs::{LIMB_BITS, LIMB_MASK, Limbs, P, each_limb};
use super::tower::Fp12;
use super::vector_limbs::{add, carried_sum, carry, splat, sub};

/// Each product comes out times this and 1 + i.
pub const FACTOR: u64 = 80;

/// The products in Fp2: as many as an element has coordinates.
pub const PRODUCTS: usize = 12;

/// 2^`bits` p.
const fn offset(bits: u32) -> Limbs {
    let mut limbs = [0; 8];
    each_limb!(i => {
        let below = if i > 0 { P[i - 1] >> (LIMB_BITS - bits) } else { 0 };
        limbs[i] = (P[i] << bits | below) & LIMB_MASK;
    });
    limbs
}

/// One limb of both coordinates of an element of Fp2. Linear maps treat each limb alone.
#[derive(Clone, Copy)]
struct Gaussian<L>(L, L);

impl<L: Lanes> Add for Gaussian<L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0), self.1.add(other.1))
    }
}

impl<L: Lanes> Sub for Gaussian<L> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub(other.0), self.1.sub(other.1))
    }
}

impl<L: Lanes> Gaussian<L> {
    #[inline(always)]
    fn read<const N: usize>(value: &[[L; N]; 2], at: usize) -> Self {
        Self(value[0][at], value[1][at])
    }

    #[inline(always)]
    fn write(self, value: &mut Wide<L, 2>, at: usize) {
        (value.0[0][at], value.0[1][at]) = (self.0, self.1);
    }

    #[inline(always)]
    fn times_i(self) -> Self {
        Self(L::splat(0).sub(self.1), self.0)
    }

    #[inline(always)]
    fn times_u(self) -> Self {
        Self(self.0.sub(self.1), self.0.add(self.1))
    }

    #[inline(always)]
    fn times_u_squared(self) -> Self {
        (self + self).times_i()
    }

    #[inline(always)]
    fn times_four(self) -> Self {
        Self(self.0.shift_left(2), self.1.shift_left(2))
    }
}

/// Entry q is the sum of `x[n] i^(q n)`. Whatever is added to `x[0]` is added to them all.
#[inline(always)]
fn fourier<L: Lanes>([x0, x1, x2, x3]: [Gaussian<L>; 4]) -> [Gaussian<L>; 4] {
    let (even, odd, low, high) = (x0 + x2, x1 + x3, x0 - x2, (x1 - x3).times_i());
    [even + odd, low + high, even - odd, low - high]
}

/// Replaces the operands x and y by their product. Both of its coordinates start from `x.re (y.re + y.im)`, which
/// leaves nothing to add up afterwards.
#[inline(always)]
fn multiply_halves<L: Lanes>(Wide([real, imaginary]): &mut Wide<L, 2>) {
    let (reals, imaginaries) = (real.as_chunks().0, imaginary.as_chunks().0);
    let (y_real, y_imaginary) = (carry(reals[1]), carry(imaginaries[1]));
    let y_sum = carried_sum(&y_real, &y_imaginary);
    let (x_real, negated) = (carry(reals[0]), sub(&splat(&const { offset(10) }), &reals[0]));
    let (minus_x_sum, x_difference) = (carry(sub(&negated, &imaginaries[0])), carry(add(&negated, &imaginaries[0])));
    let mut shared = L::multiply(&y_sum, &x_real);
    let mut first = shared;
    L::multiply_add(&mut first, &y_imaginary, &minus_x_sum);
    *real = first;
    L::multiply_add(&mut shared, &y_real, &x_difference);
    *imaginary = shared;
}

/// Room for the products. Each first holds its two operands, in the halves of its columns.
pub struct Interpolation<L>([Wide<L, 2>; PRODUCTS]);

impl<L: Lanes> Interpolation<L> {
    pub fn new() -> Self {
        outlined!(L, { Self([Wide::zero(); PRODUCTS]) })
    }

    /// Multiplies `a` by [`FACTOR`], by 1 + i and by the element with coefficients `f`: 36 products and 12 reductions.
    /// The limbs of `f` must be within 2^56 of zero.
    pub fn multiply(&mut self, a: &mut Fp12<L>, f: &[Sum<L, 2>; 6]) {
        self.multiply_fetching(a, f, &|_| {});
    }

    /// [`Self::multiply`], which calls `fetch` with each number below [`PRODUCTS`] as it goes. Memory that is asked for
    /// there arrives at no cost.
    pub fn multiply_fetching(&mut self, a: &mut Fp12<L>, f: &[Sum<L, 2>; 6], fetch: &dyn Fn(usize)) {
        outlined!(L, {
            self.spread_vector(a);
            self.spread_matrix(f);
            for (turn, product) in self.0.iter_mut().enumerate() {
                fetch(turn);
                multiply_halves(product);
            }
            self.collect();
            for (coefficient, sum) in a.0.iter_mut().zip(&self.0) {
                *coefficient = sum.reduce_inline();
            }
        });
    }

    /// [`Self::multiply`] by `a` itself, which is faster than the tower's square.
    pub fn square(&mut self, a: &mut Fp12<L>) {
        outlined!(L, { self.multiply(a, &a.0.map(Field::sum)) });
    }

    #[inline(always)]
    fn put(&mut self, first: usize, at: usize, values: [Gaussian<L>; 4]) {
        for (value, product) in values.into_iter().zip(&mut self.0[first..]) {
            value.write(product, at);
        }
    }

    #[inline(always)]
    fn take(&self, first: usize, at: usize) -> [Gaussian<L>; 4] {
        let [p0, p1, p2, p3] = &self.0.as_chunks().0[first / 4];
        [Gaussian::read(&p0.0, at), Gaussian::read(&p1.0, at), Gaussian::read(&p2.0, at), Gaussian::read(&p3.0, at)]
    }

    /// The operands from a: 4u a_j for the first part, u^(5 - j) a_j for the second, and 20u a_j for the corners.
    #[inline(always)]
    fn spread_vector(&mut self, a: &Fp12<L>) {
        for (at, offset) in const { offset(8) }.into_iter().enumerate() {
            let offset = Gaussian(L::splat(offset), L::splat(offset));
            let mut limbs = [offset; 6];
            for (limb, coefficient) in limbs.iter_mut().zip(&a.0) {
                *limb = Gaussian::read(&coefficient.0.0, at);
            }
            let mut scaled = limbs;
            for limb in &mut scaled {
                *limb = limb.times_u().times_four();
            }
            let ([_, a1, a2, a3, a4, a5], [s0, s1, s2, s3, s4, s5]) = (limbs, scaled);
            self.put(0, at, fourier([s0 + s4 + offset, s1 + s5, s2, s3]));
            let first = a4.times_u() - s0 + offset;
            self.put(
                4,
                at,
                fourier([first, a5 - a1.times_four(), a2.times_u().times_u_squared(), a3.times_u_squared()]),
            );
            let last = s5.times_four() + s5 + offset;
            self.put(8, at, [s0.times_four() + s0 + offset, s4.times_four() + s4 + offset, last, last]);
        }
    }

    /// The operands from f: five times the first part, minus five times the second, and four times the corners.
    #[inline(always)]
    fn spread_matrix(&mut self, f: &[Sum<L, 2>; 6]) {
        for (at, offset) in const { offset(16) }.into_iter().enumerate() {
            let offset = Gaussian(L::splat(offset), L::splat(offset));
            // T(m) and T(m - 6).
            let (mut t, mut wrapped) = ([offset; 6], [offset; 6]);
            for m in 0..6 {
                t[m] = Gaussian::read(&f[m].0, at);
                wrapped[m] = t[m].times_u();
            }
            let periodic = [
                t[0].times_four() + t[4] + offset,
                wrapped[3].times_four() + t[1],
                wrapped[4].times_four() + t[2],
                wrapped[5].times_four() + t[3],
            ];
            self.put(0, 8 + at, fourier(periodic));
            let [d1, d2, d3, d4] = [t[1] - wrapped[3], t[2] - wrapped[4], t[3] - wrapped[5], t[4] - t[0]];
            self.put(
                4,
                8 + at,
                fourier([d4 + offset, d1.times_u().times_u_squared(), d2.times_u_squared(), d3.times_u()]),
            );
            // On the diagonals 5, -4 and -5.
            let lowest = (t[5] - t[1] + d1.times_four()).times_four() + offset;
            let upper = (wrapped[2] - t[0]).times_four() - d4 + offset;
            let uppermost = (wrapped[1] - wrapped[5]).times_four() - d3 + offset;
            self.put(8, 8 + at, [lowest, upper, upper, uppermost]);
        }
    }

    /// Leaves the result's coefficients in the first six products.
    #[inline(always)]
    fn collect(&mut self) {
        for at in 0..16 {
            // The inverse transform is the same one, read backwards.
            let ([p0, p3, p2, p1], [q0, q3, q2, q1]) = (fourier(self.take(0, at)), fourier(self.take(4, at)));
            let [lowest, upper, next, uppermost] = self.take(8, at);
            let (q1, q3) = (q1.times_u(), q3.times_u());
            let low =
                [p0 + q0 + upper + uppermost, p1 + q1 + next, p2 + q2.times_u_squared(), p3 + q3.times_u_squared()];
            self.put(0, at, low);
            (p0 - q0.times_four()).write(&mut self.0[4], at);
            (p1 - q1.times_four() + lowest).write(&mut self.0[5], at);
        }
    }
}
