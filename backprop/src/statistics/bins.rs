//! Sorting secret values into bins, and summing rows by public groups.

use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};

/// For each column of `values`, a bit for each bin. Each bin reaches from its start to the next one's, and a value
/// below the first start is in none.
pub fn bin_bits(calc: &mut Calculator<'_>, values: &Matrix, starts: &[i64]) -> Result<Matrix> {
    let reached = calc.compare(values, starts)?;
    let bit = |row, cell: usize| {
        let (column, bin) = (cell / starts.len(), cell % starts.len());
        reached[bin].at(row, column).wrapping_sub(reached.get(bin + 1).map_or(0, |next| next.at(row, column)))
    };
    Ok(Matrix::from_fn(values.rows(), values.columns() * starts.len(), Range::BIT, bit))
}

/// Each column of `values` times all the `bits` of its row.
pub fn by_bin(calc: &mut Calculator<'_>, bits: &Matrix, values: &Matrix) -> Result<Matrix> {
    let repeated = values.pick_columns((0..values.columns() * bits.columns()).map(|cell| cell / bits.columns()));
    calc.multiply(&bits.spread_over(&repeated), &repeated)
}

/// For each of `count` groups, the sum of its rows. `groups` names each row's.
pub fn sums_of_groups(rows: &Matrix, groups: &[usize], count: usize) -> Matrix {
    let width = rows.columns();
    let cells = groups.iter().flat_map(|group| group * width..(group + 1) * width);
    rows.sums_by_group(cells, count * width).part(0, count, width)
}
