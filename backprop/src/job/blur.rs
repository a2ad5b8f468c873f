//! What hides the exact size of a noisy join from members.
//!
//! A member chooses its own IDs, so the size would tell it whether another owner holds one of them. It could read the
//! size from any setting that follows from it, and from how far its own rows have moved among the batches. So the
//! settings follow a noisy size, and each part's size is drawn at random. One person more then looks like one more
//! draw, and the job is otherwise the same. Empty rows make the work, and so the time, follow the noisy size too.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::edges::Edges;
use crate::fixed::seeded::{Purpose, Stream};
use crate::limits::MAX_ROWS;
use crate::privacy::{NoiseSeed, rho_of};

/// More noise on the size would hide no more, since the largest batches vary by only so much.
const MOST_SIGMA: f64 = 16.0;
/// The work is for so many sigma more than the noisy size. That is short of the true size less often than delta.
const PADDING_SIGMAS: u64 = 5;

/// In rows. Its noise costs a 50th of the job's rho, or 0.002 if that is more.
fn sigma(epsilon: f64, rows_per_person: u16) -> u64 {
    libm::ceil(5.0 / libm::sqrt(rho_of(epsilon))).clamp(1.0, MOST_SIGMA) as u64 * u64::from(rows_per_person.max(1))
}

/// The empty rows that a job with this noise has on average.
pub(crate) fn usual_padding(epsilon: f64, rows_per_person: u16) -> usize {
    (PADDING_SIGMAS * sigma(epsilon, rows_per_person)) as usize
}

/// Both servers know it, and no member does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blur {
    /// What is added to the number of rows.
    noise: i32,
    /// The empty rows that are computed on beside the real ones.
    pub padding: usize,
    /// For the parts' sizes, and for the dither, by which a member could otherwise find each of its rows' positions.
    pub seed: u64,
}

impl Blur {
    pub fn draw(epsilon: f64, rows_per_person: u16, seed: &NoiseSeed) -> Self {
        let noise = seed.gaussian("size of the join", 0, sigma(epsilon, rows_per_person), 1)[0] as i32;
        let padding = usual_padding(epsilon, rows_per_person).saturating_add_signed(noise as isize).min(MAX_ROWS);
        Self { noise, padding, seed: seed.word("blur") }
    }

    /// The size that the job's settings follow.
    pub fn size(self, rows: usize) -> usize {
        rows.saturating_add_signed(self.noise as isize).min(MAX_ROWS)
    }

    /// Cuts the rows at `positions` into as many parts as `wanted`, and counts from the first. Each person adds to the
    /// number of persons in one part, with a chance in proportion to its wanted size.
    pub fn cut(
        self,
        purpose: Purpose,
        wanted: &Edges,
        positions: Range<usize>,
        continues_person: impl Fn(usize) -> bool,
    ) -> Edges {
        if wanted.end() == 0 {
            return wanted.clone();
        }
        let firsts = positions.clone().filter(|&position| !continues_person(position));
        let firsts = Vec::from_iter(firsts.chain([positions.end]).map(|position| position - positions.start));
        let persons = Edges::of_sizes(self.deal(purpose, wanted, firsts.len() - 1).into_iter());
        Edges(persons.0.into_iter().map(|person| firsts[person]).collect())
    }

    /// How many of `count` things fall in each part, by chances in proportion to the wanted sizes.
    pub fn deal(self, purpose: Purpose, wanted: &Edges, count: usize) -> Vec<usize> {
        let (stream, mut dealt) = (Stream::new(self.seed, purpose, 0), vec![0; wanted.parts()]);
        (0..count).for_each(|index| dealt[wanted.part_of(stream.below(index, wanted.end() as u64) as usize)] += 1);
        dealt
    }
}
