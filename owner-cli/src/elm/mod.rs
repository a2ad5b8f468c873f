//! What the `elm` commands and the demo share.

mod options;
mod sheet;

pub use options::AgentArgs;
pub(crate) use sheet::Sheet;
