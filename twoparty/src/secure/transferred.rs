//! Matrix products from correlated transfers: Gilboa's multiplication, with a whole vector for each choice.
//!
//! Call the operand that chooses C and the other A, turned so that the product is `C A`. As in [`crate::shares`], an
//! entry of C is `min + low + low' + worth (top xor top')`. Each party multiplies its own share of A by what it knows
//! of that. For each bit of the other party's `low'` and `top'`, one transfer carries a row of that share. A bit
//! that is worth 2^i needs i bits fewer of each value.

use std::ops::Range;

use backprop::arithmetic::Transfers;
use backprop::fixed::{Matrix, Words};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::fields::Fields;
use crate::Result;
use crate::link::{number, put_number};
use crate::ot::party::Party;
use crate::ot::vectors::{Bundle, Keys};

/// A bundle has about this many blocks of keys, or else this many transfers.
const BUNDLE_BLOCKS: usize = 1 << 15;
const BUNDLE_TRANSFERS: usize = 1 << 12;
/// Keys are made about this many blocks at a time, which stay in the first-level cache.
const KEY_BLOCKS: usize = 512;

/// One bit of the entries of C, with the rows that it chooses among.
struct Digit {
    bit: u32,
    fields: Fields,
    /// The rows, as they are sent where this party's own bit is 0.
    rows: Zeroizing<Vec<u128>>,
    /// Where it is 1. Only the top bit's differ.
    rows_if_set: Option<Zeroizing<Vec<u128>>>,
}

/// This party's shares of one product's operands.
struct Operands {
    way: Transfers,
    /// Those of C, less its least value.
    choosing: Words,
    carried: Matrix,
    digits: Vec<Digit>,
}

impl Operands {
    fn new(party: &Party<'_>, left: &Matrix, right: &Matrix, way: Transfers) -> Self {
        let (choosing, carried) =
            if way.left_chooses { (left.clone(), right.clone()) } else { (right.transposed(), left.transposed()) };
        let min = party.constant(way.choosing.min);
        let digit = |(bit, width): (usize, u32)| {
            let (bit, fields) = (bit as u32, Fields::new(way.length, width));
            let rows = |factor| {
                let mut blocks = Zeroizing::new(Vec::with_capacity(carried.rows() * fields.blocks));
                carried.words().chunks(way.length).for_each(|row| blocks.extend(fields.pack(row, factor)));
                blocks
            };
            let is_top = bit == way.top_bit();
            let sign = if is_top { top_worth(way).signum() } else { 1 };
            Digit { bit, fields, rows: rows(sign), rows_if_set: is_top.then(|| rows(-sign)) }
        };
        let digits = Vec::from_iter(way.widths()).into_par_iter().enumerate().map(digit).collect();
        let choosing = Words::new(choosing.words().iter().map(|share| share.wrapping_sub(min)).collect());
        Self { way, choosing, carried, digits }
    }

    fn bundles(&self, product: usize) -> impl Iterator<Item = Entries<'_>> {
        let blocks: usize = self.digits.iter().map(|digit| digit.fields.blocks).sum();
        let most = (BUNDLE_BLOCKS / blocks).clamp(1, BUNDLE_TRANSFERS / self.digits.len());
        crate::tiles::tiles(self.way.entries, most).map(move |entries| Entries { of: self, product, entries })
    }
}

/// What `top xor top'` is worth in an entry.
fn top_worth(way: Transfers) -> i64 {
    if way.top_bit() == 0 { 1 } else { -1 << way.top_bit() }
}

/// A run of the entries of C. Its transfers come digit by digit.
struct Entries<'a> {
    of: &'a Operands,
    product: usize,
    entries: Range<usize>,
}

/// One of those transfers.
struct Transfer<'a, const N: usize> {
    digit: &'a Digit,
    /// All ones if this party's own bit is set.
    own_bit: u128,
    /// Its row of A.
    row: usize,
    /// Where its vector starts in the reply.
    start: usize,
    keys: [&'a [u128]; N],
}

