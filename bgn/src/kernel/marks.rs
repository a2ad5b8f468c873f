//! The mark of y g^d for one d after another, without multiplying in GT.
//!
//! A point's mark is cut from the leading bits of u = c / p, where c is its constant coordinate in Montgomery form.
//! For fixed d, c is a linear form in the twelve coordinates of y, so u is the fractional part of the sum of
//! y_k (c_k / p). The table holds each c_k / p to 416 bits. Of the product with y_k only the limb just below the
//! point matters, which is eight low halves and seven high halves of products of limbs: 24 IFMA instructions in all.
//!
//! What is left out only lowers the result, by less than 2^-30. When that could change the mark, which is once in
//! about 2^16 steps, the point is computed in full. So a mark depends on the point alone, as the walks need.
//!
//! The inverse of g^d is its conjugate, and conjugation fixes the constant coordinate. So the row for d also serves
//! for -d, with y conjugated, and the table is half the size. Reading rows from the third-level cache is most of a
//! step's cost.

use std::sync::OnceLock;

use super::field::{Factor, Field, Fp};
use super::generators::generator;
use super::lanes::{Lanes, Packed, outlined};
use super::limbs::{LIMB_BITS, LIMB_MASK, MINUS_P_INVERSE};
use super::target::{power, progression};
use super::tower::Fp12;
use super::vector_limbs;

/// The table's largest distance. Each time a walker has covered twice that, its y is moved on by one multiplication.
pub const REACH: usize = 1 << 13;
/// Bits of u that a mark is cut from.
const FRACTION_BITS: u32 = 48;
/// The most by which those bits of the estimate fall short: 12 times 3p / 2^416, and what the lanes leave out.
const SHORTFALL: u64 = 1 << (FRACTION_BITS - 30);

/// Bits in a mark.
pub const MARK_BITS: u32 = 14;

/// Twelve binary fractions, each with its most significant limb first.
pub type Row = [Factor<u64, 1>; 12];

/// How marks are cut from u: u times the number of jumps has the jump as its whole part and a rank as its fraction.
///
/// A mark holds the rank above the jump, so that the order of marks says next to nothing about the jumps.
#[derive(Clone, Copy, Debug)]
pub struct Marking {
    jumps: u64,
    jump_bits: u32,
}

impl Marking {
    /// For jumps uniform from 1 to `jumps`, which is at most 2^[`MARK_BITS`].
    pub fn new(jumps: u64) -> Self {
        Self { jumps, jump_bits: jumps.next_power_of_two().ilog2() }
    }

    /// How far a walker jumps from a point with this mark.
    #[inline(always)]
    pub fn jump(self, mark: u16) -> u64 {
        1 + (u64::from(mark) & ((1 << self.jump_bits) - 1))
    }

    /// The longest jump.
    pub fn jumps(self) -> u64 {
        self.jumps
    }

    /// The sum of the jumps from points with these marks.
    pub fn distance(self, marks: &[u16]) -> u64 {
        // Short sums fit narrow words, which the compiler can add many at a time.
        let sum = |marks: &[u16]| marks.iter().map(|&mark| self.jump(mark) as u32).sum::<u32>();
        marks.chunks(1 << 16).map(|marks| u64::from(sum(marks))).sum()
    }

    /// The mark for the 52 leading bits of u, and whether a shortfall in them could have changed it.
    #[inline(always)]
    pub fn mark(self, fraction: u64) -> (u16, bool) {
        let rank_bits = MARK_BITS - self.jump_bits;
        let dropped = FRACTION_BITS - rank_bits;
        let scaled = ((fraction & LIMB_MASK) >> (LIMB_BITS - FRACTION_BITS)) * self.jumps;
        let rank = (scaled >> dropped) & ((1 << rank_bits) - 1);
        let unsure = (scaled ^ (scaled + SHORTFALL * self.jumps)) >> dropped != 0;
        ((rank << self.jump_bits | scaled >> FRACTION_BITS) as u16, unsure)
    }
}

/// The first 416 bits of c / p, for the element c, the most significant limb first.
///
/// If c R = F p + m, then m is the Montgomery form of c, and F is -m / p modulo R.
#[inline(always)]
fn binary_fraction<L: Lanes>(value: &Fp<L>) -> Factor<L, 1> {
    let columns = vector_limbs::product(&value.canonical().0.0[0], &vector_limbs::splat(&MINUS_P_INVERSE));
    let mut low = vector_limbs::carry(*columns.first_chunk().expect("a product has sixteen columns"));
    low[7] = low[7].low();
    low.reverse();
    Factor([low])
}

/// The 52 leading bits of a point's u.
fn exact_fraction(point: &Fp12<u64>) -> u64 {
    binary_fraction(&Field::from_integers(&point.0[0].part(0))).0[0][0]
}

pub struct Table {
    /// The linear forms for the distances up to [`REACH`].
    pub rows: Vec<Row>,
    /// g^(2 REACH).
    pub leap: Fp12<u64>,
}

impl Table {
    pub fn shared<L: Lanes>() -> &'static Self {
        // Built on one thread: a worker that waited for others in here could be handed a task that needs the table.
        static TABLE: OnceLock<Table> = OnceLock::new();
        let generator = generator();
        TABLE.get_or_init(|| Self {
            rows: rows::<L>(generator, REACH + 1),
            leap: power::<L>(generator, 2 * REACH as i64),
        })
    }
}

/// The linear forms for the distances below `count`.
fn rows<L: Lanes>(generator: &Fp12<u64>, count: usize) -> Vec<Row> {
    let mut rows = vec![[Field::zero().0; 12]; count];
    progression::<L>(&Fp12::one(), generator, count, |first, powers| {
        outlined!(L, {
            for k in 0..6 {
                // The constant term of y g is y_0 g_0 + (1 + i) (y_1 g_5 + ... + y_5 g_1).
                let partner = if k == 0 { powers.0[0] } else { powers.0[6 - k].sum().twist().reduce() }.conjugate();
                for part in 0..2 {
                    binary_fraction(&partner.part(part)).scatter(&mut rows[first..], |row| &mut row[2 * k + part]);
                }
            }
        });
    });
    rows
}

/// The estimate of u for y g^d, in the low 52 bits of the lanes' total, from the row for d.
#[inline(always)]
pub fn estimate<L: Lanes>(y: &Fp12<u64>, row: &Row) -> L {
    L::fraction_of_sum(|k| [&y.0[k / 2].0.0[k % 2], &row[k].0[0]])
}

/// The mark of y g^`distance`, computed in full.
#[cold]
#[inline(never)]
pub fn exact_mark<L: Lanes>(y: &Fp12<u64>, distance: i64, marking: Marking) -> u16 {
    marking.mark(exact_fraction(&y.mul(&power::<L>(generator(), distance)))).0
}
