//! One column's cells read as a schema's values.

use super::categories::{Categories, Value};
use super::conventions::Conventions;
use super::message::{Message, Remedy, shown};
use super::notation::affix;
use super::notation::date::{bare_time, read_clock, read_compact_date, read_date, read_month};
use super::notation::missing::{MissingCodes, is_missing_number};
use super::notation::number::read_number;
use super::source::record::Row;
use super::table::Table;
use crate::column::{Column, Kind};
use crate::details::CLOCK_UNIT;
use crate::text::fold;

/// These multiply a number, so they are read only where the schema has the same unit.
const MAGNITUDES: [&str; 6] = ["k", "K", "M", "mn", "bn", "Mio"];

pub(crate) struct ColumnReader<'a> {
    column: &'a Column,
    conventions: &'a Conventions,
    categories: Categories,
    /// The user's codes, and for numbers and dates the schema's too.
    missing: MissingCodes,
    /// Whether it holds numbers, none of which is a time or a code for missing.
    is_plain: bool,
    at_bounds: bool,
    century: Option<i16>,
}

impl<'a> ColumnReader<'a> {
    /// Reads the table's column at `place` as the schema's `column`.
    pub(crate) fn new(table: &'a Table, place: usize, column: &'a Column, is_label: bool) -> Self {
        let (options, details) = (table.options(), &column.details);
        let declared = details.missing.iter().filter(|_| column.kind.axis().is_some());
        let is_number = matches!(column.kind, Kind::Number { .. }) && details.unit.as_deref() != Some(CLOCK_UNIT);
        Self {
            column,
            is_plain: is_number && options.missing.is_empty() && details.missing.is_empty(),
            conventions: table.conventions(place),
            categories: if is_label { Categories::of_label(column) } else { Categories::new(column) },
            missing: MissingCodes::new(options.missing.iter().chain(declared)),
            at_bounds: options.at_bounds || details.at_bounds,
            century: options.century.or(details.century),
        }
    }

    /// The value of the row's cell at `place`, where an empty cell may count as a category.
    #[inline]
    pub(crate) fn value(&self, row: Row, place: usize) -> Result<Value, Message> {
        let written = || self.conventions.plain_number(row.cell(place)).filter(|number| number.is_finite());
        // Most cells of a large table take this path.
        if self.is_plain
            && let Some(number) = row.stored_number(place).or_else(written)
        {
            return Ok(Value::Number(number));
        }
        Ok(match (self.written_value(row.cell(place))?, self.categories.empty()) {
            (Value::Empty, Some(index)) => Value::Category(index),
            (value, _) => value,
        })
    }

    /// What the cell itself holds.
    pub(crate) fn written_value(&self, text: &str) -> Result<Value, Message> {
        if self.missing.has_text(text) {
            return Ok(Value::Empty);
        }
        let value = match self.column.kind {
            Kind::Category { .. } | Kind::Boolean {} => {
                let as_number = |text: &str| self.conventions.number(text).ok().flatten();
                let is_missing =
                    self.missing.has_numbers() && as_number(text).is_some_and(|n| self.missing.has_number(n));
                return Ok(if is_missing { Value::Empty } else { self.categories.read(text, as_number) });
            }
            _ if is_missing_number(text) => None,
            Kind::Number { .. } => Some(self.number(text)?).filter(|&number| !self.missing.has_number(number)),
            Kind::Date { .. }
                if self.missing.has_numbers() && text.parse().is_ok_and(|code| self.missing.has_number(code)) =>
            {
                None
            }
            Kind::Date { .. } => Some(self.date(text)?).filter(|&moment| !self.missing.has_moment(moment)),
        };
        Ok(value.map_or(Value::Empty, Value::Number))
    }

    fn number(&self, text: &str) -> Result<f64, Message> {
        let fault = |fault: &str, remedy| Message::new(format_args!("{} {fault}", shown(text)), remedy);
        let unit = self.column.details.unit.as_deref();
        if unit == Some(CLOCK_UNIT) {
            let on_no_day = || read_date(text, None).under(None).and_then(bare_time);
            return read_clock(text).or_else(on_no_day).ok_or_else(|| fault("is not a time", Remedy::Missing));
        }
        if let Some(number) = self.conventions.number(text)? {
            return Ok(number);
        }
        let not_a_number = || fault("is not a number", Remedy::Missing);
        let parts = affix::split(text).ok_or_else(not_a_number)?;
        let shared = self.conventions.unit.as_deref().filter(|shared| !MAGNITUDES.contains(shared));
        let written = if self.conventions.has_flags { parts.unit } else { parts.possible_unit() };
        match unit.or(shared) {
            _ if written.is_empty() => {}
            Some(expected) if fold(expected) == fold(written) => {}
            Some(expected) => return Err(fault(&format!("is not in {}", shown(expected)), Remedy::Mapping)),
            None => {
                let cause =
                    "has a unit or a flag that its column does not share; correct it, or state the schema's unit";
                return Err(format!("{} {cause}", shown(text)).into());
            }
        }
        if !parts.bound.is_empty() && !self.at_bounds {
            return Err(fault("is not a number but a bound", Remedy::Bounds));
        }
        self.conventions.number(&parts.number)?.ok_or_else(not_a_number)
    }

    fn date(&self, text: &str) -> Result<f64, Message> {
        if let Some(moment) =
            self.conventions.date(text, self.century)?.or_else(|| read_compact_date(text).or(read_month(text)))
        {
            return Ok(moment);
        }
        let cell = shown(text);
        Err(if read_date(text, Some(2000)).is_valid() {
            Message::new(format_args!("{cell} has a two-digit year"), Remedy::Century)
        } else if read_number(text).is_valid() {
            format!("{cell} is a number, not a date; format the column as dates, or write them as YYYY-MM-DD").into()
        } else {
            Message::new(format_args!("{cell} is not a date, such as 2024-01-31"), Remedy::Missing)
        })
    }
}
