//! One server's end of the connection, and a layer of transfers over it.
//!
//! The parties take turns to choose. The sender's reply then travels with its own next choices, so that each layer
//! costs half a round trip. A large layer travels in waves, so that both parties and both directions work at once.

use std::sync::Arc;

use rayon::prelude::*;
use zeroize::{DefaultIsZeroes, Zeroizing};

use super::base;
use super::blocks::{Blocks, Permutation, spread};
use super::branches::Branches;
use super::extension::{Chooser, Run, Runs, Sender};
use super::stock::Stock;
use crate::Result;
use crate::link::Link;

/// Four bits of the sender's secret to a group: 4 bytes a transfer in place of 16, for 4 AES blocks in place of 2.
const GROUP_BITS: usize = 4;
pub(super) const CHOICE_BYTES: usize = 16 / GROUP_BITS;
/// A thread takes about this many blocks of keys at a time, which stay in its cache.
pub(super) const TASK_BLOCKS: usize = 8192;
/// The tasks whose choices, or replies, make one message.
const WAVE_TASKS: usize = 16;

/// Which server this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Cloud,
    TrustAgent,
}

/// The size of a layer: so many items, and what each of them has.
#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub items: usize,
    pub transfers: usize,
    /// The length of each transfer's keys.
    pub key_blocks: usize,
    pub reply_bytes: usize,
    pub shares: usize,
}

/// One server's end of the connection, with transfers set up in both directions.
pub struct Party<'a> {
    pub role: Role,
    pub link: Link<'a>,
    pub(super) chooser: Arc<Chooser<GROUP_BITS>>,
    pub(super) sender: Arc<Sender<GROUP_BITS>>,
    pub(super) hash: Arc<Permutation>,
    /// Serves both directions, so that no two transfers share a tweak of the hash.
    pub(super) runs: Runs,
    pub(super) stock: Stock,
    pub(super) branches: Branches,
    pub(super) chooses_next: bool,
}

impl<'a> Party<'a> {
    pub fn connect(mut link: Link<'a>, role: Role) -> Result<Self> {
        let new_chooser = |link: &mut Link<'_>| base::send(link).map(|keys| Chooser::connect(link, &keys));
        let (chooser, sender, hash_key);
        if role == Role::Cloud {
            hash_key = rand::random();
            link.write(&u128::to_le_bytes(hash_key));
            (chooser, sender) = (new_chooser(&mut link)?, Sender::connect(&mut link, base::choose)?);
        } else {
            hash_key = u128::from_le_bytes(link.read_array()?);
            (sender, chooser) = (Sender::connect(&mut link, base::choose)?, new_chooser(&mut link)?);
        }
        let (chooser, sender, hash) = (chooser.into(), sender.into(), Permutation::new(hash_key).into());
        let (runs, stock, branches) = Default::default();
        Ok(Self { role, link, chooser, sender, hash, runs, stock, branches, chooses_next: role == Role::TrustAgent })
    }

    /// The sender of a further extension. It starts from this one's transfers, which need no public-key operation.
    pub fn further_sender(&mut self) -> Result<Sender<1>> {
        let (run, chooser, hash) = (self.runs.next(base::COUNT), &self.chooser, &self.hash);
        Sender::connect(&mut self.link, |link, choices| {
            let word = |transfer: usize| spread(choices >> transfer & 1 == 1);
            Ok(hash.hash(chooser.extend(&run, word, link.space(base::COUNT * CHOICE_BYTES)), run.first(), 1))
        })
    }

    /// The chooser of the other party's [`Self::further_sender`].
    pub fn further_chooser(&mut self) -> Result<Chooser<1>> {
        let run = self.runs.next(base::COUNT);
        let rows = self.sender.both_rows(&run, self.link.read(base::COUNT * CHOICE_BYTES)?);
        let [zeros, ones] = rows.map(|rows| self.hash.hash(rows, run.first(), 1));
        let keys = Zeroizing::new(Vec::from_iter(zeros.iter().zip(ones.iter()).map(|(&zero, &one)| [zero, one])));
        Ok(Chooser::connect(&mut self.link, &keys))
    }

