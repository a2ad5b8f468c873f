//! What is public of a network that answers queries.

use serde::{Deserialize, Serialize};

use super::{Answer, LayerFormat};
use crate::error::check_limit;
use crate::fixed::formats::{OFFSET, SCALE, WEIGHT};
use crate::fixed::{Matrix, Range};
use crate::{
    Activation, CODE, Column, Error, FEATURE_LIMIT, Layout, MAX_FEATURES, MAX_HIDDEN_LAYERS, MAX_PARAMETERS, MAX_UNITS,
    Output, REGRESSION_LIMIT, Result, regression,
};

/// The longest walk is for a bound of 2^28.
pub const MAX_BOUND_BITS: u32 = 28;
/// A bias may be this many bits larger than its layer's bound.
pub const BIAS_BITS: u32 = 8;
/// The finest input or activation has this many bits.
pub const MAX_VALUE_BITS: u32 = 20;
/// The finest table of a sigmoid or tanh has outputs of this many bits.
pub const MAX_TABLE_BITS: u32 = 12;
/// The ranges of a feature's scale and offset: a standard deviation is at least one code.
pub(super) const SCALES: Range = Range::new(0, 1 << SCALE);
pub(super) const OFFSETS: Range = Range::new(0, CODE.max << OFFSET);

/// How a row enters the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Input {
    /// Numbers, which their holder rounds itself: see [`Input::word`].
    Values {
        /// The least and greatest value of each.
        ranges: Vec<[f64; 2]>,
        /// Each range is cut into 2^bits steps.
        bits: u32,
    },
    /// The codes of a schema's cells. Their scaling is part of the model, so they are standardised in secret.
    Cells {
        /// The kind of each.
        columns: Vec<Column>,
        /// The fraction bits of a standardised feature.
        fraction: u32,
        /// The size to which it is clamped.
        #[serde(default = "usual_limit", skip_serializing_if = "is_usual_limit")]
        limit: i64,
    },
}

fn usual_limit() -> i64 {
    FEATURE_LIMIT
}

fn is_usual_limit(limit: &i64) -> bool {
    *limit == FEATURE_LIMIT
}

impl Input {
    /// The word of a value in its range, counted in steps from the range's middle.
    pub fn word(value: f64, [low, high]: [f64; 2], bits: u32) -> i64 {
        libm::round((((value - low) / (high - low)).clamp(0.0, 1.0) - 0.5) * f64::from(1 << bits)) as i64
    }

    /// The word of a row's number or code in this place.
    pub fn word_at(&self, place: usize, value: f64) -> i64 {
        match self {
            Self::Values { ranges, bits } => Self::word(value, ranges[place], *bits),
            Self::Cells { .. } => value as i64,
        }
    }

    /// The words in a row.
    pub fn width(&self) -> usize {
        match self {
            Self::Values { ranges, .. } => ranges.len(),
            Self::Cells { columns, .. } => columns.len(),
        }
    }

    /// The inputs of the first layer.
    pub fn feature_count(&self) -> usize {
        match self {
            Self::Values { ranges, .. } => ranges.len(),
            Self::Cells { columns, .. } => columns.iter().map(|column| column.feature_count()).sum(),
        }
    }

    /// Refuses inputs that are past the limits.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Values { ranges, bits } => {
                check_limit("the number of inputs", ranges.len(), 1..=MAX_FEATURES)?;
                ranges
                    .iter()
                    .try_for_each(|[low, high]| check_limit("the width of a range", high - low, 1e-30..=1e30))?;
                check_limit("the bits of an input", *bits, 1..=MAX_VALUE_BITS)
            }
            Self::Cells { columns, fraction, limit } => {
                check_limit("the limit of an input", *limit, FEATURE_LIMIT..=REGRESSION_LIMIT)?;
                Layout::new(columns.clone(), Column::Number).check()?;
                check_limit("the fraction bits of an input", *fraction, 0..=MAX_VALUE_BITS - 3)
            }
        }
    }
}

/// A network without its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// How a row enters.
    pub input: Input,
    /// The units of each layer.
    pub units: Vec<usize>,
    /// The format of each layer.
    pub formats: Vec<LayerFormat>,
    /// The fraction bits of the last layer's sums.
    pub fraction: i32,
    /// For a regression with several outputs: the further fraction bits of each, since their units may differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finer: Vec<u8>,
    /// What those sums mean.
    #[serde(rename = "reading")]
    pub output: Output,
    /// How much of them a query is told.
    pub answer: Answer,
}

type Layers = Vec<(Matrix, Matrix)>;

/// Refuses a network with too many inputs, layers, units or weights.
pub fn check_sizes(features: usize, units: &[usize]) -> Result<()> {
    check_limit("the number of inputs", features, 1..=MAX_FEATURES)?;
    check_limit("the number of layers", units.len(), 1..=MAX_HIDDEN_LAYERS + 1)?;
    units.iter().try_for_each(|&units| check_limit("the size of a layer", units, 1..=MAX_UNITS))?;
    let weights = [&features].into_iter().chain(units).zip(units).map(|(inputs, outputs)| (inputs + 1) * outputs);
    check_limit("the number of weights", weights.sum(), 1..=MAX_PARAMETERS)
}

