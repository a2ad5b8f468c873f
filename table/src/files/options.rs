//! What a user may decide about reading a file and drafting a schema.

use super::mapping::Mapping;
use super::notation::date::DateOrder;
use super::notation::number::Decimal;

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
    /// The name of a text file's encoding, such as `windows-1252`.
    pub encoding: Option<String>,
    /// Codes that stand for an empty cell, in every column but the ID.
    pub missing: Vec<String>,
    /// Whether `<0.5` counts as 0.5.
    pub at_bounds: bool,
    /// The first of the hundred years in which a two-digit year falls.
    pub century: Option<i16>,
    /// What to do with the rows that a spreadsheet hides. By default the file is refused.
    pub hidden_rows: Option<HiddenRows>,
    /// From the file's own names, codes and units to the study's.
    pub mapping: Option<Mapping>,
    /// Whether numbers that look like another unit's are taken as they are.
    pub trust_units: bool,
}

/// What to do with the rows that a spreadsheet hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenRows {
    /// Read them.
    Read,
    /// Leave them out.
    Skip,
}

/// What to do with a number outside its column's range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutOfRange {
    /// Refuse the file.
    #[default]
    Refuse,
    /// Use the nearest end of the range, and count it.
    Clamp,
    /// Treat the cell as empty, and count it.
    Empty,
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
    /// The columns that join rows, by default what looks like an ID.
    pub id: Vec<String>,
    /// The bound on one person's rows; by default it follows from the files.
    pub rows_per_person: Option<u32>,
    /// Columns that are categories, though they look like numbers or like people's names.
    pub categories: Vec<String>,
    /// Columns that are plain numbers, though they look like codes or seem to hold one for missing.
    pub numbers: Vec<String>,
    /// Columns whose codes are grouped by their first so many characters.
    pub prefixes: Vec<(String, usize)>,
    /// Columns that hold one value or a blank, where the blank means no.
    pub blank_is_no: Vec<String>,
    /// Whether even a heavy-tailed number gets no logarithmic axis.
    pub plain_axes: bool,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// By default this follows from the label's values.
    pub task: Option<Task>,
    /// Whether files may seem to have a column in different units, because the aim is to show that.
    pub allows_mixed_units: bool,
    /// For a survival model: the column that says whether the event happened. The label is then a time.
    pub event: Option<String>,
}
