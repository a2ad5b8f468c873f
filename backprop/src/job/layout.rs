//! What training needs to know of a schema.

use serde::{Deserialize, Serialize};

use crate::error::check_limit;
use crate::fixed::Range;
use crate::limits::{MAX_CATEGORIES, MAX_COLUMNS, MAX_FEATURES, MAX_ROWS_PER_PERSON};
use crate::{Error, Result};

/// The range of a valid code.
pub const CODE: Range = Range::new(0, u16::MAX as i64);

/// The kind of a column. Each cell is one `u16` code, and 0 is an empty cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Column {
    /// Codes 1 to 65,535 give a position in the column's public range.
    Number,
    /// The code is 1 plus the category's index.
    Category {
        /// How many categories there are.
        count: u16,
    },
    /// A number, of which the network is also told whether it is empty.
    NumberOrEmpty,
}

/// How one input of the network follows from a cell, before it is standardised. The encoders for shares, for
/// floating point and for ONNX all follow this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// The number's position on its column's axis.
    Position,
    /// 1 for the category with this index, and 0 for any other.
    Category(u16),
    /// 1 for an empty cell, and 0 for any other.
    Empty,
}

impl Feature {
    /// Its value for a number's position or a category's index. Without a value it takes its mean.
    pub fn of(self, cell: Option<f64>) -> Option<f64> {
        match self {
            Self::Position => cell,
            Self::Category(index) => cell.map(|cell| f64::from(cell == f64::from(index))),
            Self::Empty => Some(f64::from(cell.is_none())),
        }
    }
}

impl Column {
    /// Whether its codes are positions on an axis.
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Category { .. })
    }

    /// The largest valid code.
    pub fn max_code(self) -> u16 {
        match self {
            Self::Number | Self::NumberOrEmpty => u16::MAX,
            Self::Category { count } => count,
        }
    }

    /// The inputs or outputs of the network that stand for this column. Two categories need only the second's.
    pub fn features(self) -> Vec<Feature> {
        match self {
            Self::Number => vec![Feature::Position],
            Self::NumberOrEmpty => vec![Feature::Position, Feature::Empty],
            Self::Category { count: 2 } => vec![Feature::Category(1)],
            Self::Category { count } => (0..count).map(Feature::Category).collect(),
        }
    }

    /// How many of them there are.
    pub fn feature_count(self) -> usize {
        self.features().len()
    }
}

/// Each feature of these columns, with its column's index.
pub fn features_of(columns: &[Column]) -> Vec<(usize, Feature)> {
    let of_column = |(index, column): (usize, &Column)| column.features().into_iter().map(move |own| (index, own));
    columns.iter().enumerate().flat_map(of_column).collect()
}

/// The columns of a study. The label's index is `inputs.len()`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The columns that the network reads.
    pub inputs: Vec<Column>,
    /// The column it predicts: a number for regression, a category for classification.
    pub label: Column,
    /// The most rows that one person has. The noise grows in proportion.
    pub rows_per_person: u16,
    /// In the layout of a survival job: the column that says whether the event happened, which the network never reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<usize>,
}

impl Layout {
    /// A layout in which each row is another person.
    pub fn new(inputs: Vec<Column>, label: Column) -> Self {
        Self { inputs, label, rows_per_person: 1, event: None }
    }

    /// The width of the network's input.
    pub fn feature_count(&self) -> usize {
        self.network_inputs().into_iter().map(Column::feature_count).sum()
    }

    /// The columns that the network reads.
    pub(crate) fn network_inputs(&self) -> Vec<Column> {
        self.inputs.iter().zip(0..).filter(|&(_, index)| Some(index) != self.event).map(|(&column, _)| column).collect()
    }

    /// Whether the network estimates the label as a number.
    pub(crate) fn is_regression(&self) -> bool {
        self.label.is_number() && self.event.is_none()
    }

    /// The inputs, then the label.
    pub fn columns(&self) -> Vec<Column> {
        self.inputs.iter().copied().chain([self.label]).collect()
    }

    /// Refuses a layout that is past the limits.
    pub fn check(&self) -> Result<()> {
        check_limit("the number of columns, with the label,", self.inputs.len() + 1, 2..=MAX_COLUMNS)?;
        check_limit("the number of rows of one person", self.rows_per_person, 1..=MAX_ROWS_PER_PERSON)?;
        if self.label == Column::NumberOrEmpty {
            return Err(Error::Malformed("label"));
        }
        for column in self.columns() {
            if let Column::Category { count } = column {
                check_limit("the number of categories in a column", count, 2..=MAX_CATEGORIES)?;
            }
        }
        check_limit("the number of inputs, with one for each category,", self.feature_count(), 1..=MAX_FEATURES)
    }

    /// The columns that are standardised: the inputs, and a regression's label.
    pub(crate) fn scaled_columns(&self) -> Vec<Column> {
        self.network_inputs().into_iter().chain(self.is_regression().then_some(Column::Number)).collect()
    }

    /// The number of classes, or 0 if the label is a number.
    pub(crate) fn classes(&self) -> usize {
        match self.label {
            Column::Number | Column::NumberOrEmpty => 0,
            Column::Category { count } => count.into(),
        }
    }
}
