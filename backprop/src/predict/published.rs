//! A network in fixed point whose parameters one party holds whole.

use zeroize::Zeroizing;

use super::program::last_sums;
use super::shape::{OFFSETS, SCALES};
use super::{Input, Reply, Shape};
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::fixed::formats::Format;
use crate::fixed::{Range, Words};
use crate::{Activation, Error, Result};

const VERSION: u8 = 1;
/// Enough for the largest bias, which is 2^36.
const WORD_BYTES: usize = 5;

/// A shape with parameters that are known to respect its bounds.
pub struct Published {
    shape: Shape,
    parameters: Words,
}

impl Published {
    /// Checks that no input can take a product past its bound, since it would then open to noise.
    pub fn new(shape: Shape, parameters: Words) -> Result<Self> {
        shape.check_published()?;
        let (scaling, layers) = shape.split(&parameters)?;
        let mut largest_input = match shape.input {
            Input::Values { bits, .. } => 1 << (bits - 1),
            Input::Cells { fraction, limit, .. } => Format::new(fraction, limit).range().max,
        };
        let (scales, offsets) = scaling.split_at(scaling.len() / 2);
        let mut holds =
            SCALES.covers(Range::of(scales.iter().copied())) && OFFSETS.covers(Range::of(offsets.iter().copied()));
        for ((weights, biases), format) in layers.iter().zip(&shape.formats) {
            holds &= [weights, biases].iter().all(|part| part.range().covers(Range::of(part.words().iter().copied())));
            let size =
                |unit| (0..weights.rows()).map(|input| weights.at(input, unit).abs()).sum::<i64>() * largest_input;
            holds = holds && (0..weights.columns()).all(|unit| Some(size(unit)) <= format.bound());
            largest_input =
                format.curve.map_or(0, |curve| 1 << (curve.top - u32::from(curve.activation != Activation::Tanh)));
        }
        if holds {
            Ok(Self { shape, parameters })
        } else {
            Err(Error::Malformed("model: its weights exceed its bounds"))
        }
    }

    /// Reads [`Published::to_bytes`].
    pub fn from_bytes(shape: Shape, bytes: &[u8]) -> Result<Self> {
        let Some((words, [])) = bytes.strip_prefix(&[VERSION]).map(<[u8]>::as_chunks::<WORD_BYTES>) else {
            return Err(Error::Malformed("model: its weights cannot be read"));
        };
        Self::new(
            shape,
            Words::new(
                words.iter().map(|&[a, b, c, d, e]| i64::from_le_bytes([0, 0, 0, a, b, c, d, e]) >> 24).collect(),
            ),
        )
    }

    /// The parameters, which with the shape are the whole model. Their length follows from the shape alone.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(self.shape.bytes()));
        bytes.push(VERSION);
        bytes.extend(self.parameters.iter().flat_map(|word| word.to_le_bytes().into_iter().take(WORD_BYTES)));
        bytes
    }

    /// The public part of the model.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The secret part.
    pub fn parameters(&self) -> &[i64] {
        &self.parameters
    }

    /// The last layer's sums for each row, before they are cut down to answers.
    pub fn outputs_clear(&self, rows: &[i64]) -> Result<Vec<f64>> {
        let mut ignore = |_| ();
        let mut clear = Clear::new(&[], &mut ignore);
        let sums = last_sums(&self.shape, &mut Calculator::new(&mut clear, Rounding::Nearest), &self.parameters, rows)?;
        Ok(self.shape.decode(sums.words()))
    }

    /// Answers in the clear, exactly as a private query would be answered.
    pub fn predict_clear(&self, rows: &[i64]) -> Result<Vec<Reply>> {
        let words = super::run(&self.shape, &mut Clear::new(&[], &mut |_| ()), &self.parameters, rows)?;
        self.shape.replies(self.shape.count_rows(rows)?, &words, &vec![0; words.len()])
    }
}

impl Shape {
    /// Like [`Shape::check`], for a network whose every product has a bound of its own.
    pub fn check_published(&self) -> Result<()> {
        self.check()?;
        let is_fitted = |format: &super::LayerFormat| {
            format.bound_bits.is_some() && format.bias_shift == 0 && format.curve.is_none_or(|curve| curve.centred)
        };
        if self.formats.iter().all(is_fitted) { Ok(()) } else { Err(Error::Malformed("shape of a published model")) }
    }

    /// The length of [`Published::to_bytes`].
    pub fn bytes(&self) -> usize {
        1 + WORD_BYTES * self.parameters()
    }
}
