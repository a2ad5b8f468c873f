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

/// See [`Lanes::carry`].
#[inline(always)]
pub fn carry<L: Lanes>(limbs: [L; 8]) -> [L; 8] {
    L::carry(limbs)
}

/// Propagates carries through limbs of which none but the top one is negative.
#[inline(always)]
pub fn carry_unsigned<L: Lanes>(limbs: [L; 8]) -> [L; 8] {
    carry_with(limbs, L::unsigned_high)
}

/// Propagates the carries that `high` takes from each limb.
#[inline(always)]
pub fn carry_with<L: Lanes>(mut limbs: [L; 8], high: impl Fn(L) -> L) -> [L; 8] {
    each_limb!(i => {
        if i < 7 {
            limbs[i + 1] = limbs[i + 1].add(high(limbs[i]));
            limbs[i] = limbs[i].low();
        }
    });
    limbs
}

/// The carried sum of two carried integers.
#[inline(always)]
pub fn carried_sum<L: Lanes>(a: &[L; 8], b: &[L; 8]) -> [L; 8] {
    carry_unsigned(add(a, b))
}

/// See [`Lanes::multiply`].
#[inline(always)]
pub fn product<L: Lanes>(a: &[L; 8], b: &[L; 8]) -> [L; 16] {
    L::multiply(a, b)
}

/// The columns from 2^416 up.
#[inline(always)]
pub fn upper_half<L: Lanes>(columns: &[L; 16]) -> [L; 8] {
    let mut out = [L::splat(0); 8];
    each_limb!(i => { out[i] = columns[8 + i] });
    out
}
