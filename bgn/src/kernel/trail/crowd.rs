//! Crowds: walkers that set out from points in a row, and merge where their trails meet.
//!
//! A walker that lands where another has been would only retrace its trail, so it is dropped. The order of steps
//! then does not matter, and the walkers of all the team's crowds wait in one queue, which keeps every batch full.

use super::stretch::{BATCH, Batch, Movers, TEAM};
use crate::kernel::lanes::Lanes;

/// A walker's position times [`TEAM`], plus the number of its walk.
type Spot = u32;

/// Meetings are counted after so many turns. Until then a crowd's last walker goes on in vain.
const TURNS_A_COUNT: usize = 8;

/// One crowd for each walk of a team.
pub struct Crowds {
    /// The first spot past a stretch.
    end: Spot,
    /// For every 64 positions and each walk, a bit for those that a walker has landed on. They reach a jump past the
    /// stretch.
    visited: Vec<u64>,
    /// The walkers from `head` to `tail` are waiting. It has room for twice as many as there can be.
    queue: Vec<Spot>,
    head: usize,
    tail: usize,
    /// Those that are past the stretch.
    parked: Vec<Spot>,
    /// The first `uncounted` are where walkers were dropped.
    meetings: [Spot; TURNS_A_COUNT * BATCH],
    uncounted: usize,
    turns: usize,
    /// The size of each crowd, and its furthest meeting.
    sizes: [usize; TEAM],
    furthest: [Spot; TEAM],
    /// A bit for each crowd that has more than one walker.
    apart: u32,
}

impl Crowds {
    /// For each of so many `walks`, a walker at each of `jumps` positions from `first` on.
    pub fn new(walks: usize, first: usize, jumps: usize, length: usize) -> Self {
        let spot = |position: usize, walk: usize| (position * TEAM + walk) as Spot;
        let mut crowds = Self {
            end: spot(length, 0),
            visited: vec![0; ((length + jumps) / 64 + 1) * TEAM],
            queue: vec![0; 2 * (walks * jumps + TURNS_A_COUNT * BATCH)],
            head: 0,
            tail: 0,
            parked: Vec::new(),
            meetings: [0; _],
            uncounted: 0,
            turns: 0,
            sizes: std::array::from_fn(|walk| if walk < walks { jumps } else { 0 }),
            furthest: [spot(first, 0); TEAM],
            apart: if jumps > 1 { (1 << walks) - 1 } else { 0 },
        };
        crowds.land((first..first + jumps).flat_map(|position| (0..walks).map(move |walk| spot(position, walk))));
        crowds
    }

    /// Ends a stretch. Hands `visit` each walk whose crowd has merged, and the first position that its trails share.
    pub fn leap(&mut self, mut visit: impl FnMut(usize, usize)) {
        self.count_meetings();
        for (walk, furthest) in self.furthest.iter_mut().enumerate() {
            if self.sizes[walk] == 1 {
                visit(walk, *furthest as usize / TEAM);
            }
            *furthest = furthest.saturating_sub(self.end);
        }
        self.visited.fill(0);
        (self.head, self.tail) = (0, 0);
        let (parked, end) = (std::mem::take(&mut self.parked), self.end);
        self.land(parked.into_iter().map(|spot| spot - end));
    }

    /// No branch depends on whether trails meet, since no CPU could predict it.
    #[inline(always)]
    fn land(&mut self, spots: impl Iterator<Item = Spot>) {
        let (visited, queue, mut tail, mut uncounted) =
            (&mut *self.visited, &mut *self.queue, self.tail, self.uncounted);
        for spot in spots {
            let (position, walk) = (spot as usize / TEAM, spot as usize % TEAM);
            let word = &mut visited[position / 64 * TEAM + walk];
            let meets = (*word >> (position % 64)) as usize & 1;
            *word |= 1 << (position % 64);
            self.meetings[uncounted % (TURNS_A_COUNT * BATCH)] = spot;
            uncounted += meets;
            let goes_on = (self.apart >> walk) as usize & (meets ^ 1);
            if spot < self.end {
                queue[tail] = spot;
                tail += goes_on;
            } else if goes_on == 1 {
                self.parked.push(spot);
            }
        }
        (self.tail, self.uncounted) = (tail, uncounted);
    }

    fn count_meetings(&mut self) {
        for &spot in &self.meetings[..std::mem::take(&mut self.uncounted)] {
            let walk = spot as usize % TEAM;
            self.sizes[walk] -= 1;
            self.furthest[walk] = self.furthest[walk].max(spot);
            self.apart ^= u32::from(self.sizes[walk] == 1) << walk;
        }
    }
}

impl Movers for Crowds {
    #[inline(always)]
    fn advance<L: Lanes>(&mut self, _: usize, batch: &mut Batch) {
        let landing =
            |slot: usize| ((batch.positions[slot] + batch.jumps[slot]) * TEAM as u64 + batch.walks[slot]) as Spot;
        let spots: [Spot; BATCH] = std::array::from_fn(landing);
        self.land(spots[..batch.slots.trailing_ones() as usize].iter().copied());
        self.turns += 1;
        if self.turns.is_multiple_of(TURNS_A_COUNT) {
            self.count_meetings();
            if self.head > self.queue.len() / 4 {
                self.queue.copy_within(self.head..self.tail, 0);
                (self.head, self.tail) = (0, self.tail - self.head);
            }
        }
        let count = BATCH.min(self.tail - self.head);
        let spots = *self.queue[self.head..].first_chunk::<BATCH>().expect("the queue has room to spare");
        for (slot, spot) in spots.into_iter().enumerate() {
            (batch.walks[slot], batch.positions[slot]) = (u64::from(spot) % TEAM as u64, u64::from(spot) / TEAM as u64);
        }
        self.head += count;
        batch.slots = (1 << count) - 1;
    }
}
