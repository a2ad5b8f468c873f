//! Checks a table against a schema and turns it into cells.

use backprop::MAX_ROWS;

use super::binding::Binding;
use super::cells::{Cells, Excess, Sorter};
use super::check::Check;
use super::column_encoder::{ColumnEncoder, Faults};
use super::error::FileError;
use super::id;
use super::message::{Message, Remedy, listed, shown};
use super::options::OutOfRange;
use super::pseudonyms::Pseudonyms;
use super::stretches;
use super::table::Table;
use crate::schema::{RowKey, Schema};

const BATCH_ROWS: usize = 4096;

/// Reads every row of `table`, in memory that does not grow with it. On failure the error gives each column's
/// first fault.
pub fn encode(
    table: &Table,
    schema: &Schema,
    pseudonyms: &Pseudonyms,
    out_of_range: OutOfRange,
) -> Result<(Cells, Check), FileError> {
    let binding = Binding::new(table, schema)?;
    let (names, key) = (schema.column_names(), schema.key());
    let (held, absent): (Vec<usize>, Vec<usize>) =
        (0..names.len()).partition(|&column| binding.place(column).is_some());
    let (id_names, id_places): (Vec<&str>, Vec<usize>) = binding.id_columns().into_iter().unzip();
    if let Some(name) = key.columns.iter().find(|name| !id_names.contains(&name.as_str())) {
        let (name, found) = (shown(name), listed(table.names()));
        return Err(table
            .fault(format_args!("the ID column {name} is not among {found}"))
            .with_remedy(Remedy::Mapping));
    }
    if !table.has_header() && !absent.is_empty() {
        return Err(table.fault("it has no header and too few columns to match by position; add a line of names"));
    }
    let mut encoders: Vec<_> = held.iter().map(|&column| ColumnEncoder::new(schema, column, out_of_range)).collect();
    let used: Vec<usize> = held.iter().filter_map(|&column| binding.place(column)).chain(id_places.clone()).collect();
    let timed_rows = schema.is_in_time_order().then(|| count_rows(table, &used)).transpose()?;
    let mut rows =
        RowSorter { key, pseudonyms, timed_rows, sorter: Sorter::new(held), count: 0, batch: Batch::default() };
    let (mut codes, mut id_faults, mut last_id) = (Vec::new(), Faults::default(), String::new());
    let mut seen = 0;
    let skipped = table.each_row_of(&used, |row| {
        seen += 1;
        if seen > MAX_ROWS {
            return Err(table.too_many_rows());
        }
        // The row count is public, so it must not show that a person's cells are all empty. Version 1 did.
        let is_someone = schema.version() > 1 && id_places.is_empty() && !row.record.is_empty();
        if !is_someone && binding.is_void(row) {
            return Ok(());
        }
        codes.clear();
        codes.extend(encoders.iter_mut().map(|encoder| encoder.code(&binding, row)));
        id_places.first().map(|&place| row.cell(place)).unwrap_or_default().clone_into(&mut last_id);
        id::canonical(table, row, &id_places, key.person_columns)
            .map_err(|fault| id_faults.add(fault))
            .map_or(Ok(()), |id| rows.push(id, row.line, &codes))
    })?;

    let (mut faults, mut warnings) = (Vec::from_iter(id_faults.summary()), Vec::new());
    let columns: Vec<_> =
        encoders.into_iter().map(|encoder| encoder.finish(table, &mut faults, &mut warnings)).collect();
    if !faults.is_empty() {
        return Err(FileError::of_all(faults));
    }
    if rows.count == 0 || (id_places.is_empty() && columns.iter().all(|column| column.empty == rows.count as u64)) {
        return Err(table.fault("no row has a value in any of the schema's columns"));
    }
    rows.flush()?;
    let (cells, excess) = rows.sorter.finish(key.rows_per_person).map_err(scratch)?;
    refuse_excess(table, key, &id_places, excess)?;

    let mut notes = skipped.notes;
    if key.rows_per_person > 1 && key.person_columns == key.columns.len() && absent.contains(&schema.inputs().len()) {
        let risk = "it lacks the label, and the ID names only the person, so its rows join no other file's";
        warnings.push(Message::from(risk.to_owned()).prefixed(table.name()));
    }
    if let Some(label) = columns.last().filter(|column| column.name == schema.label().name && column.empty > 0) {
        let (count, all) = (label.empty, cells.rows());
        notes.push(format!("{count} of {all} rows have no label, so training does not learn from them").into());
    }
    let absent = absent.into_iter().map(|column| names[column].into()).collect();
    let (rows, ignored, totals_line) = (cells.rows(), binding.ignored(), skipped.totals_line);
    Ok((cells, Check { rows, columns, absent, ignored, totals_line, notes, warnings, last_id }))
}

