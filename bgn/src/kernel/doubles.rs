//! Products of limbs on vector units that have no wide integer multiplier, by fused multiply-adds of doubles.
//!
//! A double holds a limb exactly. For limbs a and b, the sum `a b + 2^104` lies where doubles are 2^52 apart, so a
//! fused multiply-add rounds it to `2^104 + h 2^52`, and h is the mantissa. A second one gives what the rounding left
//! out, `l = a b - h 2^52`, exactly. That is within 2^51 of zero, so `1.5 * 2^52 - l` lies where doubles are 1 apart,
//! and its bits too can be added up as an integer (after Emmart, Zheng and Weems, 2018). A product of limbs thus takes
//! five instructions where IFMA takes two.
//!
//! Rounding is to nearest, as Rust requires of every thread, so no control register is touched. Every double is zero or
//! between 2^-52 and 2^111 in size, so none is subnormal and the time does not depend on the values.
//!
//! A product of integers fills the registers, so each is compiled once and called.

use std::ops::Range;

use super::lanes::{Lanes, outlined};
use super::limbs::{LIMB_BITS, Limbs, MINUS_P_INVERSE, P, each_limb, inverse_power_of_two};

/// Lanes whose words can also be the bits of doubles.
pub trait Doubles: Lanes {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// `self + a * b`, rounded once.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`, rounded once.
    fn minus_product(self, a: Self, b: Self) -> Self;
    /// The same words, which the compiler must have in a register here. Left alone, it regroups long sums so that all
    /// their terms are live at once, and spills them.
    fn pinned(self) -> Self;
}

/// Added to a signed word, this makes it unsigned. AVX2 can shift no other.
pub const SIGN: u64 = 1 << 63;

/// From here to twice this, doubles are 1 apart.
const UNITS: f64 = (1u64 << LIMB_BITS) as f64;
const MIDDLE_OF_UNITS: f64 = 1.5 * UNITS;
/// From here to twice this, doubles are 2^52 apart.
const LIMBS: f64 = UNITS * UNITS;

#[inline(always)]
fn constant<L: Lanes>(value: f64) -> L {
    L::splat(value.to_bits())
}

/// A limb, as a double.
#[derive(Clone, Copy)]
struct Double<L>(L);

impl<L: Doubles> Double<L> {
    #[inline(always)]
    fn new(limb: L) -> Self {
        Self(limb.or(constant(UNITS)).minus(constant(UNITS)))
    }

    #[inline(always)]
    fn splat(limb: u64) -> Self {
        Self(constant(limb as f64))
    }

    /// The doubles `1.5 * 2^52 - l` and `2^104 + h 2^52` of the module's documentation.
    #[inline(always)]
    fn times(self, other: Self) -> (L, L) {
        let high = constant::<L>(LIMBS).plus_product(self.0, other.0);
        (high.minus(constant(LIMBS - MIDDLE_OF_UNITS)).minus_product(self.0, other.0), high)
    }
}

/// Sums of products of limbs. The doubles' bits are added as they are, and their offsets are taken out on reading.
struct Columns<'a, L, const N: usize> {
    /// This is added on reading too, so that it takes no registers until then.
    start: &'a [L; N],
    sums: [L; N],
    /// These depend on no value, so the compiler works them out.
    offsets: [u64; N],
}

impl<'a, L: Doubles, const N: usize> Columns<'a, L, N> {
    #[inline(always)]
    fn new(start: &'a [L; N]) -> Self {
        Self { start, sums: [L::splat(0); N], offsets: [0; N] }
    }

    /// Adds the product to column `at` and, if there is one, the next.
    #[inline(always)]
    fn add_product(&mut self, at: usize, a: Double<L>, b: Double<L>) {
        let (low, high) = a.times(b);
        if at + 1 < N {
            self.sums[at + 1] = self.sums[at + 1].add(high).pinned();
            self.offsets[at + 1] = self.offsets[at + 1].wrapping_add(LIMBS.to_bits());
        }
        self.sums[at] = self.sums[at].sub(low).pinned();
        self.offsets[at] = self.offsets[at].wrapping_sub(MIDDLE_OF_UNITS.to_bits());
    }

    #[inline(always)]
    fn read(&self, at: usize) -> L {
        self.start[at].sub(L::splat(self.offsets[at])).add(self.sums[at])
    }

    /// Eight columns.
    #[inline(always)]
    fn read_from(&self, first: usize) -> [L; 8] {
        let mut out = [L::splat(0); 8];
        each_limb!(i => { out[i] = self.read(first + i) });
        out
    }

