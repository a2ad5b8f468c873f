//! One table's rows as entries for a model's columns.

use std::collections::HashMap;

use backprop::predict::{Entry, Field, Term, Unlisted};
use network::Predictor;
use table::{Binding, Oddities, Row, Schema, Table, Value, category_code};

use super::columns::Columns;
use super::places::{ID_SEPARATOR, Places};
use crate::error::{Error, Result, require};

/// What the files hold for one row.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub id: Option<&'a str>,
    /// Its true class, as the file writes it.
    pub label: Option<&'a str>,
    /// One for each of the model's columns.
    pub entries: &'a [Entry],
}

pub(super) type Visit<'v> = &'v mut dyn FnMut(Record<'_>) -> Result<()>;

enum Cells<'a> {
    Codes(Binding<'a>, &'a Schema),
    Exact(Box<Predictor<'a>>),
    Fields(Vec<FieldReader<'a>>),
}

pub(super) struct Reader<'a> {
    table: &'a Table,
    places: &'a Places,
    cells: Cells<'a>,
    clamp: bool,
    oddities: Oddities,
}

struct FieldReader<'a> {
    field: &'a Field,
    range: Option<[f64; 2]>,
    /// The term of each text. A table's cells have no padding, so these have none.
    categories: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    /// A number outside its range is refused unless `clamp`.
    pub fn new(table: &'a Table, places: &'a Places, columns: &'a Columns, clamp: bool) -> Result<Self> {
        let cells = match columns {
            Columns::Codes(schema) => Cells::Codes(Binding::new(table, schema)?, schema),
            Columns::Exact(model) => Cells::Exact(Predictor::new(model, table)?.into()),
            Columns::Fields(fields, ranges) => {
                Cells::Fields(fields.iter().zip(ranges).map(|(field, &range)| FieldReader::new(field, range)).collect())
            }
        };
        Ok(Self { table, places, cells, clamp, oddities: Oddities::default() })
    }

    /// Visits every row, and returns warnings.
    pub fn each(mut self, visit: &mut dyn FnMut(Row, Record<'_>) -> Result<()>) -> Result<Vec<String>> {
        let (table, Places { columns, id, label, .. }) = (self.table, self.places);
        let used: Vec<usize> = columns.iter().flatten().chain(id).chain(label).copied().collect();
        let mut visit_row = |row: Row| {
            let entries = (0..columns.len()).map(|column| self.entry(row, column)).collect::<Result<Vec<_>>>()?;
            let written = id.iter().map(|&place| row.cell(place)).collect::<Vec<_>>().join(ID_SEPARATOR);
            let (id, label) = ((!id.is_empty()).then_some(&*written), label.map(|place| row.cell(place)));
            visit(row, Record { id, label, entries: &entries })
        };
        // The table passes on only its own kind of error, so ours waits here.
        let mut stopped = None;
        let outcome = table.each_row_of(&used, |row| visit_row(row).map_err(|own| table.fault(&*stopped.insert(own))));
        let skipped = stopped.map_or(Ok(outcome), Err)??;
        let odd =
            if let Cells::Exact(predictor) = &self.cells { predictor.warnings() } else { self.oddities.warnings() };
        Ok(odd.into_iter().chain(skipped.notes.iter().map(ToString::to_string)).collect())
    }

    fn entry(&mut self, row: Row, column: usize) -> Result<Entry> {
        let Some(place) = self.places.columns[column] else { return Ok(Entry::Empty) };
        let (table, clamp, oddities) = (self.table, self.clamp, &mut self.oddities);
        match &mut self.cells {
            Cells::Codes(binding, schema) => code(binding, schema, row, column, clamp, oddities),
            Cells::Exact(predictor) => Ok(predictor.cell(row, column)?.map_or(Entry::Empty, Entry::Number)),
            Cells::Fields(fields) => fields[column].entry(table, row, place, clamp, oddities),
        }
    }
}

impl<'a> FieldReader<'a> {
    fn new(field: &'a Field, range: Option<[f64; 2]>) -> Self {
        let mut categories = HashMap::new();
        for (index, term) in field.terms.iter().enumerate() {
            match term {
                Term::Category(text) if text.trim() == text => _ = categories.insert(text.as_str(), index),
                Term::Category(text) => _ = categories.entry(text.trim()).or_insert(index),
                _ => {}
            }
        }
        Self { field, range, categories }
    }

    fn entry(&self, table: &Table, row: Row, place: usize, clamp: bool, oddities: &mut Oddities) -> Result<Entry> {
        let (text, Field { terms, unlisted, .. }) = (row.cell(place), self.field);
        let fault = |message: String| table.fault_at(row.line, place, message);
        let shown = || format!("{:?}", format!("{text:.40}"));
        let entry = match self.categories.get(text) {
            Some(&index) => return Ok(Entry::Category(index)),
            None if terms.is_empty() => return Ok(Entry::Empty),
            None if self.categories.is_empty() && table.is_empty_number(place, text) => return Ok(Entry::Empty),
            None if self.categories.is_empty() => {
                let truth = ["false", "true"].iter().zip([0.0, 1.0]).find(|(own, _)| own.eq_ignore_ascii_case(text));
                let number = table.number(place, text).map_err(|message| table.fault_at(row.line, place, message))?;
                let number = number.or(truth.map(|(_, number)| number));
                Entry::Number(number.ok_or_else(|| fault(format!("{} is not a number; correct it", shown())))?)
            }
            None if table.is_empty_text(text) => return Ok(Entry::Empty),
            None => Entry::Unlisted,
        };

        let is_listed = || entry.number().is_some_and(|number| terms.contains(&Term::Equals(number)));
        if (*unlisted == Unlisted::Refused || terms.iter().all(Term::is_indicator)) && !is_listed() {
            let unknown = |then| fault(format!("{} is not one of {}; {then}", shown(), self.listing()));
            require!(*unlisted != Unlisted::Refused, unknown("correct it"));
            oddities.note(place, || unknown("the model counts it as none of them"));
        }
        if let Some((number, [low, high])) = entry.number().zip(self.range)
            && !(low..=high).contains(&number)
        {
            let outside = |then| fault(format!("{number} is outside the model's range of {low} to {high}; {then}"));
            require!(clamp, Error::OutOfRange(outside("correct it")));
            oddities.note(place, || outside("it is clamped"));
        }
        Ok(entry)
    }

    /// The first few categories, for a message.
    fn listing(&self) -> String {
        let mut categories = self.field.terms.iter().filter_map(|term| match term {
            Term::Category(text) => Some(format!("{:?}", format!("{text:.40}"))),
            Term::Equals(number) => Some(number.to_string()),
            _ => None,
        });
        let first = categories.by_ref().take(12).collect::<Vec<_>>().join(", ");
        match categories.count() {
            0 => first,
            more => format!("{first} and {more} more"),
        }
    }
}

fn code(
    binding: &Binding,
    schema: &Schema,
    row: Row,
    input: usize,
    clamp: bool,
    oddities: &mut Oddities,
) -> Result<Entry> {
    let mut replace = |then, code: Option<u16>| {
        oddities.note(input, || binding.outside(row, input, then));
        code
    };
    let code = match (binding.value(row, input)?, schema.inputs()[input].kind.axis()) {
        (Value::Number(number), Some(axis)) => match axis.code(number) {
            Some(code) => Some(code),
            None if clamp => replace("it is clamped", Some(axis.clamped_code(number))),
            None => return Err(Error::OutOfRange(binding.outside(row, input, "correct it"))),
        },
        (Value::Category(index) | Value::Unlisted(Some(index)), _) => Some(category_code(index)),
        (Value::Unlisted(None), _) => replace("it counts as an empty cell", None),
        _ => None,
    };
    Ok(code.map_or(Entry::Empty, |code| Entry::Number(code.into())))
}