impl Shape {
    /// Refuses a shape that is past the limits. One may come from the network, so nothing in it is taken on trust.
    pub fn check(&self) -> Result<()> {
        self.input.check()?;
        check_sizes(self.input.feature_count(), &self.units)?;
        check_limit(
            "the fraction bits of an output",
            self.fraction,
            if self.classes() > 0 { 0..=40 } else { -100..=100 },
        )?;
        for format in &self.formats {
            check_limit("the shift of a bias", format.bias_shift, 0..=8)?;
            check_limit("the bits of a bound", format.bound_bits.unwrap_or(0), 0..=MAX_BOUND_BITS)?;
            check_limit("the slack of a bound", u32::from(format.slack), 0..=LayerFormat::MAX_SLACK.into())?;
            if let Some(curve) = format.curve {
                let finest = if curve.activation == Activation::Relu { MAX_VALUE_BITS } else { MAX_TABLE_BITS };
                check_limit("the shift of a layer", curve.shift, 0..=48)?;
                check_limit("the bits of an activation", curve.top, 1..=finest)?;
                check_limit("the fraction bits of a table's index", curve.index_fraction, 0..=MAX_TABLE_BITS - 2)?;
            }
        }
        let hidden = self.formats.iter().take_while(|format| format.curve.is_some()).count();
        let fits = self.formats.len() == self.units.len()
            && hidden + 1 == self.units.len()
            && self.output.allows(self.outputs())
            && (self.finer.is_empty() || (self.output, self.finer.len()) == (Output::Number, self.outputs()));
        if fits { Ok(()) } else { Err(Error::Malformed("shape of a network")) }
    }

    /// Whether it is in the formats of Newton's method. A published model has a bound, and any other a narrow limit.
    pub(super) fn is_kept_regression(&self) -> bool {
        matches!(self.input, Input::Cells { limit: REGRESSION_LIMIT, .. })
            && matches!((&self.units[..], &self.formats[..]), ([1], [LayerFormat { bound_bits: None, .. }]))
    }

    /// The units of the last layer.
    pub fn outputs(&self) -> usize {
        self.units.last().copied().unwrap_or(0)
    }

    /// What the last layer's sums stand for, row after row.
    pub(super) fn decode(&self, sums: &[i64]) -> Vec<f64> {
        let finer = self.finer.iter().map(|&bits| i32::from(bits)).cycle().chain(std::iter::repeat(0));
        sums.iter().zip(finer).map(|(&sum, finer)| libm::ldexp(sum as f64, -self.fraction - finer)).collect()
    }

    /// The number of classes, or 0 for a regression.
    pub fn classes(&self) -> usize {
        self.output.classes(self.outputs())
    }

    /// The words of all parameters: the scales and offsets of cells, then each layer's weights and biases.
    pub fn parameters(&self) -> usize {
        self.scaling() + self.sizes().map(|(inputs, outputs)| (inputs + 1) * outputs).sum::<usize>()
    }

    /// The most rows in one query. It bounds a query's time and memory, however large the network is.
    pub fn batch(&self) -> usize {
        let work = |((inputs, outputs), format): ((usize, usize), &LayerFormat)| match format.bound_bits {
            Some(bits) => (inputs * outputs / 8) + (outputs << bits.div_ceil(2)),
            None => 32 * inputs * outputs,
        };
        // A sigmoid or tanh sends its whole table, of about this many bytes, for each value.
        let tables = |(units, format): (&usize, &LayerFormat)| match format.curve {
            Some(curve) if curve.activation != Activation::Relu => {
                units * ((curve.top as usize + 1) << (curve.index_fraction + 1))
            }
            _ => 0,
        };
        let row = self.sizes().zip(&self.formats).map(work).chain(self.units.iter().zip(&self.formats).map(tables));
        ((1 << 25) / row.sum::<usize>().max(1)).clamp(1, Self::MAX_BATCH)
    }

    /// No query has more rows.
    pub const MAX_BATCH: usize = 32;

    /// How many rows these words make, if they are a query of this network.
    pub fn count_rows(&self, words: &[i64]) -> Result<usize> {
        let rows = words.len().checked_div(self.input.width()).filter(|rows| rows * self.input.width() == words.len());
        rows.filter(|&rows| rows > 0).ok_or(Error::Malformed("query: its rows are not as wide as the model's"))
    }

    fn scaling(&self) -> usize {
        if matches!(self.input, Input::Cells { .. }) { 2 * self.input.feature_count() } else { 0 }
    }

    pub(super) fn sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        [self.input.feature_count()].into_iter().chain(self.units.iter().copied()).zip(self.units.iter().copied())
    }

    /// The scaling, and each layer's weights and biases. Their ranges follow from the shape alone.
    pub(super) fn split<'a>(&self, parameters: &'a [i64]) -> Result<(&'a [i64], Layers)> {
        if parameters.len() != self.parameters() {
            return Err(Error::Malformed("model: its weights do not fit its shape"));
        }
        let (scaling, mut rest) = parameters.split_at(self.scaling());
        let layer = |((inputs, outputs), format): ((usize, usize), &LayerFormat)| {
            let mut take = |rows: usize, extra_bits: u32| {
                let trained = if self.is_kept_regression() { regression::formats::WEIGHT } else { WEIGHT };
                let range =
                    format.bound_bits.map_or(trained.range(), |bits| Range::around_zero(1 << (bits + extra_bits)));
                Matrix::new(rows, outputs, range, rest.split_off(..rows * outputs).unwrap_or_default().to_vec())
            };
            (take(inputs, 0), take(1, BIAS_BITS))
        };
        Ok((scaling, self.sizes().zip(&self.formats).map(layer).collect()))
    }
}
