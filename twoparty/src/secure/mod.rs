//! The secure arithmetic, as either server runs it.

mod arithmetic;
mod cells;
mod fields;
mod opened_chunks;
mod operands;
mod paired;
mod products;
mod records;
mod sides;
mod transferred;

pub use sides::{Secure, TrustAgentKeys};
