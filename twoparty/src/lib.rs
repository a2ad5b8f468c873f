//! The secure arithmetic of Blindprop: what the cloud and the trust agent compute together.
//!
//! Between matrix products, every value is a pair of additive shares modulo 2^64, and oblivious transfer supplies
//! the operations that are not linear. A matrix product is computed by the cloud on BGN ciphertexts and then opened
//! into shares again, or else from transfers too. Both servers run the same code, each in its role, over any [`Channel`]. Both are assumed to
//! follow the protocol and not to collude.
//!
//! Everything here blocks, so a service runs it on a thread of its own.

mod agreement;
mod channel;
mod error;
mod host;
mod job;
mod link;
mod opening;
mod oprf;
mod ot;
pub mod pace;
mod published;
pub mod query;
mod reveal;
mod run;
mod secure;
mod shares;
mod tally;
mod tiles;
pub mod upload;
pub mod words;
pub mod work;

#[cfg(test)]
mod tests;

pub use agreement::program_digest;
pub use bgn::{Seed, backend};
pub use channel::{Channel, MAX_MESSAGE, MemoryChannel};
pub use error::{Error, Result};
pub use host::{Host, MemoryHost, RecordKind};
pub use job::{Finished, train_as_cloud, train_as_trust_agent};
pub use run::{Journal, Run};
pub use secure::TrustAgentKeys;
pub use tally::Tally;
