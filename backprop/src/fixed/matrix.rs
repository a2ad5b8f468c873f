//! Matrices and the linear operations on them.

use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::Range;

/// Values, or one party's additive shares of them, modulo 2^64.
pub type Words = Zeroizing<Vec<i64>>;

/// A row-major matrix of values or of shares, with the range of the values.
///
/// The operations here are linear, so they are the same for values and for shares, and need no arithmetic.
#[derive(Clone, Serialize, Deserialize)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    range: Range,
    #[serde(with = "whole_words")]
    words: Words,
}

/// Eight bytes for every word. Were small ones shorter, the length of a sealed record would tell of its values.
mod whole_words {
    use serde::{Deserialize, Deserializer, Serializer};
    use zeroize::Zeroizing;

    use super::Words;

    pub fn serialize<S: Serializer>(words: &Words, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(words.iter().map(|word| word.to_le_bytes()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Words, D::Error> {
        let bytes = Zeroizing::new(Vec::<[u8; 8]>::deserialize(deserializer)?);
        Ok(Words::new(bytes.iter().map(|&word| i64::from_le_bytes(word)).collect()))
    }
}

impl std::fmt::Debug for Matrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Matrix({} by {}, {} to {})", self.rows, self.columns, self.range.min, self.range.max)
    }
}

impl Matrix {
    /// Wraps row-major words.
    ///
    /// # Panics
    /// If their number is not `rows * columns`.
    pub fn new(rows: usize, columns: usize, range: Range, words: impl Into<Words>) -> Self {
        let words = words.into();
        assert_eq!(words.len(), rows * columns, "a matrix needs a word for each element");
        Self { rows, columns, range, words }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The range of the values.
    pub fn range(&self) -> Range {
        self.range
    }

    /// The elements, row by row.
    pub fn words(&self) -> &[i64] {
        &self.words
    }

    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, Range::ZERO, vec![0; rows * columns])
    }

    /// Zeros in the same shape.
    pub(crate) fn zeroed(&self) -> Self {
        Self::zeros(self.rows, self.columns)
    }

    /// One value in the same shape.
    pub(crate) fn filled(&self, value: i64) -> Self {
        self.like(Range::of([value]), vec![value; self.words.len()])
    }

