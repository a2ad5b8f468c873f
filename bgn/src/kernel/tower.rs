//! Fp12 = Fp2\[w\]/(w^6 - (1 + i)), as six coefficients.
//!
//! The even and the odd coefficients are each an element of Fp6, with v = w^2. Coefficients k and k + 3 are an
//! element of Fp4, with s = w^3.

use super::constants::CONSTANTS;
use super::field::{Factor, Field, Fp2, Wide};
use super::lanes::{Lanes, Mask, Packed, outlined};

/// The coefficients of w^0 to w^5.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Fp12<L>(pub [Fp2<L>; 6]);

/// Coefficient `K` of Karatsuba's product in Fp6, given the products `v` of like coefficients. Its columns stay
/// within 14 times 2^56 of zero.
#[inline(always)]
fn fp6_coefficient<L: Lanes, const K: usize>(
    a: &[&Factor<L, 2>; 3],
    b: &[&Factor<L, 2>; 3],
    v: [&Wide<L, 2>; 3],
) -> Wide<L, 2> {
    outlined!(L, {
        let (i, j) = [(1, 2), (0, 1), (0, 2)][K];
        let crossed = a[i].plus(a[j]).wide_inline(&b[i].plus(b[j])) - *v[i] - *v[j];
        match K {
            0 => crossed.twist() + *v[0],
            1 => crossed + v[2].twist(),
            _ => crossed + *v[1],
        }
    })
}

/// Binds three names to the unreduced coefficients of a product in Fp6. An array would be copied on its way out.
macro_rules! fp6_product {
    ($c0:ident, $c1:ident, $c2:ident = $a:expr, $b:expr) => {
        let (a, b): ([&Factor<L, 2>; 3], [&Factor<L, 2>; 3]) = ($a, $b);
        let ($c0, $c1, $c2);
        {
            let v = [&a[0].wide(b[0]), &a[1].wide(b[1]), &a[2].wide(b[2])];
            $c0 = fp6_coefficient::<L, 0>(&a, &b, v);
            $c1 = fp6_coefficient::<L, 1>(&a, &b, v);
            $c2 = fp6_coefficient::<L, 2>(&a, &b, v);
        }
    };
}

#[inline(always)]
fn reduce_sum<L: Lanes>(out: &mut Fp2<L>, a: &Wide<L, 2>, b: &Wide<L, 2>) {
    outlined!(L, { *out = (*a + *b).reduce_inline() });
}

#[inline(always)]
fn reduce_difference<L: Lanes>(out: &mut Fp2<L>, a: &Wide<L, 2>, b: &Wide<L, 2>, c: &Wide<L, 2>) {
    outlined!(L, { *out = (*a - *b - *c).reduce_inline() });
}

/// The unreduced squares of x, y and x + y, which give the square of `x + y s` in Fp4.
type Squares<'a, L> = [&'a Wide<L, 2>; 3];

/// Sets `old` to three times the square's constant coefficient, minus twice `old`.
#[inline(always)]
fn settle_constant<L: Lanes>([xx, yy, _]: Squares<L>, old: &mut Fp2<L>) {
    outlined!(L, {
        let square = (*xx + yy.twist()).montgomery();
        *old = ((square - *old).double() + square).reduce();
    });
}

/// Sets `old` to three times the square's coefficient of s, times 1 + i if `TWIST`, plus twice `old`.
#[inline(always)]
fn settle_linear<L: Lanes, const TWIST: bool>([xx, yy, both]: Squares<L>, old: &mut Fp2<L>) {
    outlined!(L, {
        let square = (*both - *xx - *yy).montgomery();
        let square = if TWIST { square.twist() } else { square };
        *old = ((square + *old).double() + square).reduce();
    });
}

impl<L: Lanes> Fp12<L> {
    #[inline(always)]
    pub fn one() -> Self {
        let mut one = Self([Field::zero(); 6]);
        one.0[0] = Field::one();
        one
    }

