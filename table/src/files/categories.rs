//! Finds a cell's text among a column's categories.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::conventions::{category_key, listed_key};
use super::notation::missing::{MISSING, MissingCodes, is_missing, is_tool_null};
use crate::column::{Column, Kind, OTHER};
use crate::text::fold;
use crate::user_text::visible;

/// The spellings of false and true.
pub(crate) const BOOLEANS: [[&str; 2]; 5] = [["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"], ["0", "1"]];
/// More of them, for a box that is ticked or left blank.
pub(crate) const TICKS: [[&str; 2]; 4] = [["unchecked", "checked"], ["off", "on"], ["☐", "x"], ["✗", "✓"]];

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

/// Whether a folded value is a spelling of true or of false.
pub(crate) fn truth(value: &str) -> Option<bool> {
    BOOLEANS.iter().find_map(|pair| pair.iter().position(|&spelling| spelling == value)).map(|side| side == 1)
}

/// Finds a value among a column's categories.
pub struct Categories {
    exact: HashMap<String, usize, foldhash::fast::RandomState>,
    /// `None` where two categories differ only in spelling.
    by_key: HashMap<String, Option<usize>>,
    /// Folded, the longest first.
    prefixes: Vec<(String, usize)>,
    missing: Vec<String>,
    missing_codes: MissingCodes,
    as_text: bool,
    other: Option<usize>,
    empty: Option<usize>,
}

impl Categories {
    /// Prepares the look-up for an input of categories or booleans.
    pub fn new(column: &Column) -> Self {
        Self::build(column, false)
    }

    /// The same for a label, whose `no` and `yes` may also be `0` and `1`.
    pub fn of_label(column: &Column) -> Self {
        Self::build(column, true)
    }

    fn build(Column { kind, details, .. }: &Column, is_label: bool) -> Self {
        let categories = kind.categories();
        let index_of = |value: &str| categories.iter().position(|&listed| listed == value);
        let other = index_of(OTHER).filter(|_| matches!(kind, Kind::Category { other: true, .. }));
        let empty = details.empty.as_deref().and_then(index_of);
        let mut spellings: Vec<(&str, usize)> = categories.iter().copied().zip(0..).collect();

        let side = |wanted| categories.iter().position(|value| truth(&fold(value)) == Some(wanted));
        if let (Some(no), Some(yes)) = (side(false), side(true)) {
            let is_pair = (0..categories.len()).all(|index| [Some(no), Some(yes), empty].contains(&Some(index)));
            if is_pair && (matches!(kind, Kind::Boolean {}) || is_label || empty.is_some()) {
                let pairs = BOOLEANS.iter().chain(TICKS.iter().filter(|_| empty == Some(no)));
                spellings.extend(pairs.flat_map(|pair| [(pair[0], no), (pair[1], yes)]));
            }
        }
        let mut prefixes = Vec::new();
        for (index, codes) in details.groups.iter().filter_map(|(value, codes)| Some((index_of(value)?, codes))) {
            for code in codes {
                match code.strip_suffix('*') {
                    Some(prefix) => prefixes.push((fold(prefix), index)),
                    None => spellings.push((code, index)),
                }
            }
        }
        prefixes.sort_by_key(|(prefix, _)| Reverse(prefix.len()));

        let mut by_key = HashMap::new();
        for &(value, index) in &spellings {
            let key = if details.as_text { category_key(value, None) } else { listed_key(value) };
            let taken: &mut Option<usize> = by_key.entry(key).or_insert(Some(index));
            *taken = taken.filter(|&earlier| earlier == index);
        }
        Self {
            exact: spellings.into_iter().map(|(value, index)| (value.into(), index)).collect(),
            by_key,
            prefixes,
            missing: details.missing.clone(),
            missing_codes: MissingCodes::new(&details.missing),
            as_text: details.as_text,
            other,
            empty,
        }
    }

    /// The index of the listed category that a text names.
    pub fn find(&self, text: &str) -> Option<usize> {
        if let Value::Category(index) = self.read(text, |text| text.parse().ok()) { Some(index) } else { None }
    }

    /// The index of `other`, if unlisted values go there.
    pub fn other(&self) -> Option<usize> {
        self.other
    }

    /// The index of the category that an empty cell counts as, if there is one.
    pub fn empty(&self) -> Option<usize> {
        self.empty
    }

    /// The prefixes, in lower case and the longest first, that give a category to a value that is not listed.
    pub fn prefixes(&self) -> &[(String, usize)] {
        &self.prefixes
    }

    /// The usual spellings of each category, and with `None` those of an empty cell, for a reader that compares
    /// text exactly. They are sorted.
    pub fn spellings(&self) -> Vec<(String, Option<usize>)> {
        let listed = self.exact.keys().chain(&self.missing).map(String::as_str);
        let mut spellings: Vec<String> = (listed.chain(MISSING))
            .flat_map(|value| {
                let lower = value.to_lowercase();
                let title = lower.chars().take(1).flat_map(char::to_uppercase).chain(lower.chars().skip(1)).collect();
                let decimal = value.parse::<i64>().ok().map(|whole| format!("{whole}.0"));
                [value.into(), value.to_uppercase(), lower, title].into_iter().chain(decimal)
            })
            .collect();
        spellings.sort_unstable();
        spellings.dedup();
        let known = spellings.into_iter().filter_map(|text| match self.read(&text, |text| text.parse().ok()) {
            Value::Category(index) => Some((text, Some(index))),
            Value::Empty => Some((text, self.empty)),
            _ => None,
        });
        known.collect()
    }

    /// A listed value wins over a spelling of empty, so that `NA` can be North America.
    pub(crate) fn read(&self, text: &str, as_number: impl Fn(&str) -> Option<f64>) -> Value {
        if let Some(&index) = self.exact.get(text) {
            return Value::Category(index);
        }
        // Version 1 sends text with a hidden character to `other`, and so it must stay.
        let text = if self.as_text || self.other.is_none() { visible(text) } else { text.into() };
        let number = if self.as_text { None } else { as_number(&text) };
        if is_missing(&text)
            || self.missing_codes.has_text(&text)
            || number.is_some_and(|number| self.missing_codes.has_number(number))
        {
            return Value::Empty;
        }
        let by_prefix = || {
            let folded = if self.prefixes.is_empty() { String::new() } else { fold(&text) };
            self.prefixes.iter().find(|(prefix, _)| folded.starts_with(prefix)).map(|&(_, index)| index)
        };
        match self.by_key.get(&category_key(&text, number)).copied().flatten().or_else(by_prefix) {
            Some(index) => Value::Category(index),
            None if self.other.is_none() && is_tool_null(&text) => Value::Empty,
            None => Value::Unlisted(self.other),
        }
    }
}
