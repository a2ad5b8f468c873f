//! Transfers made ahead of time, which let both parties choose in one layer.
//!
//! In a stocked transfer the chooser has picked a random bit r, and holds that one of the sender's keys. So the sender
//! may speak first: it sends `amount + key0 - key1`, which gives the two shares of `r * amount`. The chooser then tells
//! `d = choice xor r`, and `choice * amount` is `d * amount + flip(d) * r * amount` (Beaver, 1995).

use backprop::arithmetic::MOST_STOCKED;
use backprop::fixed::Words;
use zeroize::Zeroizing;

use super::blocks::spread;
use super::party::{CHOICE_BYTES, Party, TASK_BLOCKS};
use super::transfers::{Width, flip};
use crate::Result;

/// Each entry is used once, and replaced at once.
#[derive(Default)]
pub(super) struct Stock {
    /// Where this party sends: both keys.
    offered: Zeroizing<Vec<[i64; 2]>>,
    /// Where it chooses: its bit, and that key.
    picked: Zeroizing<Vec<[i64; 2]>>,
}

impl Party<'_> {
    /// [`Self::correlate`] on words. For the first `mutual` items it adds the sum in which the other party chooses.
    pub fn correlate_both_ways(
        &mut self,
        (items, terms): (usize, usize),
        mutual: usize,
        choice: impl Fn(usize, usize) -> bool + Sync,
        amount: impl Fn(usize, usize) -> i64 + Sync,
    ) -> Result<Words> {
        let one_way = |party: &mut Self, items| {
            party.correlate((items, terms), Width::Word, &choice, &amount, |_, share| share as i64)
        };
        let (count, speaks_first) = (mutual * terms, self.chooses_next);
        let add = |mut sums: Words, each: usize, more: &[i64]| {
            for (sum, more) in sums.iter_mut().zip(more.chunks(each)) {
                *sum = more.iter().fold(*sum, |sum, term| sum.wrapping_add(*term));
            }
            sums
        };
        if count > MOST_STOCKED {
            return Ok(add(one_way(self, items)?, 1, &one_way(self, mutual)?));
        }
        if self.stocked(speaks_first).len() < count {
            *self.stocked(speaks_first) = vec![[0; 2]; count].into();
            self.restock(speaks_first, count)?;
        }

        let (sums, shares);
        if speaks_first {
            let amounts = Words::new((0..count).map(|at| amount(at / terms, at % terms)).collect());
            let offers = self.link.space(8 * count).as_chunks_mut().0.iter_mut().zip(amounts.iter());
            for ((bytes, amount), [zero, one]) in offers.zip(self.stock.offered.iter()) {
                *bytes = amount.wrapping_add(*zero).wrapping_sub(*one).to_le_bytes();
            }
            sums = one_way(self, items)?;
            let flips = self.link.read(count.div_ceil(8))?;
            let share = |(at, (&amount, &[zero, _])): (usize, (&i64, &[i64; 2]))| {
                let is_flipped = flips[at / 8] >> (at % 8) & 1 == 1;
                (amount * i64::from(is_flipped)).wrapping_sub(zero.wrapping_mul(flip(is_flipped)))
            };
            shares = Words::new(amounts.iter().zip(self.stock.offered.iter()).enumerate().map(share).collect());
        } else {
            let mut flips = vec![0; count.div_ceil(8)];
            let offers = self.link.read(8 * count)?.as_chunks().0.iter().zip(self.stock.picked.iter());
            let share = |(at, (&offer, &[bit, key])): (usize, (&[u8; 8], &[i64; 2]))| {
                let is_flipped = choice(at / terms, at % terms) ^ (bit == 1);
                flips[at / 8] |= u8::from(is_flipped) << (at % 8);
                key.wrapping_add(i64::from_le_bytes(offer) & -bit).wrapping_mul(flip(is_flipped))
            };
            shares = Words::new(offers.enumerate().map(share).collect());
            sums = one_way(self, items)?;
            self.link.write(&flips);
        }
        self.restock(speaks_first, count)?;
        Ok(add(sums, terms, &shares))
    }

    fn stocked(&mut self, sends: bool) -> &mut Zeroizing<Vec<[i64; 2]>> {
        if sends { &mut self.stock.offered } else { &mut self.stock.picked }
    }

    /// Makes the first `count` transfers of one direction anew.
    fn restock(&mut self, sends: bool, count: usize) -> Result<()> {
        let Self { link, chooser, sender, hash, runs, stock, .. } = self;
        let stocked = if sends { &mut stock.offered } else { &mut stock.picked };
        for entries in stocked[..count].chunks_mut(TASK_BLOCKS) {
            let (run, bytes) = (runs.next(entries.len()), entries.len() * CHOICE_BYTES);
            if sends {
                let [zeros, ones] =
                    sender.both_rows(&run, link.read(bytes)?).map(|rows| hash.hash(rows, run.first(), 1));
                let keys = zeros.iter().zip(ones.iter());
                entries.iter_mut().zip(keys).for_each(|(entry, (&zero, &one))| *entry = [zero as i64, one as i64]);
            } else {
                let random =
                    Zeroizing::new(Vec::<u64>::from_iter((0..entries.len().div_ceil(64)).map(|_| rand::random())));
                let bit = |at: usize| random[at / 64] >> (at % 64) & 1 == 1;
                let keys = hash.hash(chooser.extend(&run, |at| spread(bit(at)), link.space(bytes)), run.first(), 1);
                entries.iter_mut().enumerate().for_each(|(at, entry)| *entry = [bit(at).into(), keys[at] as i64]);
            }
        }
        Ok(())
    }
}
