//! One column of a schema, and how its values map to cell codes.

use std::collections::HashSet;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// The name of the category that takes every value a column does not list.
pub const OTHER: &str = "other";

const MAX_VALUE_BYTES: usize = 200;
/// Models take 32-bit floats, which end near 3e38.
const MAX_MAGNITUDE: f64 = 1e30;
const CODE_STEPS: f64 = (u16::MAX - 1) as f64;

/// A named column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Matched against files' headers without regard to case or padding.
    pub name: String,
    /// What the column holds.
    #[serde(flatten)]
    pub kind: Kind,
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

    /// All that training needs to know of it.
    pub fn layout(&self) -> backprop::Column {
        match self.categories().len() {
            0 => backprop::Column::Number,
            count => backprop::Column::Category { count: count as u16 },
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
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

/// Names and values reach other members' terminals, so they hold no control characters.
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

/// Days since 1970-01-01.
pub(crate) fn days(date: Date) -> f64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs_f64() / 86_400.0
}

/// Spreads the codes 1 to 65535 evenly over a column's range, after the logarithm if it has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// The least and the greatest value that has a code.
    pub range: [f64; 2],
    /// If set, a value's position is `asinh(value / log_above)`, and otherwise the value itself.
    pub log_above: Option<f64>,
    /// The position that code 0 would have.
    pub origin: f64,
    /// The distance between the positions of neighbouring codes.
    pub step: f64,
}

impl Axis {
    fn new(range: [f64; 2], log_above: Option<f64>) -> Self {
        let [low, high] = range.map(|end| position(end, log_above));
        let step = (high - low) / CODE_STEPS;
        Self { range, log_above, origin: low - step, step }
    }

    /// The nearest code, or `None` outside the range.
    pub fn code(&self, value: f64) -> Option<u16> {
        (self.range[0]..=self.range[1]).contains(&value).then(|| self.clamped_code(value))
    }

    /// The nearest code, which outside the range is the first or the last.
    pub fn clamped_code(&self, value: f64) -> u16 {
        match value {
            _ if value < self.range[0] => 1,
            _ if value > self.range[1] => u16::MAX,
            _ => (((position(value, self.log_above) - self.origin) / self.step + 0.5) as u16).max(1),
        }
    }

    /// What a regression's output is multiplied by, and what is then added, to be in this label's units.
    pub fn units(&self, scaling: backprop::Scaling) -> (f64, f64) {
        let scale = self.step / scaling.scale;
        (scale, self.origin + scale * scaling.offset)
    }
}

/// The code of the category with this index. 0 is an empty cell.
pub fn category_code(index: usize) -> u16 {
    index as u16 + 1
}

/// `libm` gives the same bits on every platform, so owners' codes agree.
pub(crate) fn position(value: f64, log_above: Option<f64>) -> f64 {
    log_above.map_or(value, |size| libm::asinh(value / size))
}
