//! Following trails of [marks](super::marks), many at a time. [`crate::walk`] says what they are for.

use rayon::prelude::*;

use super::generators::generator;
use super::lanes::{Lanes, Packed, outlined};
use super::marks::{Marking, REACH, Table, estimate, exact_mark};
use super::target::{Target, power};
use super::task_size;
use super::tower::Fp12;

/// Walks that are interleaved, so that each one's next row arrives from memory while the others work.
const TEAM: usize = 16;
/// The distance that one y serves.
const STRETCH: usize = 2 * REACH;
/// Positions in a [`Crowd`]'s ring, which must divide [`STRETCH`].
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
    /// The point in the middle of the stretch, conjugated for the first half and plain for the second.
    middle: [Fp12<u64>; 2],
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
    middles: Vec<Fp12<L>>,
    leap: Fp12<L>,
    walkers: Vec<Walker>,
}

impl<L: Lanes> Team<L> {
    fn new(starts: &[Fp12<u64>], to_middle: &Fp12<L>, route: Route) -> Self {
        let (table, jumps) = (Table::shared::<L>(), route.marking.jumps());
        let walker = |start: &_| Walker {
            middle: [*start; 2],
            next: 0,
            own: 0,
            marks: Vec::with_capacity((2 * route.distance / jumps + 4 * jumps) as usize + route.beyond),
            crowd: Crowd { words: [0; 64], occupied: 0, size: 0 },
            merged_at: 0,
        };
        let mut team = Self {
            table,
            route,
            middles: starts.chunks(L::COUNT).map(|starts| Fp12::load(starts).mul(to_middle)).collect(),
            leap: Fp12::repeat(&table.leap),
            walkers: starts.iter().map(walker).collect(),
        };
        team.hand_out_middles();
        team
    }

    fn run(&mut self) {
        let Route { marking, distance, beyond, .. } = self.route;
        for _ in 0..distance / STRETCH as u64 {
            self.advance::<false>(STRETCH);
            self.next_stretch();
        }
        let line = (distance % STRETCH as u64) as usize;
        self.advance::<false>(line);
        for walker in &mut self.walkers {
            (walker.own, walker.next, walker.merged_at) = (walker.next, line, walker.marks.len());
            (line..line + marking.jumps() as usize).for_each(|position| walker.crowd.insert(position));
        }
        loop {
            self.advance::<true>(STRETCH);
            if !self.walkers.iter().any(|walker| walker.is_active::<true>(usize::MAX, beyond)) {
                return;
            }
            self.next_stretch();
        }
    }

    fn next_stretch(&mut self) {
        self.middles.iter_mut().for_each(|middle| middle.mul_assign(&self.leap));
        self.hand_out_middles();
        // A walk that has ended may lie behind.
        for walker in &mut self.walkers {
            (walker.next, walker.own) = (walker.next.saturating_sub(STRETCH), walker.own.saturating_sub(STRETCH));
        }
    }

    fn hand_out_middles(&mut self) {
        outlined!(L, {
            for (middle, walkers) in self.middles.iter().zip(self.walkers.chunks_mut(L::COUNT)) {
                for (k, &coefficient) in middle.0.iter().enumerate() {
                    let conjugated = if k % 2 == 1 { -coefficient } else { coefficient };
                    conjugated.scatter(walkers, |walker| &mut walker.middle[0].0[k]);
                    coefficient.scatter(walkers, |walker| &mut walker.middle[1].0[k]);
                }
            }
        });
    }

    /// Takes every step from a position below `end`.
    fn advance<const CROWD: bool>(&mut self, end: usize) {
        outlined!(L, {
            let (rows, walkers, end) = (&self.table.rows[..], &mut self.walkers[..], end);
            let Route { marking, beyond, .. } = self.route;
            let (mut active, mut count, mut sums) = ([0; TEAM], 0, [L::splat(0); TEAM]);
            for (index, walker) in walkers.iter().enumerate() {
                active[count] = index;
                count += usize::from(walker.is_active::<CROWD>(end, beyond));
            }
            // A step is one long chain of dependencies. Cut in two, many steps fit in the processor at once.
            while count > 0 {
                for (sum, &index) in sums.iter_mut().zip(&active[..count]) {
                    let Walker { middle, next, .. } = &walkers[index];
                    *sum = estimate::<L>(&middle[usize::from(*next >= REACH)], &rows[next.abs_diff(REACH)]);
                }
                for slot in 0..std::mem::take(&mut count) {
                    let walker = &mut walkers[active[slot]];
                    let (mut mark, unsure) = marking.mark(sums[slot].total());
                    if unsure {
                        mark = exact_mark::<L>(&walker.middle[1], walker.next as i64 - REACH as i64, marking);
                    }
                    walker.step::<CROWD>(mark, marking.jump(mark) as usize);
                    for limbs in &rows[walker.next.abs_diff(REACH).min(REACH)] {
                        L::prefetch(&limbs.0[0]);
                    }
                    active[count] = active[slot];
                    count += usize::from(walker.is_active::<CROWD>(end, beyond));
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
    let to_middle = Fp12::repeat(&power::<L>(generator(), route.shift + REACH as i64));
    let summaries = starts.par_chunks(task_size(starts.len(), 8, TEAM)).flat_map_iter(|starts| {
        let mut team = Team::<L>::new(&Vec::from_iter(starts.iter().map(|start| *start.tower())), &to_middle, route);
        team.run();
        team.walkers.into_iter().map(|walker| summarise(&walker.marks))
    });
    summaries.collect()
}
