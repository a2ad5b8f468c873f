//! One column's values turned into codes, with a count of what became of them.

use super::binding::Binding;
use super::categories::Value;
use super::check::ColumnCheck;
use super::message::{Message, Remedy, listed, shown};
use super::notation::missing::{is_tool_null, is_word_for_missing};
use super::options::OutOfRange;
use super::source::record::Row;
use super::spread::Spread;
use super::table::Table;
use crate::axis::Axis;
use crate::column::{Column, Kind, category_code};
use crate::schema::Schema;

/// A column's first fault, and how many followed.
#[derive(Default)]
pub(crate) struct Faults(Option<(Message, u64)>);

impl Faults {
    pub(crate) fn add(&mut self, fault: Message) {
        match &mut self.0 {
            Some((_, more)) => *more += 1,
            None => self.0 = Some((fault, 0)),
        }
    }

    pub(crate) fn summary(self) -> Option<Message> {
        self.0.map(|(first, more)| match more {
            0 => first,
            _ => Message { text: format!("{} (and {more} more in this column)", first.text), ..first },
        })
    }
}

pub(crate) struct ColumnEncoder<'a> {
    index: usize,
    column: &'a Column,
    axis: Option<Axis>,
    out_of_range: OutOfRange,
    spread: Spread,
    /// The first value that went to `other`, though it looks like a tool's word for no value.
    null_as_other: Option<String>,
    check: ColumnCheck,
    faults: Faults,
}

impl<'a> ColumnEncoder<'a> {
    pub(crate) fn new(schema: &'a Schema, index: usize, out_of_range: OutOfRange) -> Self {
        let column = &schema.columns()[index];
        Self {
            index,
            column,
            axis: column.kind.axis(),
            out_of_range,
            spread: if matches!(column.kind, Kind::Date { .. }) { Spread::of_dates() } else { Spread::of_numbers() },
            null_as_other: None,
            check: ColumnCheck { name: column.name.clone(), ..ColumnCheck::default() },
            faults: Faults::default(),
        }
    }

    /// The cell's code. A fault waits for [`Self::finish`].
    pub(crate) fn code(&mut self, binding: &Binding, row: Row) -> u16 {
        self.try_code(binding, row).map_err(|fault| self.faults.add(fault)).unwrap_or(0)
    }

    fn try_code(&mut self, binding: &Binding, row: Row) -> Result<u16, Message> {
        let index = self.index;
        let text = || binding.place(index).map_or("", |place| row.cell(place));
        let refused = |remedy| Message { remedy: Some(remedy), ..binding.not_allowed(row, index) };
        match (binding.read(row, index)?, self.axis) {
            (Value::Category(index), _) => Ok(category_code(index)),
            (Value::Unlisted(Some(other)), _) => {
                self.check.other += 1;
                if self.null_as_other.is_none() && is_tool_null(text()) {
                    self.null_as_other = Some(text().into());
                }
                Ok(category_code(other))
            }
            (Value::Unlisted(None), _) => {
                let is_code = text().parse().is_ok_and(|number| self.spread.may_be_code(number));
                let mut fault =
                    refused(if is_code || is_word_for_missing(text()) { Remedy::Missing } else { Remedy::Mapping });
                fault.text += ", and the schema lacks other = true";
                Err(fault)
            }
            (Value::Number(number), Some(axis)) => {
                if let Some(code) = axis.code(number) {
                    self.spread.see(number);
                    return Ok(code);
                }
                self.check.out_of_range += 1;
                match self.out_of_range {
                    OutOfRange::Clamp => Ok(axis.clamped_code(number)),
                    OutOfRange::Empty => Ok(0),
                    OutOfRange::Refuse if self.spread.may_be_code(number) => Err(refused(Remedy::MissingOrOutOfRange)),
                    OutOfRange::Refuse => Err(refused(Remedy::OutOfRange)),
                }
            }
            _ => {
                self.check.empty += 1;
                Ok(0)
            }
        }
    }

    /// The counts. What is wrong with the column goes to `faults`, and what may be to `warnings`.
    pub(crate) fn finish(
        mut self,
        table: &Table,
        faults: &mut Vec<Message>,
        warnings: &mut Vec<Message>,
    ) -> ColumnCheck {
        faults.extend(self.faults.summary());
        let about = |text: String, remedy| {
            Message::new(format_args!("{}, column {}: {text}", table.name(), shown(&self.column.name)), remedy)
        };
        let codes: Vec<String> = self.spread.take_codes(false).into_iter().chain(self.null_as_other).collect();
        if !codes.is_empty() {
            let doubt = format!("{} is taken as a value, but looks like a code for missing", listed(&codes));
            warnings.push(about(doubt, Remedy::Missing));
        }
        let Kind::Number { range: [low, high], log_above } = self.column.kind else { return self.check };
        self.check.quantiles = self.spread.quantiles();
        if let Some(median) = self.check.quantiles.filter(|_| !table.options().trust_units).map(|all| all.median as f32)
        {
            match self.column.details.typical {
                Some([low, high]) if !(low as f32..=high as f32).contains(&median) => {
                    let fault =
                        format!("its median is {median}, where {low} to {high} is typical, as if in another unit");
                    faults.push(about(fault, Remedy::Units));
                }
                None if log_above.is_none() && self.spread.least > 0.0 && self.spread.greatest < high / 40.0 => {
                    let doubt = format!("its median is {median} in a range of {low} to {high}, as if in another unit");
                    warnings.push(about(doubt, Remedy::Units));
                }
                _ => {}
            }
        }
        self.check
    }
}
