//! The one walker of each trail, which records the marks that it passes.

use super::stretch::{BATCH, Batch, Movers, TEAM};
use super::{Route, Trail};
use crate::kernel::lanes::{Lanes, Mask};

/// Stands for a position that is not known yet. It stays beyond every real one however many stretches pass.
const FAR: u64 = 1 << 62;

const TURNS_KEPT: usize = 128;

/// One walker for each walk of a team. Positions are signed, and count from the beginning of the stretch.
#[repr(C, align(64))]
pub struct Walkers {
    next: [u64; TEAM],
    /// Where the walk's crowd has merged.
    merged_at: [u64; TEAM],
    /// The points that it has still to mark from there on.
    left: [u64; TEAM],
    /// The marks that are not in the trails yet: for each walk, the first so many as it has `taken` steps. It takes
    /// one in each of its half's `turns` until it stops.
    marks: [[u16; TURNS_KEPT]; TEAM],
    taken: [u64; TEAM],
    turns: [usize; 2],
    /// Of a stretch.
    length: u64,
    trails: Vec<Trail>,
}

impl Walkers {
    pub fn new(walks: usize, route: Route, length: usize) -> Self {
        let jumps = route.marking.jumps() as usize;
        let room = 4 * route.reach as usize / jumps + 4 * jumps + route.beyond;
        let trail = |_| Trail { first: -(route.reach as i64), marks: Vec::with_capacity(room) };
        Self {
            length: length as u64,
            next: [if route.reach > 0 { 0 } else { FAR }; TEAM],
            merged_at: [FAR; TEAM],
            left: std::array::from_fn(|walk| if walk < walks { route.beyond as u64 } else { 0 }),
            marks: [[0; TURNS_KEPT]; TEAM],
            taken: [0; TEAM],
            turns: [0; 2],
            trails: (0..walks).map(trail).collect(),
        }
    }

    /// Notes where a walk's crowd has merged, in the stretch that begins at `origin`. A walker that has not set out
    /// does so from there.
    pub fn note_merge(&mut self, walk: usize, origin: usize, position: usize) {
        let is_far = |position: u64| position as i64 > (FAR / 2) as i64;
        if is_far(self.merged_at[walk]) {
            self.merged_at[walk] = position as u64;
        }
        if is_far(self.next[walk]) {
            (self.next[walk], self.trails[walk].first) = (position as u64, (origin + position) as i64);
        }
    }

    /// Adds this stretch's marks to the trails, and counts positions from the next.
    pub fn leap(&mut self) {
        (0..2).for_each(|half| self.extend_trails(half));
        for position in self.next.iter_mut().chain(&mut self.merged_at) {
            *position = position.wrapping_sub(self.length);
        }
    }

    fn extend_trails(&mut self, half: usize) {
        for (walk, trail) in self.trails.iter_mut().enumerate().skip(half * BATCH).take(BATCH) {
            trail.marks.extend_from_slice(&self.marks[walk][..std::mem::take(&mut self.taken[walk]) as usize]);
        }
        self.turns[half] = 0;
    }

    pub fn have_arrived(&self) -> bool {
        self.left == [0; TEAM]
    }

    pub fn into_trails(self) -> Vec<Trail> {
        self.trails
    }
}

impl Movers for Walkers {
    #[inline(always)]
    fn advance<L: Lanes>(&mut self, half: usize, batch: &mut Batch) {
        let (marked, zero) = (std::mem::take(&mut batch.slots), L::splat(0));
        if self.turns[half] == TURNS_KEPT {
            self.extend_trails(half);
        }
        for (marks, &mark) in self.marks.as_chunks_mut::<BATCH>().0[half].iter_mut().zip(&batch.marks) {
            marks[self.turns[half] % TURNS_KEPT] = mark as u16;
        }
        self.turns[half] += usize::from(marked != 0);
        for slot in (0..BATCH).step_by(L::COUNT) {
            let (walk, moved) = (half * BATCH + slot, (marked >> slot) as Mask & L::ALL);
            let (next, left) = (L::load(&self.next[walk..]), L::load(&self.left[walk..]));
            let is_early = next.sub(L::load(&self.merged_at[walk..])).negatives();
            let left = L::select(moved & !is_early, left.sub(L::splat(1)), left);
            let next = next.add(L::select(moved, L::load(&batch.jumps[slot..]), zero));
            let taken = L::load(&self.taken[walk..]);
            L::select(moved, taken.add(L::splat(1)), taken).store_words(&mut self.taken[walk..]);
            left.store_words(&mut self.left[walk..]);
            next.store_words(&mut self.next[walk..]);
            next.store_words(&mut batch.positions[slot..]);
            batch.slots |= u32::from(next.sub(L::splat(self.length)).negatives() & !left.zeros()) << slot;
        }
    }
}
