//! From an owner's file to cell codes.

mod cells;
mod decode;
mod encode;
mod error;
mod header;
mod id;
mod kinds;
mod notation;
mod oddities;
mod profile;
mod propose;
mod ranges;
mod source;
mod survey;
mod table;

pub use cells::{Cells, Rows};
pub use decode::{Binding, Categories, Value};
pub use encode::{Check, ColumnCheck, OutOfRange, encode};
pub use error::FileError;
pub use id::Pseudonyms;
pub use notation::{DateOrder, Decimal};
pub use oddities::Oddities;
pub use propose::{Proposal, SchemaOptions, Task, propose, propose_up_to};
pub use table::{ReadOptions, Row, Table};
