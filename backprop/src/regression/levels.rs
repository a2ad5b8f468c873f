//! Reference levels. A column's indicators add up to the intercept, so the first that occurs gets no weight.

use std::ops::Range;

use crate::arithmetic::calculator::Calculator;
use crate::fixed::{self, Matrix};
use crate::{Column, Layout, Result};

/// For each column that has an indicator for every category, their positions among the weights.
fn indicator_groups(layout: &Layout) -> impl Iterator<Item = Range<usize>> {
    let mut end = 1;
    layout.inputs.iter().filter_map(move |&column| {
        let start = end;
        end += column.feature_count();
        matches!(column, Column::Category { count: 3.. }).then_some(start..end)
    })
}

/// The positions of the reference levels. A category that never occurs has 0 on the `diagonal` of X^T W X.
pub fn references(layout: &Layout, diagonal: &[f64]) -> Vec<usize> {
    indicator_groups(layout).filter_map(|mut group| group.find(|&level| diagonal[level] > 0.0)).collect()
}

/// The same in secret: 0 for each reference level and for those before it, and 1 for every other weight.
pub fn free_weights(calc: &mut Calculator<'_>, layout: &Layout, diagonal: &Matrix) -> Result<Matrix> {
    let [occurs] = calc.at_least(diagonal, [1])?;
    let mut earlier = calc.public(occurs.filled(1)).words().to_vec();
    for group in indicator_groups(layout) {
        group.fold(0i64, |count, level| {
            earlier[level] = count;
            count.wrapping_add(occurs.at(0, level))
        });
    }
    let [is_free] = calc.at_least(&occurs.like(fixed::Range::new(0, occurs.columns() as i64), earlier), [1])?;
    Ok(is_free)
}
