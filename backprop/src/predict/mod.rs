//! Private prediction: one program that applies a network to rows, over any arithmetic.
//!
//! A [`Shape`] is all that is public of a network. Its parameters and the rows are values or shares, as in training.
//! A network is either [`Published`] in formats fitted to it, or [kept](Keep) in training's own formats.

mod answer;
mod clamp;
mod exposure;
mod field;
mod kept;
mod program;
mod published;
mod shape;

pub use field::{Entry, Field, NumberTerm, Term, Unlisted};
pub use program::run;
pub use published::Published;
pub use shape::{BIAS_BITS, Input, MAX_BOUND_BITS, MAX_TABLE_BITS, MAX_VALUE_BITS, Shape, check_sizes};

pub use crate::job::output::{Reply, first_greatest};
pub use crate::job::settings::{Answer, Keep};
pub use crate::network::activation::Curve;
pub use crate::network::forward::LayerFormat;
