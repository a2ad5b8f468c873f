//! A file's columns matched to a schema's, and its cells read as that schema's values.

use std::collections::HashMap;

use super::error::FileError;
use super::message::{Message, listed, shown};
use super::notation::{MISSING, category_key, is_missing, is_missing_number, read_number};
use super::table::{Row, Table};
use crate::text::name_key;
use crate::{Kind, OTHER, Schema};

/// The spellings of false and true.
pub(crate) const BOOLEANS: [[&str; 2]; 5] = [["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"], ["0", "1"]];

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Nothing.
    Empty,
    /// A number, or a date as days since 1970-01-01. It may be outside the column's range.
    Number(f64),
    /// The index of a listed category.
    Category(usize),
    /// A value that is not listed, and the index of `other` if the column has it.
    Unlisted(Option<usize>),
}

/// Finds a value among a column's categories.
pub struct Categories {
    exact: HashMap<String, usize>,
    /// `None` where two categories differ only in spelling.
    by_key: HashMap<String, Option<usize>>,
    other: Option<usize>,
}

impl Categories {
    /// Prepares the look-up for a column of categories or booleans.
    pub fn new(kind: &Kind) -> Self {
        let categories = kind.categories();
        let (spellings, other): (Vec<(&str, usize)>, _) = match kind {
            Kind::Boolean {} => (BOOLEANS.iter().flat_map(|[no, yes]| [(*no, 0), (*yes, 1)]).collect(), None),
            _ => {
                let takes_others = matches!(kind, Kind::Category { other: true, .. });
                let other = categories.iter().position(|&value| takes_others && value == OTHER);
                (categories.into_iter().zip(0..).collect(), other)
            }
        };
        let mut by_key = HashMap::new();
        for &(value, index) in &spellings {
            let key = category_key(value, value.parse().ok().filter(|number: &f64| number.is_finite()));
            by_key.entry(key).and_modify(|taken| *taken = None).or_insert(Some(index));
        }
        Self { exact: spellings.into_iter().map(|(value, index)| (value.into(), index)).collect(), by_key, other }
    }

    /// The index of `other`, if unlisted values go there.
    pub fn other(&self) -> Option<usize> {
        self.other
    }

    /// The usual spellings of each category, and with `None` those of an empty cell, for a reader that compares
    /// text exactly. They are sorted.
    pub fn spellings(&self) -> Vec<(String, Option<usize>)> {
        let mut spellings: Vec<String> = (self.exact.keys().map(String::as_str).chain(MISSING))
            .flat_map(|value| {
                let lower = value.to_lowercase();
                let title = lower.chars().take(1).flat_map(char::to_uppercase).chain(lower.chars().skip(1)).collect();
                let decimal = value.parse::<i64>().ok().map(|whole| format!("{whole}.0"));
                [value.into(), value.to_uppercase(), lower, title].into_iter().chain(decimal)
            })
            .collect();
        spellings.sort_unstable();
        spellings.dedup();
        let meaning = |text: &str| self.read(text, || category_key(text, text.parse().ok()));
        let known = spellings.into_iter().filter_map(|text| match meaning(&text) {
            Value::Category(index) => Some((text, Some(index))),
            Value::Empty => Some((text, None)),
            _ => None,
        });
        known.collect()
    }

    /// A listed value wins over a spelling of empty, so that `NA` can be North America.
    fn read(&self, text: &str, key: impl FnOnce() -> String) -> Value {
        match self.exact.get(text) {
            Some(&index) => Value::Category(index),
            None if is_missing(text) => Value::Empty,
            None => self.by_key.get(&key()).copied().flatten().map_or(Value::Unlisted(self.other), Value::Category),
        }
    }
}

/// Where a schema's columns are in a table.
pub struct Binding<'a> {
    table: &'a Table,
    schema: &'a Schema,
    id: Option<usize>,
    /// For each of the schema's columns, the table's.
    places: Vec<Option<usize>>,
    categories: Vec<Categories>,
}

