//! The stretch of positions that a team's walks are in, and their steps through it.

use crate::kernel::field::Field;
use crate::kernel::lanes::{Lanes, Packed, outlined};
use crate::kernel::limbs::each_limb;
use crate::kernel::marks::{Marking, Middle, Places, Table};
use crate::kernel::power_basis::{DEGREE, PowerBasis, Vector};
use crate::kernel::tower::Fp12;

/// Points that are marked together.
pub const BATCH: usize = 8;
/// Walks that go side by side: enough to fill two batches.
pub const TEAM: usize = 2 * BATCH;

/// Points in a stretch, and then their marks.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Batch {
    /// The walk that each belongs to.
    pub walks: [u64; BATCH],
    /// From the beginning of the stretch.
    pub positions: [u64; BATCH],
    pub marks: [u64; BATCH],
    pub jumps: [u64; BATCH],
    /// A bit for each slot that holds a point.
    pub slots: u32,
}

/// Things that move as the marks say.
pub trait Movers {
    /// Takes the marks of one of the two batches, and fills it with points whose marks are needed next. At first it
    /// is empty, and its walks are one half of the team.
    fn advance<L: Lanes>(&mut self, half: usize, batch: &mut Batch);
}

pub struct Stretch<L> {
    table: &'static Table,
    marking: Marking,
    /// The points in the middle of the first stretch.
    origins: Vec<Fp12<L>>,
    /// The points in the middle of the present stretch, and of the one before.
    middles: Vec<Vector<L>>,
    earlier: Vec<Vector<L>>,
    /// Each walk's lane of `middles`.
    coordinates: Box<[Middle; TEAM]>,
}

impl<L: Lanes> Stretch<L> {
    /// The first stretch of walks that have `origins` in its middle.
    pub fn new(origins: Vec<Fp12<L>>, table: &'static Table, marking: Marking) -> Self {
        let middles = origins.iter().map(|origin| PowerBasis::shared::<L>().coordinates(origin)).collect();
        let coordinates = Box::new([[[Field::zero(); DEGREE]; 2]; TEAM]);
        let mut stretch = Self { table, marking, origins, middles, earlier: Vec::new(), coordinates };
        stretch.hand_out_middles();
        stretch
    }

    pub fn length(&self) -> usize {
        2 * self.table.reach
    }

    /// Becomes the next stretch.
    pub fn leap(&mut self) {
        if self.earlier.is_empty() {
            let (basis, leap) = (PowerBasis::shared::<L>(), Fp12::repeat(&self.table.first_leap));
            self.earlier = self.origins.iter().map(|origin| basis.coordinates(&origin.mul(&leap))).collect();
        } else {
            self.middles.iter().zip(&mut self.earlier).for_each(|(middle, other)| self.table.leap.apply(middle, other));
        }
        std::mem::swap(&mut self.middles, &mut self.earlier);
        self.hand_out_middles();
    }

    fn hand_out_middles(&mut self) {
        outlined!(L, {
            for (middle, lanes) in self.middles.iter().zip(self.coordinates.chunks_exact_mut(L::COUNT)) {
                for (k, coordinate) in middle.iter().enumerate() {
                    L::scatter(&coordinate.0.0[0], |lane, limbs| {
                        (lanes[lane][0][DEGREE - 1 - k].0.0[0], lanes[lane][1][k].0.0[0]) = (limbs, limbs);
                    });
                }
            }
        });
    }

    /// Marks points until `movers` need no more in this stretch.
    ///
    /// A step is one long chain of dependencies. So two batches take turns, and one is refilled during the other's.
    pub fn pass(&self, movers: &mut impl Movers) {
        outlined!(L, {
            let (marking, rows) = (self.marking, self.table.rows());
            let halves = self.coordinates.as_flattened();
            let walks = |half: usize| std::array::from_fn(|slot| (half * BATCH + slot) as u64);
            let mut batches = [0, 1].map(|half| Batch { walks: walks(half), ..Batch::default() });
            let (mut places, mut sums) = ([Places::default(); 2], [L::splat(0); BATCH]);
            let mut empty_turns = 0;
            for own in (0..2).cycle() {
                let (other, slots) = (1 - own, batches[own].slots);
                each_limb!(slot => {
                    if slots >> slot & 1 == 1 {
                        sums[slot] = rows.probe(halves, &places[own], slot).estimate::<L>();
                    }
                    if slot == REFILL_AFTER {
                        movers.advance::<L>(other, &mut batches[other]);
                        rows.locate::<L>(&batches[other].walks, &batches[other].positions, &mut places[other]);
                    }
                });
                let Batch { marks, jumps, .. } = &mut batches[own];
                let mut unsure = marking.estimated_marks(&sums, marks, jumps) & slots;
                while unsure != 0 {
                    let slot = unsure.trailing_zeros() as usize;
                    let mark = rows.probe(halves, &places[own], slot).exact_mark(marking);
                    (marks[slot], jumps[slot], unsure) = (mark.into(), marking.jump(mark), unsure & (unsure - 1));
                }
                empty_turns = if slots == 0 { empty_turns + 1 } else { 0 };
                if empty_turns > 2 {
                    return;
                }
            }
        });
    }
}

/// By this slot of a turn, the marks of the turn before are ready.
const REFILL_AFTER: usize = 4;
