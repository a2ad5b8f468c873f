//! What the readers of all formats share.

use std::fmt::Display;
use std::ops::ControlFlow;

use csv::StringRecord;

use crate::files::error::FileError;

/// Takes a row and its line number.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(u64, &StringRecord) -> Result<ControlFlow<()>, FileError>;

pub(crate) fn clean(cell: &str) -> &str {
    let cell = cell.trim();
    // The CSV reader leaves the quotes of a field that follows a separator and a space.
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

pub(super) fn damaged(name: &str, cause: impl Display) -> FileError {
    FileError::new(format!("{name} is damaged or of an unsupported kind ({cause}); export it again, or as CSV"))
}

/// A stored number as text that cannot be taken for digit grouping, as `1.234` could.
pub(super) fn number_text(value: impl Display) -> String {
    let text = value.to_string();
    if text.bytes().rev().position(|byte| byte == b'.') == Some(3) { text + "0" } else { text }
}
