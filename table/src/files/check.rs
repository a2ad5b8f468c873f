//! What the check found in a file that passed.

use serde::Serialize;

use super::message::Message;
use super::spread::Quantiles;

/// What the check found in a file that passed.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The number of data rows.
    pub rows: usize,
    /// The schema's columns that the file holds.
    pub columns: Vec<ColumnCheck>,
    /// The schema's columns that the file lacks.
    pub absent: Vec<String>,
    /// The file's columns that the schema lacks. They are not read.
    pub ignored: Vec<String>,
    /// The line of a closing row of totals, which is skipped.
    pub totals_line: Option<u64>,
    /// What was skipped or goes unused.
    pub notes: Vec<Message>,
    /// What may make the result wrong.
    pub warnings: Vec<Message>,
    /// An example of its IDs.
    #[serde(skip)]
    pub(crate) last_id: String,
}

/// Counts of one column's cells.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ColumnCheck {
    /// The column's name in the schema.
    pub name: String,
    /// Cells that hold nothing.
    pub empty: u64,
    /// Unlisted values that went to `other`.
    pub other: u64,
    /// Numbers that were clamped or emptied, on request.
    pub out_of_range: u64,
    #[serde(skip)]
    pub(crate) quantiles: Option<Quantiles>,
}
