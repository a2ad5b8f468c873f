//! Sums of products over Fp in which one side is prepared once and then meets many vectors.
//!
//! **No reduction.** An [`Input`] x is cut into digits x_i of 50 bits. A [`Form`] holds, for each coefficient c, the
//! multiples c_i = c 2^(50 i) modulo p, so that c x is the sum of the x_i c_i. That sum is one digit longer than p, so
//! one round of Montgomery's reduction does the work of eight. The multiples carry the rest of the radix:
//! c_i is really c 2^(50 i + 50 - 416).
//!
//! **Half the multiplications.** Digit j of the sum is an inner product of the x_i with the digits c_ij. Winograd (1968)
//! takes its terms two at a time:
//!
//! ```text
//! x_0 c_0j + x_1 c_1j = (x_0 + c_1j) (x_1 + c_0j) - x_0 x_1 - c_0j c_1j
//! ```
//!
//! The last two products each depend on one side alone, and are prepared with it. The digits are shorter than limbs so
//! that their sums need no carries. A term takes 64 multiplications and 64 additions, which run side by side.

use super::field::{Factor, Sum};
use super::lanes::{Lanes, outlined};
use super::limbs::{LIMB_BITS, MINUS_P_INVERSE, P, each_limb};
use super::vector_limbs;

const DIGIT_BITS: u32 = 50;
const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;
/// The bits of the Montgomery radix that eight digits leave over.
const SPARE_BITS: u32 = 8 * (LIMB_BITS - DIGIT_BITS);

/// The digits of an integer from bit `first` on. It must end within them.
#[inline(always)]
fn digits<L: Lanes>(limbs: &[L; 8], first: u32) -> [L; 8] {
    let mut digits = *limbs;
    each_limb!(j => {
        let bit = first + DIGIT_BITS * j as u32;
        let (limb, shift) = ((bit / LIMB_BITS) as usize, bit % LIMB_BITS);
        let above = if limb < 7 { limbs[limb + 1].shift_left(LIMB_BITS - shift) } else { L::splat(0) };
        digits[j] = limbs[limb].shift_right(shift).or(above).and(L::splat(DIGIT_MASK));
    });
    digits
}

/// Regroups signed sums of digits into signed sums of limbs, each within a quarter of the largest digit plus 2^53.
#[inline(always)]
fn limbs<L: Lanes>(digits: &[L; 8]) -> [L; 8] {
    let mut limbs = *digits;
    each_limb!(j => {
        let lag = (LIMB_BITS - DIGIT_BITS) * j as u32;
        let above = if j < 7 { digits[j + 1].shift_left(DIGIT_BITS - lag).low() } else { L::splat(0) };
        limbs[j] = digits[j].shift_right(lag).add(above);
    });
    (limbs[0], limbs[1]) = (limbs[0].low(), limbs[1].add(limbs[0].high()));
    limbs
}

/// For each digit's place, a signed sum of products of digits, as the sums of their low and of their high limbs.
#[derive(Clone, Copy)]
struct Columns<L>([[L; 2]; 8]);

#[inline(always)]
fn multiply_add<L: Lanes>([low, high]: [L; 2], a: L, b: L) -> [L; 2] {
    [low.mul_add_low(a, b), high.mul_add_high(a, b)]
}

impl<L: Lanes> Columns<L> {
    #[inline(always)]
    fn zero() -> Self {
        Self([[L::splat(0); 2]; 8])
    }

    /// Divides by 2^50 modulo p, which adds less than p to the quotient. The digits are not carried.
    #[inline(always)]
    fn divide(self) -> [L; 8] {
        let (mut columns, p) = (self.0, digits::<u64>(&P, 0));
        let m = L::splat(0).mul_add_low(columns[0][0], L::splat(MINUS_P_INVERSE[0])).and(L::splat(DIGIT_MASK));
        each_limb!(j => { columns[j] = multiply_add(columns[j], m, L::splat(p[j])) });
        let mut quotient = [L::splat(0); 8];
        each_limb!(j => {
            let above = if j < 7 { columns[j + 1][0] } else { L::splat(0) };
            quotient[j] = columns[j][1].shift_left(LIMB_BITS - DIGIT_BITS).add(above);
        });
        quotient[0] = quotient[0].add(columns[0][0].shift_right(DIGIT_BITS));
        quotient
    }
}

/// A vector of values to apply forms to.
#[derive(Clone, Copy)]
pub struct Input<L> {
    digits: [L; 8],
    /// x_0 x_1 + x_2 x_3 + .., as low and high limbs.
    paired: [L; 2],
}

