//! Cells as a reader without a schema needs them, such as one for an imported model.

use super::error::FileError;
use super::id;
use super::notation::missing::{is_missing, is_missing_number};
use super::source::record::Row;
use super::table::Table;

impl Table {
    /// Whether a cell among texts stands for no value.
    pub fn is_empty_text(&self, text: &str) -> bool {
        is_missing(text) || self.missing().has_text(text)
    }

    /// Whether a cell of a `column` of numbers stands for no value.
    pub fn is_empty_number(&self, column: usize, text: &str) -> bool {
        let missing = self.missing();
        let is_code = || matches!(self.conventions(column).number(text), Ok(Some(own)) if missing.has_number(own));
        is_missing_number(text) || missing.has_text(text) || (missing.has_numbers() && is_code())
    }

    /// The row's ID in the columns at `places`, in the form by which rows join. The first column is the person's.
    pub fn canonical_id(&self, row: Row, places: &[usize]) -> Result<String, FileError> {
        id::canonical(self, row, places, 1).map_err(FileError::new)
    }
}