fn count_rows(table: &Table, used: &[usize]) -> Result<usize, FileError> {
    let mut rows = 0;
    table.each_row_of(used, |row| {
        rows += usize::from(!row.record.is_empty());
        if rows > MAX_ROWS { Err(table.too_many_rows()) } else { Ok(()) }
    })?;
    Ok(rows)
}

fn refuse_excess(table: &Table, key: &RowKey, places: &[usize], excess: Excess) -> Result<(), FileError> {
    if let Some([first, second]) = excess.repeat {
        let mut ids = Vec::new();
        table.each_row_of(places, |row| {
            ids.extend(
                [first, second].contains(&row.line).then(|| id::canonical(table, row, places, key.person_columns).ok()),
            );
            Ok(())
        })?;
        // Only 32 bits tell one person's rows apart.
        let fault = if ids.first() != ids.last() {
            format!("by rare chance this row has the pseudonym of line {first}; leave out one of the two").into()
        } else {
            let fault = "(case, padding and leading zeros do not count); give each ID one row, or use a schema with rows_per_person";
            Message::new(format_args!("this ID is also on line {first} {fault}"), Remedy::SeveralIdColumns)
        };
        return Err(table.fault_at(second, places.first().copied().unwrap_or_default(), fault));
    }
    let Some((rows, line)) = excess.crowded else { return Ok(()) };
    let fault = format!(
        "this person has {rows} rows, and the schema allows {}; remove some, or use a schema with a higher rows_per_person",
        key.rows_per_person
    );
    Err(table.fault_at(line, places.first().copied().unwrap_or_default(), fault))
}

/// Gives rows their pseudonyms, a batch at a time, and sorts them.
struct RowSorter<'a> {
    key: &'a RowKey,
    pseudonyms: &'a Pseudonyms<'a>,
    /// The number of rows, if they are in time order.
    timed_rows: Option<usize>,
    sorter: Sorter,
    count: usize,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    ids: Vec<String>,
    lines: Vec<u64>,
    codes: Vec<u16>,
}

impl RowSorter<'_> {
    fn push(&mut self, id: String, line: u64, codes: &[u16]) -> Result<(), FileError> {
        self.count += 1;
        if self.key.columns.is_empty() {
            let drawn = self.pseudonyms.of_position(self.count as u64);
            let pseudonym = self.timed_rows.map_or(drawn, |rows| stretches::placed(drawn, self.count - 1, rows));
            return self.sorter.push(pseudonym, line, codes).map_err(scratch);
        }
        self.batch.ids.push(id);
        self.batch.lines.push(line);
        self.batch.codes.extend(codes);
        if self.batch.ids.len() == BATCH_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), FileError> {
        let Batch { ids, lines, codes } = std::mem::take(&mut self.batch);
        let pseudonyms = match (ids.len(), self.key.rows_per_person) {
            (0, _) => return Ok(()),
            (_, 1) => self.pseudonyms.of_ids(&ids)?,
            _ => self.pseudonyms.of_persons_rows(&ids, self.key.person_columns, (self.count - ids.len()) as u32)?,
        };
        let mut rows = pseudonyms.into_iter().zip(lines).zip(codes.chunks(codes.len() / ids.len()));
        rows.try_for_each(|((pseudonym, line), codes)| self.sorter.push(pseudonym, line, codes)).map_err(scratch)
    }
}

fn scratch(error: std::io::Error) -> FileError {
    FileError::new(format!("cannot write a temporary file: {error}; set TMPDIR to a folder with room"))
}
