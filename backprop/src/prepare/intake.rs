//! What every kind of job does first: it opens the uploads, joins their cells, and checks both.

use serde::{Deserialize, Serialize};

use super::false_join::{evidence, false_pairs};
use super::merge::{BlockReader, HeldCells, merge};
use super::open::{Cells, open_chunk};
use crate::arithmetic::TrainingArithmetic;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::fixed::Matrix;
use crate::privacy::noise::Noise;
use crate::{CHUNK_ROWS, Error, Program, Result};

/// Makes public whether a single value is above zero.
pub fn reveal_positive(arithmetic: &mut dyn TrainingArithmetic, check: &str, value: &Matrix) -> Result<bool> {
    let [positive] = Calculator::new(arithmetic, Rounding::Nearest).at_least(value, [1])?;
    arithmetic.reveal_check(check, &positive)
}

/// A block of the joined table.
pub struct Joined {
    pub cells: Cells,
    /// What each upload gives to those cells. A cell that an earlier upload fills is empty here.
    pub given: Vec<HeldCells>,
}

/// What the checks have found so far.
#[derive(Serialize, Deserialize)]
pub struct Intake {
    invalid_cells: Matrix,
    false_join: Matrix,
    #[serde(skip)]
    reader: BlockReader,
}

impl Intake {
    pub fn new(program: &Program) -> Self {
        Self {
            invalid_cells: Matrix::zeros(1, 1),
            false_join: Matrix::zeros(1, program.rivals.len()),
            reader: BlockReader::default(),
        }
    }

    /// An upload's validity needs no noise: it depends on its owner's cells alone, and an honest owner's always pass.
    pub fn open(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        upload: usize,
        chunk: usize,
    ) -> Result<Option<Error>> {
        self.invalid_cells = &self.invalid_cells + &open_chunk(arithmetic, program, upload, chunk)?;
        if (chunk + 1) * CHUNK_ROWS < program.join.uploads()[upload].shape.rows {
            return Ok(None);
        }
        let invalid = std::mem::replace(&mut self.invalid_cells, Matrix::zeros(1, 1));
        Ok(reveal_positive(arithmetic, &format!("invalid upload/{upload}"), &invalid)?
            .then_some(Error::InvalidUpload { upload }))
    }

    pub fn join(&mut self, program: &Program, arithmetic: &mut dyn TrainingArithmetic, block: usize) -> Result<Joined> {
        let mut given = self.reader.read(arithmetic, program, block)?;
        let calc = &mut Calculator::new(arithmetic, Rounding::Nearest);
        self.false_join = &self.false_join + &evidence(calc, program, &given)?;
        let cells = merge(calc, program.rows_in(block), program.layout.inputs.len() + 1, &mut given)?;
        Ok(Joined { cells, given })
    }

    /// Once every block is joined: the reason to refuse the job, if the same ID seems to mean different rows.
    pub fn check_join(
        &mut self,
        program: &Program,
        arithmetic: &mut dyn TrainingArithmetic,
        noise: Option<&Noise<'_>>,
    ) -> Result<Option<Error>> {
        self.reader = BlockReader::default();
        if program.rivals.is_empty() {
            return Ok(None);
        }
        let pairs = false_pairs(&mut Calculator::new(arithmetic, Rounding::Nearest), &self.false_join, noise)?;
        Ok(reveal_positive(arithmetic, "false join", &pairs)?.then_some(Error::FalseJoin))
    }
}
