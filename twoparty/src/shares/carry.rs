//! The carry of adding two shares, which is the heart of comparing and of shifting.

use rayon::prelude::*;

use super::COPIES_A_THREAD;
use crate::Result;
use crate::ot::party::Party;
use crate::ot::transfers::{Bits, Tables};

/// The most bits in a digit. Its table has an entry for each value, so one more would cost more than it saves.
const DIGIT_BITS: usize = 6;
/// The most digits that one table passes a carry through: with the carry, their two bits each index one block.
const DIGITS_A_TABLE: usize = 3;

impl Party<'_> {
    /// Exclusive-or shares of bit `position` of `x + addend`, for each element and then each addend.
    ///
    /// One layer finds whether each digit of the sum generates a carry or would propagate one. The sender puts the
    /// addends into its own share, so the chooser's digits serve all of them. Further layers pass the carry up.
    pub(super) fn bit_of_sums(&mut self, x: &[i64], position: u32, addends: &[i64]) -> Result<Bits> {
        let digits = (position as usize).div_ceil(DIGIT_BITS);
        let (digit_bits, sums) = ((position as usize).div_ceil(digits), addends.len());
        let sends = !self.chooses_next();
        let own = |element: usize, sum: usize| x[element].wrapping_add(if sends { addends[sum] } else { 0 }) as u64;
        // Zeros are put below the lowest bit to make whole digits.
        let (padding, base) = (digits * digit_bits - position as usize, 1 << digit_bits);
        let digit = |table: usize, sum| {
            (u128::from(own(table / digits, sum)) << padding >> (table % digits * digit_bits)) as usize % base
        };
        let signals = self.choose(
            Tables { count: x.len() * digits, index_bits: digit_bits, planes: 2 * sums },
            |table| digit(table, 0),
            |table, plane, _| {
                let propagating = base - 1 - digit(table, plane / 2);
                if plane.is_multiple_of(2) { u128::MAX << (propagating + 1) } else { 1 << propagating }
            },
        )?;
        let signals_of =
            |result: usize, digit| &signals[2 * ((result / sums * digits + digit) * sums + result % sums)..][..2];

        let each_result = || (0..x.len() * sums).into_par_iter().with_min_len(COPIES_A_THREAD);
        let mut carries = Bits::new(each_result().map(|result| signals_of(result, 0)[0]).collect());
        for first in (1..digits).step_by(DIGITS_A_TABLE) {
            let passed = first..digits.min(first + DIGITS_A_TABLE);
            let shape = Tables { count: carries.len(), index_bits: 1 + 2 * passed.len(), planes: 1 };
            let share = |result: usize| {
                let signals = passed.clone().flat_map(|digit| signals_of(result, digit));
                signals.rev().chain([&carries[result]]).fold(0, |index, &bit| index << 1 | usize::from(bit))
            };
            let tables = &PASSING[passed.len() - 1];
            carries = self.choose(shape, share, |result, _, _| tables[share(result)])?;
        }
        let bit = |result: usize| carries[result] ^ (own(result / sums, result % sums) >> position & 1 == 1);
        Ok(Bits::new(each_result().map(bit).collect()))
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
