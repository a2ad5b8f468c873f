//! Spreading joined cells into the network's inputs and targets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::open::Cells;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::INDICATOR;
use crate::fixed::{Matrix, Range};
use crate::{CODE, Column, Feature, Result, features_of};

/// A block's rows before they are standardised.
#[derive(Serialize, Deserialize)]
pub struct Features {
    /// A column for each input of the network, and in a regression one more for the label.
    pub values: Matrix,
    /// 1 where that value's cell is filled.
    pub present: Matrix,
    /// A column for each class, with a 1 for the row's own. None in a regression.
    pub classes: Matrix,
    /// 1 for each row that has a label.
    pub labelled: Matrix,
}

impl Features {
    /// The features of cells whose first columns are `scaled`. A categorical label may follow them.
    pub fn new(calc: &mut Calculator<'_>, scaled: &[Column], all: &[Column], cells: &Cells) -> Result<Self> {
        let indicators = indicators(calc, all, &cells.codes)?;
        let (mut values, mut present) = (Vec::new(), Vec::new());
        for (column, feature) in features_of(scaled) {
            let filled = cells.present.pick_columns([column]);
            values.push(match feature {
                Feature::Position => cells.codes.pick_columns([column]),
                Feature::Category(index) => &indicators[&column].pick_columns([index.into()]) * INDICATOR,
                Feature::Empty => &calc.not(&filled) * INDICATOR,
            });
            present.push(if feature == Feature::Empty { calc.public(filled.filled(1)) } else { filled });
        }
        let label = all.len() - 1;
        let classes = indicators.get(&label).filter(|_| label == scaled.len());
        Ok(Self {
            values: Matrix::beside(&values).within(CODE),
            present: Matrix::beside(&present).within(Range::BIT),
            classes: classes.cloned().unwrap_or_else(|| cells.codes.pick_columns([])),
            labelled: cells.present.pick_columns([label]),
        })
    }
}

/// For each categorical column, by index, a column of bits for each of its categories.
fn indicators(calc: &mut Calculator<'_>, kinds: &[Column], codes: &Matrix) -> Result<BTreeMap<usize, Matrix>> {
    let mut by_count: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (index, kind) in kinds.iter().enumerate() {
        if let Column::Category { count } = *kind {
            by_count.entry(count.into()).or_default().push(index);
        }
    }
    let mut indicators = BTreeMap::new();
    for (count, columns) in by_count {
        let tests: Vec<_> = (1..=count).map(|category| move |code: i64| i64::from(code == category)).collect();
        let tests: Vec<&dyn Fn(i64) -> i64> = tests.iter().map(|test| test as _).collect();
        let alike = codes.pick_columns(columns.iter().copied()).within(Range::new(0, count));
        let bits = calc.apply_each(&alike, &tests)?;
        for (place, index) in columns.into_iter().enumerate() {
            let own = Matrix::from_fn(codes.rows(), bits.len(), Range::BIT, |row, bit| bits[bit].at(row, place));
            indicators.insert(index, own);
        }
    }
    Ok(indicators)
}
