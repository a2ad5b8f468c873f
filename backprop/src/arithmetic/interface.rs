//! The few operations that training and prediction are written over.

use zeroize::Zeroizing;

use crate::fixed::{Matrix, Range, Words};
use crate::{Column, Progress, Result};

/// The most slots in a tile of a product's left and right operand.
pub const TILE: (usize, usize) = (64, 32);
/// The slots in each ciphertext of an upload.
pub const UPLOAD_SLOTS: usize = 31;

/// Exact operations on secret integers: all that prediction needs. Each works on a whole matrix and returns
/// row-major words.
///
/// An implementation may rely on each operand's [`Range`] being true and inside [`Range::WIDEST`].
pub trait Arithmetic {
    /// Whether public constants are added to this party's words. Exactly one party of a computation says yes.
    fn holds_constants(&self) -> bool;

    /// The operations that need no key.
    fn elementwise(&mut self) -> &mut dyn Elementwise;

    /// Matrix products that do not depend on each other.
    fn products(&mut self, products: &[Product<'_>]) -> Result<Vec<Words>>;
}

/// What training adds: uploads, a store, and progress.
pub trait TrainingArithmetic: Arithmetic {
    /// Stores matrices under their names, to be the left operands of later products.
    fn pack(&mut self, matrices: &[(String, Matrix)]) -> Result<()>;

    /// Reads one chunk of an upload, which nobody has checked yet.
    fn open_cells(&mut self, chunk: &Chunk<'_>) -> Result<Opened>;

    /// Stores this party's record, so that a job's memory does not grow with its rows.
    fn save(&mut self, name: RecordName<'_>, record: &[u8]) -> Result<()>;

    /// What was last saved under this name, in this run or an earlier one.
    fn load(&mut self, name: RecordName<'_>) -> Result<Option<Zeroizing<Vec<u8>>>>;

    /// Makes the outcome of a check public. Nothing else leaves a job but its result. `name` is unique in the job.
    fn reveal_check(&mut self, name: &str, bit: &Matrix) -> Result<bool> {
        let _ = name;
        self.elementwise().reveal(bit)
    }

    /// Tells how far the job is. An error stops it.
    fn report(&mut self, progress: Progress) -> Result<()>;
}

/// Work that shares the link with what follows it.
pub type Branch = Box<dyn FnOnce(&mut dyn Elementwise) -> Result<()> + Send>;

/// The part of an [`Arithmetic`] that treats each element by itself.
pub trait Elementwise {
    /// The elementwise product. The cost grows with the range of `narrow` alone.
    fn multiply(&mut self, narrow: &Matrix, wide: &Matrix) -> Result<Words>;

    /// `floor(x / 2^bits)`.
    fn shift(&mut self, x: &Matrix, bits: u32) -> Result<Words>;

    /// For each threshold, 1 where `x` is at least that and 0 elsewhere.
    fn compare(&mut self, x: &Matrix, thresholds: &[i64]) -> Result<Vec<Words>>;

    /// `floor(x / 2^bits)`, or the nearest limit. With `with_slope` also 1 where it is above the lower limit and not
    /// above the upper, and 0 elsewhere.
    fn clamp(&mut self, x: &Matrix, bits: u32, limits: Range, with_slope: bool) -> Result<Vec<Words>>;

    /// Starts a branch. It may run at once, or while later operations do.
    fn start_branch(&mut self, branch: Branch) -> Result<()>;

    /// Waits for the last branch that was started and is not finished.
    fn finish_branch(&mut self) -> Result<()>;

    /// For each table, its entry at `x - x.range().min`. Each table has an entry for every value of that range.
    fn look_up(&mut self, x: &Matrix, tables: &[Vec<i64>]) -> Result<Vec<Words>>;

    /// Makes one bit public.
    fn reveal(&mut self, bit: &Matrix) -> Result<bool>;
}

/// What a record is stored under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordName<'a> {
    /// Cells on their way to becoming batches.
    Cells(&'a str),
    /// The labels of a batch.
    Labels(&'a str),
    /// A packed operand that stays shares.
    Operand(&'a str),
    /// All that is needed to resume. Products from before it will not be asked for again.
    Checkpoint,
}

/// One matrix product.
pub struct Product<'a> {
    /// Unique within the job. The product of a given name always has the same value.
    pub name: String,
    /// The left operand.
    pub left: Operand<'a>,
    /// The right operand.
    pub right: &'a Matrix,
    /// A public bound on the size of each entry, where one is known that is tighter than the operands' ranges give.
    pub bound: Option<i64>,
}

/// The left side of a product.
#[derive(Clone)]
pub enum Operand<'a> {
    /// A matrix at hand.
    Shared(&'a Matrix),
    /// One that was given to [`TrainingArithmetic::pack`].
    Packed {
        /// Its name.
        name: String,
        /// Its height.
        rows: usize,
        /// The range of its values.
        range: Range,
    },
}

impl Product<'_> {
    /// The rows of the result.
    pub fn rows(&self) -> usize {
        match &self.left {
            Operand::Shared(matrix) => matrix.rows(),
            Operand::Packed { rows, .. } => *rows,
        }
    }

    /// The range of the left operand.
    pub fn left_range(&self) -> Range {
        match &self.left {
            Operand::Shared(matrix) => matrix.range(),
            Operand::Packed { range, .. } => *range,
        }
    }

    /// The range of the result.
    pub fn range(&self) -> Range {
        let left = self.left_range();
        self.bound.map_or_else(|| left.times(self.right.range()).scaled(self.right.rows() as i64), Range::around_zero)
    }
}

/// One chunk of an upload.
pub struct Chunk<'a> {
    /// The upload's position in the job.
    pub upload: usize,
    /// The chunk's position in the upload.
    pub index: usize,
    /// How many rows it has.
    pub rows: usize,
    /// The kind of each of its columns.
    pub columns: &'a [Column],
}

/// What a chunk opened to.
pub struct Opened {
    /// Row-major codes. Whatever the owner sent, they are inside [`Opened::RANGE`].
    pub codes: Words,
    /// Values inside the same range, all zero if the codes are really what the owner encrypted.
    pub residue: Words,
}

impl Opened {
    /// Wider than any valid code, since an invalid one opens to noise.
    pub const RANGE: Range = Range::new(-(1 << 16), (1 << 17) - 1);
}
