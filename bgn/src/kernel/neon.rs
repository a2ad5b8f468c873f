//! Two lanes on NEON, which multiply as [doubles](super::doubles).
//!
//! This file is compiled only for targets that have NEON, so the intrinsics are always sound.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::doubles::{self, Doubles, multiply_as_doubles};
use super::lanes::{Lanes, Mask, intrinsic};
use super::limbs::{LIMB_BITS, LIMB_MASK, each_limb};

/// Two words in a 128-bit register.
#[derive(Clone, Copy)]
pub struct Neon(uint64x2_t);

impl Neon {
    #[inline(always)]
    fn doubles(self) -> float64x2_t {
        intrinsic!(vreinterpretq_f64_u64(self.0))
    }

    #[inline(always)]
    fn from_doubles(doubles: float64x2_t) -> Self {
        Self(intrinsic!(vreinterpretq_u64_f64(doubles)))
    }

    #[inline(always)]
    fn words(self) -> [u64; 2] {
        intrinsic!([vgetq_lane_u64::<0>(self.0), vgetq_lane_u64::<1>(self.0)])
    }
}

/// Transposes 2 by 2 words.
#[inline(always)]
fn transpose(a: Neon, b: Neon) -> [Neon; 2] {
    intrinsic!([Neon(vzip1q_u64(a.0, b.0)), Neon(vzip2q_u64(a.0, b.0))])
}

/// Each lane's bit in a [`Mask`].
const BITS: [u64; 2] = [1, 2];

impl Lanes for Neon {
    const COUNT: usize = 2;

    #[inline(never)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(intrinsic!(vdupq_n_u64(word)))
    }
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        // SAFETY: the slice has been checked to hold the two words that are read.
        Self(unsafe { vld1q_u64(words[..2].as_ptr()) })
    }
    #[inline(always)]
    fn gather<'a>(row: impl Fn(usize) -> &'a [u64; 8]) -> [Self; 8] {
        let (a, b, mut limbs) = (row(0), row(1), [Self::splat(0); 8]);
        for (pair, at) in limbs.as_chunks_mut().0.iter_mut().zip([0, 2, 4, 6]) {
            *pair = transpose(Self::load(&a[at..]), Self::load(&b[at..]));
        }
        limbs
    }
    #[inline(always)]
    fn scatter(limbs: &[Self; 8], mut put: impl FnMut(usize, [u64; 8])) {
        let (mut first, mut second) = ([0; 8], [0; 8]);
        each_limb!(i => { [first[i], second[i]] = limbs[i].words() });
        put(0, first);
        put(1, second);
    }
    #[inline(always)]
    fn prefetch<T>(value: &T) {
        // SAFETY: a hint changes no memory and cannot fault. Rust has no stable intrinsic for it.
        unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags)) };
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(intrinsic!(vaddq_u64(self.0, other.0)))
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(intrinsic!(vsubq_u64(self.0, other.0)))
    }
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(intrinsic!(vorrq_u64(self.0, other.0)))
    }
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(intrinsic!(vandq_u64(self.0, other.0)))
    }
    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsic!(vshlq_u64(self.0, vdupq_n_s64(bits.into()))))
    }
    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsic!(vreinterpretq_u64_s64(vshlq_s64(vreinterpretq_s64_u64(self.0), vdupq_n_s64(-i64::from(bits))))))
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
        Self(intrinsic!(vshrq_n_u64::<{ LIMB_BITS as i32 }>(self.0)))
    }
    #[inline(always)]
    fn zeros(self) -> Mask {
        Self(intrinsic!(vceqzq_u64(self.0))).negatives()
    }
    #[inline(always)]
    fn negatives(self) -> Mask {
        intrinsic!(vaddvq_u64(vandq_u64(vcltzq_s64(vreinterpretq_s64_u64(self.0)), Self::load(&BITS).0))) as Mask
    }
    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        Self(intrinsic!(vbslq_u64(vtstq_u64(Self::splat(mask.into()).0, Self::load(&BITS).0), set.0, clear.0)))
    }

    multiply_as_doubles!();
}

impl Doubles for Neon {
    #[inline(always)]
    fn pinned(mut self) -> Self {
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("/* {:v} */", inout(vreg) self.0, options(nomem, nostack, preserves_flags)) };
        self
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(vaddq_f64(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(vmulq_f64(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::from_doubles(intrinsic!(vsubq_f64(self.doubles(), other.doubles())))
    }
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        Self::from_doubles(intrinsic!(vfmaq_f64(self.doubles(), a.doubles(), b.doubles())))
    }
    #[inline(always)]
    fn minus_product(self, a: Self, b: Self) -> Self {
        Self::from_doubles(intrinsic!(vfmsq_f64(self.doubles(), a.doubles(), b.doubles())))
    }
}