impl<'a> Binding<'a> {
    /// Matches columns by name, and refuses a table that has none of the schema's.
    pub fn new(table: &'a Table, schema: &'a Schema) -> Result<Self, FileError> {
        let wanted: HashMap<String, usize> = schema.column_names().into_iter().map(name_key).zip(0..).collect();
        let mut places = vec![None; wanted.len()];
        for (place, name) in table.names().iter().enumerate() {
            if let Some(first) = wanted.get(&name_key(name)).and_then(|&column| places[column].replace(place)) {
                return Err(table.named_twice(first, place));
            }
        }
        if places.iter().all(Option::is_none) {
            let expected = listed(&schema.column_names());
            return Err(table.fault(match table.has_header() {
                true => format!("its columns {} include none of {expected}; rename them", listed(table.names())),
                false => format!("it has no header; add a first line that names its columns, from {expected}"),
            }));
        }
        let id = schema.id().map(|name| table.find(name)).transpose()?.flatten();
        let categories = schema.columns().iter().map(|column| Categories::new(&column.kind)).collect();
        Ok(Self { table, schema, id, places, categories })
    }

    /// The table's column that holds the IDs.
    pub fn id(&self) -> Option<usize> {
        self.id
    }

    /// The names of the schema's inputs that the table lacks.
    pub fn absent_inputs(&self) -> Vec<&'a str> {
        let inputs = self.schema.inputs().iter().zip(&self.places);
        inputs.filter(|(_, place)| place.is_none()).map(|(column, _)| &*column.name).collect()
    }

    /// The table's column that holds the schema's `column`.
    pub fn place(&self, column: usize) -> Option<usize> {
        self.places[column]
    }

    /// The names of the table's columns that the schema does not have.
    pub fn ignored(&self) -> Vec<String> {
        let names = self.table.names().iter().zip(0..);
        let unused =
            names.filter(|&(name, at)| !name.is_empty() && self.id != Some(at) && !self.places.contains(&Some(at)));
        unused.map(|(name, _)| name.clone()).collect()
    }

    /// The row's value in the schema's `column`, which is empty if the table lacks the column.
    pub fn value(&self, row: Row, column: usize) -> Result<Value, FileError> {
        let Some(place) = self.places[column] else { return Ok(Value::Empty) };
        let (table, text) = (self.table, row.cell(place));
        let (read, remedy): (_, fn(&str) -> &str) = match self.schema.columns()[column].kind {
            Kind::Category { .. } | Kind::Boolean {} => {
                return Ok(self.categories[column].read(text, || table.category_key(place, text)));
            }
            _ if is_missing_number(text) => return Ok(Value::Empty),
            Kind::Number { .. } => {
                (table.number(place, text), |_| "is not a number; correct it or leave the cell empty")
            }
            Kind::Date { .. } => (table.date(place, text), |text| match read_number(text).is_valid() {
                true => "is a number, not a date; format the column as dates, or write them as YYYY-MM-DD",
                false => "is not a date with a four-digit year; write it as YYYY-MM-DD or leave the cell empty",
            }),
        };
        read.and_then(|number| {
            number.map(Value::Number).ok_or_else(|| format!("{} {}", shown(text), remedy(text)).into())
        })
        .map_err(|fault| table.fault_at(row.line, place, fault))
    }

    /// Whether the row has neither an ID nor any value.
    pub(crate) fn is_void(&self, row: Row) -> bool {
        self.id.is_none_or(|id| is_missing_number(row.cell(id)))
            && (0..self.places.len()).all(|column| matches!(self.value(row, column), Ok(Value::Empty)))
    }

    /// Says of the row's value in `column` that the schema does not allow it, then adds `consequence`.
    pub fn outside(&self, row: Row, column: usize, consequence: &str) -> FileError {
        let fault = self.not_allowed(row, column);
        FileError::new(format!("{fault}; {consequence}"))
    }

    pub(crate) fn not_allowed(&self, row: Row, column: usize) -> Message {
        let place = self.places[column].unwrap_or_default();
        let allowed = match &self.schema.columns()[column].kind {
            Kind::Number { range: [low, high], .. } => format!("outside the range {low} to {high}"),
            Kind::Date { range: [low, high] } => format!("outside the range {low} to {high}"),
            kind => format!("not one of {}", listed(&kind.categories())),
        };
        self.table.message_at(row.line, place, format!("{} is {allowed}", shown(row.cell(place))))
    }
}
