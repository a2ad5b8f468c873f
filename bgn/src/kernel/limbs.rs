//! Integers of eight 52-bit limbs, least significant first, and the constants of the base field in that form.

use ark_bls12_381::Fq;
use ark_ff::PrimeField;

/// Bits in a limb: the width of the IFMA multiplier, and of a double's mantissa.
pub const LIMB_BITS: u32 = 52;

/// The low [`LIMB_BITS`] bits.
pub const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

/// Repeats a block with `$index` from 0 to 7, so that limbs stay in registers whatever the optimiser's thresholds.
macro_rules! each_limb {
    ($index:ident => $body:block) => { each_limb!(@ $index $body 0 1 2 3 4 5 6 7) };
    (@ $index:ident $body:block $($value:literal)*) => { $({ let $index: usize = $value; $body })* };
}
pub(crate) use each_limb;

/// One integer below 2^416.
pub type Limbs = [u64; 8];

/// The field's prime.
pub const P: Limbs = from_words(Fq::MODULUS.0);
/// 2^416 - p.
pub const MINUS_P: Limbs = difference([0; 8], P);
/// -1/p modulo 2^416.
pub const MINUS_P_INVERSE: Limbs = minus_p_inverse();
/// The Montgomery radix R = 2^416, modulo p.
pub const R: Limbs = power_of_two(416);
/// R^2 modulo p.
pub const R_SQUARED: Limbs = power_of_two(2 * 416);

/// Regroups six 64-bit words.
pub const fn from_words(words: [u64; 6]) -> Limbs {
    let mut limbs = [0; 8];
    each_limb!(i => {
        let (word, shift) = (52 * i / 64, 52 * i % 64);
        let above = if word < 5 { words[word + 1] } else { 0 };
        limbs[i] = (((above as u128) << 64 | words[word] as u128) >> shift) as u64 & LIMB_MASK;
    });
    limbs
}

/// Regroups an integer below 2^384 into 64-bit words.
pub fn to_words(limbs: &Limbs) -> [u64; 6] {
    std::array::from_fn(|i| {
        let (limb, shift) = (64 * i / 52, 64 * i % 52);
        let third = limbs.get(limb + 2).map_or(0, |&third| u128::from(third) << 104);
        ((third | u128::from(limbs[limb + 1]) << 52 | u128::from(limbs[limb])) >> shift) as u64
    })
}

/// `count * p`, for `count` below 2^12.
pub const fn multiple_of_p(count: u64) -> Limbs {
    let (mut limbs, mut carry) = ([0; 8], 0);
    each_limb!(i => {
        let sum = P[i] * count + (carry >> LIMB_BITS);
        (limbs[i], carry) = (sum & LIMB_MASK, sum);
    });
    assert!(carry <= LIMB_MASK);
    limbs
}

/// `a - b` modulo 2^416.
const fn difference(a: Limbs, b: Limbs) -> Limbs {
    let (mut limbs, mut borrow, mut i) = ([0; 8], 0, 0);
    while i < 8 {
        let limb = a[i] as i64 - b[i] as i64 + borrow;
        (limbs[i], borrow) = (limb as u64 & LIMB_MASK, limb >> LIMB_BITS);
        i += 1;
    }
    limbs
}

const fn power_of_two(exponent: u32) -> Limbs {
    let (mut power, mut done) = ([1, 0, 0, 0, 0, 0, 0, 0], 0);
    while done < exponent {
        let doubled = difference(power, difference([0; 8], power));
        let reduced = difference(doubled, P);
        power = if reduced[7] >> 51 == 0 { reduced } else { doubled };
        done += 1;
    }
    power
}

/// 2^-`exponent` modulo p.
pub const fn inverse_power_of_two(exponent: u32) -> Limbs {
    let (mut power, mut done) = ([1, 0, 0, 0, 0, 0, 0, 0], 0);
    while done < exponent {
        let even = if power[0] & 1 == 0 { power } else { difference(power, MINUS_P) };
        each_limb!(i => { power[i] = even[i] >> 1 | if i < 7 { (even[(i + 1) % 8] & 1) << 51 } else { 0 } });
        done += 1;
    }
    power
}

/// Builds m bit by bit, so that `1 + m p` ends in ever more zeros.
const fn minus_p_inverse() -> Limbs {
    let (mut inverse, mut rest, mut shifted, mut bit) = ([0; 8], [1, 0, 0, 0, 0, 0, 0, 0], MINUS_P, 0);
    while bit < 416 {
        if rest[bit / 52] >> (bit % 52) & 1 == 1 {
            inverse[bit / 52] |= 1 << (bit % 52);
            rest = difference(rest, shifted);
        }
        shifted = difference(shifted, difference([0; 8], shifted));
        bit += 1;
    }
    inverse
}
