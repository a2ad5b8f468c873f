//! The columns that an agent reads.
//!
//! A row has one `f64` for each input column: a number, a date as days since 1970, a category's index, or NaN if empty.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use table::{Column, EMPTY, Schema};

use super::stored::as_json;
use crate::matrix::Matrix;

/// The columns that an agent reads, and the classes that it tells apart.
#[derive(Clone, Serialize, Deserialize)]
pub struct Columns {
    #[serde(serialize_with = "write_schema", deserialize_with = "read_schema")]
    pub(crate) schema: Schema,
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
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.schema.inputs().len()
    }

    /// The classes, in the order of their indices.
    pub fn classes(&self) -> Vec<&str> {
        self.schema.label().kind.categories()
    }

    /// Whether a row has no reading at all.
    pub(crate) fn is_empty(&self, row: &[f64]) -> bool {
        let is_empty = |(column, &value): (&Column, &f64)| {
            value.is_nan() || column.kind.categories().get(value as usize) == Some(&EMPTY)
        };
        self.schema.inputs().iter().zip(row).all(is_empty)
    }

    /// The places of the rows that have no reading, ascending.
    pub(crate) fn empty_rows(&self, rows: &[impl AsRef<[f64]>]) -> Vec<usize> {
        (0..rows.len()).filter(|&row| self.is_empty(rows[row].as_ref())).collect()
    }

    /// A row of the `other` columns as a row of these. Columns and categories match by name, and the rest are empty.
    pub(crate) fn translated(&self, other: &Self, row: &[f64]) -> Vec<f64> {
        let value = |ours: &Column| {
            let place = other.schema.inputs().iter().position(|theirs| theirs.name == ours.name)?;
            let (value, theirs) = (*row.get(place).filter(|value| !value.is_nan())?, &other.schema.inputs()[place]);
            match (theirs.kind.categories().get(value as usize), &ours.kind.categories()[..]) {
                (None, []) => Some(value),
                (Some(category), []) => category.parse().ok(),
                (category, listed) => {
                    let name = category.map_or_else(|| value.to_string(), |&name| name.into());
                    listed.iter().position(|&own| own == name).map(|index| index as f64)
                }
            }
        };
        self.schema.inputs().iter().map(|column| value(column).unwrap_or(f64::NAN)).collect()
    }
}

fn write_schema<S: Serializer>(schema: &Schema, serializer: S) -> Result<S::Ok, S::Error> {
    as_json::serialize(&(schema.id(), schema.columns()), serializer)
}

fn read_schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Schema, D::Error> {
    let (id, columns): (Option<String>, Vec<Column>) = as_json::deserialize(deserializer)?;
    let label = columns.last().map(|label| label.name.clone()).unwrap_or_default();
    Schema::up_to(Matrix::MAX_SIDE, id, &label, columns).map_err(D::Error::custom)
}
