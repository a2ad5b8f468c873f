//! Transfers with long keys, in both directions at once.
//!
//! Both parties choose and both reply, so any amount of work takes two messages' delay. It travels in waves, of which
//! three are under way at most: that bounds memory, and still keeps the link and the cores busy.

use std::collections::VecDeque;
use std::ops::Range;

use backprop::fixed::Words;
use rayon::prelude::*;

use super::blocks::{Blocks, Permutation, spread};
use super::extension::Run;
use super::party::{CHOICE_BYTES, Party, Role};
use crate::Result;

/// A wave ends once its messages are this long.
const WAVE_BYTES: usize = 2 << 20;

/// One key of each of a bundle's transfers, at any length.
pub struct Keys<'a> {
    hash: &'a Permutation,
    rows: Blocks,
    first: u64,
}

impl Keys<'_> {
    /// So many blocks for each of these transfers.
    pub fn stretched(&self, transfers: Range<usize>, blocks: usize) -> Blocks {
        let first = self.first + transfers.start as u64;
        self.hash.hash(Blocks::new(self.rows[transfers].to_vec()), first, blocks)
    }
}

/// One thread's work: as many transfers that this party chooses as that the other does.
pub trait Bundle: Sync {
    fn transfers(&self) -> usize;

    fn reply_bytes(&self) -> usize;

    fn choice(&self, transfer: usize) -> bool;

    /// Fills in the reply from both keys of the other party's transfers, and returns this party's shares.
    fn reply(&self, keys: [&Keys<'_>; 2], reply: &mut [u8]) -> Words;

    /// This party's shares, from the keys that it chose and the other party's reply.
    fn finish(&self, keys: &Keys<'_>, reply: &[u8]) -> Words;
}

fn choice_bytes(bundle: &impl Bundle) -> usize {
    bundle.transfers() * CHOICE_BYTES
}

fn waves<B: Bundle>(bundles: &[B]) -> Vec<&[B]> {
    let mut bytes = 0;
    let ends_wave = move |bundle: &B| {
        bytes = bytes % WAVE_BYTES + choice_bytes(bundle) + bundle.reply_bytes();
        bytes >= WAVE_BYTES
    };
    bundles.split_inclusive(ends_wave).collect()
}

/// Where each bundle's part of a wave's message lies, and that message's length.
fn parts<B>(wave: &[B], length: fn(&B) -> usize) -> (Vec<Range<usize>>, usize) {
    let mut end = 0;
    let part = |bundle| {
        let start = end;
        end += length(bundle);
        start..end
    };
    (wave.iter().map(part).collect(), end)
}

fn cut<'m>(mut message: &'m mut [u8], parts: &[Range<usize>]) -> Vec<&'m mut [u8]> {
    parts.iter().filter_map(|part| message.split_off_mut(..part.len())).collect()
}

impl Party<'_> {
    /// Runs the bundles, and hands `take` the two sets of shares that each gives this party. The turn stays as it was.
    pub fn exchange<B: Bundle>(&mut self, bundles: &[B], mut take: impl FnMut(&B, &[i64])) -> Result<()> {
        let Self { role, link, chooser, sender, hash, runs, .. } = self;
        let (waves, hash) = (waves(bundles), &**hash);
        let keys = |rows, run: &Run| Keys { hash, rows, first: run.first() };
        let mut take_all = |wave: &[B], shares: Vec<Words>| wave.iter().zip(shares).for_each(|(b, own)| take(b, &own));
        let (mut their_runs, mut chosen) = (VecDeque::new(), VecDeque::new());
        for step in 0..waves.len() + 2 {
            let wave = |behind| step.checked_sub(behind).and_then(|index| waves.get(index).copied());
            if let Some(wave) = wave(0) {
                let mut next_runs = || Vec::from_iter(wave.iter().map(|bundle| runs.next(bundle.transfers())));
                let (first, second) = (next_runs(), next_runs());
                let (own, theirs) = if *role == Role::Cloud { (first, second) } else { (second, first) };
                let (parts, length) = parts(wave, choice_bytes);
                let each = wave.par_iter().zip(own).zip(cut(link.space(length), &parts));
                let choose = |((bundle, run), message): ((&B, Run), &mut [u8])| {
                    keys(chooser.extend(&run, |transfer| spread(bundle.choice(transfer)), message), &run)
                };
                chosen.push_back(each.map(choose).collect::<Vec<_>>());
                their_runs.push_back(theirs);
                link.flush()?;
            }
            if let Some((wave, runs)) = wave(1).and_then(|wave| Some((wave, their_runs.pop_front()?))) {
                let ((asked, asked_bytes), (told, told_bytes)) =
                    (parts(wave, choice_bytes), parts(wave, B::reply_bytes));
                let (choices, replies) = link.read_and_reply(asked_bytes, told_bytes)?;
                let each = wave.par_iter().zip(runs).zip(asked).zip(cut(replies, &told));
                let shares = each.map(|(((bundle, run), asked), reply)| {
                    let [zeros, ones] = sender.both_rows(&run, &choices[asked]);
                    bundle.reply([&keys(zeros, &run), &keys(ones, &run)], reply)
                });
                take_all(wave, shares.collect());
                link.flush()?;
            }
            if let Some((wave, keys)) = wave(2).and_then(|wave| Some((wave, chosen.pop_front()?))) {
                let (told, length) = parts(wave, B::reply_bytes);
                let replies = link.read(length)?;
                let each = wave.par_iter().zip(keys).zip(told);
                take_all(wave, each.map(|((bundle, keys), told)| bundle.finish(&keys, &replies[told])).collect());
            }
        }
        Ok(())
    }
}
