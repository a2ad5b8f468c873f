//! What a model takes from a file.

use std::borrow::Cow;

use backprop::predict::{Entry, Field, Input};
use network::Model;
use protocol::model::Interface;
use table::Schema;

use crate::error::{Error, Result, require};

/// A model's columns, and the form in which it wants their cells.
pub(super) enum Columns<'a> {
    /// A schema's cell codes, as a private query has them.
    Codes(&'a Schema),
    /// The numbers and categories that the graph of a model trained here works on.
    Exact(&'a Model),
    /// An imported model's fields. If it is published, each field's number has a range.
    Fields(Cow<'a, [Field]>, Vec<Option<[f64; 2]>>),
}

impl<'a> Columns<'a> {
    /// Fields that take any number.
    pub fn unlimited(fields: &'a [Field]) -> Self {
        Self::Fields(fields.into(), vec![None; fields.len()])
    }

    /// Those of a model at the services.
    pub fn of(interface: &'a Interface) -> Result<Self> {
        let ranges = match (&interface.schema, &interface.shape.input) {
            (Some(schema), _) => return Ok(Self::Codes(schema)),
            (None, Input::Values { ranges, .. }) => ranges,
            (None, Input::Cells { .. }) => {
                return Err(Error::invalid("the model's offer has no schema; ask its publisher"));
            }
        };
        let fields: Cow<[Field]> = match &interface.fields[..] {
            [] => vec![Field::number(String::new()); ranges.len()].into(),
            fields => fields.into(),
        };
        let terms: usize = fields.iter().map(|field| field.terms.len()).sum();
        require!(terms == ranges.len(), "the model's columns do not fit its network; ask its publisher");
        let mut ranges = ranges.iter();
        let range = |field: &Field| {
            let own = field.terms.iter().zip(&mut ranges);
            own.fold(None, |found, (term, &range)| if term.is_indicator() { found } else { Some(range) })
        };
        let ranges = fields.iter().map(range).collect();
        Ok(Self::Fields(fields, ranges))
    }

    pub fn schema(&self) -> Option<&'a Schema> {
        match self {
            Self::Codes(schema) => Some(schema),
            Self::Exact(model) => Some(model.schema()),
            Self::Fields(..) => None,
        }
    }

    /// None for a model with a schema.
    pub fn fields(&self) -> &[Field] {
        if let Self::Fields(fields, _) = self { fields } else { &[] }
    }

    pub fn width(&self) -> usize {
        self.schema().map_or(self.fields().len(), |schema| schema.inputs().len())
    }

    pub fn name(&self, column: usize) -> &str {
        self.schema().map_or_else(|| &self.fields()[column].name, |schema| &schema.inputs()[column].name)
    }

    pub fn has_names(&self) -> bool {
        self.fields().iter().all(|field| !field.name.is_empty())
    }

    /// Whether the model looks at a column at all.
    pub fn is_read(&self, column: usize) -> bool {
        self.fields().get(column).is_none_or(|field| !field.terms.is_empty())
    }

    pub fn takes_empty(&self, column: usize) -> bool {
        self.fields().get(column).is_none_or(|field| field.takes_empty)
    }

    /// The first column that is empty and must not be.
    pub fn first_unfilled(&self, row: &[Entry]) -> Option<usize> {
        (0..row.len()).find(|&column| row[column] == Entry::Empty && !self.takes_empty(column))
    }

    /// A row as the inputs of an imported network, or as codes.
    pub fn numbers(&self, row: &[Entry]) -> Vec<f64> {
        match self {
            Self::Fields(fields, _) => fields.iter().zip(row).flat_map(|(field, &own)| field.inputs(own)).collect(),
            _ => row.iter().map(|entry| entry.number().unwrap_or(0.0)).collect(),
        }
    }

    /// The values of black and white, where the model's description implies them.
    pub fn pixels(&self) -> Option<[f64; 2]> {
        // An offer without fields is in the first format, in which no stated scale means 0 to 1.
        if matches!(self, Self::Fields(Cow::Owned(_), _)) {
            return Some([0.0, 1.0]);
        }
        let axes = self.schema()?.inputs().iter().filter_map(|column| column.kind.axis());
        match axes.map(|axis| axis.range[1]).fold(0.0, f64::max) {
            0.75..=2.0 => Some([0.0, 1.0]),
            192.0..=512.0 => Some([0.0, 255.0]),
            _ => None,
        }
    }

    /// A row from a value for each column.
    pub fn of_pixels(&self, values: impl Iterator<Item = f64>) -> Result<Vec<Entry>> {
        let entry = |(column, value): (usize, f64)| {
            let no_number = || {
                Error::Invalid(format!("the model takes no images: its column {:?} is not a number", self.name(column)))
            };
            let Self::Fields(fields, ranges) = self else {
                let axis = self.schema().and_then(|schema| schema.inputs()[column].kind.axis());
                // A pixel that was always dark in training has a narrow range.
                return Ok(Entry::Number(axis.ok_or_else(no_number)?.clamped_code(value).into()));
            };
            require!(!fields[column].is_text(), no_number());
            match ranges[column] {
                Some([low, high]) if !(low..=high).contains(&value) => Err(Error::PixelOutOfRange { low, high, value }),
                _ => Ok(Entry::Number(value)),
            }
        };
        values.enumerate().map(entry).collect()
    }
}
