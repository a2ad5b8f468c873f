//! One column of a schema.

use std::collections::{HashMap, HashSet};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::axis::{Axis, days};
use crate::details::Details;
use crate::text::fold;

/// The name of the category that takes every value a column does not list.
pub const OTHER: &str = "other";
/// The name of the category of an empty cell, which a draft gives a column where those are common.
pub const EMPTY: &str = "(empty)";

const MAX_VALUE_BYTES: usize = 200;
/// Models take 32-bit floats, which end near 3e38.
const MAX_MAGNITUDE: f64 = 1e30;
const MAX_MISSING_CODES: usize = 64;
const MAX_GROUPED_CODES: usize = 4096;

/// A named column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Matched against files' headers without regard to case or padding.
    pub name: String,
    /// How its cells are written. This comes before `kind`, which refuses any field that is left over.
    #[serde(flatten)]
    pub details: Details,
    /// What the column holds.
    #[serde(flatten)]
    pub kind: Kind,
}

impl Column {
    /// All that training needs to know of it.
    pub fn layout(&self) -> backprop::Column {
        match self.kind.categories().len() {
            0 if self.details.empty_is_input => backprop::Column::NumberOrEmpty,
            0 => backprop::Column::Number,
            count => backprop::Column::Category { count: count as u16 },
        }
    }

    /// The numbers, or the whole days since 1970, that stand for an empty cell.
    pub fn missing_values(&self) -> Vec<f64> {
        let value = |code: &String| match self.kind {
            Kind::Date { .. } => code.parse().ok().map(days),
            _ => code.parse().ok().filter(|number: &f64| number.is_finite()),
        };
        self.details.missing.iter().filter_map(value).collect()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.kind.check()?;
        let Details { unit, typical, missing, empty_is_input, empty, at_bounds, century, as_text, groups, .. } =
            &self.details;
        let categories = self.kind.categories();
        let (is_number, is_category) = (matches!(self.kind, Kind::Number { .. }), !categories.is_empty());
        let fields = [
            ("unit", unit.is_some(), is_number),
            ("typical", typical.is_some(), is_number),
            ("at_bounds", *at_bounds, is_number),
            ("empty_is_input", *empty_is_input, !is_category),
            ("century", century.is_some(), !is_number && !is_category),
            ("empty", empty.is_some(), is_category),
            ("as_text", *as_text, is_category),
            ("groups", !groups.is_empty(), is_category),
        ];
        if let Some((field, ..)) = fields.iter().find(|(_, is_set, fits)| *is_set && !fits) {
            return Err(format!("{field} does not apply to its type"));
        }
        if typical.is_some_and(|[low, high]| !(low < high && low.is_finite() && high.is_finite())) {
            return Err("typical must be [least, greatest]".into());
        }
        if century.is_some_and(|year| !(1000..=9900).contains(&year)) {
            return Err("century must be a year, such as 1930".into());
        }
        if missing.len() > MAX_MISSING_CODES || groups.values().flatten().count() > MAX_GROUPED_CODES {
            return Err(format!("it may have {MAX_MISSING_CODES} missing codes and {MAX_GROUPED_CODES} in groups"));
        }
        if let Some(value) = groups.keys().chain(empty).find(|value| !categories.contains(&value.as_str())) {
            return Err(format!("{value:?} is not among its values"));
        }
        for text in self.details.texts() {
            check_text(text).map_err(|fault| format!("{text:?} {fault}"))?;
        }
        let mut meanings: HashMap<_, _> = categories.iter().map(|&value| (fold(value), Some(value))).collect();
        let grouped = groups.iter().flat_map(|(value, codes)| codes.iter().map(|code| (code, Some(value.as_str()))));
        for (code, meaning) in grouped.chain(missing.iter().map(|code| (code, None))) {
            if meanings.insert(fold(code), meaning).is_some_and(|earlier| earlier != meaning) {
                return Err(format!("the code {code:?} has two meanings; remove one"));
            }
        }
        Ok(())
    }
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Kind {
    /// A number in a public range.
    Number {
        /// The least and the greatest value allowed.
        range: [f64; 2],
        /// For heavy tails: the scale is linear below this size and logarithmic above it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        log_above: Option<f64>,
    },
    /// A date, perhaps with a time of day, which counts as days since 1970-01-01.
    Date {
        /// The earliest and the latest date allowed.
        range: [Date; 2],
    },
    /// One of a list of values.
    Category {
        /// The values, in the order of their codes.
        values: Vec<String>,
        /// Whether any other value goes to [`OTHER`] rather than being refused.
        #[serde(default)]
        other: bool,
    },
    /// True or false, in any usual spelling.
    Boolean {},
}

impl Kind {
    /// The categories in the order of their codes; none for numbers and dates.
    pub fn categories(&self) -> Vec<&str> {
        match self {
            Self::Number { .. } | Self::Date { .. } => Vec::new(),
            Self::Boolean {} => vec!["false", "true"],
            Self::Category { values, other } => {
                let unlisted = *other && !values.iter().any(|value| value == OTHER);
                values.iter().map(String::as_str).chain(unlisted.then_some(OTHER)).collect()
            }
        }
    }

    /// The map from values to codes, for numbers and dates.
    pub fn axis(&self) -> Option<Axis> {
        match *self {
            Self::Number { range, log_above } => Some(Axis::new(range, log_above)),
            Self::Date { range } => Some(Axis::new(range.map(days), None)),
            Self::Category { .. } | Self::Boolean {} => None,
        }
    }

    fn check(&self) -> Result<(), String> {
        if let Some(Axis { range: [low, high], log_above, step, .. }) = self.axis() {
            if log_above.is_some_and(|size| !(1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&size)) {
                return Err("log_above must be a positive number between 1e-30 and 1e30".into());
            }
            if !(-MAX_MAGNITUDE <= low && low < high && high <= MAX_MAGNITUDE && step > 1e-36) {
                return Err("range must be [least, greatest], two different values within 1e30 of zero".into());
            }
            return Ok(());
        }
        let (categories, most) = (self.categories(), backprop::MAX_CATEGORIES as usize);
        if !(2..=most).contains(&categories.len()) {
            return Err(format!("it needs 2 to {most} categories, `other` included, and has {}", categories.len()));
        }
        let mut seen = HashSet::new();
        for value in categories {
            check_text(value).map_err(|fault| format!("the value {value:?} {fault}"))?;
            if !seen.insert(value) {
                return Err(format!("the value {value:?} is listed twice"));
            }
        }
        Ok(())
    }
}

/// What every version asks of a name or a value. Version 2 also refuses the other hidden characters.
pub(crate) fn check_text(text: &str) -> Result<(), &'static str> {
    if text.is_empty() || text.trim() != text {
        Err("is empty or has spaces around it")
    } else if text.len() > MAX_VALUE_BYTES {
        Err("is longer than 200 bytes")
    } else if text.contains(char::is_control) {
        Err("holds a control character")
    } else {
        Ok(())
    }
}

/// The code of the category with this index. 0 is an empty cell.
pub fn category_code(index: usize) -> u16 {
    index as u16 + 1
}