impl Entries<'_> {
    /// The rows of the product that these entries add to.
    fn rows(&self) -> Range<usize> {
        let inner = self.of.carried.rows();
        self.entries.start / inner..self.entries.end.div_ceil(inner)
    }

    /// Those rows of the sum of all transfers, times `sign`. `add` puts one transfer's vector onto its row's sum.
    fn sum<const N: usize>(
        &self,
        keys: [&Keys<'_>; N],
        sign: i64,
        mut add: impl FnMut(Transfer<'_, N>, &mut [u128]),
    ) -> Words {
        let (Operands { way, choosing, carried, digits }, count) = (self.of, self.entries.len());
        let (mut words, mut start) = (Words::new(vec![0; self.rows().len() * way.length]), 0);
        for (index, digit) in digits.iter().enumerate() {
            let Fields { blocks, bytes, .. } = digit.fields;
            let mut sums = Zeroizing::new(vec![0; self.rows().len() * blocks]);
            let (mut sum, mut row) = (0, self.entries.start % carried.rows());
            for batch in crate::tiles::tiles(count, KEY_BLOCKS.div_ceil(blocks)) {
                let transfers = index * count + batch.start..index * count + batch.end;
                let stretched = keys.map(|keys| keys.stretched(transfers.clone(), blocks));
                for (place, share) in choosing[self.entries.start..][batch].iter().enumerate() {
                    let own_bit = ((share >> digit.bit & 1) as u128).wrapping_neg();
                    let keys = std::array::from_fn(|which| &stretched[which][place * blocks..][..blocks]);
                    add(Transfer { digit, own_bit, row, start, keys }, &mut sums[sum..][..blocks]);
                    start += bytes;
                    (sum, row) = if row + 1 == carried.rows() { (sum + blocks, 0) } else { (sum, row + 1) };
                }
            }
            for (words, sums) in words.chunks_mut(way.length).zip(sums.chunks(blocks)) {
                digit.fields.add_to(words, sums, sign << digit.bit);
            }
        }
        words
    }

    /// Adds this party's share of A times what it knows of C.
    fn add_own_terms(&self, words: &mut [i64]) {
        let (Operands { way, choosing, carried, .. }, top) = (self.of, self.of.way.top_bit());
        for entry in self.entries.clone() {
            let share = choosing[entry];
            let known = way.choosing.min + (share & !(-1 << top)) + top_worth(*way) * (share >> top & 1);
            let sums = &mut words[(entry / carried.rows() - self.rows().start) * way.length..][..way.length];
            let terms = sums.iter_mut().zip(&carried.words()[entry % carried.rows() * way.length..]);
            terms.for_each(|(sum, value)| *sum = sum.wrapping_add(value.wrapping_mul(known)));
        }
    }
}

impl Bundle for Entries<'_> {
    fn transfers(&self) -> usize {
        self.entries.len() * self.of.digits.len()
    }

    fn reply_bytes(&self) -> usize {
        self.entries.len() * self.of.digits.iter().map(|digit| digit.fields.bytes).sum::<usize>()
    }

    fn choice(&self, transfer: usize) -> bool {
        let count = self.entries.len();
        self.of.choosing[self.entries.start + transfer % count] >> (transfer / count) & 1 == 1
    }

    /// The first key is the chooser's vector if its bit is 0. The second one hides that vector plus the row.
    fn reply(&self, keys: [&Keys<'_>; 2], reply: &mut [u8]) -> Words {
        let mut words = self.sum(keys, -1, |Transfer { digit, own_bit, row, start, keys: [zeros, ones] }, sums| {
            let (fields, at) = (&digit.fields, row * sums.len());
            let rows = digit.rows[at..].iter().zip(&digit.rows_if_set.as_ref().unwrap_or(&digit.rows)[at..]);
            for (block, ((sum, (row, if_set)), (&zero, one))) in
                sums.iter_mut().zip(rows).zip(zeros.iter().zip(ones)).enumerate()
            {
                let amount = row ^ (row ^ if_set) & own_bit;
                write_block(fields.add(zero, amount) ^ one, &mut reply[start + block * fields.block_bytes..]);
                *sum = fields.add(*sum, zero);
            }
        });
        self.add_own_terms(&mut words);
        words
    }

    fn finish(&self, keys: &Keys<'_>, reply: &[u8]) -> Words {
        self.sum([keys], 1, |Transfer { digit, own_bit, start, keys: [keys], .. }, sums| {
            for (block, (sum, key)) in sums.iter_mut().zip(keys).enumerate() {
                let hidden = read_block(&reply[start + block * digit.fields.block_bytes..]);
                *sum = digit.fields.add(*sum, key ^ hidden & own_bit);
            }
        })
    }
}

/// Writes all 16 bytes where they fit, which is fastest. The next block overwrites those that do not count.
fn write_block(block: u128, bytes: &mut [u8]) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = block.to_le_bytes(),
        None => put_number(block, bytes),
    }
}

fn read_block(bytes: &[u8]) -> u128 {
    bytes.first_chunk().map_or_else(|| number(bytes), |&whole| u128::from_le_bytes(whole))
}

/// This party's shares of each `left * right`, in that product's ring. All travel together.
pub fn multiply(party: &mut Party<'_>, products: &[(&Matrix, &Matrix, Transfers)]) -> Result<Vec<Words>> {
    let all = Vec::from_iter(products.iter().map(|&(left, right, way)| Operands::new(party, left, right, way)));
    let bundles = Vec::from_iter(all.iter().enumerate().flat_map(|(product, operands)| operands.bundles(product)));
    let mut results =
        Vec::from_iter(products.iter().map(|(left, right, _)| Words::new(vec![0; left.rows() * right.columns()])));
    party.exchange(&bundles, |bundle, shares| {
        let (result, way) = (&mut results[bundle.product], bundle.of.way);
        let lines = result.len() / way.length;
        for (line, shares) in bundle.rows().zip(shares.chunks(way.length)) {
            let (first, stride) = if way.left_chooses { (line * way.length, 1) } else { (line, lines) };
            let sums = result[first..].iter_mut().step_by(stride);
            sums.zip(shares).for_each(|(sum, share)| *sum = sum.wrapping_add(*share));
        }
    })?;
    Ok(results)
}
