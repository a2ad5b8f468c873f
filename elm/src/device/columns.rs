//! The columns that an agent reads.
//!
//! A row has one `f64` for each input column: a number, a date as days since 1970, a category's index, or NaN if empty.

use serde::{Deserialize, Serialize};
use table::EMPTY;

use super::outline::{Field, Outline};

/// The columns that an agent reads, and the classes that it tells apart.
#[derive(Clone, Serialize, Deserialize)]
pub struct Columns {
    pub(crate) outline: Outline,
    /// How wide a file without a header may be: as the training file, or as that without a closing label.
    pub(crate) bare_widths: [usize; 2],
}

/// As many rows as fit one query.
#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    /// The rows' IDs, if the table has the ID column.
    pub ids: Vec<String>,
    /// The inputs.
    pub rows: Vec<Vec<f64>>,
}

impl Columns {
    /// The inputs, the label and the ID column.
    #[cfg(feature = "owner")]
    pub fn schema(&self) -> &table::Schema {
        &self.outline.schema
    }

    /// The inputs, in the order of a row's values.
    pub fn inputs(&self) -> &[Field] {
        &self.outline.inputs
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.inputs().len()
    }

    /// The classes, in the order of their indices.
    pub fn classes(&self) -> Vec<&str> {
        self.outline.label.categories.iter().map(String::as_str).collect()
    }

    /// Whether a row has no reading at all.
    pub(crate) fn is_empty(&self, row: &[f64]) -> bool {
        let is_empty = |(column, &value): (&Field, &f64)| {
            value.is_nan() || column.categories.get(value as usize).is_some_and(|name| name == EMPTY)
        };
        self.inputs().iter().zip(row).all(is_empty)
    }

    /// The places of the rows that have no reading, ascending.
    pub(crate) fn empty_rows(&self, rows: &[impl AsRef<[f64]>]) -> Vec<usize> {
        (0..rows.len()).filter(|&row| self.is_empty(rows[row].as_ref())).collect()
    }

    /// A row of the `other` columns as a row of these. Columns and categories match by name, and the rest are empty.
    pub(crate) fn translated(&self, other: &Self, row: &[f64]) -> Vec<f64> {
        let value = |ours: &Field| {
            let place = other.inputs().iter().position(|theirs| theirs.name == ours.name)?;
            let (value, theirs) = (*row.get(place).filter(|value| !value.is_nan())?, &other.inputs()[place]);
            match (theirs.categories.get(value as usize), &ours.categories[..]) {
                (None, []) => Some(value),
                (Some(category), []) => category.parse().ok(),
                (category, listed) => {
                    let name = category.map_or_else(|| value.to_string(), String::clone);
                    listed.iter().position(|own| *own == name).map(|index| index as f64)
                }
            }
        };
        self.inputs().iter().map(|column| value(column).unwrap_or(f64::NAN)).collect()
    }
}
