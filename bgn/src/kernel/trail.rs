//! Following trails of [marks](super::marks), many at a time. [`crate::walk`] says what they are for.

mod crowd;
mod stretch;
mod walkers;

use self::crowd::Crowds;
use self::stretch::{Stretch, TEAM};
use self::walkers::Walkers;
use super::generators::generator;
use super::lanes::{Lanes, Packed};
use super::marks::{Marking, Table};
use super::target::{Target, power};
use super::task_size;
use super::tower::Fp12;
use crate::parallel;

/// The longest jump. With longer ones, a mark would keep under two bits for its rank.
pub const MAX_JUMPS: u64 = 4032;

/// What to walk from each start.
#[derive(Clone, Copy)]
pub struct Route {
    pub marking: Marking,
    /// A crowd sets out this far ahead of the start, from as many points in a row as the longest jump. The trail
    /// begins as far behind the start or, if that is no distance, where the crowd has merged.
    pub reach: u64,
    /// From where the crowd has merged, the trail has this many points, at least one.
    pub beyond: usize,
}

/// The marks along one trail.
pub struct Trail {
    /// How far its first point is from the start.
    pub first: i64,
    pub marks: Vec<u16>,
}

/// The trails of `count` walks, which go side by side through the same stretches.
fn follow<L: Lanes>(mut stretch: Stretch<L>, count: usize, route: Route) -> Vec<Trail> {
    let (length, jumps, line) = (stretch.length(), route.marking.jumps() as usize, 2 * route.reach as usize);
    let (mut crowds, mut walkers) =
        (Crowds::new(count, line % length, jumps, length), Walkers::new(count, route, length));
    for origin in (0..).step_by(length) {
        if line < origin + length {
            stretch.pass(&mut crowds);
            crowds.leap(|walk, position| walkers.note_merge(walk, origin, position));
        }
        stretch.pass(&mut walkers);
        walkers.leap();
        if walkers.have_arrived() {
            break;
        }
        stretch.leap();
    }
    walkers.into_trails()
}

/// Walks `route` from each of `starts`, and returns what `summarise` makes of each trail.
pub fn walk<L: Lanes, T: Send>(
    starts: &[impl Target],
    route: Route,
    summarise: &(dyn Fn(&Trail) -> T + Sync),
) -> Vec<T> {
    let table = Table::shared::<L>(route.marking.jumps());
    let to_middle = Fp12::repeat(&power::<L>(generator(), table.reach as i64 - route.reach as i64));
    let summaries = parallel::map(starts.chunks(task_size(starts.len(), 8, TEAM)), |starts| {
        let starts = Vec::from_iter(starts.iter().map(|start| *start.tower()));
        let origins = starts.chunks(L::COUNT).map(|starts| Fp12::<L>::load(starts).mul(&to_middle)).collect();
        let trails = follow(Stretch::new(origins, table, route.marking), starts.len(), route);
        Vec::from_iter(trails.iter().map(summarise))
    });
    summaries.into_iter().flatten().collect()
}
