//! From an owner's tables to rows of numbers.

use table::{Binding, Column, FileError, Oddities, Row, Table, Value};

use crate::{
    device::Columns,
    error::{Result, require},
};

/// Reads one table's rows as an agent's.
pub struct RowReader<'a> {
    columns: &'a Columns,
    table: &'a Table,
    pub(crate) binding: Binding<'a>,
}

impl<'a> RowReader<'a> {
    /// Matches the table's columns by name, and refuses a table that lacks one.
    pub fn new(columns: &'a Columns, table: &'a Table) -> Result<Self> {
        let (name, found) = (table.name(), table.names().len());
        require!(
            table.has_header() || columns.bare_widths.contains(&found),
            "{name} has {found} columns and no header, where the training file had {}; give it the same columns",
            columns.bare_widths[0]
        );
        let binding = Binding::new(table, columns.schema())?;
        let absent = binding.absent_inputs();
        require!(
            absent.is_empty(),
            "{name} lacks {} of the agent's {} columns, the first being {:?}; add them, with empty cells if need be",
            absent.len(),
            columns.width(),
            absent[0]
        );
        Ok(Self { columns, table, binding })
    }

    /// The row's ID, if the table has the ID column.
    pub fn id(&self, row: Row) -> Option<String> {
        self.binding.id().map(|id| row.cell(id).into())
    }

    /// Whether the table has the ID column.
    pub fn has_ids(&self) -> bool {
        self.binding.id().is_some()
    }

    /// The row's inputs. Values unlike any in training are noted as `odd`.
    pub fn inputs(&self, row: Row, odd: &mut Oddities) -> std::result::Result<Vec<f64>, FileError> {
        let inputs = self.columns.schema().inputs();
        let mut values = Vec::with_capacity(inputs.len());
        for (column, Column { kind, .. }) in inputs.iter().enumerate() {
            let (value, is_odd) = match self.binding.value(row, column)? {
                Value::Number(number) => (number, kind.axis().is_some_and(|axis| axis.code(number).is_none())),
                Value::Category(index) | Value::Unlisted(Some(index)) => (index as f64, false),
                Value::Unlisted(None) => (f64::NAN, true),
                Value::Empty => (f64::NAN, false),
            };
            if is_odd {
                odd.note(column, || self.binding.outside(row, column, "the agent has seen nothing like it"));
            }
            values.push(value);
        }
        // A blank that means no is a reading only beside others, unless every column is of that kind.
        let is_blank = |column| self.binding.place(column).is_none_or(|place| row.cell(place).is_empty());
        if values.iter().any(|value| value.is_nan()) && (0..inputs.len()).all(is_blank) {
            values.fill(f64::NAN);
        }
        Ok(values)
    }

    /// Reads the whole table, so that a fault shows before anything is sent. Returns a warning for each column with
    /// values unlike any in training.
    pub fn check(&self) -> Result<Vec<String>> {
        let mut odd = Oddities::default();
        self.table.each_row(|row| self.inputs(row, &mut odd).map(drop))?;
        Ok(odd.warnings())
    }
}