    /// Asks for one of the twelve coordinates to be brought into the cache, by the back end `By`.
    #[inline(always)]
    pub fn prefetch<By: Lanes>(&self, coordinate: usize) {
        self.0[coordinate / 2].0.0[coordinate % 2].iter().step_by(8 / L::COUNT).for_each(By::prefetch);
    }

    /// Karatsuba's product: 54 products and 12 reductions.
    pub fn mul_assign(&mut self, other: &Self) {
        outlined!(L, {
            let (a, b) = (&mut self.0, other.0.each_ref());
            fp6_product!(even0, even1, even2 = [&a[0], &a[2], &a[4]], [b[0], b[2], b[4]]);
            fp6_product!(odd0, odd1, odd2 = [&a[1], &a[3], &a[5]], [b[1], b[3], b[5]]);
            let left = [&a[0].plus(&a[1]), &a[2].plus(&a[3]), &a[4].plus(&a[5])];
            let right = [&b[0].plus(b[1]), &b[2].plus(b[3]), &b[4].plus(b[5])];
            fp6_product!(both0, both1, both2 = left, right);
            reduce_difference(&mut a[1], &both0, &even0, &odd0);
            reduce_difference(&mut a[3], &both1, &even1, &odd1);
            reduce_difference(&mut a[5], &both2, &even2, &odd2);
            reduce_sum(&mut a[0], &even0, &odd2.twist());
            reduce_sum(&mut a[2], &even1, &odd0);
            reduce_sum(&mut a[4], &even2, &odd1);
        });
    }

    pub fn mul(&self, other: &Self) -> Self {
        outlined!(L, {
            let mut out = *self;
            out.mul_assign(other);
            out
        })
    }

    /// Squares any element: 36 products and 12 reductions.
    pub fn square_assign(&mut self) {
        outlined!(L, {
            let a = &mut self.0;
            fp6_product!(cross0, cross1, cross2 = [&a[0], &a[2], &a[4]], [&a[1], &a[3], &a[5]]);
            let left = [&a[0].plus(&a[1]), &a[2].plus(&a[3]), &a[4].plus(&a[5])];
            let right = [&(a[0] + a[5].sum().twist()).factor(), &a[2].plus(&a[1]), &a[4].plus(&a[3])];
            fp6_product!(mixed0, mixed1, mixed2 = left, right);
            reduce_difference(&mut a[0], &mixed0, &cross0, &cross2.twist());
            reduce_difference(&mut a[2], &mixed1, &cross1, &cross0);
            reduce_difference(&mut a[4], &mixed2, &cross2, &cross1);
            reduce_sum(&mut a[1], &cross0, &cross0);
            reduce_sum(&mut a[3], &cross1, &cross1);
            reduce_sum(&mut a[5], &cross2, &cross2);
        });
    }

    /// Squares an element of the cyclotomic subgroup (Granger and Scott): 18 products and 12 reductions.
    pub fn cyclotomic_square_assign(&mut self) {
        outlined!(L, {
            let a = &mut self.0;
            let first = [&a[0].wide_square(), &a[3].wide_square(), &a[0].plus(&a[3]).wide_square()];
            settle_constant(first, &mut a[0]);
            settle_linear::<L, false>(first, &mut a[3]);
        });
        self.compressed_square_assign();
    }

    /// The same for coefficients 1, 2, 4 and 5 alone, which do not depend on the other two (Karabina).
    pub fn compressed_square_assign(&mut self) {
        outlined!(L, {
            let a = &mut self.0;
            let second = [&a[1].wide_square(), &a[4].wide_square(), &a[1].plus(&a[4]).wide_square()];
            let third = [&a[2].wide_square(), &a[5].wide_square(), &a[2].plus(&a[5]).wide_square()];
            settle_linear::<L, true>(third, &mut a[1]);
            settle_constant(third, &mut a[4]);
            settle_constant(second, &mut a[2]);
            settle_linear::<L, false>(second, &mut a[5]);
        });
    }

