//! Products of powers in GT, where each base has many exponents.
//!
//! An exponent is cut into quarters in base |x|, whose powers the Frobenius map gives for nothing. Each quarter is
//! written with the digits 1 and -1, and read by Lim and Lee's comb: its teeth meet digits that are equally far apart,
//! and a table has the base's power for each pattern. So most squarings are done once for each base.

use std::sync::LazyLock;

use ark_bls12_381::{Fq2, Fr};
use ark_ff::{Field as _, PrimeField};
use zeroize::Zeroize;

use super::constants::{X, from_arkworks};
use super::field::{Field, Fp2, Sum};
use super::interpolation::{FACTOR, Interpolation};
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, each_lane, mask_of, outlined};
use super::target::gathered;
use super::tower::Fp12;
use crate::parallel;

const QUARTER_BITS: usize = 64;

/// More would take tables of over 50 kB a base.
const MOST_TEETH: usize = 6;

static CORRECTION: LazyLock<Fp2<u64>> =
    LazyLock::new(|| from_arkworks(Fq2::new(FACTOR.into(), FACTOR.into()).square().inverse().unwrap_or_default()));

/// The quarters of an exponent, in which a set bit is the digit 1 and a clear bit -1.
#[derive(Clone, Zeroize)]
pub struct Exponent([u64; 4]);

impl Exponent {
    pub fn new(scalar: &Fr) -> Self {
        // Bits b stand for 2b - (2^64 - 1).
        static HALF: LazyLock<Fr> = LazyLock::new(|| Fr::from(2).inverse().unwrap_or_default());
        let all_set = (0..4).fold(Fr::from(0), |sum, _| sum * Fr::from(X) + Fr::from(u64::MAX));
        let mut rest = ((all_set + scalar) * *HALF).into_bigint().0;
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

/// For each base g and pattern of digits under the comb, the powers g^d and g^(d |x|) that the pattern stands for. Only
/// patterns whose top digit is 1 are there, as the others are their inverses.
///
/// The first is divided by the factor that two multiplications by interpolation bring in.
struct Table {
    teeth: usize,
    /// The distance between teeth.
    positions: usize,
    powers: Vec<Fp12<u64>>,
}

impl Table {
    /// The table for so many `terms` in all.
    fn new<L: Lanes>(bases: &[Fp12<u64>], terms: usize) -> Self {
        // A pattern's entries cost about as much as the four multiplications for one position of a term.
        let cost = |&teeth: &usize| (bases.len() << (teeth - 1)) + terms * QUARTER_BITS.div_ceil(teeth);
        let teeth = (2..=MOST_TEETH).min_by_key(cost).unwrap_or(2);
        let (positions, patterns) = (QUARTER_BITS.div_ceil(teeth), 1 << (teeth - 1));
        let mut table = gathered(2 * bases.len() * patterns, |_| Fp12::one());
        let by_pattern = table.as_chunks_mut::<2>().0;
        parallel::for_each(bases.chunks(L::COUNT).zip(by_pattern.chunks_mut(L::COUNT * patterns)), |(bases, table)| {
            let mut by_base: Vec<_> = table.chunks_mut(patterns).collect();
            let correction = Fp2::<L>::repeat(&CORRECTION);
            for (pattern, power) in pattern_powers(Fp12::<L>::load(bases), teeth, positions).iter().enumerate() {
                let first = Fp12(power.0.each_ref().map(|coefficient| coefficient.mul(&correction)));
                for (quarter, value) in [&first, &power.frobenius().conjugate()].iter().enumerate() {
                    outlined!(L, { value.scatter(&mut by_base, |powers| &mut powers[pattern][quarter]) });
                }
            }
        });
        Self { teeth, positions, powers: table }
    }

    /// Each lane's entry for one quarter and position of its term, and the lanes in which that must be inverted.
    fn entries<L: Lanes>(&self, terms: [Term; MAX_LANES], quarter: usize, position: usize) -> Entries<'_> {
        let top = self.teeth - 1;
        // The same number in as many digits as the comb reaches.
        let padding = (1 << (self.teeth * self.positions - 1)) - (1 << (QUARTER_BITS - 1));
        let patterns = each_lane::<L, _>(|lane| {
            let digits = (u128::from(terms[lane].1.0[quarter]) + padding) >> position;
            (0..self.teeth)
                .fold(0, |pattern, tooth| pattern | ((digits >> (tooth * self.positions)) as usize & 1) << tooth)
        });
        let inverted = mask_of::<L>(|lane| patterns[lane] >> top == 0);
        let row = |lane: usize| {
            let flip = (patterns[lane] >> top).wrapping_sub(1);
            (terms[lane].0 << top) + (patterns[lane] ^ flip) % (1 << top)
        };
        (each_lane::<L, _>(|lane| &self.powers[2 * row(lane) + quarter % 2]), inverted)
    }
}

/// The power of `base` for each pattern whose top digit is 1, by its lower bits.
fn pattern_powers<L: Lanes>(mut base: Fp12<L>, teeth: usize, positions: usize) -> Vec<Fp12<L>> {
    let (mut lower, mut flips) = (base, Vec::with_capacity(teeth));
    for tooth in 0..teeth - 1 {
        if tooth > 0 {
            lower.mul_assign(&base);
        }
        base.cyclotomic_square_assign();
        flips.push(base);
        (1..positions).for_each(|_| base.cyclotomic_square_assign());
    }
    let mut powers = Vec::with_capacity(1 << (teeth - 1));
    powers.push(base.mul(&lower.conjugate()));
    for flip in &flips {
        (0..powers.len()).for_each(|at| powers.push(powers[at].mul(flip)));
    }
    powers
}

type Entries<'a> = ([&'a Fp12<u64>; MAX_LANES], Mask);

/// In GT the conjugate is the inverse.
fn gather<L: Lanes>(factor: &mut [Sum<L, 2>; 6], (entries, inverted): &Entries) {
    outlined!(L, {
        for (k, coefficient) in factor.iter_mut().enumerate() {
            let value = Field::gather(|lane| &entries[lane].0[k]).sum();
            *coefficient = if k % 2 == 1 { Sum::select(*inverted, &(Sum::zero() - value), &value) } else { value };
        }
    });
}

/// One factor of a product of powers: the index of a base, and its exponent.
pub type Term<'a> = (usize, &'a Exponent);

/// For each run of `arity` terms, the product of their powers: from 10 squarings, and from 44 multiplications a term.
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
        let mut factor = product.0.map(Field::sum);
        let positions = table.positions;
        let mut next = entries(positions - 1, 0);
        for position in (0..positions).rev() {
            for step in 1..=4 * arity {
                let following = if step < 4 * arity { (position, step) } else { (position.saturating_sub(1), 0) };
                gather(&mut factor, &std::mem::replace(&mut next, entries(following.0, following.1)));
                let fetch = |turn| next.0[..L::COUNT].iter().for_each(|entry| entry.prefetch::<L>(turn));
                multiplier.multiply_fetching(&mut product, &factor, &fetch);
                if step == 2 * arity {
                    product.frobenius_twice_assign(!is_upper_first(position));
                }
            }
            if position > 0 {
                product.cyclotomic_square_assign();
            }
        }
        product.canonical().store(products);
    });
    products
}
