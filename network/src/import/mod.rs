//! Dense networks from ONNX files that other programs wrote.
//!
//! The graph is followed from its one input. Scaling, normalisation and linear layers without an activation between
//! them are folded together, and an operator that is not understood is refused by name.

mod chain;
mod constant;
mod error;
mod imported;
mod ranges;
#[cfg(test)]
mod tests;
mod tracer;

pub use error::ImportError;
pub use imported::Imported;
