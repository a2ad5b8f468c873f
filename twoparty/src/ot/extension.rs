//! Transfer extension: the semi-honest form of SoftSpokenOT (Roy, 2022).
//!
//! The sender has a secret `delta` of 128 bits. For each transfer the chooser picks a word and learns a row `t`, and
//! the sender learns `t ^ (word & delta)`.
//!
//! `delta` is cut into groups of `K` bits. For each group the chooser holds 2^K seeds, and the sender all but the one
//! that its bits name. With `r[x]` the stream of seed x, the chooser takes `u`, the sum of all `r[x]`, and `v[j]`, the
//! sum of those whose x has bit j set. The sender sums those whose x differs from its own in bit j, which gives
//! `v[j] ^ (delta[j] & u)` without the missing seed. That seed masks `u`, so the chooser can send `u ^ word`.
//!
//! A word therefore has 128 / K free bits, repeated K times, and only those are sent. With K = 1 this is the
//! extension of Ishai, Kilian, Nissim and Petrank.

use zeroize::Zeroizing;

use super::blocks::{Blocks, Permutation, transpose};
use crate::Result;
use crate::link::{Link, MAX_BRANCHES, MAX_NESTING, number, put_number};

/// Transfers are made in squares of this many.
const SQUARE: usize = 128;

/// A run of consecutive transfers. Each is a place in the seeds' streams, and is handed out once.
pub struct Run {
    /// A multiple of [`SQUARE`].
    first: u64,
    count: usize,
}

impl Run {
    /// The number of the run's first transfer, which no other transfer from the same [`Runs`] has.
    pub fn first(&self) -> u64 {
        self.first
    }
}

/// Hands out runs. Both parties must ask for the same ones in the same order.
#[derive(Default)]
pub struct Runs(u64);

impl Runs {
    pub fn next(&mut self, count: usize) -> Run {
        let first = self.0;
        self.0 += count.next_multiple_of(SQUARE) as u64;
        Run { first, count }
    }

    /// The runs of the branch in this place, unless it is nested too deep. The highest byte of a transfer's number
    /// tells the branches apart, as the nodes of a tree are numbered level by level.
    pub fn of_branch(&self, place: usize) -> Option<Self> {
        let ways = MAX_BRANCHES as u64;
        let node = (self.0 >> 56) * ways + 1 + place as u64;
        (node <= (1..=MAX_NESTING).map(|level| ways.pow(level)).sum()).then_some(Self(node << 56))
    }
}

/// The seeds of every group.
struct Seeds<const K: usize>(Vec<Permutation>);

impl<const K: usize> Seeds<K> {
    const GROUPS: usize = 128 / K;

    fn new(seeds: &[u128]) -> Self {
        Self(seeds.iter().map(|&seed| Permutation::new(seed)).collect())
    }

    /// The rows of `v`, and if `N` is 2 also of `u`.
    fn rows<const N: usize>(&self, run: &Run) -> [Blocks; N] {
        let squares = run.count.div_ceil(SQUARE);
        let mut rows = [(); N].map(|()| Blocks::new(vec![0; squares * SQUARE]));
        let mut streams = Blocks::new(vec![0; squares << K]);
        for (group, seeds) in self.0.chunks(1 << K).enumerate() {
            for (seed, stream) in seeds.iter().zip(streams.chunks_exact_mut(squares)) {
                seed.stream(u128::from(run.first) / SQUARE as u128, stream);
            }
            // Folding the upper half onto the lower leaves the sums for the next bit down, and in the end the total.
            for bit in (0..K).rev() {
                let (lower, upper) = streams[..squares << (bit + 1)].split_at_mut(squares << bit);
                lower.iter_mut().zip(&*upper).for_each(|(lower, upper)| *lower ^= upper);
                set_column(&mut rows[0], bit * Self::GROUPS + group, total(upper, squares));
            }
            if let Some(totals) = rows.get_mut(1) {
                set_column(totals, group, &streams[..squares]);
            }
        }
        for rows in &mut rows {
            rows.as_chunks_mut().0.iter_mut().for_each(transpose);
            rows.truncate(run.count);
        }
        rows
    }
}

/// Adds streams of `length` blocks onto the first of them.
fn total(streams: &mut [u128], length: usize) -> &[u128] {
    let (first, others) = streams.split_at_mut(length);
    others.chunks_exact(length).for_each(|other| first.iter_mut().zip(other).for_each(|(sum, block)| *sum ^= block));
    first
}

fn set_column(squares: &mut [u128], column: usize, blocks: &[u128]) {
    squares.chunks_exact_mut(SQUARE).zip(blocks).for_each(|(square, block)| square[column] = *block);
}

