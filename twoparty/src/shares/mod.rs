//! Exact operations on additive shares modulo 2^64, in the manner of CrypTFlow2 and SIRNN.
//!
//! They lean on one fact. Let x be in `[0, 2^w)`, and split each share into its low w bits and the bit above. Bit w
//! of x is 0, so the low parts carry exactly when the upper bits differ:
//!
//! `x = low + low' - 2^w (top xor top')`
//!
//! That holds over the integers, and costs one transfer whatever w is.

mod carry;
mod clamp;
mod elementwise;
mod look_up;

use backprop::arithmetic::shared_low_bits;
use backprop::fixed::{Range, Words};
use rayon::prelude::*;
use zeroize::{DefaultIsZeroes, Zeroizing};

use crate::Result;
use crate::ot::party::{Party, Role};
use crate::ot::transfers::{Bits, Width, flip};

/// A long matrix is worked on in slices of about this many blocks of keys, which bounds memory.
const SLICE_BLOCKS: usize = 1 << 21;

/// Fewer words than this are copied faster than a thread is woken.
const COPIES_A_THREAD: usize = 1 << 13;

/// A share, cut at the bit above the value's range.
#[derive(Clone, Copy)]
struct Cut {
    low: i64,
    top: bool,
}

fn cut(share: i64, width: u32) -> Cut {
    Cut { low: share & !(-1 << width), top: share >> width & 1 == 1 }
}

/// What makes the bit above the range in `x + addend` tell whether `x >= threshold`.
fn addend_for(range: Range, threshold: i64) -> i64 {
    (1 << range.bits().max(1)) - threshold.clamp(range.min, range.max + 1)
}

/// Runs an operation with `outputs` results an element on slice after slice, and returns each output's words.
fn in_slices(
    count: usize,
    blocks_an_element: usize,
    outputs: usize,
    mut operation: impl FnMut(std::ops::Range<usize>) -> Result<Words>,
) -> Result<Vec<Words>> {
    let length = SLICE_BLOCKS.div_ceil(blocks_an_element.max(1));
    if outputs == 1 && (1..=length).contains(&count) {
        return Ok(vec![operation(0..count)?]);
    }
    let mut results: Vec<Words> = (0..outputs).map(|_| Vec::with_capacity(count).into()).collect();
    for start in (0..count).step_by(length) {
        let words = operation(start..count.min(start + length))?;
        let each_output = results.par_iter_mut().with_min_len(COPIES_A_THREAD * outputs / words.len() + 1).enumerate();
        each_output.for_each(|(output, result)| result.extend(words.iter().skip(output).step_by(outputs)));
    }
    Ok(results)
}

