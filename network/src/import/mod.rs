//! Dense networks from ONNX files that other programs wrote.
//!
//! The graph is followed from its inputs. Up to its first dense layer each value is a function of one column, which
//! covers selecting, filling, encoding and scaling. All that is linear is folded into a layer, and an operator that
//! is not understood is refused by name.

mod affine;
mod axes;
mod cell;
mod chain;
mod columns;
mod constant;
mod ending;
mod error;
mod fields;
mod imported;
mod node;
mod preparing;
#[cfg(test)]
mod tests;
mod tracer;
mod value;

pub use ending::Meaning;
pub use error::ImportError;
pub use imported::Imported;
