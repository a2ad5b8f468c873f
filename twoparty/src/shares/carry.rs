//! The carry of adding two shares, which is the heart of comparing and of shifting.
//!
//! One layer finds whether each digit of the sum generates a carry or would propagate one. Further layers pass the
//! carry up.

use backprop::arithmetic::{DIGIT_BITS, DIGITS_A_TABLE};
use backprop::fixed::Words;
use rayon::prelude::*;

use super::COPIES_A_THREAD;
use crate::Result;
use crate::ot::party::Party;
use crate::ot::transfers::{Bits, Tables};

/// The digits of some sums: for each element, one sum for each addend.
pub(super) struct Signals {
    /// By element, digit and addend: shares of whether it generates a carry, and of whether it propagates one.
    bits: Bits,
    digits: usize,
    addends: usize,
    /// For each sum, this party's own bit above the digits.
    above: Bits,
}

impl Signals {
    fn of(&self, sum: usize, digit: usize) -> &[bool] {
        &self.bits[2 * ((sum / self.addends * self.digits + digit) * self.addends + sum % self.addends)..][..2]
    }

    fn for_each_sum(&self, bit: impl Fn(usize) -> bool + Sync + Send) -> Bits {
        Bits::new((0..self.above.len()).into_par_iter().with_min_len(COPIES_A_THREAD).map(bit).collect())
    }
}

impl Party<'_> {
    /// Exclusive-or shares of bit `position` of `x + addend`, for each element and then each addend.
    pub(super) fn bit_of_sums(&mut self, x: &[i64], position: u32, addends: &[i64]) -> Result<Bits> {
        let signals = self.signals(x, position, addends)?;
        self.pass_carries(&signals, None)
    }

    /// Exclusive-or shares of the carry out of the lowest `bits` of each element.
    pub(super) fn low_carries(&mut self, x: &[i64], bits: u32) -> Result<Bits> {
        let low = Words::new(x.iter().map(|share| share & !(-1 << bits)).collect());
        self.bit_of_sums(&low, bits.max(1), &[0])
    }

    /// Those carries, and the signals of the `width` bits above them, to which the addends are added.
    pub(super) fn low_carries_and_signals(
        &mut self,
        x: &[i64],
        (bits, width): (u32, u32),
        addends: Vec<i64>,
    ) -> Result<(Bits, Signals)> {
        let high = Words::new(x.iter().map(|share| share >> bits).collect());
        let of_high = move |party: &mut Party<'_>| party.signals(&high, width, &addends);
        self.alongside(of_high, |party| party.low_carries(x, bits)).map(|(signals, carries)| (carries, signals))
    }

    /// The sender puts the addends into its own share, so the chooser's digits serve all of them.
    fn signals(&mut self, x: &[i64], width: u32, addends: &[i64]) -> Result<Signals> {
        let digits = (width as usize).div_ceil(DIGIT_BITS);
        let (digit_bits, sums) = ((width as usize).div_ceil(digits), addends.len());
        let sends = !self.chooses_next();
        let own = |element: usize, sum: usize| x[element].wrapping_add(if sends { addends[sum] } else { 0 }) as u64;
        // Bits are put below the lowest to make whole digits. They add up to all ones, which a carry passes through.
        let (padding, base) = (digits * digit_bits - width as usize, 1 << digit_bits);
        let digit = |table: usize, sum| {
            let padded =
                u128::from(own(table / digits, sum)) << padding | (u128::from(sends) << padding).saturating_sub(1);
            (padded >> (table % digits * digit_bits)) as usize % base
        };
        let bits = self.choose(
            Tables { count: x.len() * digits, index_bits: digit_bits, planes: 2 * sums },
            |table| digit(table, 0),
            |table, plane, _| {
                let propagating = base - 1 - digit(table, plane / 2);
                if plane.is_multiple_of(2) { u128::MAX << (propagating + 1) } else { 1 << propagating }
            },
        )?;
        let above = (0..x.len() * sums).map(|sum| own(sum / sums, sum % sums) >> width & 1 == 1);
        Ok(Signals { bits, digits, addends: sums, above: Bits::new(above.collect()) })
    }

    /// Exclusive-or shares of each sum's bit above its digits. `carried_in` has a bit for each element.
    pub(super) fn pass_carries(&mut self, signals: &Signals, carried_in: Option<&Bits>) -> Result<Bits> {
        let mut carries = signals.for_each_sum(|sum| match carried_in {
            Some(carries) => carries[sum / signals.addends],
            None => signals.of(sum, 0)[0],
        });
        for first in (usize::from(carried_in.is_none())..signals.digits).step_by(DIGITS_A_TABLE) {
            let passed = first..signals.digits.min(first + DIGITS_A_TABLE);
            let shape = Tables { count: carries.len(), index_bits: 1 + 2 * passed.len(), planes: 1 };
            let share = |sum: usize| {
                let bits = passed.clone().flat_map(|digit| signals.of(sum, digit));
                bits.rev().chain([&carries[sum]]).fold(0, |index, &bit| index << 1 | usize::from(bit))
            };
            let tables = &PASSING[passed.len() - 1];
            carries = self.choose(shape, share, |sum, _, _| tables[share(sum)])?;
        }
        Ok(signals.for_each_sum(|sum| carries[sum] ^ signals.above[sum]))
    }
}

/// By number of digits and by the sender's share of the index: the carry that comes out, for each share of the chooser.
static PASSING: std::sync::LazyLock<[[u128; 128]; DIGITS_A_TABLE]> = std::sync::LazyLock::new(|| {
    let carry_out = |digits: usize, index: usize| {
        let signals = (0..=digits).map(|digit| index >> (1 + 2 * digit));
        signals.fold(index, |carry, signals| signals | signals >> 1 & carry) as u128 & 1
    };
    let table =
        |digits, share: usize| (0..128).fold(0, |table, other| table | carry_out(digits, share ^ other) << other);
    std::array::from_fn(|digits| std::array::from_fn(|share| table(digits, share)))
});
