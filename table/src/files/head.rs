//! A file's first rows, and the column names that they give.

use std::ops::ControlFlow::{Break, Continue};

use super::data_rows::DataRows;
use super::error::FileError;
use super::header::{Start, count_subheaders, find_start, has_row_names};
use super::message::{Message, Remedy, listed};
use super::notation::missing::MissingCodes;
use super::options::ReadOptions;
use super::source::record::CellFault;
use super::source::{Format, Source};
use crate::text::name_key;
use crate::user_text::visible;

const HEAD_ROWS: usize = 200;
const HEAD_BYTES: usize = 8 << 20;
const MAX_FILE_COLUMNS: usize = 16_384;

pub(crate) struct Head {
    /// Without a header they are `column_1`, `column_2` and so on.
    pub names: Vec<String>,
    pub data: DataRows,
    pub notes: Vec<Message>,
}

impl Head {
    /// `known` holds the keys of the names to expect, if any.
    pub(crate) fn read(
        source: &Source,
        name: &str,
        options: &ReadOptions,
        known: &[String],
    ) -> Result<Self, FileError> {
        let (mut lines, mut rows, mut bytes) = (Vec::new(), Vec::<Vec<String>>::new(), 0);
        let mut undecodable = Vec::new();
        let fault = |line: u64, fault: Message| FileError::new(fault.prefixed(format_args!("{name}, line {line}")));
        source.scan(&[], &mut |row| {
            if row.record.len() > MAX_FILE_COLUMNS {
                return Err(fault(row.line, format!("a file may have {MAX_FILE_COLUMNS} columns at most").into()));
            }
            if !row.is_blank() {
                lines.push(row.line);
                rows.push(row.cells().map(String::from).collect());
                undecodable.push(row.faults.iter().any(|&(_, fault)| fault == CellFault::NotUtf8));
                bytes += row.record.as_slice().len() + row.record.len();
            }
            Ok(if rows.len() < HEAD_ROWS && bytes < HEAD_BYTES { Continue(()) } else { Break(()) })
        })?;
        if rows.is_empty() {
            return Err(FileError::new(format!("{name} is empty")));
        }
        let start =
            if matches!(source.format, Format::Columnar(_)) { Start::Header(0) } else { find_start(&rows, known) };
        let (top, has_header) = match (start, options.header) {
            (Start::Header(row) | Start::Data(row) | Start::Unclear(row), Some(given)) => (row, given),
            (Start::Header(row), None) => (row, true),
            (Start::Data(row), None) => (row, false),
            (Start::Unclear(row), None) => {
                let doubt = format_args!("cannot tell whether {} are column names", listed(&rows[row]));
                return Err(fault(lines[row], Message::new(doubt, Remedy::Header)));
            }
        };
        // A name that cannot be read matters unless it cannot be one of those expected.
        let is_found = |key: &String| key.is_ascii() || rows[top].iter().any(|cell| name_key(cell) == *key);
        if has_header && undecodable[top] && (known.is_empty() || !known.iter().all(is_found)) {
            return Err(fault(lines[top], CellFault::NotUtf8.message()));
        }

        let is_delimited = matches!(source.format, Format::Delimited(_));
        let header = has_header.then(|| rows[top].clone());
        let below = &rows[top + 1..];
        let (mut names, mut notes, mut first_line) = (Vec::new(), Vec::new(), lines[top]);
        if let Some(header) = &header {
            if is_delimited && has_row_names(header, below) {
                names.push(String::new());
                notes.push("took the first field of each line for a row's name, as R writes it".to_owned().into());
            }
            names.extend(header.iter().map(|name| visible(name).split_whitespace().collect::<Vec<_>>().join(" ")));
            let subheaders = &lines[top + 1..][..count_subheaders(below, &MissingCodes::new(&options.missing))];
            notes.extend(
                subheaders.iter().map(|line| format!("skipped line {line}, which describes the columns").into()),
            );
            first_line = subheaders.last().unwrap_or(&first_line) + 1;
        }
        // A sheet's rows end at their last filled cell, so the first may be short.
        let widest = if is_delimited { rows[top].len() } else { rows[top..].iter().map(Vec::len).max().unwrap_or(0) };
        let unnamed = |column: usize| if has_header { String::new() } else { format!("column_{}", column + 1) };
        names.extend((names.len()..widest).map(unnamed));
        let least_fields = names.iter().rposition(|name| is_delimited && !name.is_empty()).map_or(0, |last| last + 1);
        let data = DataRows { first_line, header, width: names.len(), least_fields, hidden_rows: options.hidden_rows };
        Ok(Self { names, data, notes })
    }
}