    /// Carries column `at` into the next, and returns the limb that stays.
    #[inline(always)]
    fn carry_from(&mut self, at: usize) -> L {
        let raised = self.start[at].add(L::splat(SIGN.wrapping_sub(self.offsets[at]))).pinned().add(self.sums[at]);
        self.sums[at + 1] = self.sums[at + 1].add(raised.unsigned_high());
        self.offsets[at + 1] = self.offsets[at + 1].wrapping_add(SIGN >> LIMB_BITS);
        raised.low()
    }
}

/// The l and h of a product.
#[inline(always)]
fn split<L: Doubles>(a: L, b: L) -> (L, L) {
    let (low, high) = Double::new(a).times(Double::new(b));
    (constant::<L>(MIDDLE_OF_UNITS).sub(low), high.sub(constant(LIMBS)))
}

/// See [`Lanes::mul_add_low`].
#[inline(always)]
pub fn low_limb<L: Doubles>(a: L, b: L) -> L {
    split(a.low(), b.low()).0.low()
}

/// See [`Lanes::mul_add_high`].
#[inline(always)]
pub fn high_limb<L: Doubles>(a: L, b: L) -> L {
    let (low, high) = split(a, b);
    high.add(low.shift_right(63))
}

/// See [`Lanes::add_multiple`].
#[inline(always)]
pub fn add_multiple<L: Doubles>(limbs: &mut [L; 8], factor: L, of: &Limbs) {
    let (mut columns, factor) = (Columns::new(limbs), Double::new(factor));
    each_limb!(i => { columns.add_product(i, factor, Double::splat(of[i])) });
    *limbs = columns.read_from(0);
}

#[inline(always)]
fn product_plus<L: Doubles>(start: &[L; 16], a: &[L; 8], b: &[L; 8]) -> [L; 16] {
    let (mut columns, mut right, mut out) = (Columns::new(start), [Double::splat(0); 8], [L::splat(0); 16]);
    each_limb!(j => { right[j] = Double::new(b[j]) });
    each_limb!(i => {
        let left = Double::new(a[i]);
        each_limb!(j => { columns.add_product(i + j, left, right[j]) });
        out[i] = columns.read(i);
    });
    each_limb!(i => { out[8 + i] = columns.read(8 + i) });
    out
}

/// See [`Lanes::multiply`].
#[inline(always)]
pub fn multiply<L: Doubles>(a: &[L; 8], b: &[L; 8]) -> [L; 16] {
    outlined!(L, { product_plus(&[L::splat(0); 16], a, b) })
}

/// See [`Lanes::multiply_add`].
#[inline(always)]
pub fn multiply_add<L: Doubles>(columns: &mut [L; 16], a: &[L; 8], b: &[L; 8]) {
    outlined!(L, { *columns = product_plus(columns, a, b) });
}

/// See [`Lanes::add_crossed_products`].
#[inline(always)]
pub fn add_crossed_products<L: Doubles>(columns: &mut [[L; 2]; 8], x: &[L; 8], c: &[Limbs; 8]) {
    let mut raised = *x;
    each_limb!(i => { raised[i] = x[i].or(constant(UNITS)) });
    for (j, column) in columns.iter_mut().enumerate() {
        let mut sums = Columns::new(column);
        each_limb!(i => {
            if i.is_multiple_of(2) {
                let (a, b) = (raised[i].add(L::splat(c[i ^ 1][j])), raised[i ^ 1].add(L::splat(c[i][j])));
                sums.add_product(0, Double(a.minus(constant(UNITS))), Double(b.minus(constant(UNITS))));
            }
        });
        *column = [sums.read(0), sums.read(1)];
    }
}

/// See [`Lanes::fraction_of_sum`]. The last bits do not matter, so the sums are kept as doubles.
#[inline(always)]
pub fn fraction_of_sum<'a, L: Doubles>(term: impl Fn(usize) -> [&'a Limbs; 2]) -> L {
    let (mut minus_lows, mut highs) = ([L::splat(0); 4], [L::splat(0); 4]);
    for k in 0..12 {
        let [limbs, fraction] = term(k);
        for vector in 0..8 / L::COUNT {
            let (at, sum) = (vector * L::COUNT, (2 * k + vector) % 4);
            // Each is 2^52 too large. That changes no low limb, and has the product rounded to whole high limbs.
            let (a, b) = (L::load(&limbs[at..]).or(constant(UNITS)), L::load(&fraction[at..]).or(constant(UNITS)));
            minus_lows[sum] = minus_lows[sum].plus(a.times(b).minus_product(a, b));
            highs[sum] = highs[sum].plus_product(Double::new(L::load_previous(limbs, at)).0, b.minus(constant(UNITS)));
        }
    }
    let ([l0, l1, l2, l3], [h0, h1, h2, h3]) = (minus_lows, highs);
    let minus_sum = l0.plus(l1).plus(l2.plus(l3)).minus_product(h0.plus(h1).plus(h2.plus(h3)), constant(1.0 / UNITS));
    // The sum is within 2^59 of zero, and all roundings together, this one's too, change it by less than 2^12.
    constant::<L>(256.0 * MIDDLE_OF_UNITS).minus(minus_sum).shift_left(8).sub(L::splat(1 << 12))
}

