//! The two kinds of transfer that every operation on shares is made of.

use zeroize::{DefaultIsZeroes, Zeroizing};

use super::blocks::{WITH_BIT, spread};
use super::party::{Layer, Party};
use crate::Result;
use crate::link::{number, put_number};

/// Exclusive-or shares of bits.
pub type Bits = Zeroizing<Vec<bool>>;

/// `a xor b` is `a + b * flip(a)`.
pub fn flip(bit: bool) -> i64 {
    1 - 2 * i64::from(bit)
}

/// How large the shares of a correlated transfer are, and the bytes sent for one.
#[derive(Clone, Copy)]
pub enum Width {
    /// They add up modulo 2^64.
    Word = 8,
    /// They add up as integers. A mask of 64 bits hides the amount, which must be 1 or -1.
    Integer = 9,
}

/// The size of a layer of tables.
#[derive(Clone, Copy)]
pub struct Tables {
    pub count: usize,
    pub index_bits: usize,
    pub planes: usize,
}

impl Tables {
    /// The blocks in one table.
    pub fn blocks(self) -> usize {
        (self.planes << self.index_bits).div_ceil(128)
    }
}

impl Party<'_> {
    /// For each item, additive shares of the sum over its `terms` of the chooser's `choice` times the sender's `amount`.
    /// Each party retains what `adjust` makes of its share.
    pub fn correlate<T: DefaultIsZeroes + Send>(
        &mut self,
        (items, terms): (usize, usize),
        width: Width,
        choice: impl Fn(usize, usize) -> bool + Sync,
        amount: impl Fn(usize, usize) -> i64 + Sync,
        adjust: impl Fn(usize, i128) -> T + Sync,
    ) -> Result<Zeroizing<Vec<T>>> {
        let (mask, unused) = (|key: u128| i128::from(key as u64), 128 - 8 * width as usize);
        let reply = |item, [zeros, ones]: [&[u128]; 2], reply: &mut [u8], share: &mut [T]| {
            for (term, bytes) in reply.chunks_exact_mut(width as usize).enumerate() {
                put_number(
                    ((mask(zeros[term]) + i128::from(amount(item, term))) as u128).wrapping_sub(ones[term]),
                    bytes,
                );
            }
            share[0] = adjust(item, zeros.iter().map(|&zero| -mask(zero)).sum());
        };
        let finish = |item, keys: &[u128], reply: &[u8], share: &mut [T]| {
            let terms = keys.iter().zip(reply.chunks_exact(width as usize)).enumerate().map(|(term, (&key, bytes))| {
                let corrected = (key.wrapping_add(number(bytes)) << unused) as i128 >> unused;
                [mask(key), corrected][usize::from(choice(item, term))]
            });
            share[0] = adjust(item, terms.sum());
        };
        let layer = Layer { items, transfers: terms, key_blocks: 1, reply_bytes: terms * width as usize, shares: 1 };
        self.layer(layer, &choice, reply, finish)
    }

    /// Shares of one entry of each of the sender's tables, picked by the chooser's `index` (Naor and Pinkas, 1999).
    ///
    /// A table is `planes` strings of `2^index_bits` bits, and `plane(table, plane, block)` gives 128 bits of one. Each
    /// bit is masked by one key for each bit of its position, so the chooser can unmask its own position alone.
    pub fn choose(
        &mut self,
        shape: Tables,
        index: impl Fn(usize) -> usize + Sync,
        plane: impl Fn(usize, usize, usize) -> u128 + Sync,
    ) -> Result<Bits> {
        let (Tables { count, index_bits, planes }, key_blocks) = (shape, shape.blocks());
        let in_plane = u128::MAX >> 128usize.saturating_sub(1 << index_bits);
        let reply = |table, [zeros, ones]: [&[u128]; 2], reply: &mut [u8], shares: &mut [bool]| {
            for shares in shares.chunks_mut(32) {
                let random: u32 = rand::random();
                shares.iter_mut().enumerate().for_each(|(bit, share)| *share = random >> bit & 1 == 1);
            }
            for (block, bytes) in reply.chunks_mut(16).enumerate() {
                let planes_here =
                    (128 * block) >> index_bits..planes.min((128 * block + 128).div_ceil(1 << index_bits));
                let entries = planes_here.fold(0, |entries, which| {
                    let start = which << index_bits;
                    let bits = plane(table, which, block - start / 128) ^ spread(shares[which]);
                    entries | (bits & in_plane) << (start % 128)
                });
                let masked = (0..index_bits).fold(entries, |masked, bit| {
                    let set =
                        WITH_BIT.get(bit).copied().unwrap_or_else(|| spread(block >> (bit - WITH_BIT.len()) & 1 == 1));
                    masked ^ (zeros[bit * key_blocks + block] & !set) ^ (ones[bit * key_blocks + block] & set)
                });
                put_number(masked, bytes);
            }
        };
        let finish = |table, keys: &[u128], reply: &[u8], shares: &mut [bool]| {
            for (share, position) in shares.iter_mut().zip((index(table)..).step_by(1 << index_bits)) {
                let pad = keys[position / 128..].iter().step_by(key_blocks).fold(0, |pad, key| pad ^ key);
                *share = (pad >> (position % 128)) as u8 & 1 != reply[position / 8] >> (position % 8) & 1;
            }
        };
        let reply_bytes = (planes << index_bits).div_ceil(8);
        let layer = Layer { items: count, transfers: index_bits, key_blocks, reply_bytes, shares: planes };
        self.layer(layer, |table, bit| index(table) >> bit & 1 == 1, reply, finish)
    }
}
