//! Dense layers on a schema's cells, in a fixed point that is wide enough for any ordinary model.
//!
//! A sum has up to 60 bits, far past what an opening can reach, so these products are made on shares. Nothing has to be
//! fitted to the model or to sample rows, and no public bound says anything of the weights.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::given::ModelWords;
use crate::arithmetic::calculator::Calculator;
use crate::arithmetic::{MAX_OPENED, Operand, Product};
use crate::error::check_limit;
use crate::fixed::formats::to_fixed;
use crate::fixed::{Matrix, Range};
use crate::network::activation::Curve;
use crate::network::layers::Sums;
use crate::prepare::open::Cells;
use crate::statistics::bins::bin_bits;
use crate::{Activation, CODE, Column, Error, Layout, MAX_FEATURES, MAX_HIDDEN_LAYERS, MAX_UNITS, Output, Result};

/// The fraction bits of every layer's sums, and of a hidden layer's outputs.
const SUM: u32 = 30;
const VALUE: u32 = 10;
/// The weights of a code, of a bit, and of a hidden layer's output: up to 8, 2^16 and 256.
const CODE_WEIGHTS: Range = Range::around_zero(1 << (SUM + 3));
const BIT_WEIGHTS: Range = Range::around_zero(1 << (SUM + 16));
const VALUE_WEIGHTS: Range = Range::around_zero(1 << (SUM - VALUE + 8));
/// The most words in a model, whose shares travel in a job's terms.
const MAX_WORDS: usize = 1 << 17;

/// What is public of a network that the proposer has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dense {
    /// The input columns that it reads, in ascending order.
    pub reads: Vec<usize>,
    /// Those of them without which it says nothing of a row.
    pub needs: Vec<usize>,
    /// The units and the activation of each hidden layer.
    pub hidden: Vec<(usize, Activation)>,
    /// A ReLU's output is capped at 2 to this power.
    pub relu_cap: u32,
    /// What the last layer's sums mean.
    pub output: Output,
}

/// What one column adds to the first layer's sums, for each unit. An empty cell adds nothing.
pub enum ColumnWeights {
    /// A number adds `filled + slope * code`, with its code clamped to `limits`.
    Number {
        /// The least and greatest code.
        limits: [f64; 2],
        /// For each unit.
        slope: Vec<f64>,
        /// For each unit.
        filled: Vec<f64>,
    },
    /// For each category, what it adds.
    Categories(Vec<Vec<f64>>),
}

/// The secret part of a [`Dense`] network, in floating point.
pub struct DenseWeights {
    /// One for each column that is read.
    pub columns: Vec<ColumnWeights>,
    /// The weights of each later layer: inputs by outputs, row-major.
    pub later: Vec<Vec<f64>>,
    /// The biases of each layer.
    pub biases: Vec<Vec<f64>>,
    /// A regression's output times the first, plus the second, is a code of its label.
    pub label_units: (f64, f64),
}

/// The matrices of [`Dense::parts`].
pub struct DenseParameters(Vec<Matrix>);

impl Dense {
    /// The highest cap of a ReLU, as a power of two.
    pub const MAX_RELU_CAP: u32 = 11;

    fn numbers(&self, layout: &Layout) -> Vec<usize> {
        self.reads.iter().copied().filter(|&column| layout.inputs[column].is_number()).collect()
    }

    /// The bits that stand for a column: whether a number is filled, or one for each category.
    fn bits(column: Column) -> usize {
        if let Column::Category { count } = column { count.into() } else { 1 }
    }

    /// The rows, columns and range of each matrix of parameters: the numbers' least and greatest codes, the first layer's
    /// weights for codes and for bits, and then biases and weights in turn.
    fn parts(&self, layout: &Layout) -> Vec<(usize, usize, Range)> {
        let units: Vec<usize> =
            self.hidden.iter().map(|&(units, _)| units).chain([layout.label.feature_count()]).collect();
        let (numbers, bits) =
            (self.numbers(layout).len(), self.reads.iter().map(|&at| Self::bits(layout.inputs[at])).sum());
        let mut parts = vec![(2, numbers, CODE), (numbers, units[0], CODE_WEIGHTS), (bits, units[0], BIT_WEIGHTS)];
        parts.push((1, units[0], BIT_WEIGHTS));
        parts.extend(units.windows(2).flat_map(|pair| [(pair[0], pair[1], VALUE_WEIGHTS), (1, pair[1], BIT_WEIGHTS)]));
        parts
    }