impl<L: Lanes> Input<L> {
    #[inline(always)]
    pub fn new(value: &Factor<L, 1>) -> Self {
        let (digits, mut paired) = (digits(&value.0[0], 0), [L::splat(0); 2]);
        for i in [0, 2, 4, 6] {
            paired = multiply_add(paired, digits[i], digits[i + 1]);
        }
        Self { digits, paired }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        self.digits.iter().chain(&self.paired).step_by(8 / L::COUNT).for_each(L::prefetch);
    }
}

/// A constant plus up to `N` coefficients times inputs, the same for all lanes. `N` is at most 64.
#[derive(Clone)]
#[repr(align(64))]
pub struct Form<const N: usize> {
    /// For each coefficient, the digits of its eight multiples. Those are below 1.1 p, and a digit is below 2^51.
    multiples: [[[u64; 8]; 8]; N],
    /// The constant, less the products that depend on the multiples alone.
    offset: [u64; 8],
    terms: usize,
}

impl<const N: usize> Form<N> {
    pub const ZERO: Self = Self { multiples: [[[0; 8]; 8]; N], offset: [0; 8], terms: 0 };

    /// Sets the first of `forms` to one for each lane.
    pub fn prepare<L: Lanes>(forms: &mut [Self], constant: &Factor<L, 1>, coefficients: &[Factor<L, 1>]) {
        outlined!(L, {
            let (forms, mut paired) = (&mut forms[..L::COUNT], Columns::<L>::zero());
            for (term, coefficient) in coefficients.iter().enumerate() {
                let mut pair = [highest_multiple(&coefficient.0[0]); 2];
                for i in (0..8).rev() {
                    if i < 7 {
                        pair = [next_multiple(&pair[0]), pair[0]];
                    }
                    if i % 2 == 0 {
                        each_limb!(j => { paired.0[j] = multiply_add(paired.0[j], pair[0][j], pair[1][j]) });
                    }
                    L::scatter(&pair[0], |lane, digits| forms[lane].multiples[term][i] = digits);
                }
            }
            each_limb!(j => { paired.0[j] = vector_limbs::sub(&[L::splat(0); 2], &paired.0[j]) });
            let offset = vector_limbs::add(&paired.divide(), &digits(&constant.0[0], 0));
            L::scatter(&offset, |lane, offset| (forms[lane].offset, forms[lane].terms) = (offset, coefficients.len()));
        });
    }

    /// The value at every `stride`-th of `inputs`. It is not negative, and exceeds the constant by less than 2p and
    /// 8p a term. With up to four terms, its limbs are within 2^56 of zero.
    #[inline(always)]
    pub fn apply<L: Lanes>(&self, inputs: &[Input<L>], stride: usize) -> Sum<L, 1> {
        let mut start = [L::splat(0); 2];
        for term in 0..self.terms {
            start = vector_limbs::sub(&start, &inputs[term * stride].paired);
        }
        let mut columns = Columns([start; 8]);
        for (term, multiples) in self.multiples[..self.terms].iter().enumerate() {
            L::add_crossed_products(&mut columns.0, &inputs[term * stride].digits, multiples);
        }
        Sum([limbs(&vector_limbs::add(&columns.divide(), &vector_limbs::splat(&self.offset)))])
    }
}

/// The digits of c / 2^16 modulo p.
#[inline(always)]
fn highest_multiple<L: Lanes>(coefficient: &[L; 8]) -> [L; 8] {
    let m = L::splat(0).mul_add_low(coefficient[0], L::splat(MINUS_P_INVERSE[0])).and(L::splat((1 << SPARE_BITS) - 1));
    let mut sum = *coefficient;
    each_limb!(i => {
        sum[i] = sum[i].mul_add_low(m, L::splat(P[i]));
        if i < 7 {
            sum[i + 1] = sum[i + 1].mul_add_high(m, L::splat(P[i]));
        }
    });
    digits(&vector_limbs::carry(sum), SPARE_BITS)
}

/// Divides by 2^50 modulo p. Each carry moves one place only, which leaves digits a few units over 2^50 at most.
#[inline(always)]
fn next_multiple<L: Lanes>(multiple: &[L; 8]) -> [L; 8] {
    let mut columns = Columns::zero();
    each_limb!(j => { columns.0[j][0] = multiple[j] });
    let quotient = columns.divide();
    let mut digits = quotient;
    each_limb!(j => {
        if j < 7 {
            digits[j] = digits[j].and(L::splat(DIGIT_MASK));
        }
        if j > 0 {
            digits[j] = digits[j].add(quotient[j - 1].shift_right(DIGIT_BITS));
        }
    });
    digits
}
