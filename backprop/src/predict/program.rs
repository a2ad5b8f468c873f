//! The prediction program.

use super::answer::release;
use super::shape::{Input, OFFSETS, SCALES, Shape};
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{Arithmetic, Operand};
use crate::fixed::formats::Format;
use crate::fixed::{Matrix, Words};
use crate::network::forward::forward;
use crate::prepare::features::Features;
use crate::prepare::open::Cells;
use crate::prepare::standardise::{centre, standardised};
use crate::regression::rows::predictions;
use crate::{CODE, Column, Error, Result};

/// This party's words of the answers, for [`Shape::replies`], from its words of the parameters and of the rows.
/// The rows must be valid: see [`Input::clamp`].
pub fn run(shape: &Shape, arithmetic: &mut dyn Arithmetic, parameters: &[i64], rows: &[i64]) -> Result<Words> {
    let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
    let sums = last_sums(shape, calc, parameters, rows)?;
    Ok(release(shape, calc, sums)?.words().to_vec().into())
}

pub(super) fn last_sums(shape: &Shape, calc: &mut Calculator<'_>, parameters: &[i64], rows: &[i64]) -> Result<Matrix> {
    shape.check()?;
    let count = shape.count_rows(rows)?;
    let (scaling, layers) = shape.split(parameters)?;
    let inputs = match &shape.input {
        Input::Values { ranges, .. } => Matrix::new(count, ranges.len(), shape.input.range(), rows.to_vec()),
        Input::Cells { columns, fraction, limit } => {
            standardise(calc, columns, Format::new(*fraction, *limit), scaling, rows)?
        }
    };
    shape.sums(calc, "query", &inputs, &layers)
}

/// Standardises cells, as training does with an upload.
fn standardise(
    calc: &mut Calculator<'_>,
    columns: &[Column],
    format: Format,
    scaling: &[i64],
    codes: &[i64],
) -> Result<Matrix> {
    let codes = Matrix::new(codes.len() / columns.len(), columns.len(), CODE, codes.to_vec());
    let [present] = calc.at_least(&codes, [1])?;
    inputs_of(calc, columns, format, scaling, &Cells { codes, present })
}

impl Shape {
    /// The last layer's sums for cells that a job has checked. `name` makes the products distinct from all others.
    pub(crate) fn sums_of_cells(
        &self,
        calc: &mut Calculator<'_>,
        name: &str,
        parameters: &[i64],
        cells: &Cells,
    ) -> Result<Matrix> {
        let Input::Cells { columns, fraction, limit } = &self.input else {
            return Err(Error::Malformed("model: it takes no cells"));
        };
        let (scaling, layers) = self.split(parameters)?;
        let inputs = inputs_of(calc, columns, Format::new(*fraction, *limit), scaling, cells)?;
        self.sums(calc, name, &inputs, &layers)
    }

    fn sums(
        &self,
        calc: &mut Calculator<'_>,
        name: &str,
        inputs: &Matrix,
        layers: &[(Matrix, Matrix)],
    ) -> Result<Matrix> {
        match layers {
            [(weights, bias)] if self.is_kept_regression() => predictions(calc, inputs, &weights.transposed(), bias),
            _ => Ok(forward(calc, name, Operand::Shared(inputs), layers, &self.formats, false)?.0),
        }
    }
}

fn inputs_of(
    calc: &mut Calculator<'_>,
    columns: &[Column],
    format: Format,
    scaling: &[i64],
    cells: &Cells,
) -> Result<Matrix> {
    let Features { values, present, .. } = Features::new(calc, columns, columns, cells)?;
    let (scales, offsets) = scaling.split_at(values.columns());
    let scale = Matrix::new(1, scales.len(), SCALES, scales.to_vec());
    let offset = Matrix::new(1, offsets.len(), OFFSETS, offsets.to_vec());
    let centred = centre(calc, &values, &scale, &offset)?;
    standardised(calc, &centred, &present, format)
}