    pub(super) fn words(&self, layout: &Layout) -> usize {
        self.parts(layout).iter().map(|(rows, columns, _)| rows * columns).sum()
    }

    pub(super) fn check(&self, layout: &Layout) -> Result<()> {
        let are_inputs = self.reads.is_sorted_by(|a, b| a < b)
            && self.reads.last().is_some_and(|&last| last < layout.inputs.len())
            && self.needs.is_sorted_by(|a, b| a < b)
            && self.needs.iter().all(|column| self.reads.contains(column));
        if !are_inputs {
            return Err(Error::Malformed("list of a model's columns"));
        }
        check_limit("the number of hidden layers", self.hidden.len(), 0..=MAX_HIDDEN_LAYERS)?;
        self.hidden.iter().try_for_each(|&(units, _)| check_limit("the size of a layer", units, 1..=MAX_UNITS))?;
        check_limit("the cap of a ReLU, as a power of two,", self.relu_cap, 0..=Self::MAX_RELU_CAP)?;
        check_limit("the number of inputs", self.parts(layout)[2].0, 1..=2 * MAX_FEATURES)?;
        check_limit("the number of weights in a model for a job", self.words(layout), 1..=MAX_WORDS)
    }

    /// For the proposer: the words of these weights. It refuses any that the job would clamp.
    pub fn encode(&self, layout: &Layout, weights: &DenseWeights) -> Result<ModelWords> {
        self.check(layout)?;
        let [mut least, mut greatest, mut of_codes, mut of_bits] = [(); 4].map(|()| Zeroizing::new(Vec::new()));
        for column in &weights.columns {
            match column {
                ColumnWeights::Number { limits, slope, filled } => {
                    let [low, high] = limits.map(|code| code.max(0.0).min(CODE.max as f64));
                    least.push(low);
                    greatest.push(high);
                    of_codes.extend(slope);
                    of_bits.extend(filled);
                }
                ColumnWeights::Categories(each) => of_bits.extend(each.iter().flatten()),
            }
        }
        least.append(&mut greatest);
        let mut floats: Vec<(&[f64], u32)> = vec![(&least, 0), (&of_codes, SUM), (&of_bits, SUM)];
        for (layer, biases) in weights.biases.iter().enumerate() {
            floats.push((biases, SUM));
            floats.extend(weights.later.get(layer).map(|later| (&later[..], SUM - VALUE)));
        }
        let (parts, mut words) =
            (self.parts(layout), ModelWords::of_label(weights.label_units.0, weights.label_units.1));
        if !floats.iter().map(|(values, _)| values.len()).eq(parts.iter().map(|(rows, columns, _)| rows * columns)) {
            return Err(Error::Malformed("model: its weights do not fit its shape"));
        }
        words.0.reserve_exact(self.words(layout));
        for ((values, fraction), (.., range)) in floats.into_iter().zip(parts) {
            let start = words.0.len();
            words.0.extend(values.iter().map(|&value| to_fixed(value, fraction)));
            if values.iter().any(|value| value.is_nan()) || !range.covers(Range::of(words.0[start..].iter().copied())) {
                return Err(Error::Limit(
                    "a weight of the model is too large for a job; check that the model takes the columns in the \
                     schema's units, and narrow any range in the schema that is far wider than its values"
                        .into(),
                ));
            }
        }
        Ok(words)
    }

