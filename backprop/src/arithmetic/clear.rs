//! Plain integers: the dry run, and the oracle for the secure arithmetic.

use zeroize::Zeroizing;

use super::spool::Spool;
use super::{Arithmetic, Branch, Chunk, Elementwise, Opened, Operand, Product, RecordName, TrainingArithmetic};
use crate::fixed::{Matrix, Range, Words};
use crate::{CHUNK_ROWS, Error, Progress, Result};

/// Computes on the values themselves, and checks each against the range that the program claims for it.
pub struct Clear<'a> {
    uploads: &'a [Vec<u16>],
    on_progress: &'a mut dyn FnMut(Progress),
    packed: Spool,
    records: Spool,
    /// It is saved again and again, and the spool would only grow.
    checkpoint: Option<Zeroizing<Vec<u8>>>,
}

impl<'a> Clear<'a> {
    /// An arithmetic over uploads given as row-major codes.
    pub fn new(uploads: &'a [Vec<u16>], on_progress: &'a mut dyn FnMut(Progress)) -> Self {
        Self { uploads, on_progress, packed: Spool::new(), records: Spool::new(), checkpoint: None }
    }

    fn unpack(&mut self, name: &str, rows: usize, range: Range) -> Result<Matrix> {
        let bytes = self.packed.load(name)?.ok_or(Error::Malformed("operand name"))?;
        let words = bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word));
        let words = Words::new(words.map(|word| (word as u64 >> 1) as i64 ^ -(word & 1)).collect());
        Ok(Matrix::new(rows, words.len() / rows.max(1), range, words))
    }
}

fn checked<'m>(operation: &'static str, x: &'m Matrix) -> Result<&'m [i64]> {
    let Range { min, max } = x.range();
    if x.words().iter().all(|word| (min..=max).contains(word)) { Ok(x.words()) } else { Err(Error::Range(operation)) }
}

fn mapped(values: &[i64], function: impl Fn(i64) -> i64) -> Words {
    Words::new(values.iter().map(|&value| function(value)).collect())
}

impl Arithmetic for Clear<'_> {
    fn holds_constants(&self) -> bool {
        true
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        self
    }

    fn products(&mut self, products: &[Product<'_>]) -> Result<Vec<Words>> {
        let multiply = |product: &Product<'_>| {
            let unpacked;
            let left = match &product.left {
                Operand::Shared(matrix) => matrix,
                Operand::Packed { name, rows, range } => {
                    unpacked = self.unpack(name, *rows, *range)?;
                    &unpacked
                }
            };
            let (width, right) = (product.right.columns(), checked("product", product.right)?);
            let mut result = Words::new(vec![0; left.rows() * width]);
            for (sums, row) in result.chunks_mut(width).zip(checked("product", left)?.chunks(left.columns())) {
                for (factor, terms) in row.iter().zip(right.chunks(width)) {
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
                }
            }
            Ok(result)
        };
        products.iter().map(multiply).collect()
    }
}

impl TrainingArithmetic for Clear<'_> {
    fn pack(&mut self, matrices: &[(String, Matrix)]) -> Result<()> {
        matrices.iter().try_for_each(|(name, matrix)| {
            // The sign moves to the lowest bit, so that it does not fill the high bytes.
            let words = matrix.words().iter().map(|word| (word << 1 ^ word >> 63).to_le_bytes());
            self.packed.save(name, Zeroizing::new(words.collect::<Vec<_>>()).as_flattened())
        })
    }

    fn open_cells(&mut self, chunk: &Chunk<'_>) -> Result<Opened> {
        let (first, width) = (chunk.index * CHUNK_ROWS, chunk.columns.len());
        let cells = self.uploads.get(chunk.upload).and_then(|all| all.get(first * width..(first + chunk.rows) * width));
        let codes = cells.ok_or(Error::InvalidUpload { upload: chunk.upload })?.iter().map(|&code| code.into());
        Ok(Opened { codes: Words::new(codes.collect()), residue: Words::new(vec![0]) })
    }

    fn save(&mut self, name: RecordName<'_>, record: &[u8]) -> Result<()> {
        if name != RecordName::Checkpoint {
            return self.records.save(&format!("{name:?}"), record);
        }
        self.checkpoint = Some(record.to_vec().into());
        Ok(())
    }

    fn load(&mut self, name: RecordName<'_>) -> Result<Option<Zeroizing<Vec<u8>>>> {
        if name == RecordName::Checkpoint {
            Ok(self.checkpoint.clone())
        } else {
            self.records.load(&format!("{name:?}"))
        }
    }

    fn report(&mut self, progress: Progress) -> Result<()> {
        interrupt::checkpoint();
        (self.on_progress)(progress);
        Ok(())
    }
}

impl Elementwise for Clear<'_> {
    fn multiply(&mut self, narrow: &Matrix, wide: &Matrix) -> Result<Words> {
        let pairs = checked("multiply", narrow)?.iter().zip(checked("multiply", wide)?);
        Ok(Words::new(pairs.map(|(a, b)| a.wrapping_mul(*b)).collect()))
    }

    fn shift(&mut self, x: &Matrix, bits: u32) -> Result<Words> {
        Ok(mapped(checked("shift", x)?, |value| value >> bits))
    }

    fn compare(&mut self, x: &Matrix, thresholds: &[i64]) -> Result<Vec<Words>> {
        let values = checked("compare", x)?;
        Ok(thresholds.iter().map(|&threshold| mapped(values, |value| i64::from(value >= threshold))).collect())
    }

    fn clamp(&mut self, x: &Matrix, bits: u32, limits: Range, with_slope: bool) -> Result<Vec<Words>> {
        let (values, Range { min, max }) = (checked("clamp", x)?, limits);
        let slopes = with_slope.then(|| mapped(values, |value| (min + 1..=max).contains(&(value >> bits)).into()));
        Ok([mapped(values, |value| (value >> bits).clamp(min, max))].into_iter().chain(slopes).collect())
    }

    fn start_branch(&mut self, branch: Branch) -> Result<()> {
        branch(self)
    }

    fn finish_branch(&mut self) -> Result<()> {
        Ok(())
    }

    fn look_up(&mut self, x: &Matrix, tables: &[Vec<i64>]) -> Result<Vec<Words>> {
        let (values, min) = (checked("look up", x)?, x.range().min);
        Ok(tables.iter().map(|table| mapped(values, |value| table[(value - min) as usize])).collect())
    }

    fn reveal(&mut self, bit: &Matrix) -> Result<bool> {
        Ok(checked("reveal", bit)? == [1])
    }
}
