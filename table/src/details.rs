//! What version 2 of a schema may say of a column, beyond its type.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

/// The unit of a number column whose cells are times, such as `06:30`. Their value is in hours.
pub const CLOCK_UNIT: &str = "h:mm";

/// How a column's cells are written and what they mean. In version 1 every field has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// A number's unit. Cells may carry it, and no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Where the median of each owner's numbers must lie. This catches a file in another unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typical: Option<[f64; 2]>,
    /// Codes that stand for an empty cell.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "codes")]
    pub missing: Vec<String>,
    /// Whether the network is told that a number or a date is empty.
    #[serde(skip_serializing_if = "is_false")]
    pub empty_is_input: bool,
    /// The category that an empty cell counts as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty: Option<String>,
    /// Whether `<0.5` counts as 0.5.
    #[serde(skip_serializing_if = "is_false")]
    pub at_bounds: bool,
    /// The first of the hundred years in which a two-digit year falls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub century: Option<i16>,
    /// Whether numerals are compared as text, so that `0389` is not `389`.
    #[serde(skip_serializing_if = "is_false")]
    pub as_text: bool,
    /// For a listed category, the codes that count as it. One that ends in `*` is a prefix.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "groups")]
    pub groups: BTreeMap<String, Vec<String>>,
    /// What the column means, for the other owners.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Details {
    /// All the text in it.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        let single = [&self.unit, &self.empty, &self.description].into_iter().flatten();
        single.chain(&self.missing).chain(self.groups.values().flatten())
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

/// A code, which a person may write with or without quotes.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a code must be text or a number")]
pub(crate) enum Code {
    Text(String),
    Number(f64),
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        match code {
            Code::Text(text) => text,
            Code::Number(number) => number.to_string(),
        }
    }
}

pub(crate) fn codes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<Code>::deserialize(deserializer)?.into_iter().map(String::from).collect())
}

fn groups<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let groups = BTreeMap::<String, Vec<Code>>::deserialize(deserializer)?.into_iter();
    Ok(groups.map(|(value, codes)| (value, codes.into_iter().map(String::from).collect())).collect())
}
