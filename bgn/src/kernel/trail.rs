//! Following trails of [marks](super::marks), many at a time. [`crate::walk`] says what they are for.

use super::field::Field;
use super::generators::generator;
use super::lanes::{Lanes, Packed, outlined};
use super::marks::{Marking, Middle, Probe, Table};
use super::power_basis::{DEGREE, PowerBasis, Vector};
use super::target::{Target, power};
use super::task_size;
use super::tower::Fp12;
use crate::parallel;

/// Walks that are interleaved, so that each one's row arrives from memory while the others work.
const TEAM: usize = 16;
/// Positions in a [`Crowd`]'s ring. It must divide the stretch that one y serves, which is twice a table's reach.
const RING: usize = 64 * 64;

/// The longest jump that does not wrap around a crowd's ring into the word that it left.
pub const MAX_JUMPS: u64 = RING as u64 - 64;

/// The positions of walkers that are less than a jump apart, as bits in a ring.
struct Crowd {
    words: [u64; 64],
    /// The words that are not zero.
    occupied: u64,
    size: usize,
}

impl Crowd {
    /// Adds a walker, unless there is one already, with which it merges.
    #[inline(always)]
    fn insert(&mut self, position: usize) {
        let (word, bit) = (position % RING / 64, 1 << (position % 64));
        self.size += usize::from(self.words[word] & bit == 0);
        self.words[word] |= bit;
        self.occupied |= 1 << word;
    }

    /// Moves the last walker, which is at `position`, and returns where the last is then.
    #[inline(always)]
    fn move_last(&mut self, position: usize, jump: usize) -> usize {
        let word = position % RING / 64;
        self.words[word] &= self.words[word] - 1;
        self.occupied ^= u64::from(self.words[word] == 0) << word;
        self.size -= 1;
        self.insert(position + jump);
        let word = position / 64 + self.occupied.rotate_right(word as u32).trailing_zeros() as usize;
        64 * word + self.words[word % 64].trailing_zeros() as usize
    }
}

/// The walk from one start. Positions count from the beginning of the present stretch.
struct Walker {
    /// The next position to mark, on any trail.
    next: usize,
    /// The next position on the trail from the start, whose marks are recorded.
    own: usize,
    marks: Vec<u16>,
    crowd: Crowd,
    /// The length of `marks` when the crowd had merged, or so far.
    merged_at: usize,
}

impl Walker {
    #[inline(always)]
    fn step<const CROWD: bool>(&mut self, mark: u16, jump: usize) {
        let length = self.marks.len();
        if CROWD {
            // Arithmetic in place of branches, which could not be predicted.
            let (own, merging) = (usize::from(self.next == self.own), usize::from(self.crowd.size > 1));
            self.own += own * jump;
            self.merged_at += own * merging;
            self.next = self.crowd.move_last(self.next, jump);
            self.marks.push(mark);
            self.marks.truncate(length + own);
        } else {
            self.next += jump;
            self.marks.push(mark);
        }
    }

    /// Whether there is more to walk before `end`.
    #[inline(always)]
    fn is_active<const CROWD: bool>(&self, end: usize, beyond: usize) -> bool {
        (self.next < end) & (!CROWD | (self.marks.len() < self.merged_at + beyond))
    }
}

/// A walker that has steps left in the present stretch.
struct Active<'a> {
    walker: &'a mut Walker,
    middle: &'a Middle,
    /// For its next position.
    probe: Probe<'a>,
}

/// What to walk from each start.
#[derive(Clone, Copy)]
pub struct Route {
    pub marking: Marking,
    /// The trail begins this far from the start.
    pub shift: i64,
    /// At this distance along the trail, a walker sets out from each of as many points as the longest jump.
    pub distance: u64,
    /// Once all have merged, the trail goes on for this many points, at least one.
    pub beyond: usize,
}

/// Walks that go side by side through the same stretches.
struct Team<L> {
    table: &'static Table,
    route: Route,
    /// The points in the middle of the first stretch.
    origins: Vec<Fp12<L>>,
    /// The points in the middle of the present stretch, and of the one before.
    middles: Vec<Vector<L>>,
    earlier: Vec<Vector<L>>,
    /// Each walker's lane of `middles`.
    coordinates: Vec<Middle>,
    walkers: Vec<Walker>,
}

impl<L: Lanes> Team<L> {
    fn new(starts: &[Fp12<u64>], to_middle: &Fp12<L>, table: &'static Table, route: Route) -> Self {
        let jumps = route.marking.jumps();
        let origins: Vec<_> = starts.chunks(L::COUNT).map(|starts| Fp12::load(starts).mul(to_middle)).collect();
        let walker = |_| Walker {
            next: 0,
            own: 0,
            marks: Vec::with_capacity((2 * route.distance / jumps + 4 * jumps) as usize + route.beyond),
            crowd: Crowd { words: [0; 64], occupied: 0, size: 0 },
            merged_at: 0,
        };
        let mut team = Self {
            table,
            route,
            middles: origins.iter().map(|origin| PowerBasis::shared::<L>().coordinates(origin)).collect(),
            earlier: Vec::new(),
            origins,
            coordinates: vec![[[Field::zero(); DEGREE]; 2]; starts.len().next_multiple_of(L::COUNT)],
            walkers: starts.iter().map(walker).collect(),
        };
        team.hand_out_middles();
        team
    }

