//! Models under a name: their versions, consents and grants.
//!
//! An owner tells each service of every change itself, and each checks and records it with this code. So neither
//! takes the other's word for who may ask what.

pub mod grants;
pub mod offers;
pub mod removal;
mod version;
pub mod views;

pub use version::Version;
