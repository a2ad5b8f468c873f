//! From a row's numbers or codes to a network's inputs, in floating point.

use backprop::fixed::seeded::Stream;
use backprop::predict::Input;
use backprop::{Column, Scaling, features_of};

/// What a network's inputs are made from.
#[derive(Clone, Debug)]
pub enum RowFormat {
    /// Numbers, each with the least and greatest value that queries may have.
    Values(Vec<[f64; 2]>),
    /// Cell codes of these columns, with each feature's scaling, and the power of two to which it is clamped.
    Cells(Vec<Column>, Vec<Scaling>, i64),
}

impl RowFormat {
    /// The range of each word of a row.
    pub(crate) fn row_ranges(&self) -> Vec<[f64; 2]> {
        match self {
            Self::Values(ranges) => ranges.clone(),
            Self::Cells(columns, ..) => {
                columns.iter().map(|column| [0.5, f64::from(column.max_code()) + 0.49]).collect()
            }
        }
    }

    pub(crate) fn random_row(&self, stream: Stream) -> Vec<f64> {
        let draw = |([low, high], index): ([f64; 2], u64)| {
            let value = low + (high - low) * libm::ldexp(stream.at(index) as f64, -64);
            if matches!(self, Self::Cells(..)) { libm::round(value) } else { value }
        };
        self.row_ranges().into_iter().zip(0..).map(draw).collect()
    }

    /// The range of each input of the network.
    pub(crate) fn ranges(&self) -> Vec<[f64; 2]> {
        match self {
            Self::Values(ranges) => ranges.clone(),
            Self::Cells(_, scaling, limit) => vec![[-*limit as f64, *limit as f64]; scaling.len()],
        }
    }

    /// The network's inputs for a row.
    pub fn of(&self, row: &[f64]) -> Vec<f64> {
        let Self::Cells(columns, scaling, limit) = self else { return row.into() };
        // Code 0 is an empty cell, and a category's code is its index plus one.
        let cell = |column: usize| (row[column] != 0.0).then(|| row[column] - f64::from(!columns[column].is_number()));
        let features = features_of(columns).into_iter().zip(scaling);
        features.map(|((column, feature), scaling)| scaling.apply(feature.of(cell(column)), *limit)).collect()
    }

    /// The bits of the coarsest input.
    pub(crate) fn fewest_bits(&self) -> u32 {
        if let Self::Cells(.., limit) = self { limit.max(&1).ilog2() + 1 } else { 3 }
    }

    /// The public form for inputs of so many bits, and the parameters that go with it.
    pub(crate) fn fixed(&self, bits: u32) -> (Input, Vec<i64>) {
        match self {
            Self::Values(ranges) => (Input::Values { ranges: ranges.clone(), bits }, Vec::new()),
            Self::Cells(columns, scaling, limit) => {
                let fraction = bits.saturating_sub(self.fewest_bits());
                (
                    Input::Cells { columns: columns.clone(), fraction, limit: *limit },
                    Scaling::to_words(columns, scaling),
                )
            }
        }
    }
}
