//! One lane in an ordinary register, on any CPU.

use super::lanes::{Lanes, Mask, outlined};
use super::limbs::{LIMB_BITS, LIMB_MASK, MINUS_P_INVERSE, P, each_limb};
use super::vector_limbs;

impl Lanes for u64 {
    const COUNT: usize = 1;

    #[inline(never)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    #[inline(always)]
    fn splat(word: u64) -> Self {
        word
    }
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        words[0]
    }
    #[inline(always)]
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8] {
        *row(0)
    }
    #[inline(always)]
    fn scatter(limbs: &[Self; 8], mut put: impl FnMut(usize, [u64; 8])) {
        put(0, *limbs);
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        self | other
    }
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        self & other
    }
    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self << bits
    }
    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        (self as i64 >> bits) as u64
    }
    #[inline(always)]
    fn low(self) -> Self {
        self & LIMB_MASK
    }
    #[inline(always)]
    fn high(self) -> Self {
        (self as i64 >> LIMB_BITS) as u64
    }
    #[inline(always)]
    fn unsigned_high(self) -> Self {
        self >> LIMB_BITS
    }
    #[inline(always)]
    fn zeros(self) -> Mask {
        Mask::from(self == 0)
    }
    #[inline(always)]
    fn negatives(self) -> Mask {
        (self >> 63) as Mask
    }
    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        if mask & 1 == 1 { set } else { clear }
    }
    #[inline(always)]
    fn mul_add_low(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b).low())
    }
    #[inline(always)]
    fn mul_add_high(self, a: Self, b: Self) -> Self {
        self.wrapping_add(((u128::from(a) * u128::from(b << (64 - LIMB_BITS))) >> 64) as u64)
    }

    #[inline(always)]
    fn multiply(a: &[Self; 8], b: &[Self; 8]) -> [Self; 16] {
        outlined!(Self, { product_plus([0; 16], a, b) })
    }
    #[inline(always)]
    fn multiply_add(columns: &mut [Self; 16], a: &[Self; 8], b: &[Self; 8]) {
        outlined!(Self, { *columns = product_plus(*columns, a, b) });
    }
    #[inline(always)]
    fn add_crossed_products(columns: &mut [[Self; 2]; 8], x: &[Self; 8], c: &[[u64; 8]; 8]) {
        for (j, [low, high]) in columns.iter_mut().enumerate() {
            let product = |i: usize| u128::from(x[i] + c[i + 1][j]) * u128::from(x[i + 1] + c[i][j]);
            let sum = product(0) + product(2) + product(4) + product(6);
            (*low, *high) = (low.add((sum as u64).low()), high.add((sum >> LIMB_BITS) as u64));
        }
    }
    #[inline(always)]
    fn divide_by_radix<const D: usize>(integers: &[[Self; 16]; D]) -> [[Self; 8]; D] {
        integers.each_ref().map(divide_by_radix)
    }
}

/// Sums each column in 128 bits, which takes half the multiplications.
#[inline(always)]
fn product_plus(mut columns: [u64; 16], a: &[u64; 8], b: &[u64; 8]) -> [u64; 16] {
    let mut carry = 0;
    each_limb!(k => { columns[k] = columns[k].add(column(k, a, b, &mut carry)) });
    each_limb!(k => { columns[8 + k] = columns[8 + k].add(column(8 + k, a, b, &mut carry)) });
    columns
}

#[inline(never)]
fn divide_by_radix(integer: &[u64; 16]) -> [u64; 8] {
    // The carries of t, which are signed, are summed apart from those of m p.
    let (mut t, mut m, mut carry) = (*integer, [0; 8], 0);
    each_limb!(k => {
        let low = t[k].add(column(k, &m, &P, &mut carry));
        m[k] = 0.mul_add_low(low, MINUS_P_INVERSE[0]);
        carry += 0.mul_add_high(m[k], P[0]);
        t[k + 1] = t[k + 1].add(low.add(LIMB_MASK).high());
    });
    each_limb!(k => { t[8 + k] = t[8 + k].add(column(8 + k, &m, &P, &mut carry)) });
    vector_limbs::upper_half(&t)
}

/// Column `k` of a product: its low limb plus `carry`, which becomes the rest of it.
#[inline(always)]
fn column(k: usize, a: &[u64; 8], b: &[u64; 8], carry: &mut u64) -> u64 {
    let mut sum = 0;
    each_limb!(i => {
        if let Some(&b) = b.get(k.wrapping_sub(i)) {
            sum += u128::from(a[i]) * u128::from(b);
        }
    });
    (sum as u64).low() + std::mem::replace(carry, (sum >> LIMB_BITS) as u64)
}
