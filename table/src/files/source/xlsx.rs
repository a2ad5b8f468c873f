//! Excel workbooks, read a cell at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::BufReader;
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use csv::StringRecord;

use super::content::Content;
use super::record::{CellFault, MAX_ROW_BYTES, Row, Visitor, damaged, row_too_long};
use super::xlsx_sheet::Sheet;
use crate::files::error::FileError;
use crate::files::message::{Remedy, listed};
use crate::files::notation::number::number_text;
use crate::files::options::ReadOptions;
use crate::text::name_key;

const EXCEL_COLUMNS: u32 = 16_384;
/// A sheet's rows may together span so many cells, and [`SPAN_A_CELL`] more for each cell that is filled.
const SPAN: u64 = 1 << 20;
const SPAN_A_CELL: u64 = 256;
/// Of a column that is not used, this much tells a row of data from a header or a note.
const UNUSED_BYTES: usize = 256;

type Workbook<'a> = Xlsx<BufReader<&'a Content>>;

/// The sheet that was asked for, or else the only one that holds a table, or the most `known` column names.
pub(super) fn choose_sheet(
    file: &Content,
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
        let values_only = Sheet { name: sheet.name.clone(), ..Sheet::default() };
        scan_sheet(&mut workbook, name, &values_only, &[], &mut |Row { record: row, .. }| {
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

pub(super) fn scan(file: &Content, name: &str, sheet: &Sheet, used: &[usize], visit: Visitor) -> Result<(), FileError> {
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|error| damaged(name, error))?;
    scan_sheet(&mut workbook, name, sheet, used, visit)
}

fn scan_sheet(
    workbook: &mut Workbook,
    name: &str,
    sheet: &Sheet,
    used: &[usize],
    visit: Visitor,
) -> Result<(), FileError> {
    let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(|error| damaged(name, error))?;
    let mut rows = RowBuilder { name, sheet, row: 0, cells: Vec::new(), bytes: 0, merges: 0, above: BTreeMap::new() };
    let (mut next_column, mut widest, mut span_left) = (0, 0, SPAN);
    while let Some(cell) = cells.next_cell().map_err(|error| damaged(name, error))? {
        let (row, column) = cell.get_position();
        if row != rows.row {
            if rows.finish(visit)?.is_break() {
                return Ok(());
            }
            (rows.row, next_column) = (row, 0);
        }
        if !(next_column..EXCEL_COLUMNS).contains(&column) {
            return Err(damaged(name, format_args!("the cells of row {} are out of order", rows.line())));
        }
        next_column = column + 1;
        // A sheet may be formatted far beyond its table.
        if *cell.get_value() == DataRef::Empty && column > widest && !sheet.has_uncalculated(row, column) {
            continue;
        }
        let whole = text(cell.get_value());
        let is_cut = whole.len() > UNUSED_BYTES && !used.contains(&(column as usize));
        let text = if is_cut { whole[..whole.floor_char_boundary(UNUSED_BYTES)].into() } else { whole.into_owned() };
        widest = widest.max(column);
        let gap = u64::from(column).saturating_sub(rows.cells.len() as u64);
        span_left = (span_left + SPAN_A_CELL).checked_sub(gap).ok_or_else(|| {
            FileError::new(format!(
                "{name}, row {}: its cells are far apart; delete what is beside the table",
                rows.line()
            ))
        })?;
        rows.set(column as usize, text)?;
    }
    rows.finish(visit).map(drop)
}

/// Gathers a row's cells, and gives a merged cell's value to each row that it spans.
struct RowBuilder<'a> {
    name: &'a str,
    sheet: &'a Sheet,
    row: u32,
    cells: Vec<String>,
    bytes: usize,
    /// How many of the sheet's merged ranges have begun.
    merges: usize,
    /// For each column in which a range from above goes on, the range's last row and its value.
    above: BTreeMap<usize, (u32, String)>,
}

impl RowBuilder<'_> {
    fn line(&self) -> u64 {
        u64::from(self.row) + 1
    }

    fn set(&mut self, column: usize, text: String) -> Result<(), FileError> {
        self.bytes += text.len();
        if self.bytes > MAX_ROW_BYTES {
            return Err(row_too_long(self.name, self.line()));
        }
        self.cells.resize(self.cells.len().max(column + 1), String::new());
        self.cells[column] = text;
        Ok(())
    }

    fn finish(&mut self, visit: Visitor) -> Result<ControlFlow<()>, FileError> {
        if self.cells.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let (row, sheet) = (self.row, self.sheet);
        let mut above = std::mem::take(&mut self.above);
        above.retain(|_, (last_row, _)| *last_row >= row);
        above.iter().try_for_each(|(&column, (_, text))| self.set(column, text.clone()))?;

        let uncalculated = &sheet.uncalculated[sheet.uncalculated.partition_point(|cell| cell.0 < row)..];
        let uncalculated = uncalculated.iter().take_while(|cell| cell.0 == row);
        let mut faults: Vec<_> = uncalculated.map(|cell| (cell.1 as usize, CellFault::Uncalculated)).collect();
        for &[first, last] in sheet.merged[self.merges..].iter().take_while(|[first, _]| first.0 <= row) {
            self.merges += 1;
            let column = first.1 as usize;
            if let Some(text) = self.cells.get(column).filter(|text| first.0 == row && !text.is_empty()) {
                above.entry(column).or_insert_with(|| (last.0, text.clone()));
                if last.1 > first.1 && faults.len() < EXCEL_COLUMNS as usize {
                    faults.extend((column..=last.1 as usize).map(|column| (column, CellFault::MergedAcross)));
                }
            }
        }
        (self.above, self.bytes) = (above, 0);
        let record: StringRecord = self.cells.drain(..).collect();
        let is_hidden = sheet.hidden_rows.binary_search(&row).is_ok();
        visit(Row {
            line: self.line(),
            record: &record,
            numbers: &[],
            faults: &faults,
            is_hidden,
            sums_column: sheet.total_rows.binary_search(&row).is_ok(),
        })
    }
}

fn text<'a>(cell: &'a DataRef) -> Cow<'a, str> {
    Cow::Owned(match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        // Excel stores 15 digits. Written this way, a longer number is refused as an ID.
        DataRef::Float(value) if value.abs() >= 1e15 => format!("{value:.14e}").replace('e', "E+"),
        DataRef::Float(value) => number_text(value),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => return Cow::Borrowed(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => return Cow::Borrowed(text),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(span) if span.is_duration() => number_text(span.as_f64()),
        DataRef::DateTime(moment) => match moment.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, h, m, s, _) => format!("{year:04}-{month:02}-{day:02}T{h:02}:{m:02}:{s:02}"),
        },
    })
}
