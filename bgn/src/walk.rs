//! Turning two elements of GT that differ by a small z into two integers that add up to z, without learning z.
//!
//! The evaluator holds an entry `A = T + [z]` and the key holder its pad `T`, with |z| at most a public bound Z.
//! Every element has a pseudorandom *mark*, and a walker jumps ahead from it by 1 to J, as the mark says. Two trails
//! that meet stay together.
//!
//! No trail can jump over J points in a row. So the key holder starts a walker from each of the J points from `T` on,
//! and moves them until all have merged into one. Every trail that comes from behind `T` passes through the point
//! where that happens. Of the W points from there, its *anchor* is the one with the smallest mark.
//!
//! The evaluator follows one such trail, from `A - [Z]`. At `A + [Z]`, the furthest that `T` can be, it starts J walkers
//! too. Walkers that set out earlier have merged by the time these have, so it goes W points further and stops. Its
//! *candidates* are the points with the smallest mark in any run of W. The anchor is always one of them, and the two
//! distances to it give z. A point is named by the nine marks that follow it: over 117 bits.
//!
//! # The parameters
//!
//! **J.** Say that the last walker always moves next. With k left, the others are all within its reach, so it lands
//! on one with probability (k - 1)/J. Merging therefore takes J (1 + 1/2 + ... + 1/(J - 1)) steps, about 6 J, on each
//! side, and crossing the bound takes 4Z/J. With J = sqrt(Z)/2, an opening takes about 15 sqrt(Z) steps in all.
//! Walking a fixed distance instead, long enough for two trails to meet with probability 1 - 2^-60, takes 26 sqrt(Z).
//! Stopping at a few walkers and offering an anchor for each saves a tenth at four, but each anchor needs a window and
//! a table of its own.
//!
//! **W** is 4 J within 128 to 512, and at least J. About 2 in W of the evaluator's steps bring a new candidate, so there are at most
//! about 35 until J reaches its limit, at Z = 2^26.
//!
//! For Z up to 32, listing all 2Z + 1 points is cheaper. That is the case J = W = 1.
//!
//! # The size of the table
//!
//! The protocol on top hides the N candidates in a table of M words by solving N random linear equations over GF(2),
//! which are dependent with probability below 2^(N - M). That is the only way for an opening to fail. The key holder
//! could compute N for each z, so M must depend on Z alone, and be such that E\[2^(N - M)\] is at most 2^-60.
//!
//! Among m points, the one with the smallest mark is a candidate if m is at least W, and no other candidate's window
//! crosses it. So F(m) = E\[2^N\] is 1 below W, and from there on 2/m times the sum of F(a) F(b) over a + b = m - 1.
//! That comes to log2 F(m) < 2.25 m / W.
//!
//! The trail has about n = 4Z/(J + 1) points before the merging, s during it, and W after. While k walkers are left it
//! gains a number that is close to exponential with mean J/(k (k - 1)). As W is at least J, E\[2^(2.25 s / W)\] is at
//! most the product over k of 1/(1 - 1.56/(k (k - 1))), which is under 2^4. So M = 67 + 2.3 n / W is enough, and what
//! is to spare covers ties between marks and the spread of n. Tests check the recurrence, the tail of s and real walks.
//!
//! # What shows
//!
//! Privacy does not depend on marks behaving randomly. But the time that walkers take to merge depends on where they
//! are, by about 1.3 J steps of 10 ns, and each side could compute the other's time for each z. Open whole tiles at
//! once, so that only sums of such times show.

use std::fmt;

use crate::error::Error;
use crate::gt::Gt;
use crate::kernel::dispatch;
use crate::kernel::marks::{MARK_BITS, Marking};
use crate::kernel::trail::{self, MAX_JUMPS, Route, Trail};

/// Up to this bound every point is listed.
const LISTED_BOUND: u64 = 32;
/// A window of four times J has a quarter of the candidates. Past these lengths its steps cost more than they do.
const WINDOWS: (u64, u64) = (128, 512);
/// The marks that name a point.
const KEY_MARKS: usize = 9;

/// A point on a trail. It is a share of the plaintext, so its debug output shows nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Landmark {
    /// Names the point. Exactly one of an entry's candidates has the key of its pad's anchor.
    pub key: u128,
    /// The offsets of that candidate and of the anchor add up to the plaintext.
    pub offset: i64,
}

