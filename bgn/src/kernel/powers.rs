//! Products of powers in GT, where each base has many exponents.

use std::sync::LazyLock;

use ark_bls12_381::{Fq2, Fr};
use ark_ff::{Field as _, PrimeField};
use zeroize::Zeroize;

use super::constants::{X, from_arkworks};
use super::field::{Factor, Field, Fp2};
use super::fixed_base::signed_digit;
use super::interpolation::{FACTOR, Interpolation};
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, each_lane, mask_of, outlined};
use super::target::gathered;
use super::tower::Fp12;
use crate::parallel;

/// Signed digits take one bit more than a quarter of an exponent has.
const QUARTER_BITS: usize = 65;

/// Wider digits would take tables of over 50 kB a base.
const WIDEST_DIGIT: usize = 6;

static CORRECTION: LazyLock<Fp2<u64>> =
    LazyLock::new(|| from_arkworks(Fq2::new(FACTOR.into(), FACTOR.into()).square().inverse().unwrap_or_default()));

/// An exponent in base |x|, whose powers the Frobenius map gives for nothing.
#[derive(Clone, Zeroize)]
pub struct Exponent([u64; 4]);

impl Exponent {
    pub fn new(scalar: &Fr) -> Self {
        let mut rest = scalar.into_bigint().0;
        Self([(); 4].map(|()| {
            let mut remainder = 0;
            for word in rest.iter_mut().rev() {
                let dividend = u128::from(remainder) << 64 | u128::from(*word);
                (*word, remainder) = ((dividend / u128::from(X)) as u64, (dividend % u128::from(X)) as u64);
            }
            remainder
        }))
    }
}

/// For each base g, the powers g^d and g^(d |x|) by digit d from 0.
///
/// The first is divided by the factor that two multiplications by interpolation bring in.
struct Table {
    width: usize,
    powers: Vec<Fp12<u64>>,
}

impl Table {
    fn digits(width: usize) -> usize {
        (1 << (width - 1)) + 1
    }

    /// The table for so many `terms` in all.
    fn new<L: Lanes>(bases: &[Fp12<u64>], terms: usize) -> Self {
        // A digit's entries cost about as much as the four multiplications for one position of a term.
        let cost = |&width: &usize| bases.len() * Self::digits(width) + terms * QUARTER_BITS.div_ceil(width);
        let width = (2..=WIDEST_DIGIT).min_by_key(cost).unwrap_or(2);
        let digits = Self::digits(width);
        let mut table = gathered(2 * bases.len() * digits, |_| Fp12::one());
        let by_digit = table.as_chunks_mut::<2>().0;
        parallel::for_each(bases.chunks(L::COUNT).zip(by_digit.chunks_mut(L::COUNT * digits)), |(bases, table)| {
            let mut by_base: Vec<_> = table.chunks_mut(digits).collect();
            let (mut powers, correction) = (Vec::with_capacity(digits), Fp2::<L>::repeat(&CORRECTION));
            for digit in 0..digits {
                let power: Fp12<L> = match digit {
                    0 => Fp12::repeat(&Fp12::one()),
                    1 => Fp12::load(bases),
                    _ if digit % 2 == 0 => Fp12::cyclotomic_power(&powers[digit / 2], 2),
                    _ => Fp12::mul(&powers[digit - 1], &powers[1]),
                };
                let first = Fp12(power.0.each_ref().map(|coefficient| coefficient.mul(&correction)));
                for (quarter, value) in [&first, &power.frobenius().conjugate()].iter().enumerate() {
                    outlined!(L, { value.scatter(&mut by_base, |powers| &mut powers[digit][quarter]) });
                }
                powers.push(power);
            }
        });
        Self { width, powers: table }
    }

    /// Each lane's entry for one quarter and position of its term, and the lanes in which that must be inverted.
    fn entries<L: Lanes>(&self, terms: [Term; MAX_LANES], quarter: usize, position: usize) -> Entries<'_> {
        let digits = each_lane::<L, _>(|lane| signed_digit(&terms[lane].1.0[quarter..=quarter], position, self.width));
        let row = |lane: usize| terms[lane].0 * Self::digits(self.width) + digits[lane].unsigned_abs() as usize;
        (each_lane::<L, _>(|lane| &self.powers[2 * row(lane) + quarter % 2]), mask_of::<L>(|lane| digits[lane] < 0))
    }
}

type Entries<'a> = ([&'a Fp12<u64>; MAX_LANES], Mask);

/// Loads `entries`, and asks for the `next` to be brought into the cache. In GT the conjugate is the inverse.
fn gather<L: Lanes>(factor: &mut [Factor<L, 2>; 6], (entries, inverted): &Entries, (next, _): &Entries) {
    outlined!(L, {
        for (k, coefficient) in factor.iter_mut().enumerate() {
            let value = Field::gather(|lane| &entries[lane].0[k]);
            *coefficient = if k % 2 == 1 { Field::select(*inverted, &-value, &value) } else { value }.0;
        }
        for entry in &next[..L::COUNT] {
            for coefficient in &entry.0 {
                L::prefetch(&coefficient.0.0[0]);
                L::prefetch(&coefficient.0.0[1]);
            }
        }
    });
}

/// One factor of a product of powers: the index of a base, and its exponent.
pub type Term<'a> = (usize, &'a Exponent);

/// For each run of `arity` terms, the product of their powers: 60 squarings, and from 44 multiplications a term.
///
/// The two upper quarters of an exponent use the same table as the lower two. While they are multiplied in, the product
/// is held to the power 1 / x^2, and the halves take turns to go first so that this changes once a position.
pub fn power_products<L: Lanes>(bases: &[Fp12<u64>], terms: &[Term], arity: usize) -> Vec<Fp12<u64>> {
    let (table, one) = (Table::new::<L>(bases, terms.len()), Fp12::one());
    let mut products = gathered(terms.len() / arity, |_| one);
    parallel::for_each(products.chunks_mut(L::COUNT).zip(terms.chunks(L::COUNT * arity)), |(products, terms)| {
        let is_upper_first = |position: usize| position.is_multiple_of(2);
        let entries = |position: usize, step: usize| {
            let (upper, index) = ((step < 2 * arity) == is_upper_first(position), step / 2 % arity);
            let terms = each_lane::<L, _>(|lane| terms[lane.min(products.len() - 1) * arity + index]);
            table.entries::<L>(terms, 2 * usize::from(upper) + step % 2, position)
        };
        let (mut product, mut multiplier) = (Fp12::<L>::repeat(&one), Interpolation::new());
        let mut factor = product.0.map(|coefficient| coefficient.0);
        let positions = QUARTER_BITS.div_ceil(table.width);
        let mut next = entries(positions - 1, 0);
        for position in (0..positions).rev() {
            for step in 1..=4 * arity {
                let following = if step < 4 * arity { (position, step) } else { (position.saturating_sub(1), 0) };
                gather(&mut factor, &std::mem::replace(&mut next, entries(following.0, following.1)), &next);
                multiplier.multiply(&mut product, &factor);
                if step == 2 * arity {
                    product.frobenius_twice_assign(!is_upper_first(position));
                }
            }
            if position > 0 {
                (0..table.width).for_each(|_| product.cyclotomic_square_assign());
            }
        }
        product.canonical().store(products);
    });
    products
}
