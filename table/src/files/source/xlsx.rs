//! Excel workbooks, read a cell at a time.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use csv::StringRecord;

use super::record::{Visitor, damaged, number_text};
use crate::files::error::FileError;
use crate::files::message::{Remedy, listed};
use crate::files::options::ReadOptions;
use crate::text::name_key;

const EXCEL_COLUMNS: u32 = 16_384;

type Workbook<'a> = Xlsx<BufReader<&'a File>>;

/// The sheet that was asked for, or else the only one that holds a table, or the most `known` column names.
pub(super) fn choose_sheet(
    file: &File,
    name: &str,
    options: &ReadOptions,
    known: &[String],
) -> Result<String, FileError> {
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|error| damaged(name, error))?;
    let all = workbook.sheet_names();
    if let Some(wanted) = &options.sheet {
        let found = all.iter().find(|sheet| name_key(sheet) == name_key(wanted)).cloned();
        return found.ok_or_else(|| FileError::new(format!("{name} has no sheet {wanted:?}, only {}", listed(&all))));
    }
    let mut tables = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let (mut rows, mut wide_rows, mut matches) = (0, 0, 0);
        scan_sheet(&mut workbook, name, &sheet.name, &mut |_, row| {
            rows += 1;
            wide_rows += usize::from(row.iter().filter(|cell| !cell.is_empty()).count() > 1);
            matches = matches.max(row.iter().filter(|cell| known.contains(&name_key(cell))).count());
            Ok(if rows < 50 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        tables.push(((matches, wide_rows > 1, rows > 0), sheet.name));
    }
    let best = tables.iter().map(|(fit, _)| *fit).max();
    let mut tables: Vec<_> = tables.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, sheet)| sheet).collect();
    match tables.len() {
        1 => Ok(tables.remove(0)),
        _ => Err(FileError::new(format!("{name} has the sheets {}", listed(&all))).with_remedy(Remedy::Sheet)),
    }
}

pub(super) fn scan(file: &File, name: &str, sheet: &str, visit: Visitor) -> Result<(), FileError> {
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|error| damaged(name, error))?;
    scan_sheet(&mut workbook, name, sheet, visit)
}

fn scan_sheet(workbook: &mut Workbook, name: &str, sheet: &str, visit: Visitor) -> Result<(), FileError> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(|error| damaged(name, error))?;
    let (mut line, mut record) = (0, StringRecord::new());
    while let Some(cell) = cells.next_cell().map_err(|error| damaged(name, error))? {
        let (row, column) = cell.get_position();
        if u64::from(row) + 1 != line {
            if !record.is_empty() && visit(line, &record)?.is_break() {
                return Ok(());
            }
            line = u64::from(row) + 1;
            record.clear();
        }
        if !(record.len() as u32..EXCEL_COLUMNS).contains(&column) {
            return Err(damaged(name, format_args!("the cells of row {line} are out of order")));
        }
        record.extend((record.len() as u32..column).map(|_| ""));
        record.push_field(&text(cell.get_value()));
    }
    if record.is_empty() { Ok(()) } else { visit(line, &record).map(drop) }
}

fn text(cell: &DataRef) -> String {
    match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        // Excel keeps 15 digits. Written this way, a longer number is refused as an ID.
        DataRef::Float(value) if value.abs() >= 1e15 => format!("{value:.14e}").replace('e', "E+"),
        DataRef::Float(value) => number_text(value),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(span) if span.is_duration() => number_text(span.as_f64()),
        DataRef::DateTime(moment) => match moment.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, h, m, s, _) => format!("{year:04}-{month:02}-{day:02}T{h:02}:{m:02}:{s:02}"),
        },
    }
}
