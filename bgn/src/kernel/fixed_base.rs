//! Multiples of points that are known in advance: one addition for each signed digit, and no doubling.

use ark_bls12_381::Fr;
use ark_ff::{BigInteger, PrimeField};
use zeroize::Zeroizing;

use super::curve::{Affine, Projective, update};
use super::field::Field;
use super::lanes::{Lanes, Packed, each_lane, mask_of, outlined};
use crate::parallel;

/// A scalar or its negative is below 2^254, and signed digits take one bit more.
const SCALAR_BITS: usize = 255;

/// Digit `index` of an integer in base 2^`width`, within 2^(`width` - 1) of zero (Booth's recoding).
#[inline(always)]
pub fn signed_digit(words: &[u64], index: usize, width: usize) -> i32 {
    let word = |at: usize| u128::from(words.get(at).copied().unwrap_or(0));
    let bits = match (index * width).checked_sub(1) {
        Some(below) => (word(below / 64 + 1) << 64 | word(below / 64)) >> (below % 64),
        None => word(0) << 1,
    } as i32
        & ((2 << width) - 1);
    ((bits + 1) >> 1) - (bits >> width << width)
}

/// The widest digits, from 5 to 8 bits, that keep a table for so many bases within 1 MB in G1 and 2 MB in G2. With 5
/// bits, a base takes a tenth of that.
pub fn digit_bits(bases: usize) -> usize {
    (6..=8).rev().find(|&width| (bases * SCALAR_BITS.div_ceil(width)) << (width - 1) <= 1 << 13).unwrap_or(5)
}

/// For each base and digit position, the multiples that a digit can call for.
pub struct Table<const D: usize> {
    width: usize,
    /// By base, then position, then digit from 1.
    multiples: Vec<Affine<u64, D>>,
}

impl<const D: usize> Table<D> {
    /// Tabulates `bases`, none of them at infinity, for digits of `width` bits.
    pub fn new<L: Lanes>(bases: &[Affine<u64, D>], width: usize) -> Self {
        let (positions, digits) = (SCALAR_BITS.div_ceil(width), 1 << (width - 1));
        let mut units = vec![Affine::INFINITY; bases.len() * positions];
        tabulate::<L, D>(bases, &mut units, |unit, _| unit.times(1 << width));
        let mut multiples = vec![Affine::INFINITY; units.len() * digits];
        tabulate::<L, D>(&units, &mut multiples, Projective::add_affine);
        Self { width, multiples }
    }

    /// Adds `scalar * base` to each point, where `terms` holds the index of the base and the scalar.
    pub fn add_multiples<L: Lanes>(&self, points: &mut [Affine<u64, D>], terms: &[(usize, Fr)]) {
        update::<L, D>(points, |first, sum| self.add_to_vector(sum, &terms[first..terms.len().min(first + L::COUNT)]));
    }

    fn add_to_vector<L: Lanes>(&self, mut sum: Projective<L, D>, terms: &[(usize, Fr)]) -> Projective<L, D> {
        let (positions, digits) = (SCALAR_BITS.div_ceil(self.width), 1 << (self.width - 1));
        let term = |lane: usize| &terms[lane.min(terms.len() - 1)];
        // Small negative scalars are as short as small positive ones.
        let negative = mask_of::<L>(|lane| term(lane).1.into_bigint() > Fr::MODULUS_MINUS_ONE_DIV_TWO);
        let magnitudes = Zeroizing::new(each_lane::<L, _>(|lane| {
            if negative >> lane & 1 == 1 { -term(lane).1 } else { term(lane).1 }.into_bigint()
        }));
        let bits = magnitudes.iter().map(BigInteger::num_bits).max().unwrap_or(0) as usize;
        outlined!(L, {
            for position in 0..(bits + 1).div_ceil(self.width) {
                let digit = each_lane::<L, _>(|lane| signed_digit(&magnitudes[lane].0, position, self.width));
                let entries = each_lane::<L, _>(|lane| {
                    let row = (term(lane).0 * positions + position) * digits;
                    &self.multiples[row + digit[lane].unsigned_abs().max(1) as usize - 1]
                });
                let mut addend = Affine::<L, D>::gather(|lane| entries[lane]);
                addend.y = Field::select(negative ^ mask_of::<L>(|lane| digit[lane] < 0), &-addend.y, &addend.y);
                sum.assign_lanes(mask_of::<L>(|lane| digit[lane] != 0), &sum.add_affine(&addend));
            }
            sum
        })
    }
}

/// Fills one row of `rows` for each of `starts`: the start, then `next(previous, start)` again and again.
pub fn tabulate<L: Lanes, const D: usize>(
    starts: &[Affine<u64, D>],
    rows: &mut [Affine<u64, D>],
    next: impl Fn(&Projective<L, D>, &Affine<L, D>) -> Projective<L, D> + Sync,
) {
    let length = rows.len() / starts.len();
    parallel::for_each(starts.chunks(L::COUNT).zip(rows.chunks_mut(L::COUNT * length)), |(starts, rows)| {
        let start = Affine::load(starts);
        let mut columns = Vec::with_capacity(length);
        columns.push(Projective::from_affine(&start));
        for at in 1..length {
            columns.push(next(&columns[at - 1], &start));
        }
        let mut rows: Vec<_> = rows.chunks_mut(length).collect();
        outlined!(L, {
            for (at, column) in Projective::normalise(&columns).iter().enumerate() {
                column.scatter(&mut rows, |row| &mut row[at]);
            }
        });
    });
}
