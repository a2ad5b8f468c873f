//! The arithmetic's operations with their ranges worked out, and the operations made from them.

use super::{Arithmetic, Product};
use crate::fixed::seeded::Stream;
use crate::fixed::{Matrix, Range};
use crate::{Error, Result};

/// A division makes about so many comparisons at once, if it has few elements.
const TRIED_AT_ONCE: usize = 512;

/// How fraction bits are dropped.
#[derive(Clone, Copy)]
pub enum Rounding {
    Nearest,
    /// Unbiased, so that small updates add up. Each rounded tensor takes the next branch of the stream.
    Dithered(Stream),
}

/// A clamped matrix.
pub struct Clamped {
    pub value: Matrix,
    /// 1 where the value was above the lower limit and not above the upper one: the clamp's derivative.
    pub inside: Matrix,
}

/// An arithmetic in use for one task.
pub struct Calculator<'a> {
    pub(super) arithmetic: &'a mut dyn Arithmetic,
    rounding: Rounding,
    tensors: u64,
}

fn usable(operation: &'static str, range: Range) -> Result<Range> {
    if Range::WIDEST.covers(range) { Ok(range) } else { Err(Error::Range(operation)) }
}

impl<'a> Calculator<'a> {
    pub fn new(arithmetic: &'a mut dyn Arithmetic, rounding: Rounding) -> Self {
        Self { arithmetic, rounding, tensors: 0 }
    }

    /// Public values, as this party holds them.
    pub fn public(&self, values: Matrix) -> Matrix {
        if self.arithmetic.holds_constants() { values } else { values.zeroed().within(values.range()) }
    }

    pub fn plus(&self, x: &Matrix, constant: i64) -> Matrix {
        let own = if self.arithmetic.holds_constants() { constant } else { 0 };
        let words: Vec<i64> = x.words().iter().map(|word| word.wrapping_add(own)).collect();
        x.like(x.range().plus(Range::of([constant])), words)
    }

    /// 1 for 0 and 0 for 1.
    pub fn not(&self, bits: &Matrix) -> Matrix {
        self.plus(&(bits * -1), 1)
    }

    pub fn multiply(&mut self, a: &Matrix, b: &Matrix) -> Result<Matrix> {
        self.multiply_within(a, b, a.range().times(b.range()))
    }

    /// For operands that are never large together, with the range that the caller has reasoned out.
    pub fn multiply_within(&mut self, a: &Matrix, b: &Matrix, range: Range) -> Result<Matrix> {
        assert_eq!((a.rows(), a.columns()), (b.rows(), b.columns()), "shapes differ");
        let range = usable("multiply", range)?;
        let (narrow, wide) = if a.range().bits() <= b.range().bits() { (a, b) } else { (b, a) };
        Ok(a.like(range, self.arithmetic.elementwise().multiply(narrow, wide)?))
    }

    pub fn square(&mut self, x: &Matrix) -> Result<Matrix> {
        let square = self.multiply(x, x)?;
        let range = Range::new(0, square.range().max);
        Ok(square.within(range))
    }

    /// Drops fraction bits.
    pub fn round(&mut self, x: &Matrix, bits: u32) -> Result<Matrix> {
        let nudged = self.nudged(x, bits);
        self.floor(&nudged, bits)
    }

    /// Drops fraction bits, and clamps what is left.
    pub fn round_into(&mut self, x: &Matrix, bits: u32, limits: Range) -> Result<Matrix> {
        let nudged = self.nudged(x, bits);
        self.floor_into(&nudged, bits, limits)
    }

    /// What gives `x` rounded, once so many bits are cut off.
    pub fn nudged(&mut self, x: &Matrix, bits: u32) -> Matrix {
        if bits == 0 {
            return x.clone();
        }
        self.tensors += 1;
        match self.rounding {
            Rounding::Nearest => self.plus(x, 1 << (bits - 1)),
            Rounding::Dithered(stream) => {
                let stream = stream.branch(self.tensors);
                let dither: Vec<i64> = (0..x.words().len()).map(|element| stream.below(element, 1 << bits)).collect();
                x + &self.public(x.like(Range::new(0, (1 << bits) - 1), dither))
            }
        }
    }

    /// Drops fraction bits, rounding down.
    pub fn floor(&mut self, x: &Matrix, bits: u32) -> Result<Matrix> {
        if bits == 0 {
            return Ok(x.clone());
        }
        Ok(x.like(usable("shift", x.range())?.shifted(bits), self.arithmetic.elementwise().shift(x, bits)?))
    }

    /// The same, and clamps what is left.
    pub fn floor_into(&mut self, x: &Matrix, bits: u32, limits: Range) -> Result<Matrix> {
        if limits.covers(x.range().shifted(bits)) {
            return self.floor(x, bits);
        }
        let [value] = self.clamped(x, bits, limits)?;
        Ok(value)
    }

    /// The value, and if `N` is 2 the slope.
    fn clamped<const N: usize>(&mut self, x: &Matrix, bits: u32, limits: Range) -> Result<[Matrix; N]> {
        let Range { min, max } = usable("clamp", x.range())?.shifted(bits);
        let ranges = [Range::of([min, max].map(|end| end.clamp(limits.min, limits.max))), Range::BIT];
        let results = self.arithmetic.elementwise().clamp(x, bits, limits, N == 2)?.into_iter().zip(ranges);
        let results = Vec::from_iter(results.map(|(words, range)| x.like(range, words)));
        results.try_into().map_err(|_| Error::Malformed("clamp"))
    }