    fn run(&mut self) {
        let Route { marking, distance, beyond, .. } = self.route;
        let stretch = 2 * self.table.reach;
        for _ in 0..distance / stretch as u64 {
            self.advance::<false>(stretch);
            self.next_stretch();
        }
        let line = (distance % stretch as u64) as usize;
        self.advance::<false>(line);
        for walker in &mut self.walkers {
            (walker.own, walker.next, walker.merged_at) = (walker.next, line, walker.marks.len());
            (line..line + marking.jumps() as usize).for_each(|position| walker.crowd.insert(position));
        }
        loop {
            self.advance::<true>(stretch);
            if !self.walkers.iter().any(|walker| walker.is_active::<true>(usize::MAX, beyond)) {
                return;
            }
            self.next_stretch();
        }
    }

    fn next_stretch(&mut self) {
        if self.earlier.is_empty() {
            let (basis, leap) = (PowerBasis::shared::<L>(), Fp12::repeat(&self.table.first_leap));
            self.earlier = self.origins.iter().map(|origin| basis.coordinates(&origin.mul(&leap))).collect();
        } else {
            self.middles.iter().zip(&mut self.earlier).for_each(|(middle, other)| self.table.leap.apply(middle, other));
        }
        std::mem::swap(&mut self.middles, &mut self.earlier);
        self.hand_out_middles();
        let stretch = 2 * self.table.reach;
        // A walk that has ended may lie behind.
        for walker in &mut self.walkers {
            (walker.next, walker.own) = (walker.next.saturating_sub(stretch), walker.own.saturating_sub(stretch));
        }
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

    /// Takes every step from a position below `end`.
    ///
    /// A step is one long chain of dependencies. Cut in three, many steps fit in the processor at once.
    fn advance<const CROWD: bool>(&mut self, end: usize) {
        outlined!(L, {
            let (table, end, Route { marking, beyond, .. }) = (self.table, end, self.route);
            let mut active = Vec::with_capacity(TEAM);
            for (walker, middle) in self.walkers.iter_mut().zip(&self.coordinates) {
                if walker.is_active::<CROWD>(end, beyond) {
                    active.push(Active { probe: table.probe(middle, walker.next), walker, middle });
                }
            }
            let mut sums = [[L::splat(0); 8]; TEAM / 8];
            let (mut marks, mut jumps) = ([[0; 8]; TEAM / 8], [[0; 8]; TEAM / 8]);
            while !active.is_empty() {
                for (sum, active) in sums.as_flattened_mut().iter_mut().zip(&active) {
                    *sum = active.probe.estimate::<L>();
                }
                for (((sums, marks), jumps), active) in
                    sums.iter().zip(&mut marks).zip(&mut jumps).zip(active.chunks(8))
                {
                    let mut unsure = marking.estimated_marks(sums, marks, jumps) & ((1 << active.len()) - 1);
                    while unsure != 0 {
                        let slot = unsure.trailing_zeros() as usize;
                        let mark = active[slot].probe.exact_mark(marking);
                        (marks[slot], jumps[slot], unsure) = (mark.into(), marking.jump(mark), unsure & (unsure - 1));
                    }
                }
                let mut all_active = true;
                for (slot, Active { walker, middle, probe }) in active.iter_mut().take(TEAM).enumerate() {
                    walker.step::<CROWD>(marks.as_flattened()[slot] as u16, jumps.as_flattened()[slot] as usize);
                    if walker.is_active::<CROWD>(end, beyond) {
                        *probe = table.probe(middle, walker.next);
                        probe.prefetch::<L>();
                    } else {
                        all_active = false;
                    }
                }
                if !all_active {
                    active.retain(|active| active.walker.is_active::<CROWD>(end, beyond));
                }
            }
        });
    }
}

/// Walks `route` from each of `starts`, and returns what `summarise` makes of each trail's marks.
pub fn walk<L: Lanes, T: Send>(
    starts: &[impl Target],
    route: Route,
    summarise: &(dyn Fn(&[u16]) -> T + Sync),
) -> Vec<T> {
    let table = Table::shared::<L>(route.marking.jumps());
    let to_middle = Fp12::repeat(&power::<L>(generator(), route.shift + table.reach as i64));
    let summaries = parallel::map(starts.chunks(task_size(starts.len(), 8, TEAM)), |starts| {
        let mut team =
            Team::<L>::new(&Vec::from_iter(starts.iter().map(|start| *start.tower())), &to_middle, table, route);
        team.run();
        Vec::from_iter(team.walkers.iter().map(|walker| summarise(&walker.marks)))
    });
    summaries.into_iter().flatten().collect()
}
