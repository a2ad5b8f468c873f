//! Fp (`D` = 1) and Fp2 = Fp\[i\]/(i^2 + 1) (`D` = 2), in Montgomery form on eight 52-bit limbs.
//!
//! The prime has 381 bits and the radix R has 416. The 35 spare bits mean that nothing is reduced before it is
//! multiplied, and the 12 spare bits of each word mean that nothing is carried before then either. Four types say
//! how far a value has drifted:
//!
//! | Type | Limbs | Value |
//! |---|---|---|
//! | [`Field`] | 52 bits | 0 to 3p |
//! | [`Factor`] | 52 bits | 0 to 2^10 p, or a sum of up to eight such |
//! | [`Sum`] | signed | within 2^9 p of zero |
//! | [`Wide`] | sixteen, signed, at most 120 times the 2^56 of one product | within 0.99 pR of zero |
//!
//! A product costs 128 multiplications of limbs, and so does a reduction. Formulas therefore add products as
//! [`Wide`] and reduce once.

mod unreduced;

use std::ops::{Deref, Neg};

pub use self::unreduced::{Sum, Wide};
use super::lanes::{Lanes, Mask, Packed, outlined};
use super::limbs::{P, R, R_SQUARED, each_limb, multiple_of_p};
use super::vector_limbs::{self, carried_sum, carry, product};

/// A value that can be multiplied.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(align(64))]
pub struct Factor<L, const D: usize>(pub [[L; 8]; D]);

/// A reduced value. Equal elements have equal limbs only after [`Field::canonical`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Field<L, const D: usize>(pub Factor<L, D>);

pub type Fp<L> = Field<L, 1>;
pub type Fp2<L> = Field<L, 2>;

impl<L, const D: usize> Deref for Field<L, D> {
    type Target = Factor<L, D>;

    #[inline(always)]
    fn deref(&self) -> &Factor<L, D> {
        &self.0
    }
}

impl<L: Lanes, const D: usize> Neg for Field<L, D> {
    type Output = Self;

    /// 3p - x, which needs no reduction.
    #[inline(always)]
    fn neg(mut self) -> Self {
        for part in &mut self.0.0 {
            *part = carry(vector_limbs::sub(&vector_limbs::splat(&const { multiple_of_p(3) }), part));
        }
        self
    }
}

impl<L: Lanes, const D: usize> Factor<L, D> {
    /// The sum, carried but not reduced.
    #[inline(always)]
    pub fn plus(&self, other: &Self) -> Self {
        let mut out = *self;
        for part in 0..D {
            out.0[part] = carried_sum(&self.0[part], &other.0[part]);
        }
        out
    }

    /// The unreduced product. In Fp2 it is Karatsuba's, with columns within twice 2^56 of zero.
    #[inline(always)]
    pub fn wide(&self, other: &Self) -> Wide<L, D> {
        outlined!(L, { self.wide_inline(other) })
    }

    /// [`Self::wide`], for kernels that have additions to run beside the multiplications.
    #[inline(always)]
    pub fn wide_inline(&self, other: &Self) -> Wide<L, D> {
        let (a, b) = (&self.0, &other.0);
        let mut out = [[L::splat(0); 16]; D];
        if D == 1 {
            out[0] = product(&a[0], &b[0]);
        } else {
            let sums = (carried_sum(&a[0], &a[D - 1]), carried_sum(&b[0], &b[D - 1]));
            let (reals, imaginaries) = (product(&a[0], &b[0]), product(&a[D - 1], &b[D - 1]));
            let crossed = product(&sums.0, &sums.1);
            out[0] = vector_limbs::sub(&reals, &imaginaries);
            out[D - 1] = vector_limbs::sub(&crossed, &vector_limbs::add(&reals, &imaginaries));
        }
        Wide(out)
    }

    /// The unreduced square, of a value below 2^11 p.
    #[inline(always)]
    pub fn wide_square(&self) -> Wide<L, D> {
        if D == 1 {
            return self.wide(self);
        }
        outlined!(L, {
            let (real, imaginary) = (&self.0[0], &self.0[D - 1]);
            let raised = vector_limbs::add(real, &vector_limbs::splat(&const { multiple_of_p(1 << 11) }));
            let (sum, difference) = (carried_sum(real, imaginary), carry(vector_limbs::sub(&raised, imaginary)));
            let cross = product(real, imaginary);
            let mut out = [vector_limbs::add(&cross, &cross); D];
            out[0] = product(&sum, &difference);
            Wide(out)
        })
    }

    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Field<L, D> {
        self.wide(other).reduce()
    }

