//! What a user may decide about reading a file and drafting a schema.

use super::notation::{DateOrder, Decimal};

/// Settles what a file leaves ambiguous. By default everything is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The byte between fields.
    pub separator: Option<u8>,
    /// Whether the table's first row holds the column names.
    pub header: Option<bool>,
    /// How to read `1.234` and `1,234`.
    pub decimal: Option<Decimal>,
    /// How to read `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
}

/// What the network is to do with the label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Choose one of its values.
    Classify,
    /// Estimate it as a number.
    Regress,
}

/// What the study's creator has decided already.
#[derive(Clone, Debug, Default)]
pub struct SchemaOptions {
    /// The column to predict; by default the last.
    pub label: Option<String>,
    /// The column that joins rows; by default one that looks like an ID.
    pub id: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// By default this follows from the label's values.
    pub task: Option<Task>,
}
