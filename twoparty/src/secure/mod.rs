//! The secure arithmetic, as either server runs it.

mod arithmetic;
mod cells;
mod operands;
mod products;
mod records;
mod sides;

pub use sides::{Secure, TrustAgentKeys};
