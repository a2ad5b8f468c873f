//! What the `elm` commands and the demo share.

mod options;
pub(crate) mod reports;
mod sheet;

pub use options::AgentArgs;
pub use reports::class_table;
pub(crate) use sheet::Sheet;
