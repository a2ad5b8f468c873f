//! Integers of limbs, one integer in each lane.

use super::lanes::Lanes;
use super::limbs::{Limbs, each_limb};

/// The same integer in every lane.
#[inline(always)]
pub fn splat<L: Lanes>(limbs: &Limbs) -> [L; 8] {
    let mut out = [L::splat(0); 8];
    each_limb!(i => { out[i] = L::splat(limbs[i]) });
    out
}

/// Adds limb by limb, without carries.
#[inline(always)]
pub fn add<L: Lanes, const N: usize>(a: &[L; N], b: &[L; N]) -> [L; N] {
    let mut out = *a;
    for i in 0..N {
        out[i] = a[i].add(b[i]);
    }
    out
}

/// Subtracts limb by limb, without borrows.
#[inline(always)]
pub fn sub<L: Lanes, const N: usize>(a: &[L; N], b: &[L; N]) -> [L; N] {
    let mut out = *a;
    for i in 0..N {
        out[i] = a[i].sub(b[i]);
    }
    out
}

/// Propagates signed carries. The top limb holds the sign and whatever overflows.
#[inline(always)]
pub fn carry<L: Lanes>(mut limbs: [L; 8]) -> [L; 8] {
    each_limb!(i => {
        if i < 7 {
            limbs[i + 1] = limbs[i + 1].add(limbs[i].high());
            limbs[i] = limbs[i].low();
        }
    });
    limbs
}

/// The schoolbook product, in columns below 2^56.
#[inline(always)]
pub fn product<L: Lanes>(a: &[L; 8], b: &[L; 8]) -> [L; 16] {
    let mut columns = [L::splat(0); 16];
    L::multiply_add(&mut columns, a, b);
    columns
}
