//! The mark of y g^d for one d after another, without multiplying in GT.
//!
//! A point's mark is cut from the leading bits of u = c / p, where c is its constant coordinate in Montgomery form.
//! Write y in the [power basis](super::power_basis), as the sum of y_k g^k, and let t(n) be the constant coordinate of
//! g^n. Then u is the fractional part of the sum of y_k t(d + k) / p. So one sequence serves all twelve coordinates, and
//! the table holds each t(n) / p once, to 416 bits. Of the product with y_k only the limb just below the point matters,
//! which is eight low halves and seven high halves of products of limbs: 24 IFMA instructions in all.
//!
//! What is left out only lowers the result, by less than 2^-30. When that could change the mark, which is once in
//! about 2^16 steps, u is computed in full. So a mark depends on the point alone, as the walks need.
//!
//! The inverse of g^n is its conjugate, and conjugation fixes the constant coordinate. So t(-n) = t(n), and the table
//! also serves negative d, with y's coordinates in reverse order.

use std::sync::OnceLock;

use super::field::{Factor, Field, Fp, Wide};
use super::forms::Input;
use super::generators::generator;
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, outlined};
use super::limbs::{LIMB_BITS, Limbs, MINUS_P, MINUS_P_INVERSE};
use super::power_basis::{DEGREE, Leap, PowerBasis, Vector};
use super::target::power;
use super::tower::Fp12;
use super::vector_limbs;

/// The largest distances of the two tables, of 0.5 and 2 MB. Each time a walker has covered twice that, its y is moved
/// on by one leap.
const REACHES: [usize; 2] = [1 << 13, 1 << 15];
/// A leap costs about as much as this many steps.
const LEAP_STEPS: usize = 24;
/// The most by which the 52 bits of an estimate fall short: 12 times 3p / 2^416, and what the lanes leave out.
const SHORTFALL: u64 = 1 << (LIMB_BITS - 30);

/// Bits in a mark.
pub const MARK_BITS: u32 = 14;

/// The point y in the middle of a stretch: its coordinates in reverse, for the first half, and in order.
pub type Middle = [Vector<u64>; 2];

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

    /// The mark for the 52 leading bits of u.
    pub fn mark(self, fraction: u64) -> u16 {
        self.cut(fraction).0 as u16
    }

    /// The marks and jumps for the 52 leading bits of u, and the lanes in which a shortfall could have changed them.
    #[inline(always)]
    fn cut<L: Lanes>(self, fraction: L) -> (L, L, Mask) {
        let (jumps, rank_bits) = (L::splat(self.jumps), MARK_BITS - self.jump_bits);
        let (whole, rest) = (L::splat(0).mul_add_high(fraction.low(), jumps), L::splat(0).mul_add_low(fraction, jumps));
        let rank = rest.shift_right(LIMB_BITS - rank_bits);
        let raised = rest.add(L::splat(SHORTFALL * self.jumps)).shift_right(LIMB_BITS - rank_bits);
        (rank.shift_left(self.jump_bits).or(whole), whole.add(L::splat(1)), rank.sub(raised).negatives())
    }

    /// Sets the marks and jumps for eight of [`Probe::estimate`]. Those whose bits are returned need
    /// [`Probe::exact_mark`].
    #[inline(always)]
    pub fn estimated_marks<L: Lanes>(self, sums: &[L; 8], marks: &mut [u64; 8], jumps: &mut [u64; 8]) -> u32 {
        let (totals, mut unsure) = (L::totals(sums), 0);
        for (&total, at) in totals.iter().zip((0..8).step_by(L::COUNT)) {
            let (mark, jump, mask) = self.cut(total);
            mark.store_words(&mut marks[at..]);
            jump.store_words(&mut jumps[at..]);
            unsure |= u32::from(mask) << at;
        }
        unsure
    }
}

/// The product modulo 2^416.
#[inline(always)]
fn low_product<L: Lanes>(value: &[L; 8], constant: &Limbs) -> [L; 8] {
    let columns = vector_limbs::product(value, &vector_limbs::splat(constant));
    let mut low = vector_limbs::carry(*columns.first_chunk().expect("a product has sixteen columns"));
    low[7] = low[7].low();
    low
}

/// The first 416 bits of c / p, for the element c, the most significant limb first.
///
/// If c R = F p + m, then m is the Montgomery form of c, and F is -m / p modulo R.
#[inline(always)]
fn binary_fraction<L: Lanes>(value: &Fp<L>) -> Factor<L, 1> {
    let mut fraction = low_product(&value.canonical().0.0[0], &MINUS_P_INVERSE);
    fraction.reverse();
    Factor([fraction])
}

pub struct Table {
    pub reach: usize,
    /// t(n) / p, from n = -11 to `reach` + 11 or further.
    fractions: Vec<Factor<u64, 1>>,
    /// Multiplies by g^(2 `reach`).
    pub leap: Leap,
    /// That power itself, for the first leap.
    pub first_leap: Fp12<u64>,
}

