//! Opening encrypted values into shares, without either server decrypting.
//!
//! The cloud holds `T + [z]`, the trust agent the pad `T`. Both walk from their points until the trails have merged.
//! The trust agent settles on one landmark, the cloud lists all that it could have been, and one oblivious query
//! turns the two distances to that landmark into shares of z.

use backprop::fixed::Words;
use bgn::{Gt, Walk};
use rayon::prelude::*;

use crate::link::Link;
use crate::oprf::{Programmer, Querier, Queries, Table};
use crate::work::{Executor, Wave};
use crate::{Error, Result};

/// Entries are opened this many at a time, which bounds the memory that their landmarks take.
const WAVE: usize = 2048;

/// How some entries are opened. Both servers must make the same calls, with the same numbers of entries.
#[derive(Clone, Copy)]
pub struct Opening {
    bound: u64,
    walk: Walk,
    table: Table,
}

/// The trust agent's part of an opening that waits for the cloud's tables.
pub struct Pending(Vec<(Queries, Words)>);

impl Opening {
    /// For values of at most `bound` in size, into shares modulo at least `2^ring_bits`.
    pub fn new(bound: u64, ring_bits: u32) -> Result<Self> {
        let bound = bound.max(1);
        let walk = Walk::new(bound)?;
        let load = walk.table_words() - Table::SPARE_WORDS;
        Ok(Self { table: Table { load, word_bytes: ring_bits.div_ceil(8) as usize }, bound, walk })
    }

    /// The cloud's shares of each run of entries, which are fresh random words. Workers walk ahead meanwhile.
    pub fn answer_all(
        link: &mut Link<'_>,
        oprf: &mut Programmer,
        executor: &mut Executor,
        openings: &[(Self, &[Gt])],
    ) -> Result<Vec<Words>> {
        let waves: Vec<Wave<'_>> = (openings.iter())
            .flat_map(|(opening, entries)| entries.chunks(WAVE).map(|entries| Wave { bound: opening.bound, entries }))
            .collect();
        let mut walked = executor.run(&waves);
        let answer = |(opening, entries): &(Self, &[Gt])| {
            let mut shares = Words::new(vec![0; entries.len()]);
            rand::fill(&mut shares[..]);
            for shares in shares.chunks(WAVE) {
                link.flush()?;
                let candidates = walked.next().transpose()?.filter(|lists| lists.len() == shares.len());
                let candidates = candidates.ok_or(Error::Malformed("answer from a worker"))?;
                oprf.program(link, opening.table, shares.len(), |entry| {
                    candidates[entry].iter().map(move |mark| (mark.key, mark.offset.wrapping_sub(shares[entry]) as u64))
                })?;
            }
            Ok(shares)
        };
        openings.iter().map(answer).collect()
    }

    /// Sends the trust agent's queries. It can go on to other entries before it needs the answers.
    pub fn ask(&self, link: &mut Link<'_>, oprf: &mut Querier, pads: &[Gt]) -> Result<Pending> {
        let wave = |pads| {
            let anchors = self.walk.anchors(pads);
            let queries = oprf.ask(link, self.table, anchors.par_iter().map(|anchor| anchor.key))?;
            Ok((queries, Words::new(anchors.iter().map(|anchor| anchor.offset).collect())))
        };
        pads.chunks(WAVE).map(wave).collect::<Result<_>>().map(Pending)
    }
}

impl Pending {
    /// The trust agent's shares.
    pub fn shares(self, link: &mut Link<'_>) -> Result<Words> {
        let mut shares = Words::new(Vec::with_capacity(self.0.iter().map(|(_, offsets)| offsets.len()).sum()));
        for (queries, offsets) in self.0 {
            let answers = queries.answers(link)?;
            shares
                .extend(answers.iter().zip(offsets.iter()).map(|(&answer, offset)| offset.wrapping_add(answer as i64)));
        }
        Ok(shares)
    }
}
