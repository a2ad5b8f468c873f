//! Making valid rows of whatever the shares of a query add up to. Nothing is revealed, not even whether they were valid.

use super::Input;
use crate::arithmetic::Arithmetic;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::fixed::{Matrix, Range, Words};
use crate::{CODE, Result};

impl Input {
    /// The narrowest range that holds every valid word.
    pub fn range(&self) -> Range {
        match self {
            Self::Values { bits, .. } => Range::around_zero(1 << (bits - 1)),
            Self::Cells { .. } => CODE,
        }
    }

    /// This party's words of the nearest valid rows. `rows` may hold any values of its own range.
    pub fn clamp(&self, arithmetic: &mut dyn Arithmetic, rows: &Matrix) -> Result<Words> {
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        let mut valid = calc.clamp(rows, self.range())?;
        if let Self::Cells { columns, .. } = self {
            let largest = Matrix::from_fn(rows.rows(), columns.len(), CODE, |_, at| columns[at].max_code().into());
            let excess = calc.raise_to(&(&valid - &calc.public(largest)), 0)?;
            valid = &valid - &excess;
        }
        Ok(valid.words().to_vec().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;
    use crate::arithmetic::clear::Clear;

    #[test]
    fn each_word_becomes_the_nearest_that_its_column_allows() {
        let clamped = |input: Input, words: [i64; 8]| {
            let rows = Matrix::new(4, 2, Range::around_zero(1 << 20), words.to_vec());
            input.clamp(&mut Clear::new(&[], &mut |_| ()), &rows).unwrap().to_vec()
        };
        let values = Input::Values { ranges: vec![[0.0, 1.0]; 2], bits: 4 };
        assert_eq!(clamped(values, [-9, -8, -7, 0, 7, 8, 9, 1 << 20]), [-8, -8, -7, 0, 7, 8, 8, 8]);
        let cells =
            Input::Cells { columns: vec![Column::Number, Column::Category { count: 3 }], fraction: 4, limit: 4 };
        assert_eq!(clamped(cells, [-1, -1, 0, 3, 65_535, 4, 65_536, 70_000]), [0, 0, 0, 3, 65_535, 3, 65_535, 3]);
    }
}
