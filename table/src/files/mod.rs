//! From an owner's file to cell codes.

mod cells;
mod decode;
mod encode;
mod error;
mod header;
mod id;
mod kinds;
mod message;
mod notation;
mod oddities;
mod options;
mod profile;
mod propose;
mod pseudonyms;
mod ranges;
mod source;
mod survey;
mod table;

pub use cells::{Cells, Rows};
pub use decode::{Binding, Categories, Value};
pub use encode::{Check, ColumnCheck, OutOfRange, encode};
pub use error::FileError;
pub use message::{Message, Remedy};
pub use notation::{DateOrder, Decimal};
pub use oddities::Oddities;
pub use options::{ReadOptions, SchemaOptions, Task};
pub use propose::{Proposal, propose, propose_up_to};
pub use pseudonyms::{PseudonymSource, Pseudonyms};
pub use table::{Row, Table};
