//! Data frames: tables that another library holds in memory, column by column.

use std::ops::ControlFlow::{self, Continue};
use std::ops::Range;
use std::sync::mpsc::{channel, sync_channel};

use csv::StringRecord;

use super::record::{CellFault, MAX_ROW_BYTES, Row, Visitor, row_too_long, uuid_text};
use super::stored_number::{StoredNumber, unmistakable};
use crate::files::error::FileError;
use crate::files::notation::date::moment_text;

/// Rows are gathered in blocks of about so many cells.
const BLOCK_CELLS: usize = 8192;
const BLOCKS_AHEAD: usize = 4;

/// A table in memory. It is read as its CSV file would be.
pub struct Frame {
    /// The columns' names.
    pub names: Vec<String>,
    /// The columns that hold lists or records.
    pub nested: Vec<usize>,
    /// The rows, in order.
    pub parts: Vec<FramePart>,
}

/// Some rows of a [`Frame`].
pub struct FramePart {
    /// How many.
    pub rows: usize,
    /// One for each name.
    pub columns: Vec<Box<dyn FrameColumn>>,
}

/// A column of a [`FramePart`].
pub trait FrameColumn: Send + Sync {
    /// The cell in one of its rows.
    fn cell(&self, row: usize) -> FrameCell<'_>;
}

/// What a cell of a [`Frame`] holds.
#[derive(Clone, Debug)]
pub enum FrameCell<'a> {
    /// Nothing.
    Empty,
    /// Text, which is read as in a file.
    Text(&'a str),
    /// The same, for a value that had to be written out.
    Written(String),
    /// Text, if it is UTF-8.
    Bytes(&'a [u8]),
    /// The bytes of a UUID.
    Uuid(&'a [u8]),
    /// A whole number.
    Integer(i64),
    /// A number. NaN is an empty cell.
    Double(f64),
    /// The same, with the digits of single precision.
    Single(f32),
    /// A number in decimal digits.
    Decimal(String),
    /// Seconds since 1970, in UTC.
    Moment(i64),
}

impl FrameCell<'_> {
    /// The number that the cell's text reads as, or NaN if only the text can tell.
    fn number(&self) -> f64 {
        match *self {
            Self::Integer(number) => number as f64,
            Self::Double(number) => number,
            _ => f64::NAN,
        }
    }

    /// Adds the cell's text, except that of a finite double, which is slow to write and seldom needed.
    fn add_to(self, record: &mut StringRecord) {
        match self {
            Self::Empty => record.push_field(""),
            Self::Double(number) if !number.is_infinite() => record.push_field(""),
            Self::Single(number) if number.is_nan() => record.push_field(""),
            Self::Text(text) => record.push_field(text),
            Self::Written(text) => record.push_field(&text),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => record.push_field(text),
                Err(_) => record.push_field(&format!("{bytes:?}")),
            },
            Self::Uuid(bytes) => record.push_field(&uuid_text(bytes)),
            Self::Integer(number) => record.push_field(itoa::Buffer::new().format(number)),
            Self::Double(number) => record.push_field(zmij::Buffer::new().format(number)),
            Self::Single(number) => record.push_field(&unmistakable(zmij::Buffer::new().format(number))),
            Self::Decimal(digits) => record.push_field(&unmistakable(&digits)),
            Self::Moment(second) => record.push_field(moment_text(second).trim_end_matches("T00:00:00Z")),
        }
    }
}

/// The parts of a [`Row`].
#[derive(Default)]
struct Gathered {
    record: StringRecord,
    numbers: Vec<f64>,
}

impl Frame {
    /// A hash of the names and cells, however they are typed and split into parts.
    pub(super) fn digest(&self, name: &str) -> Result<[u8; 32], FileError> {
        let (mut hasher, mut bytes) = (blake3::Hasher::new(), Vec::new());
        let flat: Vec<usize> = (0..self.names.len()).filter(|column| !self.nested.contains(column)).collect();
        self.scan(name, &flat, &mut |row| {
            // No text in UTF-8 holds these two bytes.
            row.fields().for_each(|cell| bytes.extend(cell.bytes().chain([0xfe])));
            bytes.push(0xff);
            if bytes.len() > 64 << 10 {
                hasher.update(&bytes);
                bytes.clear();
            }
            Ok(Continue(()))
        })?;
        Ok(hasher.update(&bytes).finalize().into())
    }

    pub(super) fn scan(&self, name: &str, used: &[usize], visit: Visitor) -> Result<(), FileError> {
        if visit(Row::new(0, &self.names.iter().collect()))?.is_break() || used.is_empty() {
            return Ok(());
        }
        let nested = self.nested.iter().filter(|column| used.contains(column));
        let faults: Vec<_> = nested.map(|&column| (column, CellFault::Nested)).collect();
        if !faults.is_empty() {
            return visit(Row { faults: &faults, ..Row::new(1, &StringRecord::new()) }).map(drop);
        }
        let (mut line, mut stored) = (0, Vec::new());
        self.each_block(used, |block| {
            for Gathered { record, numbers } in block {
                line += 1;
                if record.as_slice().len() > MAX_ROW_BYTES {
                    return Err(row_too_long(name, line));
                }
                stored.clear();
                stored.extend(numbers.iter().copied().map(StoredNumber::new));
                if let stop @ ControlFlow::Break(()) = visit(Row { numbers: &stored, ..Row::new(line, record) })? {
                    return Ok(stop);
                }
            }
            Ok(Continue(()))
        })
    }

    /// Writing a date takes longer than finding it in a file, so another thread gathers the blocks ahead.
    fn each_block(
        &self,
        used: &[usize],
        mut visit: impl FnMut(&[Gathered]) -> Result<ControlFlow<()>, FileError>,
    ) -> Result<(), FileError> {
        let is_used: Vec<bool> = (0..self.names.len()).map(|column| used.contains(&column)).collect();
        let size = BLOCK_CELLS.div_ceil(self.names.len().max(1));
        std::thread::scope(|scope| {
            let ((written, to_read), (read, to_reuse)) = (sync_channel(BLOCKS_AHEAD), channel());
            scope.spawn(move || {
                self.parts.iter().try_for_each(|part| {
                    (0..part.rows).step_by(size).try_for_each(|start| {
                        let mut block = to_reuse.try_recv().unwrap_or_default();
                        part.write(start..part.rows.min(start + size), &is_used, &mut block);
                        written.send(block)
                    })
                })
            });
            for block in to_read {
                if visit(&block)?.is_break() {
                    break;
                }
                let _ = read.send(block);
            }
            Ok(())
        })
    }
}

impl FramePart {
    fn write(&self, rows: Range<usize>, is_used: &[bool], block: &mut Vec<Gathered>) {
        block.resize_with(rows.len(), Gathered::default);
        for (row, Gathered { record, numbers }) in rows.zip(block) {
            record.clear();
            numbers.clear();
            for (column, &is_used) in self.columns.iter().zip(is_used) {
                let cell = if is_used { column.cell(row) } else { FrameCell::Empty };
                numbers.push(cell.number());
                cell.add_to(record);
            }
        }
    }
}
