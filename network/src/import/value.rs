//! What a tensor of a graph is.

use std::rc::Rc;

use super::cell::{Cell, Prepared};
use super::chain::Chain;
use super::constant::Constant;
use super::ending::Ending;

pub enum Value {
    Constant(Constant),
    /// Something worked out from a tensor's sizes, for reshaping.
    Sizes,
    /// The rows before the first dense layer.
    Prepared(Prepared),
    /// The rows after it.
    Rows(Chain),
    /// `exp(rows) + addend`, on the way to a sigmoid that is written out.
    Exponential {
        rows: Chain,
        addend: f64,
    },
    /// The sum of each row's sigmoids of these logits.
    Total(Chain),
    /// The same truth in every row, or 1 and 0 for it.
    Always(bool),
    /// Each class's probability or score.
    Scores(Ending),
    /// Some of them.
    SomeScores(Ending),
    /// The likeliest class.
    Class(Ending),
}

impl Value {
    pub fn constant(&self) -> Option<&Constant> {
        if let Self::Constant(constant) = self { Some(constant) } else { None }
    }

    pub fn prepared(&self) -> Option<&Prepared> {
        if let Self::Prepared(prepared) = self { Some(prepared) } else { None }
    }

    /// The rows as a chain that a layer can be added to.
    pub fn chain(&self) -> Option<Chain> {
        if let Self::Rows(chain) = self { Some(chain.clone()) } else { self.prepared().map(Chain::from) }
    }

    /// About how many numbers it holds that no other value does.
    pub fn size(&self) -> usize {
        match self {
            Self::Constant(constant) => constant.numbers.len(),
            Self::Prepared(Prepared { cells, .. }) if Rc::strong_count(cells) == 1 => {
                cells.iter().map(Cell::size).sum()
            }
            Self::Rows(chain) | Self::Exponential { rows: chain, .. } | Self::Total(chain) => chain.size(),
            Self::Scores(ending) | Self::SomeScores(ending) | Self::Class(ending) => ending.sums.size(),
            _ => 0,
        }
    }
}
