//! Cells read as their column is written.

use super::message::{Message, Remedy, shown};
use super::notation::date::{DateOrder, read_date};
use super::notation::meaning::Meaning;
use super::notation::number::{Decimal, read_number};
use crate::text::fold;

/// How one column is written, where that is known.
#[derive(Clone)]
pub(crate) struct Conventions {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    /// The unit that all its numbers carry.
    pub unit: Option<String>,
    /// Whether some number has a laboratory's flag that cannot be a unit.
    pub has_flags: bool,
}

impl Conventions {
    /// A cell as a bare number: `None` if it is not one, an error if it is ambiguous.
    pub(crate) fn number(&self, text: &str) -> Result<Option<f64>, Message> {
        if let Some(value) = self.plain_number(text) {
            return Ok(value.is_finite().then_some(value));
        }
        match (read_number(text), self.decimal) {
            (Meaning::Either([(_, point), (_, comma)]), None) => {
                Err(Message::new(format_args!("{} could be {point} or {comma}", shown(text)), Remedy::Decimal))
            }
            (meaning, _) => Ok(meaning.under(self.decimal)),
        }
    }

    /// A number as programs write it, unless its point may mean something else.
    #[inline]
    pub(crate) fn plain_number(&self, text: &str) -> Option<f64> {
        let is_clear = self.decimal == Some(Decimal::Point) || !text.bytes().any(|byte| byte == b'.');
        if is_clear { text.parse().ok() } else { None }
    }

    /// A cell as days since 1970: `None` if it is not a date, an error if it is ambiguous.
    pub(crate) fn date(&self, text: &str, century: Option<i16>) -> Result<Option<f64>, Message> {
        match (read_date(text, century), self.date_order) {
            (Meaning::Either(_), None) => {
                let fault = format_args!("{} could start with the day or the month", shown(text));
                Err(Message::new(fault, Remedy::DateOrder))
            }
            (Meaning::Only(order, _), Some(expected)) if order != expected => {
                let fault = "has its day and month in another order than the other dates; write them all as YYYY-MM-DD";
                Err(format!("{} {fault}", shown(text)).into())
            }
            (meaning, order) => Ok(meaning.under(order)),
        }
    }

    /// A cell's [`category_key`].
    pub(crate) fn category_key(&self, text: &str) -> String {
        category_key(text, self.number(text).ok().flatten())
    }
}

/// The form under which spellings of one category agree: `Male` and `male.`, or as a `number`, `1` and `1.0`.
pub(crate) fn category_key(text: &str, number: Option<f64>) -> String {
    // Adding zero turns -0 into 0.
    number.map_or_else(|| fold(text.strip_suffix('.').unwrap_or(text)), |number| (number + 0.0).to_string())
}

/// The same for a value in a schema or a mapping, where a number has one form.
pub(crate) fn listed_key(value: &str) -> String {
    category_key(value, value.parse().ok().filter(|number: &f64| number.is_finite()))
}