    /// Clamps a row of words into the parameters' ranges.
    pub(super) fn admit(&self, calc: &mut Calculator<'_>, layout: &Layout, words: &Matrix) -> Result<DenseParameters> {
        let mut end = 0;
        let admit = |(rows, columns, range): (usize, usize, Range)| {
            end += rows * columns;
            let part = words.part(end - rows * columns, rows, columns);
            if rows * columns == 0 { Ok(part.within(range)) } else { calc.clamp(&part, range) }
        };
        self.parts(layout).into_iter().map(admit).collect::<Result<_>>().map(DenseParameters)
    }

    /// The last layer's sums for a block.
    pub(super) fn sums(
        &self,
        calc: &mut Calculator<'_>,
        layout: &Layout,
        DenseParameters(parameters): &DenseParameters,
        cells: &Cells,
    ) -> Result<Sums> {
        let [limits, of_codes, of_bits, biases, later @ ..] = &parameters[..] else {
            return Err(Error::Malformed("model"));
        };
        let bits = self.bits_of(calc, layout, cells)?;
        let mut sums = product(calc, &bits, of_bits)?;
        sums = &sums + &biases.spread_over(&sums);
        if of_codes.rows() > 0 {
            let [codes, present] = [&cells.codes, &cells.present].map(|all| all.pick_columns(self.numbers(layout)));
            let codes = clamped_to(calc, &codes, limits)?;
            let codes = calc.multiply(&present, &codes)?;
            sums = &sums + &product(calc, &codes, of_codes)?;
        }
        for (&(_, activation), [weights, biases]) in self.hidden.iter().zip(later.as_chunks().0) {
            let values = self.curve(activation).apply(calc, &sums, false)?.value;
            sums = product(calc, &values, weights)?;
            sums = &sums + &biases.spread_over(&sums);
        }
        Ok(Sums { values: calc.round(&sums, SUM / 2)?, fraction: SUM / 2 })
    }

    fn bits_of(&self, calc: &mut Calculator<'_>, layout: &Layout, cells: &Cells) -> Result<Matrix> {
        let mut bits: Vec<Matrix> = self.reads.iter().map(|&column| cells.present.pick_columns([column])).collect();
        let mut categories: Vec<(i64, usize)> = (self.reads.iter().enumerate())
            .filter(|&(_, &column)| !layout.inputs[column].is_number())
            .map(|(place, &column)| (layout.inputs[column].max_code().into(), place))
            .collect();
        categories.sort_unstable();
        for alike in categories.chunk_by(|a, b| a.0 == b.0) {
            let count = alike[0].0;
            let codes = cells.codes.pick_columns(alike.iter().map(|&(_, place)| self.reads[place]));
            let all = bin_bits(calc, &codes.within(Range::new(0, count)), &Vec::from_iter(1..=count))?;
            for (index, &(_, place)) in alike.iter().enumerate() {
                bits[place] = all.pick_columns(index * count as usize..(index + 1) * count as usize);
            }
        }
        Ok(Matrix::beside(&bits))
    }

    fn curve(&self, activation: Activation) -> Curve {
        let (index_fraction, top) = match activation {
            Activation::Relu => (VALUE, VALUE + self.relu_cap),
            Activation::Sigmoid => (6, VALUE),
            Activation::Tanh => (7, VALUE),
        };
        Curve { activation, shift: SUM - index_fraction, index_fraction, top, centred: false }
    }
}

/// Each column's codes, raised to its limit in the first row of `limits` and then lowered to that in the second.
fn clamped_to(calc: &mut Calculator<'_>, codes: &Matrix, limits: &Matrix) -> Result<Matrix> {
    let [least, greatest] = [0, 1].map(|row| limits.part(row * codes.columns(), 1, codes.columns()).spread_over(codes));
    let raised = (&least + &calc.raise_to(&(codes - &least), 0)?).within(CODE);
    Ok((&greatest - &calc.raise_to(&(&greatest - &raised), 0)?).within(CODE))
}

/// No product from transfers is stored, so these need no names of their own.
fn product(calc: &mut Calculator<'_>, left: &Matrix, right: &Matrix) -> Result<Matrix> {
    const { assert!(VALUE_WEIGHTS.max as u64 >= MAX_OPENED) };
    calc.product(Product { name: String::new(), left: Operand::Shared(left), right, bound: None })
}
