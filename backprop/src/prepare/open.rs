//! Opening uploads into cells, and checking on shares that they are valid.

use serde::{Deserialize, Serialize};

use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::{Chunk, Opened, RecordName, TrainingArithmetic, records};
use crate::fixed::Matrix;
use crate::{CHUNK_ROWS, CODE, Column, Program, Result};

/// Cells of some rows and columns. A code is 0 exactly where `present` is.
#[derive(Serialize, Deserialize)]
pub struct Cells {
    pub codes: Matrix,
    pub present: Matrix,
}

pub fn record_name(upload: usize, chunk: usize) -> String {
    format!("upload/{upload}/{chunk}")
}

/// Opens and saves one chunk, and counts the faults in it. The cells may be used only once that count is known to be 0.
pub fn open_chunk(
    arithmetic: &mut dyn TrainingArithmetic,
    program: &Program,
    upload: usize,
    index: usize,
) -> Result<Matrix> {
    let (shape, kinds) = (&program.join.uploads()[upload].shape, program.layout.columns());
    let columns: Vec<Column> = shape.columns.iter().map(|&column| kinds[column]).collect();
    let rows = (shape.rows - index * CHUNK_ROWS).min(CHUNK_ROWS);
    let Opened { codes, residue } = arithmetic.open_cells(&Chunk { upload, index, rows, columns: &columns })?;
    let codes = Matrix::new(rows, columns.len(), Opened::RANGE, codes);
    let residue = Matrix::new(1, residue.len(), Opened::RANGE, residue);

    let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
    let (garbled, (cells, invalid)) =
        calc.alongside(move |calc| calc.beyond(&residue, 0), |calc| checked_cells(calc, codes, &columns))?;
    records::save(arithmetic, RecordName::Cells(&record_name(upload, index)), &cells)?;
    Ok(&invalid + &garbled.sum())
}

/// Codes as cells, and how many of them are not valid in their column.
fn checked_cells(calc: &mut Calculator<'_>, codes: Matrix, columns: &[Column]) -> Result<(Cells, Matrix)> {
    let largest = Matrix::from_fn(codes.rows(), columns.len(), CODE, |_, column| columns[column].max_code().into());
    let excess = &codes - &calc.public(largest);
    let ([too_large], [not_negative, present]) =
        calc.alongside(move |calc| calc.at_least(&excess, [1]), |calc| calc.at_least(&codes, [0, 1]))?;
    let invalid = Matrix::chained([&calc.not(&not_negative), &too_large]).sum();
    Ok((Cells { codes: codes.within(CODE), present }, invalid))
}