impl Party<'_> {
    /// This party's share of a public value.
    pub fn constant(&self, value: i64) -> i64 {
        if self.role == Role::Cloud { value } else { 0 }
    }

    /// Additive shares of bits that are held as exclusive-or shares, each passed through `adjust`.
    fn add_bits<T: DefaultIsZeroes + Send>(
        &mut self,
        count: usize,
        width: Width,
        bit: impl Fn(usize) -> bool + Sync,
        adjust: impl Fn(i128) -> T + Sync,
    ) -> Result<Zeroizing<Vec<T>>> {
        let sends = !self.chooses_next();
        let with_own = |index, share| adjust(share + i128::from(sends && bit(index)));
        self.correlate((count, 1), width, |index, _| bit(index), |index, _| flip(bit(index)), with_own)
    }

    fn bits_as_words(&mut self, count: usize, bit: impl Fn(usize) -> bool + Sync) -> Result<Words> {
        self.add_bits(count, Width::Word, bit, |share| share as i64)
    }

    /// Shares that add up as integers, or modulo 2^64, from shares that need be right only one bit past their range.
    pub fn widen(&mut self, shares: &[(&[i64], Range)], width: Width) -> Result<Zeroizing<Vec<i128>>> {
        let holds_constants = self.role == Role::Cloud;
        let cuts = || {
            shares.iter().flat_map(move |&(words, range)| {
                let min = if holds_constants { range.min } else { 0 };
                words.iter().map(move |word| (cut(word.wrapping_sub(min), range.bits()), range.bits(), min))
            })
        };
        // Growing would leave copies that are not wiped.
        let mut tops = Bits::new(Vec::with_capacity(shares.iter().map(|(words, _)| words.len()).sum()));
        tops.extend(cuts().map(|(cut, ..)| cut.top));
        let mut wide = self.add_bits(tops.len(), width, |index| tops[index], |share| share)?;
        for (share, (cut, bits, min)) in wide.iter_mut().zip(cuts()) {
            *share = i128::from(cut.low) + i128::from(min) - (*share << bits);
        }
        Ok(wide)
    }

    /// [`Self::widen`] to shares modulo 2^64.
    pub fn widen_to_words(&mut self, shares: &[(&[i64], Range)]) -> Result<Words> {
        Ok(Words::new(self.widen(shares, Width::Word)?.iter().map(|&share| share as i64).collect()))
    }

    /// Elementwise products. Each party chooses by the bits of its narrow share (Gilboa, 1999).
    pub fn multiply(&mut self, narrow: &[i64], range: Range, wide: &[i64]) -> Result<Words> {
        // A single bit is already the exclusive or of its shares' lowest bits.
        let (width, top_worth) = if range.bits() > 1 { (range.bits(), -1 << range.bits()) } else { (0, 1) };
        let (each, min) = (width as usize + 1, self.constant(range.min));
        let slice = |slice: std::ops::Range<usize>| {
            let (narrow, wide) = (&narrow[slice.clone()], &wide[slice]);
            let own = |element: usize| cut(narrow[element].wrapping_sub(min), width);
            let choice = |element: usize, bit: usize| narrow[element].wrapping_sub(min) >> bit & 1 == 1;
            let amount = |element: usize, bit: usize| {
                wide[element].wrapping_mul(if bit + 1 < each { 1 << bit } else { top_worth * flip(own(element).top) })
            };
            let known = |Cut { low, top }| range.min + low + top_worth * i64::from(top);
            let mut products = self.correlate_both_ways((narrow.len(), each), narrow.len(), choice, amount)?;
            for (element, (product, wide)) in products.iter_mut().zip(wide).enumerate() {
                *product = product.wrapping_add(wide.wrapping_mul(known(own(element))));
            }
            Ok(products)
        };
        Ok(in_slices(narrow.len(), each, 1, slice)?.remove(0))
    }

    /// `floor(x / 2^bits)`.
    pub fn shift(&mut self, x: &[i64], bits: u32) -> Result<Words> {
        let slice = |slice: std::ops::Range<usize>| {
            let carries = self.low_carries(&x[slice.clone()], bits)?;
            self.shifted(&x[slice], bits, &carries)
        };
        Ok(in_slices(x.len(), 2 * bits as usize + 2, 1, slice)?.remove(0))
    }

    /// Each party shifts its own share. The carries out of the dropped bits, and out of the word, are then put right.
    fn shifted(&mut self, x: &[i64], bits: u32, carries: &Bits) -> Result<Words> {
        const WIDTH: u32 = 63;
        let lift = self.constant(1 << (WIDTH - 1));
        let own = |element: usize| cut(x[element].wrapping_add(lift), WIDTH);
        let bit = |index: usize| if index.is_multiple_of(2) { carries[index / 2] } else { own(index / 2).top };
        let fixes = self.bits_as_words(2 * x.len(), bit)?;
        let shifted = fixes.as_chunks().0.iter().enumerate().map(|(element, &[carry, wrap])| {
            let own = (own(element).low >> bits) - (lift >> bits);
            own.wrapping_add(carry).wrapping_sub(wrap << (WIDTH - bits))
        });
        Ok(Words::new(shifted.collect()))
    }

    /// For each threshold, whether `x` is at least that.
    pub fn compare(&mut self, x: &[i64], range: Range, thresholds: &[i64]) -> Result<Vec<Words>> {
        let low = shared_low_bits(thresholds, range.bits());
        let (high, width) = (range.shifted(low), range.shifted(low).bits().max(1));
        let addends = Vec::from_iter(thresholds.iter().map(|threshold| addend_for(high, threshold >> low)));
        in_slices(x.len(), low as usize + width as usize * (1 + thresholds.len()), thresholds.len(), |slice| {
            let bits = if low == 0 {
                self.bit_of_sums(&x[slice], width, &addends)?
            } else {
                let (carries, signals) = self.low_carries_and_signals(&x[slice], (low, width), addends.clone())?;
                self.pass_carries(&signals, Some(&carries))?
            };
            self.bits_as_words(bits.len(), |index| bits[index])
        })
    }

    /// Exchanges the lowest bits of the shares of a bit, and nothing else of them.
    pub fn reveal(&mut self, share: i64) -> Result<bool> {
        let own = share as u8 & 1;
        self.link.write(&[own]);
        self.link.flush()?;
        Ok(self.link.read_array()? != [own])
    }
}
