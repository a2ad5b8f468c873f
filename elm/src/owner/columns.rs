//! From an owner's tables to rows of numbers.
//!
//! A row has one `f64` for each input column: a number, a date as days since 1970, a category's index, or NaN if empty.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use table::{Binding, Column, FileError, Oddities, Row, Schema, SchemaOptions, Table, Task, Value};

use super::decision::Decision;
use crate::{
    error::{Error, Result, require},
    matrix::Matrix,
    wire::MAX_ROWS,
};

/// The columns that an agent reads, and the classes that it tells apart.
#[derive(Clone, Serialize, Deserialize)]
pub struct Columns {
    #[serde(serialize_with = "write_schema", deserialize_with = "read_schema")]
    schema: Schema,
    /// How wide a file without a header may be: as the training file, or as that without a closing label.
    bare_widths: [usize; 2],
}

/// Labelled rows.
pub struct Examples {
    /// What the rows hold.
    pub columns: Columns,
    /// The inputs.
    pub rows: Vec<Vec<f64>>,
    /// Each row's class.
    pub labels: Vec<usize>,
    /// What was decided or left out, and why.
    pub notes: Vec<table::Message>,
}

/// As many of a table's rows as fit one query.
#[derive(Default)]
pub struct Batch {
    /// The rows' IDs, if the table has the ID column.
    pub ids: Vec<String>,
    /// The inputs.
    pub rows: Vec<Vec<f64>>,
}

impl Examples {
    /// Reads the labelled rows of `tables`, and works out the columns' types from them.
    pub fn read(tables: &[Table], options: &SchemaOptions) -> Result<Self> {
        if options.task == Some(Task::Regress) {
            return Err(Error::NotClassification);
        }
        let options = SchemaOptions { task: Some(Task::Classify), ..options.clone() };
        let table::Proposal { schema, mut notes, warnings } = table::propose_up_to(Matrix::MAX_SIDE, tables, &options)?;
        notes.extend(warnings);
        let width = tables[0].names().len();
        let ends_in_label = tables[0].find(&schema.label().name)? == Some(width - 1);
        let columns = Columns { schema, bare_widths: [width, width - usize::from(ends_in_label)] };

        let (mut rows, mut labels, mut unlabelled) = (Vec::new(), Vec::new(), 0);
        for table in tables {
            let binding = columns.bind(table)?;
            table.each_row(|row| {
                match binding.value(row, columns.width())? {
                    Value::Category(class) | Value::Unlisted(Some(class)) => {
                        rows.push(columns.inputs(&binding, row, |_| ())?);
                        labels.push(class);
                    }
                    _ => unlabelled += 1,
                }
                Ok(())
            })?;
        }
        notes.extend((unlabelled > 0).then(|| format!("left out the rows without a label: {unlabelled}").into()));
        Ok(Self { columns, rows, labels, notes })
    }

    /// The rows' indices, in an order that follows from `seed`.
    pub fn shuffled(&self, seed: u64) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_by_cached_key(|&row| {
            *blake3::hash([seed, row as u64].map(u64::to_le_bytes).as_flattened()).as_bytes()
        });
        order
    }

    /// The share of the `chosen` rows that `classify` gets right, if any are chosen.
    pub fn accuracy(
        &self,
        chosen: &[usize],
        classify: impl FnOnce(&[&[f64]]) -> Result<Vec<Decision>>,
    ) -> Result<Option<f64>> {
        let decisions = classify(&chosen.iter().map(|&row| &*self.rows[row]).collect::<Vec<_>>())?;
        let right = chosen.iter().zip(decisions).filter(|(row, decision)| self.labels[**row] == decision.class).count();
        Ok((!chosen.is_empty()).then(|| right as f64 / chosen.len() as f64))
    }
}

impl Columns {
    /// The inputs, the label and the ID column.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.schema.inputs().len()
    }

    /// The classes, in the order of their indices.
    pub fn classes(&self) -> Vec<&str> {
        self.schema.label().kind.categories()
    }

    /// Reads all of `table`, so that a fault shows before anything is sent. Returns a warning for each column with
    /// values unlike any in training.
    pub fn check(&self, table: &Table) -> Result<Vec<String>> {
        let binding = self.bind(table)?;
        let mut odd = Oddities::default();
        table.each_row(|row| {
            let describe = |column| binding.outside(row, column, "the agent has seen nothing like it");
            self.inputs(&binding, row, |column| odd.note(column, || describe(column))).map(drop)
        })?;
        Ok(odd.warnings())
    }

    /// Visits the rows of `table` in order, holding one batch at a time.
    pub fn each_batch<E: From<Error>>(
        &self,
        table: &Table,
        mut visit: impl FnMut(Batch) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let binding = self.bind(table)?;
        let (mut batch, mut visited) = (Batch::default(), Ok(()));
        let read = table.each_row(|row| {
            batch.ids.extend(binding.id().map(|id| row.cell(id).into()));
            batch.rows.push(self.inputs(&binding, row, |_| ())?);
            if batch.rows.len() == MAX_ROWS {
                visited = visit(std::mem::take(&mut batch));
            }
            if visited.is_ok() { Ok(()) } else { Err(table.fault("reading stopped")) }
        });
        visited?;
        read.map_err(Error::from)?;
        if batch.rows.is_empty() { Ok(()) } else { visit(batch) }
    }

    fn bind<'a>(&'a self, table: &'a Table) -> Result<Binding<'a>> {
        let (name, found) = (table.name(), table.names().len());
        require!(
            table.has_header() || self.bare_widths.contains(&found),
            "{name} has {found} columns and no header, where the training file had {}; give it the same columns",
            self.bare_widths[0]
        );
        let binding = Binding::new(table, &self.schema)?;
        let absent = binding.absent_inputs();
        require!(
            absent.is_empty(),
            "{name} lacks {} of the agent's {} columns, the first being {:?}; add them, with empty cells if need be",
            absent.len(),
            self.width(),
            absent[0]
        );
        Ok(binding)
    }

    fn inputs(
        &self,
        binding: &Binding,
        row: Row,
        mut note_odd: impl FnMut(usize),
    ) -> std::result::Result<Vec<f64>, FileError> {
        let mut values = Vec::with_capacity(self.width());
        for (column, Column { kind, .. }) in self.schema.inputs().iter().enumerate() {
            let (value, is_odd) = match binding.value(row, column)? {
                Value::Number(number) => (number, kind.axis().is_some_and(|axis| axis.code(number).is_none())),
                Value::Category(index) | Value::Unlisted(Some(index)) => (index as f64, false),
                Value::Unlisted(None) => (f64::NAN, true),
                Value::Empty => (f64::NAN, false),
            };
            if is_odd {
                note_odd(column);
            }
            values.push(value);
        }
        Ok(values)
    }
}

/// A column's own encoding needs a format that names its fields, so the schema is stored as JSON.
fn write_schema<S: Serializer>(schema: &Schema, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    let json = serde_json::to_string(&(schema.id(), schema.columns())).map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(&json)
}

fn read_schema<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Schema, D::Error> {
    let (id, columns): (Option<String>, Vec<Column>) =
        serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)?;
    let label = columns.last().map(|label| label.name.clone()).unwrap_or_default();
    Schema::up_to(Matrix::MAX_SIDE, id, &label, columns).map_err(D::Error::custom)
}
