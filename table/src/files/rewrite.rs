//! A mapping applied to one column's cells.

use std::collections::HashMap;

use super::conventions::{Conventions, listed_key};
use super::mapping::ColumnMapping;
use super::message::{Message, shown};
use super::notation::affix;
use super::notation::missing::MissingCodes;
use super::notation::number::number_text;

pub(crate) struct Rewrite {
    /// The file's column that the cells come from.
    pub source: usize,
    part: Option<usize>,
    missing: MissingCodes,
    values: HashMap<String, String>,
    /// What a number is multiplied by, and what is then added.
    conversion: Option<(f64, f64)>,
    /// The schema's and the user's codes for missing, which must not be converted.
    unconverted: MissingCodes,
}

impl Rewrite {
    pub(crate) fn new(source: usize, mapping: &ColumnMapping, unconverted: MissingCodes) -> Self {
        let ColumnMapping { part, missing, values, multiply, add, from: _ } = mapping;
        Self {
            source,
            part: *part,
            missing: MissingCodes::new(missing),
            values: values.iter().map(|(own, value)| (listed_key(own), value.clone().into())).collect(),
            conversion: multiply.or(*add).map(|_| (multiply.unwrap_or(1.0), add.unwrap_or(0.0))),
            unconverted,
        }
    }

    pub(crate) fn apply(&self, cell: &str, conventions: &Conventions) -> Result<String, Message> {
        let part = self.part.filter(|_| cell.starts_with(|c: char| c.is_ascii_digit()));
        let text = match part.map(|part| cell.split('/').nth(part - 1).filter(|_| cell.contains('/'))) {
            Some(None) => {
                return Err(format!("{} lacks the part that the mapping takes; correct it", shown(cell)).into());
            }
            found => found.flatten().map_or(cell, str::trim),
        };
        let number = conventions.number(text);
        let is_among = |codes: &MissingCodes| {
            codes.has_text(text) || matches!(number, Ok(Some(number)) if codes.has_number(number))
        };
        if is_among(&self.missing) {
            return Ok(String::new());
        }
        if let Some(value) = self.values.get(&conventions.category_key(text)) {
            return Ok(value.clone());
        }
        let Some((factor, offset)) = self.conversion.filter(|_| !is_among(&self.unconverted)) else {
            return Ok(text.into());
        };
        let converted = |number: f64| number_text(number * factor + offset);
        match (number?, affix::split(text)) {
            (Some(number), _) => Ok(converted(number)),
            (None, Some(parts)) => {
                let unit = conventions.unit.as_deref().unwrap_or_default();
                if !parts.unit.eq_ignore_ascii_case(unit) && !parts.possible_unit().eq_ignore_ascii_case(unit) {
                    return Err(format!("{} has a unit that its column does not share; correct it", shown(text)).into());
                }
                let bound = if parts.bound == "+" { ">=" } else { parts.bound };
                Ok(conventions
                    .number(&parts.number)?
                    .map_or(text.into(), |number| format!("{bound}{}", converted(number))))
            }
            (None, None) => Ok(text.into()),
        }
    }
}
