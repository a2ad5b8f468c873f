//! Sums of values and of products, and their reduction. The parent module has their bounds.

use std::ops::{Add, Sub};

use super::{Factor, Field};
use crate::kernel::lanes::{Lanes, Mask, outlined};
use crate::kernel::limbs::{Limbs, MINUS_P, P, each_limb, multiple_of_p};
use crate::kernel::vector_limbs::{self, carry};

/// A small linear combination of reduced values.
#[derive(Clone, Copy)]
pub struct Sum<L, const D: usize>(pub [[L; 8]; D]);

/// A small linear combination of products.
#[derive(Clone, Copy)]
pub struct Wide<L, const D: usize>(pub [[L; 16]; D]);

/// Added to a [`Sum`] to make it positive.
const SUM_OFFSET: Limbs = multiple_of_p(1 << 9);

impl<L: Lanes, const D: usize> From<Field<L, D>> for Sum<L, D> {
    #[inline(always)]
    fn from(value: Field<L, D>) -> Self {
        Self(value.0.0)
    }
}

/// The linear operations, which work on each limb alone.
macro_rules! linear {
    ($type:ident, $limbs:literal) => {
        impl<L: Lanes, const D: usize, T: Into<Self>> Add<T> for $type<L, D> {
            type Output = Self;

            #[inline(always)]
            fn add(mut self, other: T) -> Self {
                let other = other.into();
                for part in 0..D {
                    self.0[part] = vector_limbs::add(&self.0[part], &other.0[part]);
                }
                self
            }
        }

        impl<L: Lanes, const D: usize, T: Into<Self>> Sub<T> for $type<L, D> {
            type Output = Self;

            #[inline(always)]
            fn sub(mut self, other: T) -> Self {
                let other = other.into();
                for part in 0..D {
                    self.0[part] = vector_limbs::sub(&self.0[part], &other.0[part]);
                }
                self
            }
        }

        impl<L: Lanes, const D: usize> $type<L, D> {
            #[inline(always)]
            pub fn zero() -> Self {
                Self([[L::splat(0); $limbs]; D])
            }

            #[inline(always)]
            pub fn double(self) -> Self {
                self + self
            }

            /// Times the twist's non-residue 1 + i. Fp has no twist, so there this changes nothing.
            #[inline(always)]
            pub fn twist(mut self) -> Self {
                if D == 2 {
                    let (real, imaginary) = (self.0[0], self.0[D - 1]);
                    self.0[0] = vector_limbs::sub(&real, &imaginary);
                    self.0[D - 1] = vector_limbs::add(&real, &imaginary);
                }
                self
            }
        }
    };
}
linear!(Sum, 8);
linear!(Wide, 16);

impl<L: Lanes, const D: usize, T: Into<Sum<L, D>>> Add<T> for Field<L, D> {
    type Output = Sum<L, D>;

    #[inline(always)]
    fn add(self, other: T) -> Sum<L, D> {
        self.sum() + other
    }
}

impl<L: Lanes, const D: usize, T: Into<Sum<L, D>>> Sub<T> for Field<L, D> {
    type Output = Sum<L, D>;

    #[inline(always)]
    fn sub(self, other: T) -> Sum<L, D> {
        self.sum() - other
    }
}

impl<L: Lanes, const D: usize> Sum<L, D> {
    #[inline(always)]
    pub fn triple(self) -> Self {
        self + self + self
    }

    /// The same value, with every limb but the signed top one in 52 bits.
    #[inline(always)]
    pub fn carried(mut self) -> Self {
        for part in &mut self.0 {
            *part = carry(*part);
        }
        self
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    #[inline(always)]
    pub fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let mut out = *clear;
        for part in 0..D {
            each_limb!(i => { out.0[part][i] = L::select(mask, set.0[part][i], clear.0[part][i]) });
        }
        out
    }

    /// Carries, which is all that a multiplication needs.
    #[inline(always)]
    pub fn factor(mut self) -> Factor<L, D> {
        for part in &mut self.0 {
            *part = carry(vector_limbs::add(part, &vector_limbs::splat(&SUM_OFFSET)));
        }
        Factor(self.0)
    }

    /// Subtracts the multiple of p that the top limb suggests, which leaves between 0.9p and 2.1p.
    #[inline(always)]
    pub fn reduce(mut self) -> Field<L, D> {
        for part in &mut self.0 {
            let top = part[7].add(L::splat(SUM_OFFSET[7]));
            let quotient = L::splat(0).mul_add_high(top, L::splat((1 << 52) / (P[7] + 1)));
            *part = vector_limbs::add(part, &vector_limbs::splat(&const { multiple_of_p((1 << 9) + 1) }));
            L::add_multiple(part, quotient, &MINUS_P);
            *part = carry(*part);
            part[7] = part[7].low();
        }
        Field(Factor(self.0))
    }
}

impl<L: Lanes, const D: usize> Wide<L, D> {
    /// Divides by R, leaving between -p and 2p with the carries still to do.
    #[inline(always)]
    pub fn montgomery(&self) -> Sum<L, D> {
        Sum(L::divide_by_radix(&self.0))
    }

    /// Divides by R and carries.
    #[inline(always)]
    pub fn reduce(&self) -> Field<L, D> {
        outlined!(L, { self.reduce_inline() })
    }

    /// [`Self::reduce`], for kernels that have additions to run beside the multiplications.
    #[inline(always)]
    pub fn reduce_inline(&self) -> Field<L, D> {
        let mut out = self.montgomery().0;
        for part in &mut out {
            *part = carry(vector_limbs::add(part, &vector_limbs::splat(&P)));
        }
        Field(Factor(out))
    }

    /// `self / R + addend`.
    #[inline(always)]
    pub fn reduce_plus(&self, addend: &Sum<L, D>) -> Field<L, D> {
        outlined!(L, { (self.montgomery() + *addend).reduce() })
    }
}
