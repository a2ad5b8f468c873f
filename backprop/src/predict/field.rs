//! A column of a file, and the inputs of a network that are made from it.

use serde::{Deserialize, Serialize};

/// A column that a model reads. A network's inputs are the terms of its fields, one field after another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// The column's name. It is empty where a model knows its columns only by position.
    pub name: String,
    /// One for each input. A column that the model ignores has none.
    pub terms: Vec<Term>,
    /// Whether a cell may be empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_empty: bool,
    /// What becomes of a value that no term lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlisted: Unlisted,
}

/// One input of a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Term {
    /// The cell's number.
    Number(NumberTerm),
    /// 1 if the cell holds this text, and otherwise 0.
    Category(String),
    /// 1 if the cell holds this number, and otherwise 0.
    Equals(f64),
    /// 1 if the cell is empty, and otherwise 0.
    Empty,
}

/// How a number becomes an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NumberTerm {
    /// If set, the input is `asinh(number / log_above)`.
    #[serde(skip_serializing_if = "is_default")]
    pub log_above: Option<f64>,
    /// If set, the input is then clamped to these.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Option<[f64; 2]>,
    /// The input for an empty cell.
    #[serde(skip_serializing_if = "is_default")]
    pub when_empty: f64,
}

/// What becomes of a value that is none of a field's categories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unlisted {
    /// It is taken, and sets no category's input.
    #[default]
    Taken,
    /// The model has no answer for it.
    Refused,
    /// It counts as the category of the term at this index.
    CountsAs(usize),
    /// It counts as an empty cell.
    Empty,
}

/// What a row holds for one field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// Nothing.
    Empty,
    /// A number, or a date as days since 1970-01-01.
    Number(f64),
    /// The text of the term at this index.
    Category(usize),
    /// Any other text.
    Unlisted,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    /// Its number, if it is one.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

impl NumberTerm {
    /// The input for a number.
    pub fn of(self, number: f64) -> f64 {
        let position = self.log_above.map_or(number, |size| libm::asinh(number / size));
        self.limits.map_or(position, |[low, high]| position.max(low).min(high))
    }
}

impl Term {
    /// Whether it is always 0 or 1.
    pub fn is_indicator(&self) -> bool {
        !matches!(self, Self::Number(_))
    }
}

impl Field {
    /// A column whose number is one input as it is, and must be there.
    pub fn number(name: String) -> Self {
        Self { name, terms: vec![Term::Number(NumberTerm::default())], takes_empty: false, unlisted: Unlisted::Taken }
    }

    /// Whether the column holds text, as opposed to numbers.
    pub fn is_text(&self) -> bool {
        self.terms.iter().any(|term| matches!(term, Term::Category(_)))
    }

    /// The value of each term.
    pub fn inputs(&self, entry: Entry) -> impl Iterator<Item = f64> {
        let entry = match (entry, self.unlisted) {
            (Entry::Unlisted, Unlisted::CountsAs(index)) => Entry::Category(index),
            (Entry::Unlisted, Unlisted::Empty) => Entry::Empty,
            _ => entry,
        };
        self.terms.iter().enumerate().map(move |(index, term)| match (term, entry) {
            (Term::Number(term), Entry::Number(number)) => term.of(number),
            (Term::Number(term), _) => term.when_empty,
            (Term::Category(_), _) => f64::from(entry == Entry::Category(index)),
            (Term::Equals(number), _) => f64::from(entry == Entry::Number(*number)),
            (Term::Empty, _) => f64::from(entry == Entry::Empty),
        })
    }
}
