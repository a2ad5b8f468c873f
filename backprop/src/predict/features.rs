//! From a row's numbers or codes to a network's inputs, in floating point.

use super::Input;
use crate::fixed::formats::{INDICATOR, INPUT, OFFSET, SCALE, to_fixed, to_float};
use crate::fixed::seeded::Stream;
use crate::{Column, Scaling};

/// What a network's inputs are made from.
#[derive(Clone, Debug)]
pub enum Features {
    /// Numbers, each with the least and greatest value that queries may have.
    Values(Vec<[f64; 2]>),
    /// Cell codes of these columns, with each feature's scaling.
    Cells(Vec<Column>, Vec<Scaling>),
}

impl Features {
    /// The range of each word of a row.
    pub(super) fn row_ranges(&self) -> Vec<[f64; 2]> {
        match self {
            Self::Values(ranges) => ranges.clone(),
            Self::Cells(columns, _) => {
                columns.iter().map(|column| [0.5, f64::from(column.max_code()) + 0.49]).collect()
            }
        }
    }

    pub(super) fn random_row(&self, stream: Stream) -> Vec<f64> {
        let draw = |([low, high], index): ([f64; 2], u64)| {
            let value = low + (high - low) * libm::ldexp(stream.at(index) as f64, -64);
            if matches!(self, Self::Cells(..)) { libm::round(value) } else { value }
        };
        self.row_ranges().into_iter().zip(0..).map(draw).collect()
    }

    /// The range of each input of the network.
    pub(super) fn ranges(&self) -> Vec<[f64; 2]> {
        let limit = to_float(INPUT.range().max, INPUT.fraction);
        match self {
            Self::Values(ranges) => ranges.clone(),
            Self::Cells(_, scaling) => vec![[-limit, limit]; scaling.len()],
        }
    }

    /// The network's inputs for a row.
    pub fn of(&self, row: &[f64]) -> Vec<f64> {
        let Self::Cells(columns, scaling) = self else { return row.into() };
        let spread = columns.iter().zip(row).flat_map(|(&column, &code)| {
            let categories = usize::from(column.max_code()) + 1 - column.features()..=column.max_code().into();
            categories.map(move |category| match column {
                _ if code == 0.0 => None,
                Column::Number => Some(code),
                Column::Category { .. } => Some(f64::from(code == category as f64)),
            })
        });
        let limit = to_float(INPUT.range().max, INPUT.fraction);
        let feature = |(value, by): (Option<f64>, &Scaling)| {
            value.map_or(0.0, |v| (v * by.scale - by.offset).clamp(-limit, limit))
        };
        spread.zip(scaling).map(feature).collect()
    }

    /// The public form for inputs of so many bits, and the parameters that go with it.
    pub(super) fn fixed(&self, bits: u32) -> (Input, Vec<i64>) {
        match self {
            Self::Values(ranges) => (Input::Values { ranges: ranges.clone(), bits }, Vec::new()),
            Self::Cells(columns, scaling) => {
                let unit =
                    |column: &Column| vec![if *column == Column::Number { 1 } else { INDICATOR }; column.features()];
                let scales = columns
                    .iter()
                    .flat_map(unit)
                    .zip(scaling)
                    .map(|(unit, by)| to_fixed(by.scale / unit as f64, SCALE));
                let offsets = scaling.iter().map(|by| to_fixed(by.offset, OFFSET));
                (Input::Cells { columns: columns.clone(), fraction: bits - 3 }, scales.chain(offsets).collect())
            }
        }
    }
}