    pub(crate) fn from_fn(rows: usize, columns: usize, range: Range, word: impl Fn(usize, usize) -> i64) -> Self {
        let mut words = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            words.extend((0..columns).map(|column| word(row, column)));
        }
        Self::new(rows, columns, range, words)
    }

    pub(crate) fn at(&self, row: usize, column: usize) -> i64 {
        self.words[row * self.columns + column]
    }

    /// Other words in the same shape.
    pub(crate) fn like(&self, range: Range, words: impl Into<Words>) -> Self {
        Self::new(self.rows, self.columns, range, words)
    }

    /// Replaces the range with one that the caller has reasoned out. The clear arithmetic checks every such claim.
    pub(crate) fn within(mut self, range: Range) -> Self {
        self.range = range;
        self
    }

    /// A matrix whose element at each row and column is this one's at `source(row, column)`.
    pub(crate) fn rearranged(
        &self,
        rows: usize,
        columns: usize,
        source: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        Self::from_fn(rows, columns, self.range, |row, column| {
            let (row, column) = source(row, column);
            self.at(row, column)
        })
    }

    /// Rows as columns.
    pub fn transposed(&self) -> Self {
        self.rearranged(self.columns, self.rows, |row, column| (column, row))
    }

    /// A single row or column repeated to the shape of `other`.
    pub(crate) fn spread_over(&self, other: &Self) -> Self {
        self.rearranged(other.rows, other.columns, |row, column| (row % self.rows, column % self.columns))
    }

    pub(crate) fn pick_columns(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.into_iter().collect();
        self.rearranged(self.rows, columns.len(), |row, column| (row, columns[column]))
    }

    /// The elements from `start` on, in a shape of their own.
    pub(crate) fn part(&self, start: usize, rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, self.range, self.words[start..start + rows * columns].to_vec())
    }

    /// All the elements of several matrices in one row.
    pub(crate) fn chained<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let parts: Vec<&Self> = parts.into_iter().collect();
        let words = parts.iter().map(|part| part.words()).collect::<Vec<_>>().concat();
        Self::new(1, words.len(), Range::of(parts.iter().flat_map(|part| [part.range.min, part.range.max])), words)
    }

    /// Matrices of equal height, side by side.
    pub(crate) fn beside<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let turned: Vec<Self> = parts.into_iter().map(Self::transposed).collect();
        let height = turned.first().map_or(0, Self::columns);
        Self::chained(&turned).part(0, turned.iter().map(Self::rows).sum(), height).transposed()
    }

    /// Each column times its own public factor.
    pub(crate) fn times_columns(&self, factors: &[i64]) -> Self {
        let range = self.range.times(Range::of(factors.iter().copied()));
        Self::from_fn(self.rows, self.columns, range, |row, column| self.at(row, column).wrapping_mul(factors[column]))
    }

    /// The elements in one row, and then zeros up to this length.
    pub(crate) fn padded_to(&self, length: usize) -> Self {
        let zeros = Self::zeros(1, length - self.words.len());
        if zeros.columns == 0 { self.clone() } else { Self::chained([self, &zeros]) }
    }

    /// The sum of each column, as one row.
    pub(crate) fn column_sums(&self) -> Self {
        let sum = |_, column| (0..self.rows).fold(0i64, |sum, row| sum.wrapping_add(self.at(row, column)));
        Self::from_fn(1, self.columns, self.range.scaled(self.rows as i64), sum)
    }

    /// The sum of each row, as one column.
    pub(crate) fn row_sums(&self) -> Self {
        self.transposed().column_sums().transposed()
    }

    /// For each of `count` groups the sum of its elements, as one row. `groups` names each element's.
    pub(crate) fn sums_by_group(&self, groups: impl Iterator<Item = usize>, count: usize) -> Self {
        let (mut sums, mut sizes) = (vec![0i64; count], vec![0; count]);
        for (group, &word) in groups.zip(self.words()) {
            (sums[group], sizes[group]) = (sums[group].wrapping_add(word), sizes[group] + 1);
        }
        Self::new(1, count, self.range.union(Range::ZERO).scaled(sizes.into_iter().max().unwrap_or(0)), sums)
    }

    pub(crate) fn sum(&self) -> Self {
        self.column_sums().row_sums()
    }

    /// `first`, and each of the other matrices times its factor.
    pub(crate) fn weighted_sum<'a>(first: Self, terms: impl Iterator<Item = (&'a Self, i64)>) -> Self {
        terms.fold(first, |mut sum, (term, factor)| {
            assert_eq!((sum.rows, sum.columns), (term.rows, term.columns), "shapes differ");
            let pairs = sum.words.iter_mut().zip(term.words());
            pairs.for_each(|(sum, word)| *sum = sum.wrapping_add(word.wrapping_mul(factor)));
            let range = sum.range.plus(term.range.scaled(factor));
            sum.within(range)
        })
    }

    fn combined(&self, other: &Self, range: Range, combine: impl Fn(i64, i64) -> i64) -> Self {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns), "shapes differ");
        self.like(range, self.words.iter().zip(other.words()).map(|(&a, &b)| combine(a, b)).collect::<Vec<_>>())
    }
}

impl Add for &Matrix {
    type Output = Matrix;

    fn add(self, other: Self) -> Matrix {
        self.combined(other, self.range.plus(other.range), i64::wrapping_add)
    }
}

impl Sub for &Matrix {
    type Output = Matrix;

    fn sub(self, other: Self) -> Matrix {
        self.combined(other, self.range.plus(other.range.scaled(-1)), i64::wrapping_sub)
    }
}

impl Mul<i64> for &Matrix {
    type Output = Matrix;

    fn mul(self, factor: i64) -> Matrix {
        let words: Vec<i64> = self.words.iter().map(|word| word.wrapping_mul(factor)).collect();
        self.like(self.range.scaled(factor), words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_of_a_record_says_nothing_of_its_words() {
        let length = |word| postcard::to_allocvec(&Matrix::new(1, 1, Range::BIT, vec![word])).unwrap().len();
        assert_eq!([0, -1, 1 << 40, i64::MIN].map(length), [length(0); 4]);
    }
}