    #[inline(always)]
    pub fn square(&self) -> Field<L, D> {
        self.wide_square().reduce()
    }

    /// Times an element of Fp.
    pub fn scale(&self, by: &Factor<L, 1>) -> Field<L, D> {
        outlined!(L, {
            let mut out = Wide::zero();
            for part in 0..D {
                out.0[part] = product(&self.0[part], &by.0[0]);
            }
            out.reduce()
        })
    }

    /// The same value in every lane, straight from memory.
    #[inline(always)]
    pub fn splat(value: &Factor<u64, D>) -> Self {
        let mut out = [[L::splat(0); 8]; D];
        for (part, value) in out.iter_mut().zip(&value.0) {
            *part = vector_limbs::splat(value);
        }
        Self(out)
    }
}

impl<L: Lanes, const D: usize> Field<L, D> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self(Factor(Sum::zero().0))
    }

    #[inline(always)]
    pub fn one() -> Self {
        let mut one = Self::zero();
        one.0.0[0] = vector_limbs::splat(&R);
        one
    }

    #[inline(always)]
    pub fn sum(self) -> Sum<L, D> {
        self.into()
    }

    /// The element with these integers as its coordinates.
    #[inline(always)]
    pub fn from_integers(integers: &Factor<L, D>) -> Self {
        integers.scale(&Factor::splat(&Factor([R_SQUARED]))).canonical()
    }

    /// The coordinates, as integers below p.
    #[inline(always)]
    pub fn to_integers(self) -> Factor<L, D> {
        self.scale(&Factor::splat(&Factor([[1, 0, 0, 0, 0, 0, 0, 0]]))).canonical().0
    }

    /// The representative below p.
    pub fn canonical(&self) -> Self {
        outlined!(L, {
            let mut out = *self;
            for part in &mut out.0.0 {
                for multiple in const { [multiple_of_p(2), P] } {
                    let less = carry(vector_limbs::sub(part, &vector_limbs::splat(&multiple)));
                    let too_far = less[7].negatives();
                    each_limb!(i => { part[i] = L::select(too_far, part[i], less[i]) });
                }
            }
            out
        })
    }

    /// The lanes that hold zero.
    pub fn zeros(&self) -> Mask {
        outlined!(L, {
            let mut bits = L::splat(0);
            for part in &self.canonical().0.0 {
                each_limb!(i => { bits = bits.or(part[i]) });
            }
            bits.zeros()
        })
    }

    /// The lanes in which the two are the same element.
    pub fn equals(&self, other: &Self) -> Mask {
        outlined!(L, { (*self - *other).reduce().zeros() })
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    #[inline(always)]
    pub fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        Self(Factor(Sum::select(mask, &set.sum(), &clear.sum()).0))
    }

    /// The p-th power.
    #[inline(always)]
    pub fn conjugate(mut self) -> Self {
        if D == 2 {
            self.0.0[D - 1] = (-self.part(D - 1)).0.0[0];
        }
        self
    }

    /// One coordinate.
    #[inline(always)]
    pub fn part(&self, index: usize) -> Fp<L> {
        Field(Factor([self.0.0[index]]))
    }
}

impl<L: Lanes, const D: usize> Packed<L> for Factor<L, D> {
    type One = Factor<u64, D>;

    #[inline(always)]
    fn gather<'a>(lane: impl Fn(usize) -> &'a Self::One) -> Self {
        let mut out = [[L::splat(0); 8]; D];
        for (index, part) in out.iter_mut().enumerate() {
            *part = L::gather(|at| &lane(at).0[index]);
        }
        Self(out)
    }

    #[inline(always)]
    fn scatter<T>(&self, targets: &mut [T], part: impl Fn(&mut T) -> &mut Self::One) {
        for index in 0..D {
            L::scatter(&self.0[index], |lane, row| {
                if let Some(target) = targets.get_mut(lane) {
                    part(target).0[index] = row;
                }
            });
        }
    }
}

impl<L: Lanes, const D: usize> Packed<L> for Field<L, D> {
    type One = Field<u64, D>;

    #[inline(always)]
    fn gather<'a>(lane: impl Fn(usize) -> &'a Self::One) -> Self {
        Self(Factor::gather(|at| &lane(at).0))
    }

    #[inline(always)]
    fn scatter<T>(&self, targets: &mut [T], part: impl Fn(&mut T) -> &mut Self::One) {
        self.0.scatter(targets, |target| &mut part(target).0);
    }
}
