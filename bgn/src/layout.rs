//! Where the border and the entries lie in a matrix over GT.

use crate::encoding::{Frame, Kind};
use crate::kernel::target;
use crate::kernel::tower::Fp12;

/// How entries and border belong together.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Layout {
    /// The border is row 0 with the corner first, and then the rest of column 0.
    Product { rows: usize, columns: usize },
    /// The border is each vector's randomness.
    Paired { vectors: usize, slots: usize },
}

impl Layout {
    /// The layout of a frame whose kind is a product's or `paired`.
    pub(crate) fn of(frame: &Frame, paired: Kind) -> Self {
        let [rows, columns] = frame.sizes;
        if frame.kind == paired {
            Self::Paired { vectors: rows, slots: columns }
        } else {
            Self::Product { rows, columns }
        }
    }

    pub(crate) fn sizes(self) -> [usize; 2] {
        match self {
            Self::Product { rows, columns } | Self::Paired { vectors: rows, slots: columns } => [rows, columns],
        }
    }

    /// The rows and columns of entries and border together.
    pub(crate) fn whole(self) -> (usize, usize) {
        match self {
            Self::Product { rows, columns } => (rows + 1, columns + 1),
            Self::Paired { vectors, slots } => (vectors, slots + 1),
        }
    }

    pub(crate) fn border_len(self) -> usize {
        match self {
            Self::Product { rows, columns } => rows + columns + 1,
            Self::Paired { vectors, .. } => vectors,
        }
    }

    /// Parts the whole matrix, given row by row, into border and entries.
    pub(crate) fn split(self, whole: Vec<Fp12<u64>>) -> (Vec<Fp12<u64>>, Vec<Fp12<u64>>) {
        let ([rows, columns], width) = (self.sizes(), self.whole().1);
        let (top, below) = whole.split_at(whole.len() - rows * width);
        let border = top.iter().chain(below.iter().step_by(width)).copied().collect();
        (border, target::gathered(rows * columns, |at| below[at / columns * width + 1 + at % columns]))
    }
}