impl Table {
    /// The table for jumps up to `jumps`. The short one stays in the second-level cache, but long jumps would cross it
    /// in fewer steps than a leap costs.
    pub fn shared<L: Lanes>(jumps: u64) -> &'static Self {
        // Built on one thread: a worker that waited for others in here could be handed a task that needs the table.
        static TABLES: [OnceLock<Table>; REACHES.len()] = [const { OnceLock::new() }; _];
        let size = usize::from(jumps as usize / 2 * LEAP_STEPS >= 2 * REACHES[0]);
        TABLES[size].get_or_init(|| Self::new::<L>(REACHES[size]))
    }

    /// Each lane works out a segment of the sequence, every term from the twelve before it.
    fn new<L: Lanes>(reach: usize) -> Self {
        let (basis, g) = (PowerBasis::shared::<L>(), generator());
        let recurrence = basis.recurrence::<L>();
        let segment = (reach + 2 * DEGREE).div_ceil(L::COUNT);
        let mut starts = [Fp12::one(); MAX_LANES];
        for (lane, start) in starts.iter_mut().enumerate().take(L::COUNT) {
            *start = power::<L>(g, (lane * segment) as i64 + 1 - DEGREE as i64);
        }
        let (mut powers, g) = (Fp12::<L>::load(&starts), Fp12::repeat(g));
        let mut fractions = vec![Field::zero().0; segment * L::COUNT];
        let mut segments: Vec<_> = fractions.chunks_mut(segment).collect();
        outlined!(L, {
            // Each term is in the ring twice, so that the last twelve are always in a row.
            let mut ring = [Input::new(&Field::zero()); 2 * DEGREE];
            for at in 0..segment {
                let mut term = powers.0[0].part(0);
                if at < DEGREE {
                    powers.mul_assign(&g);
                } else {
                    term = recurrence.apply(&ring[at % DEGREE..], 1).reduce();
                }
                ring[at % DEGREE] = Input::new(&term);
                ring[at % DEGREE + DEGREE] = ring[at % DEGREE];
                binary_fraction(&term).scatter(&mut segments, |segment| &mut segment[at]);
            }
        });
        Self {
            reach,
            fractions,
            leap: basis.leap::<L>(2 * reach as i64),
            first_leap: power::<L>(generator(), 2 * reach as i64),
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { reach: self.reach, fractions: &self.fractions }
    }
}

/// What a step needs of a [`Table`], in a form that stays in registers.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    reach: usize,
    fractions: &'a [Factor<u64, 1>],
}

impl<'a> Rows<'a> {
    /// Finds the `places` of the points at `positions` in the stretches around some of the `middles`.
    #[inline(always)]
    pub fn locate<L: Lanes>(self, middles: &[u64; 8], positions: &[u64; 8], places: &mut Places) {
        for at in (0..8).step_by(L::COUNT) {
            let (middle, zero) = (L::load(&middles[at..]), L::splat(0));
            let distance = L::load(&positions[at..]).sub(L::splat(self.reach as u64));
            let is_behind = distance.negatives();
            let row = L::select(is_behind, zero.sub(distance), distance.add(L::splat(DEGREE as u64 - 1)));
            row.store_words(&mut places.rows[at..]);
            middle.add(middle).add(L::select(is_behind, zero, L::splat(1))).store_words(&mut places.halves[at..]);
        }
    }

    /// One of the points that were located, given the `halves` of all middles.
    #[inline(always)]
    pub fn probe(self, halves: &'a [Vector<u64>], places: &Places, slot: usize) -> Probe<'a> {
        let first = places.rows[slot] as u32 as usize;
        let row = self.fractions[first..first + DEGREE].first_chunk().expect("a row has that many fractions");
        Probe { y: &halves[places.halves[slot] as usize], row }
    }
}

/// For each of eight points, its first row in the table and the half of a [`Middle`] that goes with it.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Places {
    rows: [u64; 8],
    halves: [u64; 8],
}

/// What u of one point is the inner product of.
pub struct Probe<'a> {
    y: &'a Vector<u64>,
    /// Binary fractions, each with its most significant limb first.
    row: &'a [Factor<u64, 1>; DEGREE],
}

impl Probe<'_> {
    /// The estimate of u, in the low 52 bits of the lanes' total.
    #[inline(always)]
    pub fn estimate<L: Lanes>(&self) -> L {
        L::fraction_of_sum(|k| [&self.y[k].0.0[0], &self.row[k].0[0]])
    }

    /// The mark, computed in full. Times -p, a fraction gives its element back.
    #[cold]
    #[inline(never)]
    pub fn exact_mark(&self, marking: Marking) -> u16 {
        let mut constant = Wide::zero();
        for (coordinate, &Factor([mut fraction])) in self.y.iter().zip(self.row) {
            fraction.reverse();
            constant = constant + coordinate.wide(&Factor([low_product(&fraction, &MINUS_P)]));
        }
        marking.mark(binary_fraction(&Field::from_integers(&constant.reduce())).0[0][0])
    }
}
