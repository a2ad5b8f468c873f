//! Four lanes on AVX2, which multiply as [doubles](super::doubles).
//!
//! The intrinsics are sound only on a CPU that has them. [`Avx2`] is named in one place outside this file, the
//! `dispatch!` macro, which asserts [`available`] first.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::doubles::{self, Doubles, SIGN, multiply_as_doubles};
use super::lanes::{Lanes, Mask, intrinsic};
use super::limbs::{LIMB_BITS, LIMB_MASK, each_limb};

/// Whether this CPU has every instruction that [`Avx2`] uses.
pub fn available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
}

/// Four words in a 256-bit register.
#[derive(Clone, Copy)]
pub struct Avx2(__m256i);

#[inline(never)]
#[target_feature(enable = "avx2,fma,bmi1,bmi2")]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

impl Avx2 {
    #[inline(always)]
    fn doubles(self) -> __m256d {
        intrinsic!(_mm256_castsi256_pd(self.0))
    }

    #[inline(always)]
    fn from_doubles(doubles: __m256d) -> Self {
        Self(intrinsic!(_mm256_castpd_si256(doubles)))
    }

    #[inline(always)]
    fn words(self) -> [u64; 4] {
        // SAFETY: both types are 32 bytes, and any bits are valid in either.
        unsafe { transmute::<__m256i, [u64; 4]>(self.0) }
    }
}

/// Transposes 4 by 4 words in 8 shuffles.
#[inline(always)]
fn transpose(a: Avx2, b: Avx2, c: Avx2, d: Avx2) -> [Avx2; 4] {
    let even = intrinsic!((_mm256_unpacklo_epi64(a.0, b.0), _mm256_unpacklo_epi64(c.0, d.0)));
    let odd = intrinsic!((_mm256_unpackhi_epi64(a.0, b.0), _mm256_unpackhi_epi64(c.0, d.0)));
    intrinsic!([
        Avx2(_mm256_permute2x128_si256::<0x20>(even.0, even.1)),
        Avx2(_mm256_permute2x128_si256::<0x20>(odd.0, odd.1)),
        Avx2(_mm256_permute2x128_si256::<0x31>(even.0, even.1)),
        Avx2(_mm256_permute2x128_si256::<0x31>(odd.0, odd.1)),
    ])
}

impl Lanes for Avx2 {
    const COUNT: usize = 4;

    #[inline(always)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: the CPU has the features, as the module's documentation explains.
        unsafe { with_features(body) }
    }
    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(intrinsic!(_mm256_set1_epi64x(word as i64)))
    }
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        // SAFETY: the slice has been checked to hold the 32 bytes that are read, and they need no alignment.
        Self(unsafe { _mm256_loadu_si256(words[..4].as_ptr().cast()) })
    }
    #[inline(always)]
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8] {
        let (a, b, c, d, mut limbs) = (row(0), row(1), row(2), row(3), [Self::splat(0); 8]);
        for (half, at) in limbs.as_chunks_mut().0.iter_mut().zip([0, 4]) {
            *half = transpose(Self::load(&a[at..]), Self::load(&b[at..]), Self::load(&c[at..]), Self::load(&d[at..]));
        }
        limbs
    }
    #[inline(always)]
    fn scatter(&[a, b, c, d, e, f, g, h]: &[Self; 8], mut put: impl FnMut(usize, [u64; 8])) {
        let (lower, upper) = (transpose(a, b, c, d), transpose(e, f, g, h));
        for lane in 0..4 {
            let ([a, b, c, d], [e, f, g, h]) = (lower[lane].words(), upper[lane].words());
            put(lane, [a, b, c, d, e, f, g, h]);
        }
    }
    #[inline(always)]
    fn load_previous(row: &[u64; 8], at: usize) -> Self {
        if at > 0 {
            return Self::load(&row[at - 1..]);
        }
        let rotated = intrinsic!(_mm256_permute4x64_epi64::<0b10_01_00_11>(Self::load(row).0));
        Self(rotated).and(Self::load(&[0, !0, !0, !0]))
    }
    #[inline(always)]
    fn prefetch<T>(value: &T) {
        intrinsic!(_mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()));
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(intrinsic!(_mm256_add_epi64(self.0, other.0)))
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(intrinsic!(_mm256_sub_epi64(self.0, other.0)))
    }
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(intrinsic!(_mm256_or_si256(self.0, other.0)))
    }
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(intrinsic!(_mm256_and_si256(self.0, other.0)))
    }
    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsic!(_mm256_sllv_epi64(self.0, Self::splat(bits.into()).0)))
    }
    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsic!(_mm256_srlv_epi64(self.add(Self::splat(SIGN)).0, Self::splat(bits.into()).0)))
            .sub(Self::splat(SIGN >> bits))
    }
    #[inline(always)]
    fn low(self) -> Self {
        self.and(Self::splat(LIMB_MASK))
    }
    #[inline(always)]
    fn high(self) -> Self {
        self.shift_right(LIMB_BITS)
    }
    #[inline(always)]
    fn unsigned_high(self) -> Self {
        Self(intrinsic!(_mm256_srli_epi64::<{ LIMB_BITS as i32 }>(self.0)))
    }
    #[inline(always)]
    fn zeros(self) -> Mask {
        Self(intrinsic!(_mm256_cmpeq_epi64(self.0, Self::splat(0).0))).negatives()
    }
    #[inline(always)]
    fn negatives(self) -> Mask {
        intrinsic!(_mm256_movemask_pd(self.doubles())) as Mask
    }
    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        let signs = Self(intrinsic!(_mm256_sllv_epi64(Self::splat(mask.into()).0, Self::load(&[63, 62, 61, 60]).0)));
        Self::from_doubles(intrinsic!(_mm256_blendv_pd(clear.doubles(), set.doubles(), signs.doubles())))
    }

    multiply_as_doubles!();

    /// Raises the limbs once, by amounts that cancel, so that each carry is unsigned.
    #[inline(always)]
    fn carry(mut limbs: [Self; 8]) -> [Self; 8] {
        each_limb!(i => {
            let (lent, borrowed) = (if i > 0 { SIGN >> LIMB_BITS } else { 0 }, if i < 7 { SIGN } else { 0 });
            limbs[i] = limbs[i].add(Self::splat(borrowed.wrapping_sub(lent)));
        });
        super::vector_limbs::carry_unsigned(limbs)
    }
}

#[inline]
#[target_feature(enable = "avx")]
fn pinned(mut words: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) words, options(nomem, nostack, preserves_flags)) };
    words
}

impl Doubles for Avx2 {
    #[inline(always)]
    fn pinned(self) -> Self {
        Self(intrinsic!(pinned(self.0)))
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(_mm256_add_pd(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(_mm256_mul_pd(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(_mm256_sub_pd(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        Self::from_doubles(intrinsic!(_mm256_fmadd_pd(a.doubles(), b.doubles(), self.doubles())))
    }
    #[inline(always)]
    fn minus_product(self, a: Self, b: Self) -> Self {
        Self::from_doubles(intrinsic!(_mm256_fnmadd_pd(a.doubles(), b.doubles(), self.doubles())))
    }
}