    /// Whether this party is the chooser of the next layer.
    pub fn chooses_next(&self) -> bool {
        self.chooses_next
    }

    /// Gives the next choice to the party that spoke last. Both must call it.
    pub fn pass_turn_to(&mut self, role: Role) {
        self.chooses_next = self.role == role;
    }

    /// Runs a layer and returns this party's shares.
    ///
    /// The chooser gives a `choice` for each item and transfer. For each item the sender then runs `reply` on both keys
    /// of its transfers, and the chooser runs `finish` on its chosen keys and that reply. Each fills in its shares.
    pub(super) fn layer<T: DefaultIsZeroes + Send>(
        &mut self,
        layer: Layer,
        choice: impl Fn(usize, usize) -> bool + Sync,
        reply: impl Fn(usize, [&[u128]; 2], &mut [u8], &mut [T]) + Sync,
        finish: impl Fn(usize, &[u128], &[u8], &mut [T]) + Sync,
    ) -> Result<Zeroizing<Vec<T>>> {
        let Layer { items, transfers, key_blocks, reply_bytes, shares } = layer;
        let (blocks, choice_bytes) = (transfers * key_blocks, transfers * CHOICE_BYTES);
        let length = (TASK_BLOCKS / blocks).max(1);
        let task = |first: usize| (first, self.runs.next(length.min(items - first) * transfers));
        let tasks: Vec<(usize, Run)> = (0..items).step_by(length).map(task).collect();
        let mut results = Zeroizing::new(vec![T::default(); items * shares]);
        let waves = tasks.chunks(WAVE_TASKS).zip(results.chunks_mut(WAVE_TASKS * length * shares));
        let items_in = |wave: &[(usize, Run)]| (items - wave[0].0).min(WAVE_TASKS * length);
        let (link, chooser, sender, hash) = (&mut self.link, &self.chooser, &self.sender, &self.hash);

        if self.chooses_next {
            let choose = |((first, run), message): (&(usize, Run), &mut [u8])| {
                let word = |transfer| spread(choice(first + transfer / transfers, transfer % transfers));
                hash.hash(chooser.extend(run, word, message), run.first(), key_blocks)
            };
            let mut keys: Vec<Vec<Blocks>> = Vec::new();
            for wave in tasks.chunks(WAVE_TASKS) {
                let messages = link.space(items_in(wave) * choice_bytes).par_chunks_mut(length * choice_bytes);
                keys.push(wave.par_iter().zip(messages).map(choose).collect());
                link.flush()?;
            }
            for ((wave, results), keys) in waves.zip(keys) {
                let replies = link.read(items_in(wave) * reply_bytes)?.par_chunks(length * reply_bytes);
                let each_task = wave.par_iter().zip(results.par_chunks_mut(length * shares)).zip(keys).zip(replies);
                each_task.for_each(|((((first, _), results), keys), replies)| {
                    let each = keys.chunks(blocks).zip(replies.chunks(reply_bytes)).zip(results.chunks_mut(shares));
                    (*first..).zip(each).for_each(|(item, ((keys, reply), own))| finish(item, keys, reply, own));
                });
            }
        } else {
            for (wave, results) in waves {
                let count = items_in(wave);
                let (choices, replies) = link.read_and_reply(count * choice_bytes, count * reply_bytes)?;
                let both = choices.par_chunks(length * choice_bytes).zip(replies.par_chunks_mut(length * reply_bytes));
                let each_task = wave.par_iter().zip(results.par_chunks_mut(length * shares)).zip(both);
                each_task.for_each(|(((first, run), results), (choices, replies))| {
                    let [zeros, ones] =
                        sender.both_rows(run, choices).map(|rows| hash.hash(rows, run.first(), key_blocks));
                    let keys = zeros.chunks(blocks).zip(ones.chunks(blocks));
                    let each = keys.zip(replies.chunks_mut(reply_bytes)).zip(results.chunks_mut(shares));
                    (*first..).zip(each).for_each(|(item, ((keys, bytes), own))| reply(item, keys.into(), bytes, own));
                });
                if tasks.len() > 1 {
                    link.flush()?;
                }
            }
        }
        self.chooses_next = !self.chooses_next;
        Ok(results)
    }
}
