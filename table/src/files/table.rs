//! A file as named columns and rows of trimmed text.

use std::fmt::Display;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use csv::StringRecord;

use super::error::FileError;
use super::header::{Start, find_start};
use super::message::{Message, Remedy, listed, shown};
use super::notation::{Decimal, Meaning, category_key, read_date, read_number};
use super::options::ReadOptions;
use super::source::record::clean;
use super::source::{Format, Source};
use super::survey::{Conventions, survey};
use crate::schema::Schema;
use crate::text::name_key;

const HEAD_ROWS: usize = 200;
const HEAD_BYTES: usize = 8 << 20;
const MAX_FILE_COLUMNS: usize = 16_384;

/// An open CSV, xlsx or Parquet file. Rows are streamed, never all held.
pub struct Table {
    source: Source,
    name: String,
    names: Vec<String>,
    /// The header's cells, if there is one.
    header: Option<Vec<String>>,
    first_line: u64,
    /// For each column, the conventions that its ambiguous cells follow.
    conventions: Vec<Conventions>,
}

/// One row of a [`Table`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The line of the file, or the row of the sheet, counted from 1.
    pub line: u64,
    record: &'a StringRecord,
}

impl<'a> Row<'a> {
    /// The cell in the file's `column`, without padding.
    pub fn cell(self, column: usize) -> &'a str {
        clean(self.record.get(column).unwrap_or_default())
    }

    fn cells(self) -> impl Iterator<Item = &'a str> {
        self.record.iter().map(clean)
    }

    fn is_blank(self) -> bool {
        self.cells().all(str::is_empty)
    }

    fn is_total(self) -> bool {
        let first = self.cells().find(|cell| !cell.is_empty()).unwrap_or_default().trim_end_matches(':');
        ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first))
    }
}

impl Table {
    /// Opens a file and finds its header. A `schema` helps to tell the header from titles, and to choose a sheet.
    pub fn open(path: &Path, options: &ReadOptions, schema: Option<&Schema>) -> Result<Self, FileError> {
        let name = path.display().to_string();
        let known = schema.iter().flat_map(|schema| schema.column_names().into_iter().chain(schema.id()));
        let known: Vec<String> = known.map(name_key).collect();
        let source = Source::open(path, &name, options, &known)?;

        let (mut lines, mut head, mut bytes) = (Vec::new(), Vec::<Vec<String>>::new(), 0);
        source.scan(&mut |line, record| {
            let row = Row { line, record };
            if record.len() > MAX_FILE_COLUMNS {
                return Err(FileError::new(format!(
                    "{name}, line {line}: a file may have {MAX_FILE_COLUMNS} columns at most"
                )));
            }
            if !row.is_blank() {
                lines.push(line);
                head.push(row.cells().map(String::from).collect());
                bytes += record.as_slice().len() + record.len();
            }
            Ok(if head.len() < HEAD_ROWS && bytes < HEAD_BYTES { Continue(()) } else { Break(()) })
        })?;
        if head.is_empty() {
            return Err(FileError::new(format!("{name} is empty")));
        }
        let start = if matches!(source.format, Format::Parquet) { Start::Header(0) } else { find_start(&head, &known) };
        let (top, has_header) = match (start, options.header) {
            (Start::Header(row) | Start::Data(row) | Start::Unclear(row), Some(given)) => (row, given),
            (Start::Header(row), None) => (row, true),
            (Start::Data(row), None) => (row, false),
            (Start::Unclear(row), None) => {
                let (line, cells) = (lines[row], listed(&head[row]));
                return Err(FileError::new(format!(
                    "{name}, line {line}: cannot tell whether {cells} are column names"
                ))
                .with_remedy(Remedy::Header));
            }
        };

        // A sheet's rows end at their last filled cell, so the first may be short.
        let is_sheet = matches!(source.format, Format::Xlsx { .. });
        let width = if is_sheet { head[top..].iter().map(Vec::len).max().unwrap_or(0) } else { head[top].len() };
        let header = has_header.then(|| head[top].clone());
        let names: Vec<String> = (0..width)
            .map(|column| match header.as_ref().and_then(|cells| cells.get(column)) {
                Some(name) => name.split_whitespace().collect::<Vec<_>>().join(" "),
                None if has_header => String::new(),
                None => format!("column_{}", column + 1),
            })
            .collect();
        let first_line = lines[top] + u64::from(has_header);
        let conventions = survey(&source, first_line, width, options)?;
        Ok(Self { source, name, names, header, first_line, conventions })
    }

    /// The file's path, as messages give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A hash of the file's bytes.
    pub fn digest(&self) -> Result<[u8; 32], FileError> {
        Ok(self.source.digest()?)
    }

