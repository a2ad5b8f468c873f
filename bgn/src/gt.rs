//! Elements of the target group.

use std::fmt;
use std::ops::{Add, Neg, Sub};

use crate::kernel::generators::generator;
use crate::kernel::tower::Fp12;
use crate::kernel::{dispatch, target};

/// An element of the pairing's target group, written additively. Every value of this type has order r or 1, unless it
/// was read from bytes that were wrongly trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gt(pub(crate) Fp12<u64>);

impl Gt {
    /// `value` times the generator.
    pub fn from_integer(value: i64) -> Self {
        Self(dispatch!(L => target::power::<L>(generator(), value)))
    }

    pub(crate) fn wrap(values: Vec<Fp12<u64>>) -> Vec<Self> {
        values.into_iter().map(Self).collect()
    }

    pub(crate) fn unwrap(values: &[Self]) -> Vec<Fp12<u64>> {
        values.iter().map(|value| value.0).collect()
    }
}

impl target::Target for Gt {
    fn tower(&self) -> &Fp12<u64> {
        &self.0
    }
}

impl Add for Gt {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        Self(self.0.mul(&other.0).canonical())
    }
}

impl Neg for Gt {
    type Output = Self;

    #[inline(never)]
    fn neg(self) -> Self {
        Self(self.0.conjugate().canonical())
    }
}

impl Sub for Gt {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl fmt::Debug for Gt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Gt(..)")
    }
}