/// The next level of a tree of seeds: all left children, then all right ones.
fn children(nodes: &[u128]) -> Blocks {
    let mut children = Blocks::new(vec![0; 2 * nodes.len()]);
    for (index, &node) in nodes.iter().enumerate() {
        let mut pair = [0; 2];
        Permutation::new(node).stream(0, &mut pair);
        [children[index], children[nodes.len() + index]] = pair;
    }
    children
}

fn sum(blocks: &[u128]) -> u128 {
    blocks.iter().fold(0, |sum, block| sum ^ block)
}

/// The side that picks words.
pub struct Chooser<const K: usize>(Seeds<K>);

impl<const K: usize> Chooser<K> {
    /// Grows each group's seeds as a tree, and offers the sum of each level's left or right children.
    ///
    /// `keys` are both keys of 128 random transfers, whose chosen ones the sender has.
    pub fn connect(link: &mut Link<'_>, keys: &[[u128; 2]]) -> Self {
        let mut seeds = Blocks::new(Vec::with_capacity(Seeds::<K>::GROUPS << K));
        for group in 0..Seeds::<K>::GROUPS {
            let mut nodes = Blocks::new(vec![rand::random()]);
            for bit in 0..K {
                nodes = children(&nodes);
                for (side, key) in nodes.chunks(1 << bit).zip(keys[bit * Seeds::<K>::GROUPS + group]) {
                    link.write(&(sum(side) ^ key).to_le_bytes());
                }
            }
            seeds.extend(nodes.iter());
        }
        Self(Seeds::new(&seeds))
    }

    /// The rows for a run's words, of which the low 128 / K bits count. The message gets 16 / K bytes for each.
    pub fn extend(&self, run: &Run, word: impl Fn(usize) -> u128, message: &mut [u8]) -> Blocks {
        let [rows, totals] = self.0.rows(run);
        for (index, (total, correction)) in totals.iter().zip(message.chunks_exact_mut(16 / K)).enumerate() {
            put_number(total ^ word(index), correction);
        }
        rows
    }
}

/// The side that holds `delta`.
pub struct Sender<const K: usize> {
    seeds: Seeds<K>,
    delta: Zeroizing<u128>,
}

impl<const K: usize> Sender<K> {
    /// Learns each tree's sums off the path that `delta` names, and from them every seed but the path's end.
    ///
    /// `choose` gets the key that each bit of its argument selects from the chooser's 128 transfers.
    pub fn connect<'a>(
        link: &mut Link<'a>,
        choose: impl FnOnce(&mut Link<'a>, u128) -> Result<Blocks>,
    ) -> Result<Self> {
        let delta = Zeroizing::new(rand::random::<u128>());
        let keys = choose(link, !*delta)?;
        let mut seeds = Blocks::new(Vec::with_capacity(Seeds::<K>::GROUPS << K));
        for group in 0..Seeds::<K>::GROUPS {
            let (mut nodes, mut unknown) = (Blocks::new(vec![0]), 0);
            for bit in 0..K {
                let column = bit * Seeds::<K>::GROUPS + group;
                let on_path = (*delta >> column & 1) as usize;
                let offered = [link.read_array()?, link.read_array()?].map(u128::from_le_bytes);
                nodes = children(&nodes);
                let off_path = &mut nodes[(1 - on_path) << bit..][..1 << bit];
                off_path[unknown] ^= sum(off_path) ^ offered[1 - on_path] ^ keys[column];
                unknown |= on_path << bit;
            }
            // Renumbered so that the unknown seed is number 0, which no sum for a bit includes.
            seeds.extend((0..1 << K).map(|index| nodes[index ^ unknown]));
        }
        Ok(Self { seeds: Seeds::new(&seeds), delta })
    }

    pub fn delta(&self) -> u128 {
        *self.delta
    }

    /// The rows that the chooser has if its bits are all 0, and if they are all 1.
    pub fn both_rows(&self, run: &Run, message: &[u8]) -> [Blocks; 2] {
        let zeros = self.extend(run, message);
        let ones = Blocks::new(zeros.iter().map(|row| row ^ *self.delta).collect());
        [zeros, ones]
    }

    /// The rows for the words in the chooser's message.
    pub fn extend(&self, run: &Run, message: &[u8]) -> Blocks {
        let [mut rows] = self.seeds.rows(run);
        for (row, correction) in rows.iter_mut().zip(message.chunks_exact(16 / K).map(number)) {
            *row ^= (0..K).fold(0, |repeated, bit| repeated | correction << (bit * Seeds::<K>::GROUPS)) & *self.delta;
        }
        rows
    }
}