    /// For each threshold, 1 where `x` is at least that.
    pub fn compare(&mut self, x: &Matrix, thresholds: &[i64]) -> Result<Vec<Matrix>> {
        let Range { min, max } = usable("compare", x.range())?;
        let in_doubt = |threshold: &i64| (min + 1..=max).contains(threshold);
        let asked: Vec<i64> = thresholds.iter().copied().filter(in_doubt).collect();
        let mut answers =
            if asked.is_empty() { Vec::new() } else { self.arithmetic.elementwise().compare(x, &asked)? }.into_iter();
        let answer = |threshold: &i64| match in_doubt(threshold).then(|| answers.next()).flatten() {
            Some(bits) => x.like(Range::BIT, bits),
            None => self.plus(&x.zeroed(), i64::from(*threshold <= min)),
        };
        Ok(thresholds.iter().map(answer).collect())
    }

    pub fn at_least<const N: usize>(&mut self, x: &Matrix, thresholds: [i64; N]) -> Result<[Matrix; N]> {
        self.compare(x, &thresholds)?.try_into().map_err(|_| Error::Malformed("comparison"))
    }

    /// 1 where `x` is further than `tolerance` from zero.
    pub fn beyond(&mut self, x: &Matrix, tolerance: i64) -> Result<Matrix> {
        let [not_below, above] = self.at_least(x, [-tolerance, tolerance + 1])?;
        Ok((&self.not(&not_below) + &above).within(Range::BIT))
    }

    pub fn clamp(&mut self, x: &Matrix, limits: Range) -> Result<Matrix> {
        self.floor_into(x, 0, limits)
    }

    /// `x`, or `least` where that is more.
    pub fn raise_to(&mut self, x: &Matrix, least: i64) -> Result<Matrix> {
        self.clamp(x, Range::new(least, x.range().max.max(least)))
    }

    /// [`Self::round_into`], and its derivative.
    pub fn round_with_slope(&mut self, x: &Matrix, bits: u32, limits: Range) -> Result<Clamped> {
        let nudged = self.nudged(x, bits);
        let [value, inside] = self.clamped(&nudged, bits, limits)?;
        Ok(Clamped { value, inside })
    }

    /// Applies each function through a table, so `x` must be narrow.
    pub fn apply_each(&mut self, x: &Matrix, functions: &[&dyn Fn(i64) -> i64]) -> Result<Vec<Matrix>> {
        let Range { min, max } = x.range();
        let tables: Vec<Vec<i64>> = functions.iter().map(|function| (min..=max).map(function).collect()).collect();
        let results = self.arithmetic.elementwise().look_up(x, &tables)?.into_iter().zip(tables);
        Ok(results.map(|(words, table)| x.like(Range::of(table), words)).collect())
    }

    pub fn apply<const N: usize>(&mut self, x: &Matrix, functions: [&dyn Fn(i64) -> i64; N]) -> Result<[Matrix; N]> {
        self.apply_each(x, &functions)?.try_into().map_err(|_| Error::Malformed("look-up"))
    }

    /// `floor(dividend / divisor)` for values that are not negative, or `2^bits - 1` where that is less.
    pub fn divide(&mut self, dividend: &Matrix, divisor: &Matrix, bits: u32) -> Result<Matrix> {
        // Trying every value of a digit at once takes fewer messages, and more bytes.
        let count = dividend.words().len();
        let digit_bits = (TRIED_AT_ONCE / count.max(1) + 1).ilog2().clamp(1, 4);
        let (mut rest, mut quotient) = (Matrix::chained([dividend]), Matrix::zeros(1, count));
        for bit in (0..bits).step_by(digit_bits as usize).rev() {
            let (unit, tries) = (&Matrix::chained([divisor]) * (1 << bit), (1 << digit_bits.min(bits - bit)) - 1);
            let gaps = Vec::from_iter((1..=tries).map(|times| &rest - &(&unit * times as i64)));
            let [fits] = self.at_least(&Matrix::chained(&gaps), [0])?;
            let taken = self.multiply(&fits, &Matrix::chained(vec![&unit; tries]))?;
            rest = (&rest - &taken.part(0, tries, count).column_sums()).within(Range::new(0, dividend.range().max));
            quotient = &quotient + &(&fits.part(0, tries, count).column_sums() * (1 << bit));
        }
        Ok(quotient.part(0, dividend.rows(), dividend.columns()))
    }

    /// The greatest value of each row, as one column.
    pub fn row_maxima(&mut self, x: &Matrix) -> Result<Matrix> {
        let mut rivals = x.clone();
        while rivals.columns() > 1 {
            let (count, half) = (rivals.columns(), rivals.columns().div_ceil(2));
            let (first, second) = (rivals.pick_columns(0..half), rivals.pick_columns(count - half..count));
            rivals = (&first + &self.raise_to(&(&second - &first), 0)?).within(x.range());
        }
        Ok(rivals)
    }

    pub fn products(&mut self, products: &[Product<'_>]) -> Result<Vec<Matrix>> {
        let results = self.arithmetic.products(products)?.into_iter().zip(products);
        Ok(results.map(|(words, of)| Matrix::new(of.rows(), of.right.columns(), of.range(), words)).collect())
    }

    pub fn product(&mut self, product: Product<'_>) -> Result<Matrix> {
        self.products(&[product])?.pop().ok_or(Error::Malformed("product"))
    }
}