/// The columns that are moved up by a product with a constant.
const MOVED: usize = 6;

/// See [`Lanes::divide_by_radix`].
///
/// Each of Montgomery's rounds waits for the last through four multiply-adds. So the lowest columns are instead
/// multiplied by their weights modulo p, counted from column [`MOVED`], which is as many products and no waiting. The
/// two rounds that remain divide what this adds by 2^104.
#[inline(always)]
pub fn divide_by_radix<L: Doubles>(integer: &[L; 16]) -> [L; 8] {
    outlined!(L, {
        let (mut t, mut limbs) = (Columns::new(integer), [Double::splat(0); 8]);
        // The products that the rounds do not need are spread out, to be done while a round waits.
        each_limb!(i => {
            if i < MOVED {
                limbs[i] = Double::new(t.carry_from(i));
                t.add_weighted(&limbs, i..i + 1, 0..3);
            }
        });
        limbs[6] = t.round_factor(6);
        t.add_weighted(&limbs, 0..6, 3..6);
        t.add_weighted(&limbs, 6..7, 0..2);
        t.carry_from(6);
        limbs[7] = t.round_factor(7);
        t.add_weighted(&limbs, 0..6, 6..8);
        t.add_weighted(&limbs, 6..7, 2..8);
        t.add_weighted(&limbs, 7..8, 0..8);
        t.carry_from(7);
        t.read_from(8)
    })
}

impl<L: Doubles> Columns<'_, L, 16> {
    /// The multiple of p that clears the low limb of column `at`.
    #[inline(always)]
    fn round_factor(&self, at: usize) -> Double<L> {
        Double::new(low_limb(self.read(at), L::splat(MINUS_P_INVERSE[0])))
    }

    /// Adds some of `factors` times some limbs of their [`WEIGHTS`].
    #[inline(always)]
    fn add_weighted(&mut self, factors: &[Double<L>; 8], rows: Range<usize>, limbs: Range<usize>) {
        // On ARM, a constant that the compiler knows takes five instructions, and one from memory takes one.
        let weights = std::hint::black_box(&WEIGHTS);
        each_limb!(i => {
            each_limb!(j => {
                if rows.contains(&i) && limbs.contains(&j) {
                    self.add_product(i.max(MOVED) + j, factors[i], Double(constant(weights[i][j])));
                }
            });
        });
    }
}

/// The limbs of the weight of each column that is moved, and of p for each round.
static WEIGHTS: [[f64; 8]; 8] = {
    let mut weights = [[0.0; 8]; 8];
    each_limb!(i => {
        let weight = if i < MOVED { inverse_power_of_two(MOVED.abs_diff(i) as u32 * LIMB_BITS) } else { P };
        each_limb!(j => { weights[i][j] = weight[j] as f64 });
    });
    weights
};

/// The multiplications of [`Lanes`], for lanes that are [`Doubles`].
macro_rules! multiply_as_doubles {
    () => {
        #[inline(always)]
        fn mul_add_low(self, a: Self, b: Self) -> Self {
            self.add(doubles::low_limb(a, b))
        }
        #[inline(always)]
        fn mul_add_high(self, a: Self, b: Self) -> Self {
            self.add(doubles::high_limb(a, b))
        }
        #[inline(always)]
        fn add_multiple(limbs: &mut [Self; 8], factor: Self, of: &[u64; 8]) {
            doubles::add_multiple(limbs, factor, of);
        }
        #[inline(always)]
        fn multiply(a: &[Self; 8], b: &[Self; 8]) -> [Self; 16] {
            doubles::multiply(a, b)
        }
        #[inline(always)]
        fn multiply_add(columns: &mut [Self; 16], a: &[Self; 8], b: &[Self; 8]) {
            doubles::multiply_add(columns, a, b);
        }
        #[inline(always)]
        fn add_crossed_products(columns: &mut [[Self; 2]; 8], x: &[Self; 8], c: &[[u64; 8]; 8]) {
            doubles::add_crossed_products(columns, x, c);
        }
        #[inline(always)]
        fn fraction_of_sum<'a>(term: impl Fn(usize) -> [&'a [u64; 8]; 2]) -> Self {
            doubles::fraction_of_sum(term)
        }
        #[inline(always)]
        fn divide_by_radix<const D: usize>(integers: &[[Self; 16]; D]) -> [[Self; 8]; D] {
            let mut out = [[Self::splat(0); 8]; D];
            for part in 0..D {
                out[part] = doubles::divide_by_radix(&integers[part]);
            }
            out
        }
    };
}
pub(super) use multiply_as_doubles;
