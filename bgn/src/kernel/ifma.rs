//! Eight lanes on AVX-512 IFMA.
//!
//! The intrinsics are sound only on a CPU that has them. [`Ifma`] is named in one place outside this file, the
//! `dispatch!` macro, which asserts [`available`] first.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{Lanes, Mask, intrinsic};
use super::limbs::{LIMB_BITS, LIMB_MASK, each_limb};

/// Whether this CPU has every instruction that [`Ifma`] uses.
pub fn available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512ifma")
        && is_x86_feature_detected!("bmi2")
}

/// Eight words in a 512-bit register.
#[derive(Clone, Copy)]
pub struct Ifma(__m512i);

#[inline(never)]
#[target_feature(enable = "avx512f,avx512dq,avx512vl,avx512bw,avx512ifma,bmi2")]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Transposes 8 by 8 words in 24 shuffles.
#[inline(always)]
fn transpose(rows: [Ifma; 8]) -> [Ifma; 8] {
    let mut pairs = rows;
    for i in [0, 2, 4, 6] {
        pairs[i].0 = intrinsic!(_mm512_unpacklo_epi64(rows[i].0, rows[i + 1].0));
        pairs[i + 1].0 = intrinsic!(_mm512_unpackhi_epi64(rows[i].0, rows[i + 1].0));
    }
    let mut quads = pairs;
    for i in [0, 1, 4, 5] {
        quads[i].0 = intrinsic!(_mm512_shuffle_i64x2::<0x88>(pairs[i].0, pairs[i + 2].0));
        quads[i + 2].0 = intrinsic!(_mm512_shuffle_i64x2::<0xdd>(pairs[i].0, pairs[i + 2].0));
    }
    let mut columns = quads;
    for i in [0, 1, 2, 3] {
        columns[i].0 = intrinsic!(_mm512_shuffle_i64x2::<0x88>(quads[i].0, quads[i + 4].0));
        columns[i + 4].0 = intrinsic!(_mm512_shuffle_i64x2::<0xdd>(quads[i].0, quads[i + 4].0));
    }
    columns
}

impl Lanes for Ifma {
    const COUNT: usize = 8;

    #[inline(always)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: the CPU has the features, as the module's documentation explains.
        unsafe { with_features(body) }
    }
    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(intrinsic!(_mm512_set1_epi64(word as i64)))
    }
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        // SAFETY: the slice has been checked to hold the 64 bytes that are read, and they need no alignment.
        Self(unsafe { _mm512_loadu_si512(words[..8].as_ptr().cast()) })
    }
    #[inline(always)]
    fn store_words(self, words: &mut [u64]) {
        // SAFETY: the slice has been checked to hold the 64 bytes that are written, and they need no alignment.
        unsafe { _mm512_storeu_si512(words[..8].as_mut_ptr().cast(), self.0) }
    }
    #[inline(always)]
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8] {
        let mut rows = [Self::splat(0); 8];
        each_limb!(lane => { rows[lane] = Self::load(row(lane)) });
        transpose(rows)
    }
    #[inline(always)]
    fn scatter(limbs: &[Self; 8], mut put: impl FnMut(usize, [u64; 8])) {
        let rows = transpose(*limbs);
        each_limb!(lane => {
            // SAFETY: both types are 64 bytes, and any bits are valid in either.
            put(lane, unsafe { transmute::<__m512i, [u64; 8]>(rows[lane].0) });
        });
    }
    #[inline(always)]
    fn totals(vectors: &[Self; 8]) -> [Self; 8] {
        let mut sums = *vectors;
        for i in 0..4 {
            let (a, b) = (sums[2 * i].0, sums[2 * i + 1].0);
            sums[i].0 = intrinsic!(_mm512_add_epi64(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)));
        }
        for i in [0, 1, 0] {
            let (a, b) = (sums[2 * i].0, sums[2 * i + 1].0);
            sums[i].0 =
                intrinsic!(_mm512_add_epi64(_mm512_shuffle_i64x2::<0x88>(a, b), _mm512_shuffle_i64x2::<0xdd>(a, b)));
        }
        sums
    }
    #[inline(always)]
    fn load_previous(row: &[u64; 8], _: usize) -> Self {
        Self(intrinsic!(_mm512_alignr_epi64::<7>(Self::load(row).0, Self::splat(0).0)))
    }
    #[inline(always)]
    fn prefetch<T>(value: &T) {
        intrinsic!(_mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()));
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(intrinsic!(_mm512_add_epi64(self.0, other.0)))
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(intrinsic!(_mm512_sub_epi64(self.0, other.0)))
    }
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(intrinsic!(_mm512_or_si512(self.0, other.0)))
    }
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(intrinsic!(_mm512_and_si512(self.0, other.0)))
    }
    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsic!(_mm512_sllv_epi64(self.0, Self::splat(bits.into()).0)))
    }
    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsic!(_mm512_srav_epi64(self.0, Self::splat(bits.into()).0)))
    }
    #[inline(always)]
    fn low(self) -> Self {
        Self(intrinsic!(_mm512_and_si512(self.0, Self::splat(LIMB_MASK).0)))
    }
    #[inline(always)]
    fn high(self) -> Self {
        Self(intrinsic!(_mm512_srai_epi64::<LIMB_BITS>(self.0)))
    }
    #[inline(always)]
    fn unsigned_high(self) -> Self {
        Self(intrinsic!(_mm512_srli_epi64::<LIMB_BITS>(self.0)))
    }
    #[inline(always)]
    fn zeros(self) -> Mask {
        intrinsic!(_mm512_testn_epi64_mask(self.0, self.0))
    }
    #[inline(always)]
    fn negatives(self) -> Mask {
        intrinsic!(_mm512_movepi64_mask(self.0))
    }
    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        Self(intrinsic!(_mm512_mask_blend_epi64(mask, clear.0, set.0)))
    }
    #[inline(always)]
    fn mul_add_low(self, a: Self, b: Self) -> Self {
        Self(intrinsic!(_mm512_madd52lo_epu64(self.0, a.0, b.0)))
    }
    #[inline(always)]
    fn mul_add_high(self, a: Self, b: Self) -> Self {
        Self(intrinsic!(_mm512_madd52hi_epu64(self.0, a.0, b.0)))
    }
}
