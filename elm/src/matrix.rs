//! The hidden layer that all agents share.

use std::f32::consts::{LN_2, LOG2_E};

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::error::{Error, Result, require};

/// Every agent's output weights depend on this, so it can never change.
const PUBLIC_SEED: &[u8; 32] = b"blindprop shared ELM matrix, v1.";
/// Rows are padded to a multiple of this many values, so that the vector loop has no remainder.
const LANES: usize = 128;

/// A square of random weights, a row for each input and a column for each hidden unit.
///
/// Column `c` is BLAKE3's output stream for `c` under a public key, read as signed bytes; a byte stands for itself
/// over 128. Any part can be made without the rest, so the matrix is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    side: usize,
}

/// One agent's part of the matrix. Its corner is the position key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The first row, counted from 0.
    pub row: usize,
    /// The first column, counted from 0.
    pub column: usize,
    /// Rows: the agent's features, and one for the bias.
    pub inputs: usize,
    /// Columns: the hidden units, decoys included.
    pub units: usize,
}

impl Default for Matrix {
    fn default() -> Self {
        Self { side: Self::USUAL_SIDE }
    }
}

impl Matrix {
    /// The default number of rows and of columns.
    pub const USUAL_SIDE: usize = 10_000;
    /// Inputs are at most 2^10 and weights 2^7 in size, so a sum of fewer than 2^14 products fits a signed word.
    pub const MAX_SIDE: usize = 16_000;
    /// The largest matrix, of which every other is the top left corner.
    pub const LARGEST: Self = Self { side: Self::MAX_SIDE };

    /// The matrix with `side` rows and columns.
    pub fn new(side: usize) -> Result<Self> {
        require!((2..=Self::MAX_SIDE).contains(&side), "the matrix's side must be 2 to {}, not {side}", Self::MAX_SIDE);
        Ok(Self { side })
    }

    /// The number of rows, and of columns.
    pub fn side(self) -> usize {
        self.side
    }

    /// Refuses a window that is empty or reaches outside.
    pub fn check(self, window: Window) -> Result<()> {
        let (side, Window { row, column, inputs, units }) = (self.side, window);
        require!(inputs > 0 && units > 0, "a window needs at least one input and one hidden unit");
        if row.saturating_add(inputs) > side || column.saturating_add(units) > side {
            return Err(Error::OutsideMatrix { row, column, inputs, units, side });
        }
        Ok(())
    }
}

impl Window {
    /// Multiplies `rows`, each of `self.inputs` values, by the window's columns `units`, modulo 2^32.
    ///
    /// The caller has checked the window and the rows' width.
    pub(crate) fn multiply(self, rows: &[u32], units: impl ExactSizeIterator<Item = usize>) -> Vec<u32> {
        let (count, stride) = (rows.len() / self.inputs, self.inputs.next_multiple_of(LANES));
        // As `low + 2^16 high`, a word needs only 16-bit multipliers, which every vector unit has.
        let mut halves = Zeroizing::new(vec![0i16; 2 * count * stride]);
        for (row, halves) in rows.chunks_exact(self.inputs).zip(halves.chunks_exact_mut(2 * stride)) {
            let (low, high) = halves.split_at_mut(stride);
            for ((&value, low), high) in row.iter().zip(low).zip(high) {
                (*low, *high) = (value as i16, (value.wrapping_add(0x8000) >> 16) as i16);
            }
        }

        let width = units.len();
        let mut bytes = vec![0; stride];
        let mut products = vec![0; count * width];
        for (place, unit) in units.enumerate() {
            let column = (self.column + unit) as u64;
            let mut stream = blake3::Hasher::new_keyed(PUBLIC_SEED).update(&column.to_le_bytes()).finalize_xof();
            stream.set_position(self.row as u64);
            stream.fill(&mut bytes[..self.inputs]);
            multiply_column(&halves, &bytes, &mut products[place..], width);
        }
        products
    }
}

/// Puts the product of each row with one column into every `step`th of `products`.
#[multiversion::multiversion(targets("x86_64+avx512bw", "x86_64+avx2"))]
fn multiply_column(halves: &[i16], column: &[u8], products: &mut [u32], step: usize) {
    for (halves, product) in halves.chunks_exact(2 * column.len()).zip(products.iter_mut().step_by(step)) {
        let (low, high) = halves.split_at(column.len());
        *product = dot(low, high, column);
    }
}

#[inline(always)]
fn dot(low: &[i16], high: &[i16], column: &[u8]) -> u32 {
    let weights = || column.iter().map(|&byte| i16::from(byte as i8));
    let low = low.iter().zip(weights()).fold(0i32, |sum, (&x, w)| sum.wrapping_add(i32::from(x) * i32::from(w)));
    let high = high.iter().zip(weights()).fold(0i16, |sum, (&x, w)| sum.wrapping_add(x.wrapping_mul(w)));
    low.wrapping_add(i32::from(high) << 16) as u32
}

/// A hidden unit's output, from its sum in the ring.
///
/// The C library's exponential differs from one platform to the next, and a loop over it cannot be vectorised. So the
/// power of two is split into a whole part, which is an exponent's bits, and a rest of at most a half, whose series is short.
#[inline(always)]
pub(crate) fn sigmoid(gain: f32, sum: u32) -> f32 {
    /// Adding this rounds to a whole number, and leaves that in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// The coefficients of the series for e^x, from x^6 down.
    const SERIES: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let power = (-gain * sum as i32 as f32 * LOG2_E).clamp(-100.0, 100.0);
    let rounded = power + ROUNDER;
    let rest = (power - (rounded - ROUNDER)) * LN_2;
    let whole = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    1.0 / (1.0 + whole * SERIES.into_iter().fold(0.0, |sum, coefficient| sum * rest + coefficient))
}
