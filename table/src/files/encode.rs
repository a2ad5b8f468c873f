//! Checks a table against a schema and turns it into cells.

use serde::Serialize;

use super::cells::{Cells, Sorter};
use super::decode::{Binding, Value};
use super::error::FileError;
use super::id;
use super::message::{Message, Remedy, listed, shown};
use super::pseudonyms::Pseudonyms;
use super::table::{Row, Table};
use crate::{Axis, Schema, category_code};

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
}

const BATCH_ROWS: usize = 4096;

/// Rows that wait for their pseudonyms.
#[derive(Default)]
struct Batch {
    ids: Vec<String>,
    lines: Vec<u64>,
    codes: Vec<u16>,
}

impl Batch {
    fn flush(&mut self, pseudonyms: &Pseudonyms, sorter: &mut Sorter) -> Result<(), FileError> {
        let Self { ids, lines, codes } = std::mem::take(self);
        if ids.is_empty() {
            return Ok(());
        }
        let mut rows = pseudonyms.of_ids(&ids)?.into_iter().zip(lines).zip(codes.chunks(codes.len() / ids.len()));
        rows.try_for_each(|((pseudonym, line), codes)| sorter.push(pseudonym, line, codes)).map_err(scratch)
    }
}

struct Encoder {
    column: usize,
    axis: Option<Axis>,
    check: ColumnCheck,
    /// The first fault, and how many followed.
    fault: Option<(FileError, u64)>,
}

/// Reads every row of `table`, in memory that does not grow with it. On failure the error gives each column's
/// first fault.
pub fn encode(
    table: &Table,
    schema: &Schema,
    pseudonyms: &Pseudonyms,
    out_of_range: OutOfRange,
) -> Result<(Cells, Check), FileError> {
    let binding = Binding::new(table, schema)?;
    let names = schema.column_names();
    let (held, absent): (Vec<usize>, Vec<usize>) =
        (0..names.len()).partition(|&column| binding.place(column).is_some());
    if let (Some(name), None) = (schema.id(), binding.id()) {
        let (name, found) = (shown(name), listed(table.names()));
        return Err(table.fault(format_args!("the ID column {name} is not among {found}; add or rename it")));
    }
    if !table.has_header() && !absent.is_empty() {
        return Err(table.fault("it has no header and too few columns to match by position; add a line of names"));
    }
    let encoder = |&column: &usize| Encoder {
        column,
        axis: schema.columns()[column].kind.axis(),
        check: ColumnCheck { name: names[column].into(), ..ColumnCheck::default() },
        fault: None,
    };
    let mut encoders: Vec<Encoder> = held.iter().map(encoder).collect();
    let (mut sorter, mut codes, mut id_fault) = (Sorter::new(held), Vec::new(), None);
    let (mut position, mut batch) = (0, Batch::default());
    let totals_line = table.each_row(|row| {
        // An empty row adds nothing and must not shift the others.
        if binding.is_void(row) {
            return Ok(());
        }
        codes.clear();
        for encoder in &mut encoders {
            let code = encoder.code(&binding, row, out_of_range);
            codes.push(code.map_err(|fault| note(&mut encoder.fault, fault)).unwrap_or(0));
        }
        position += 1;
        let Some(place) = binding.id() else {
            return sorter.push(pseudonyms.of_position(position), row.line, &codes).map_err(scratch);
        };
        match id::normalise(table, place, row.cell(place)) {
            Ok(id) => {
                batch.ids.push(id);
                batch.lines.push(row.line);
                batch.codes.extend(&codes);
            }
            Err(fault) => note(&mut id_fault, table.fault_at(row.line, place, fault)),
        }
        if batch.ids.len() == BATCH_ROWS { batch.flush(pseudonyms, &mut sorter) } else { Ok(()) }
    })?;

    let faults = id_fault.into_iter().chain(encoders.iter_mut().filter_map(|encoder| encoder.fault.take()));
    let faults: Vec<Message> = faults
        .flat_map(|(first, more)| {
            let more = if more == 0 { String::new() } else { format!(" (and {more} more in this column)") };
            let counted = |fault: &Message| Message { text: format!("{}{more}", fault.text), ..*fault };
            first.messages().iter().map(counted).collect::<Vec<_>>()
        })
        .collect();
    if !faults.is_empty() {
        return Err(FileError::of_all(faults));
    }
    if position == 0 {
        return Err(table.fault("no row has a value in any of the schema's columns"));
    }
    batch.flush(pseudonyms, &mut sorter)?;
    let (cells, repeat) = sorter.finish().map_err(scratch)?;
    if let Some([first, second]) = repeat {
        let fault = format!(
            "this ID is also on line {first}; give each ID one row (case, padding and leading zeros do not count)"
        );
        return Err(table.fault_at(second, binding.id().unwrap_or_default(), fault));
    }
    let check = Check {
        rows: cells.rows(),
        columns: encoders.into_iter().map(|encoder| encoder.check).collect(),
        absent: absent.into_iter().map(|column| names[column].into()).collect(),
        ignored: binding.ignored(),
        totals_line,
    };
    Ok((cells, check))
}

fn note(faults: &mut Option<(FileError, u64)>, fault: FileError) {
    match faults {
        Some((_, more)) => *more += 1,
        None => *faults = Some((fault, 0)),
    }
}

fn scratch(error: std::io::Error) -> FileError {
    FileError::new(format!("cannot write a temporary file: {error}; set TMPDIR to a folder with room"))
}

impl Encoder {
    fn code(&mut self, binding: &Binding, row: Row, out_of_range: OutOfRange) -> Result<u16, FileError> {
        match (binding.value(row, self.column)?, self.axis) {
            (Value::Category(index), _) => Ok(category_code(index)),
            (Value::Unlisted(Some(other)), _) => {
                self.check.other += 1;
                Ok(category_code(other))
            }
            (Value::Unlisted(None), _) => {
                Err(binding.outside(row, self.column, "correct it, or use a schema that lists it or has other = true"))
            }
            (Value::Number(number), Some(axis)) => axis.code(number).map(Ok).unwrap_or_else(|| {
                self.check.out_of_range += 1;
                match out_of_range {
                    OutOfRange::Clamp => Ok(axis.clamped_code(number)),
                    OutOfRange::Empty => Ok(0),
                    OutOfRange::Refuse => {
                        Err(FileError::new(binding.not_allowed(row, self.column)).with_remedy(Remedy::OutOfRange))
                    }
                }
            }),
            _ => {
                self.check.empty += 1;
                Ok(0)
            }
        }
    }
}