impl fmt::Debug for Landmark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Landmark(..)")
    }
}

/// The walks for plaintexts within a bound. See the [module's documentation](self).
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    bound: u64,
    jumps: u64,
    window: usize,
}

impl Walk {
    /// The largest bound.
    pub const MAX_BOUND: u64 = 1 << 28;

    /// The walks for plaintexts from `-bound` to `bound`. A plaintext beyond that may match no candidate.
    pub fn new(bound: u64) -> Result<Self, Error> {
        if !(1..=Self::MAX_BOUND).contains(&bound) {
            return Err(Error::Bound { bound, most: Self::MAX_BOUND });
        }
        if bound <= LISTED_BOUND {
            return Ok(Self { bound, jumps: 1, window: 1 });
        }
        let jumps = (bound.isqrt() / 2).min(MAX_JUMPS);
        Ok(Self { bound, jumps, window: (4 * jumps).clamp(WINDOWS.0, WINDOWS.1).max(jumps) as usize })
    }

    /// The key holder's landmark for each pad.
    pub fn anchors(&self, pads: &[Gt]) -> Vec<Landmark> {
        self.trails(pads, 0, 1).into_iter().flatten().collect()
    }

    /// The evaluator's landmarks for each entry.
    pub fn candidates(&self, entries: &[Gt]) -> Vec<Vec<Landmark>> {
        self.trails(entries, self.bound, -1)
    }

    /// M, the words in a table that hides an entry's candidates and their number.
    pub fn table_words(&self) -> usize {
        if self.window == 1 {
            return 2 * self.bound as usize + 1 + 60;
        }
        67 + (23 * self.crossing_steps() as usize).div_ceil(10 * self.window)
    }

    fn crossing_steps(&self) -> u64 {
        (4 * self.bound).div_ceil(self.jumps + 1)
    }

    /// The landmarks of each start's trail, with `sign` times their distance from it as the offset.
    fn trails(&self, starts: &[Gt], reach: u64, sign: i64) -> Vec<Vec<Landmark>> {
        let route = Route { marking: Marking::new(self.jumps), reach, beyond: self.window + KEY_MARKS };
        dispatch!(L => trail::walk::<L, Vec<Landmark>>(starts, route, &|trail| self.landmarks(trail, sign)))
    }

    /// The minimum of every window of a trail.
    fn landmarks(&self, Trail { first, marks }: &Trail, sign: i64) -> Vec<Landmark> {
        let (marking, mut reached, mut distance) = (Marking::new(self.jumps), 0, *first);
        let landmark = |index: usize| {
            distance += marking.distance(&marks[std::mem::replace(&mut reached, index)..index]) as i64;
            let key = marks[index + 1..][..KEY_MARKS].iter().fold(0, |key, &mark| key << MARK_BITS | u128::from(mark));
            Landmark { key, offset: sign * distance }
        };
        window_minima(&marks[..marks.len() - KEY_MARKS], self.window).map(landmark).collect()
    }
}

/// The positions that hold the first minimum of some run of `window` marks, in ascending order.
fn window_minima(marks: &[u16], window: usize) -> impl Iterator<Item = usize> {
    let first_minimum = move |start: usize| {
        let run = marks.get(start..start + window)?;
        let least = run.iter().copied().min()?;
        Some(start + first_below(run, least + 1)?)
    };
    // A mark stays the minimum until a smaller mark enters the window, or else until it leaves the window itself.
    std::iter::successors(first_minimum(0), move |&at| {
        let smaller = first_below(&marks[at..marks.len().min(at + window)], marks[at]);
        smaller.map(|ahead| at + ahead).or_else(|| first_minimum(at + 1))
    })
}

/// Whole blocks are tested first, which the compiler does many marks at a time.
fn first_below(marks: &[u16], limit: u16) -> Option<usize> {
    const BLOCK: usize = 32;
    let is_clear = |block: &&[u16; BLOCK]| block.iter().fold(true, |clear, &mark| clear & (mark >= limit));
    let skipped = BLOCK * marks.as_chunks().0.iter().take_while(is_clear).count();
    Some(skipped + marks[skipped..].iter().position(|&mark| mark < limit)?)
}

#[cfg(test)]
mod tests;