    /// The column names. Without a header they are `column_1`, `column_2` and so on.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the file names its columns.
    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    /// The column that matches `name`, whatever its case or padding.
    pub fn find(&self, name: &str) -> Result<Option<usize>, FileError> {
        let key = name_key(name);
        let mut found = (0..self.names.len()).filter(|&column| name_key(&self.names[column]) == key);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(self.named_twice(first, second)),
            (only, _) => Ok(only),
        }
    }

    pub(crate) fn named_twice(&self, first: usize, second: usize) -> FileError {
        let name = shown(&self.names[first]);
        self.fault(format_args!("columns {} and {} are both named {name}; rename one", first + 1, second + 1))
    }

    /// Visits the data rows in order, and returns the line of a closing row of totals if one was skipped.
    ///
    /// Bare separators between rows of data are a row whose cells are all empty. Below the data they are nothing.
    pub fn each_row(&self, mut visit: impl FnMut(Row) -> Result<(), FileError>) -> Result<Option<u64>, FileError> {
        let is_delimited = matches!(self.source.format, Format::Delimited { .. });
        let (mut rows, mut totals_seen) = (0u64, 0);
        let mut held: Option<(u64, StringRecord)> = None;
        let (width, mut hollow) = (self.names.len(), 0..0);
        self.source.scan(&mut |line, record| {
            let row = Row { line, record };
            if line < self.first_line || self.header.as_ref().is_some_and(|header| row.cells().eq(header)) {
                return Ok(Continue(()));
            }
            if row.is_blank() {
                if record.len() >= width {
                    hollow = if hollow.is_empty() { line..line + 1 } else { hollow.start..hollow.end + 1 };
                }
                return Ok(Continue(()));
            }
            let is_short = is_delimited && self.names.iter().skip(record.len()).any(|name| !name.is_empty());
            if is_short || (record.len() > width && row.cells().skip(width).any(|cell| !cell.is_empty())) {
                return Err(FileError::new(format!(
                    "{}, line {line}: {} fields where the table has {width}; complete or remove the line, and put \
                     quotes around text that holds the separator",
                    self.name,
                    record.len(),
                )));
            }
            if let Some((line, record)) = held.take() {
                visit(Row { line, record: &record })?;
            }
            totals_seen += u64::from(row.is_total());
            if totals_seen == 1 && row.is_total() {
                held = Some((line, record.clone()));
            } else {
                std::mem::take(&mut hollow).try_for_each(|line| visit(Row { line, record: &StringRecord::new() }))?;
                rows += 1;
                visit(row)?;
            }
            Ok(Continue(()))
        })?;
        if rows == 0 {
            return Err(self.fault("there are no rows below the header"));
        }
        Ok(held.map(|(line, _)| line))
    }

    /// A cell of `column` as a number: `None` if it is not one, an error if it is ambiguous.
    pub fn number(&self, column: usize, text: &str) -> Result<Option<f64>, Message> {
        let convention = self.conventions[column].decimal;
        if convention == Some(Decimal::Point)
            && let Ok(value) = text.parse::<f64>()
        {
            return Ok(value.is_finite().then_some(value));
        }
        match (read_number(text), convention) {
            (Meaning::Either([(_, point), (_, comma)]), None) => {
                Err(Message::new(format_args!("{} could be {point} or {comma}", shown(text)), Remedy::Decimal))
            }
            (meaning, _) => Ok(meaning.under(convention)),
        }
    }

    /// A cell of `column` as days since 1970: `None` if it is not a date, an error if it is ambiguous.
    pub(crate) fn date(&self, column: usize, text: &str) -> Result<Option<f64>, Message> {
        match (read_date(text), self.conventions[column].date_order) {
            (Meaning::Either(_), None) => Err(Message::new(
                format_args!("{} could start with the day or the month", shown(text)),
                Remedy::DateOrder,
            )),
            (Meaning::Only(order, _), Some(expected)) if order != expected => Err(format!(
                "{} has its day and month in another order than the other dates; write them all as YYYY-MM-DD",
                shown(text)
            )
            .into()),
            (meaning, order) => Ok(meaning.under(order)),
        }
    }

    pub(crate) fn category_key(&self, column: usize, text: &str) -> String {
        category_key(text, self.number(column, text).ok().flatten())
    }

    /// An error about the whole file.
    pub fn fault(&self, message: impl Display) -> FileError {
        FileError::new(format!("{}: {message}", self.name))
    }

    /// An error about one cell.
    pub fn fault_at(&self, line: u64, column: usize, message: impl Into<Message>) -> FileError {
        FileError::new(self.message_at(line, column, message))
    }

    pub(crate) fn message_at(&self, line: u64, column: usize, message: impl Into<Message>) -> Message {
        let unit = if matches!(self.source.format, Format::Delimited { .. }) { "line" } else { "row" };
        message.into().prefixed(format_args!("{}, {unit} {line}, column {}", self.name, shown(&self.names[column])))
    }
}
