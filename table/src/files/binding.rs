//! A file's columns matched to a schema's.

use std::collections::HashSet;

use super::categories::Value;
use super::column_reader::ColumnReader;
use super::error::FileError;
use super::message::{Message, Remedy, listed, shown};
use super::notation::missing::is_missing_number;
use super::source::record::Row;
use super::table::Table;
use crate::column::Kind;
use crate::schema::Schema;
use crate::text::exact_name_key;

/// Where a schema's columns are in a table.
pub struct Binding<'a> {
    table: &'a Table,
    schema: &'a Schema,
    /// For each of the ID's columns, the table's.
    id: Vec<Option<usize>>,
    /// For each of the schema's columns, the table's.
    columns: Vec<Option<(usize, ColumnReader<'a>)>>,
}

impl<'a> Binding<'a> {
    /// Matches columns by name, and refuses a table that has none of the schema's.
    pub fn new(table: &'a Table, schema: &'a Schema) -> Result<Self, FileError> {
        let exact: HashSet<String> = schema.names().map(exact_name_key).collect();
        let find = |name: &str| {
            let is_anothers = |key: String| exact.contains(&key) && key != exact_name_key(name);
            Ok(table.find(name)?.filter(|&place| !is_anothers(exact_name_key(&table.names()[place]))))
        };
        let mut columns = Vec::new();
        for (index, column) in schema.columns().iter().enumerate() {
            let is_label = index == schema.inputs().len();
            columns.push(find(&column.name)?.map(|place| (place, ColumnReader::new(table, place, column, is_label))));
        }
        if columns.iter().all(Option::is_none) {
            let expected = listed(&schema.column_names());
            return Err(match table.has_header() {
                true => table
                    .fault(format_args!("its columns {} include none of {expected}", listed(table.names())))
                    .with_remedy(Remedy::Mapping),
                false => table
                    .fault(format_args!("it has no header; add a first line that names its columns, from {expected}")),
            });
        }
        let id = schema.key().columns.iter().map(|name| find(name)).collect::<Result<_, FileError>>()?;
        Ok(Self { table, schema, id, columns })
    }

    /// The table's column that names each row's person.
    pub fn id(&self) -> Option<usize> {
        self.id.first().copied().flatten()
    }

    /// The schema's name and the table's column, for each of the ID's columns that the table has.
    pub fn id_columns(&self) -> Vec<(&'a str, usize)> {
        let names = self.schema.key().columns.iter();
        names.zip(&self.id).filter_map(|(name, &place)| Some((name.as_str(), place?))).collect()
    }

    /// The names of the schema's inputs that the table lacks.
    pub fn absent_inputs(&self) -> Vec<&'a str> {
        let inputs = self.schema.inputs().iter().zip(&self.columns);
        inputs.filter(|(_, found)| found.is_none()).map(|(column, _)| &*column.name).collect()
    }

    /// The table's column that holds the schema's `column`.
    pub fn place(&self, column: usize) -> Option<usize> {
        self.columns[column].as_ref().map(|&(place, _)| place)
    }

    /// The names of the table's columns that the schema does not have.
    pub fn ignored(&self) -> Vec<String> {
        let places = (0..self.columns.len()).map(|column| self.place(column));
        let used: HashSet<usize> = places.chain(self.id.iter().copied()).flatten().collect();
        let names = self.table.names().iter().zip(0..);
        names.filter(|(name, place)| !name.is_empty() && !used.contains(place)).map(|(name, _)| name.clone()).collect()
    }

    /// The row's value in the schema's `column`, which is empty if the table lacks the column.
    pub fn value(&self, row: Row, column: usize) -> Result<Value, FileError> {
        self.read(row, column).map_err(FileError::new)
    }

    #[inline]
    pub(crate) fn read(&self, row: Row, column: usize) -> Result<Value, Message> {
        let Some((place, reader)) = &self.columns[column] else { return Ok(Value::Empty) };
        reader.value(row, *place).map_err(|fault| self.table.message_at(row.line, *place, fault))
    }

    /// Whether the row has neither an ID nor any value.
    pub(crate) fn is_void(&self, row: Row) -> bool {
        let is_empty =
            |(place, reader): &(usize, ColumnReader)| reader.written_value(row.cell(*place)) == Ok(Value::Empty);
        self.id().is_none_or(|id| is_missing_number(row.cell(id))) && self.columns.iter().flatten().all(is_empty)
    }

    /// Says of the row's value in `column` that the schema does not allow it, then adds `consequence`.
    pub fn outside(&self, row: Row, column: usize, consequence: &str) -> FileError {
        FileError::new(format!("{}; {consequence}", self.not_allowed(row, column)))
    }

    pub(crate) fn not_allowed(&self, row: Row, column: usize) -> Message {
        let place = self.place(column).unwrap_or_default();
        let allowed = match &self.schema.columns()[column].kind {
            Kind::Number { range: [low, high], .. } => format!("outside the range {low} to {high}"),
            Kind::Date { range: [low, high] } => format!("outside the range {low} to {high}"),
            kind => format!("not one of {}", listed(&kind.categories())),
        };
        self.table.message_at(row.line, place, format!("{} is {allowed}", shown(row.cell(place))))
    }
}