    /// Restores coefficients 0 and 3 of elements of the cyclotomic subgroup, given the inverse of 4 times coefficient 1.
    pub fn decompress(&mut self, inverse: &Fp2<L>) {
        outlined!(L, {
            let a = &mut self.0;
            let numerator = a[5].square().sum().twist() + a[2].square().sum().triple() - a[4] - a[4];
            a[3] = numerator.factor().mul(inverse);
            let sum = a[3].wide_square().double() + a[1].wide(&a[5]) - a[2].sum().triple().factor().wide(&a[4]);
            a[0] = sum.twist().reduce_plus(&Field::one().sum());
        });
    }

    /// Raises an element of the cyclotomic subgroup to a power.
    pub fn cyclotomic_power(&self, exponent: u64) -> Self {
        outlined!(L, {
            let Some(top) = exponent.checked_ilog2() else { return Self::one() };
            let mut power = *self;
            for bit in (0..top).rev() {
                power.cyclotomic_square_assign();
                if exponent >> bit & 1 == 1 {
                    power.mul_assign(self);
                }
            }
            power
        })
    }

    /// Conjugates the lanes of `mask`.
    pub fn conjugate_lanes(&mut self, mask: Mask) {
        outlined!(L, {
            for k in [1, 3, 5] {
                self.0[k] = Field::select(mask, &-self.0[k], &self.0[k]);
            }
        });
    }

    /// The p^6-th power, which in the cyclotomic subgroup is the inverse.
    pub fn conjugate(mut self) -> Self {
        self.conjugate_lanes(L::ALL);
        self
    }

    /// The p-th power.
    pub fn frobenius(&self) -> Self {
        outlined!(L, {
            let mut out = *self;
            out.0[0] = out.0[0].conjugate();
            for (coefficient, factor) in out.0.iter_mut().zip(&CONSTANTS.frobenius[0]).skip(1) {
                *coefficient = coefficient.conjugate().mul(&Factor::splat(factor));
            }
            out
        })
    }

    /// The p^2-th power.
    pub fn frobenius_twice(&self) -> Self {
        let mut out = *self;
        out.frobenius_twice_assign(false);
        out
    }

    /// Raises to the power p^2, or undoes that. The constants are sixth roots of unity, and lie in Fp.
    pub fn frobenius_twice_assign(&mut self, undo: bool) {
        outlined!(L, {
            for (k, coefficient) in self.0.iter_mut().enumerate().skip(1) {
                let factor = CONSTANTS.frobenius[1][if undo { 6 - k } else { k }].part(0);
                *coefficient = coefficient.scale(&Factor::splat(&factor));
            }
        });
    }

    /// The representative that equal elements share.
    pub fn canonical(&self) -> Self {
        Self(self.0.each_ref().map(Field::canonical))
    }

    /// The lanes in which the two are the same element.
    pub fn equals(&self, other: &Self) -> Mask {
        self.0.iter().zip(&other.0).fold(L::ALL, |mask, (a, b)| mask & a.equals(b))
    }
}

impl<L: Lanes> Packed<L> for Fp12<L> {
    type One = Fp12<u64>;

    #[inline(always)]
    fn gather<'a>(lane: impl Fn(usize) -> &'a Self::One) -> Self {
        let at = |k: usize| outlined!(L, { Field::gather(|at| &lane(at).0[k]) });
        Self([at(0), at(1), at(2), at(3), at(4), at(5)])
    }

    #[inline(always)]
    fn scatter<T>(&self, targets: &mut [T], part: impl Fn(&mut T) -> &mut Self::One) {
        for (k, coefficient) in self.0.iter().enumerate() {
            coefficient.scatter(targets, |target| &mut part(target).0[k]);
        }
    }
}
