//! What the readers of all formats share.

use std::fmt::Display;
use std::ops::ControlFlow;

use csv::StringRecord;

use super::stored_number::StoredNumber;
use crate::files::error::FileError;
use crate::files::message::{Message, Remedy};

pub(super) const MAX_ROW_BYTES: usize = 4 << 20;

/// Takes each row of a file.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(Row) -> Result<ControlFlow<()>, FileError>;

/// Why a cell's text cannot be trusted. It matters only in a column that is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CellFault {
    NotUtf8,
    Uncalculated,
    MergedAcross,
    Nested,
}

impl CellFault {
    pub(crate) fn message(self) -> Message {
        let text = match self {
            Self::NotUtf8 => return Message::new("the text is not UTF-8", Remedy::Encoding),
            Self::Uncalculated => {
                "the formula was never calculated; open the workbook in a spreadsheet, recalculate it \
                 (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice) and save it, or write values in place of formulas"
            }
            Self::MergedAcross => "the cell is merged across columns; unmerge it, and give each column its value",
            Self::Nested => "it holds lists or records; give each of their values a column",
        };
        text.to_owned().into()
    }
}

/// One row of a table.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The line of the file, or the row of the sheet, counted from 1.
    pub line: u64,
    /// The cells' text. A field may be empty where `numbers` has the cell.
    pub(crate) record: &'a StringRecord,
    /// One for each cell of a data frame, and none for a file.
    pub(crate) numbers: &'a [StoredNumber],
    pub(crate) faults: &'a [(usize, CellFault)],
    /// Whether a spreadsheet does not show it.
    pub(crate) is_hidden: bool,
    /// Whether a formula in it sums up the column above.
    pub(crate) sums_column: bool,
}

impl<'a> Row<'a> {
    pub(crate) fn new(line: u64, record: &'a StringRecord) -> Self {
        Self { line, record, numbers: &[], faults: &[], is_hidden: false, sums_column: false }
    }

    /// The cell in the file's `column`, without padding.
    #[inline]
    pub fn cell(self, column: usize) -> &'a str {
        clean(self.field(column))
    }

    /// The finite number that the cell's text reads as, where that is known without reading it.
    #[inline]
    pub(crate) fn stored_number(self, column: usize) -> Option<f64> {
        self.numbers.get(column)?.value()
    }

    #[inline]
    fn field(self, column: usize) -> &'a str {
        match self.record.get(column) {
            None | Some("") => self.numbers.get(column).and_then(StoredNumber::text).unwrap_or_default(),
            Some(text) => text,
        }
    }

    /// The text of every cell, with any padding.
    pub(crate) fn fields(self) -> impl Iterator<Item = &'a str> {
        (0..self.record.len()).map(move |column| self.field(column))
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = &'a str> {
        self.fields().map(clean)
    }

    pub(crate) fn is_blank(self) -> bool {
        self.faults.is_empty() && self.cells().all(str::is_empty)
    }
}

#[inline]
fn clean(cell: &str) -> &str {
    let is_bare = |byte: Option<&u8>| matches!(byte, Some(b'#'..=b'~'));
    if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) { cell } else { unpadded(cell) }
}

fn unpadded(cell: &str) -> &str {
    let cell = cell.trim();
    // The CSV reader leaves the quotes of a field that follows a separator and a space.
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

pub(super) fn uuid_text(bytes: &[u8]) -> String {
    let digits = |(at, byte)| format!("{}{byte:02x}", if [4, 6, 8, 10].contains(&at) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}

pub(super) fn damaged(name: &str, cause: impl Display) -> FileError {
    // A library may quote a whole cell.
    let cause = cause.to_string();
    FileError::new(format!("{name} is damaged or of an unsupported kind ({cause:.200}); export it again, or as CSV"))
}

pub(super) fn row_too_long(name: &str, line: u64) -> FileError {
    FileError::new(format!("{name}, row {line}: the row is longer than 4 MiB; remove the columns of long text"))
}
