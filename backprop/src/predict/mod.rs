//! Private prediction: one program that applies a network to rows, over any arithmetic.
//!
//! A [`Shape`] is all that is public of a network. Its parameters and the rows are values or shares, as in training.
//! A network is either [fitted](fit) from floating point for publishing, or [kept](Keep) in training's own formats.

mod answer;
mod features;
mod fit;
mod float;
mod kept;
mod precision;
mod published;
mod shape;
#[cfg(test)]
mod tests;

pub use answer::{Answer, Reading, Reply};
pub use features::Features;
pub use fit::{Faithfulness, MIN_AGREEMENT, fit, fit_to_queries};
pub use float::{FloatLayer, FloatNetwork};
pub use kept::Keep;
pub use published::Published;
pub use shape::{Input, Shape};

use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{Arithmetic, Opened, Operand};
use crate::fixed::formats::{Format, OFFSET, SCALE};
use crate::fixed::{Matrix, Range, Words};
pub use crate::network::activation::Curve;
pub use crate::network::forward::LayerFormat;
use crate::network::forward::forward;
use crate::prepare::features::Features as Spread;
use crate::prepare::open::{CODE, checked_cells};
use crate::prepare::standardise::{centre, standardised};
use crate::{Column, Error, Layout, Result};

/// The ranges of a feature's scale and offset: a standard deviation is at least one code.
const SCALES: Range = Range::new(0, 1 << SCALE);
const OFFSETS: Range = Range::new(0, CODE.max << OFFSET);

/// This party's words of the answers, for [`Shape::replies`], from its words of the parameters and of the rows.
pub fn run(shape: &Shape, arithmetic: &mut dyn Arithmetic, parameters: &[i64], rows: &[i64]) -> Result<Words> {
    let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
    let sums = last_sums(shape, calc, parameters, rows)?;
    Ok(answer::release(shape, calc, sums)?.words().to_vec().into())
}

fn last_sums(shape: &Shape, calc: &mut Calculator<'_>, parameters: &[i64], rows: &[i64]) -> Result<Matrix> {
    shape.check()?;
    let count = shape.count_rows(rows)?;
    let (scaling, layers) = shape.split(parameters)?;
    let inputs = match &shape.input {
        Input::Values { ranges, bits } => {
            Matrix::new(count, ranges.len(), Range::around_zero(1 << (bits - 1)), rows.to_vec())
        }
        Input::Cells { columns, fraction } => standardise(calc, columns, *fraction, scaling, rows)?,
    };
    Ok(forward(calc, "query", Operand::Shared(&inputs), &layers, &shape.formats, false)?.0)
}

/// Checks cells and standardises them, as training does with an upload.
fn standardise(
    calc: &mut Calculator<'_>,
    columns: &[Column],
    fraction: u32,
    scaling: &[i64],
    codes: &[i64],
) -> Result<Matrix> {
    let (rows, layout) = (codes.len() / columns.len(), Layout { inputs: columns.into(), label: Column::Number });
    let codes = Matrix::new(rows, columns.len(), Opened::RANGE, codes.to_vec());
    let (mut cells, faults) = checked_cells(calc, codes, columns)?;
    if calc.reveal_positive(&faults)? {
        return Err(Error::Malformed("query: it holds cells that are not valid for the model's schema"));
    }
    for matrix in [&mut cells.codes, &mut cells.present] {
        *matrix = Matrix::beside([&*matrix, &Matrix::zeros(rows, 1)]);
    }
    let (spread, features) = (Spread::new(calc, &layout, &cells)?, layout.features());
    let scale = Matrix::new(1, features, SCALES, scaling[..features].to_vec());
    let offset = Matrix::new(1, features, OFFSETS, scaling[features..].to_vec());
    let centred = centre(calc, &spread.values.pick_columns(0..features), &scale, &offset)?;
    standardised(calc, &centred, &spread.present.pick_columns(0..features), Format::input(fraction))
}
