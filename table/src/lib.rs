//! Study schemas, and owners' files read into cells.
//!
//! A [`Schema`] is the public description of a study's table. Every owner encodes against the same one, so no two
//! can order their categories or scale their numbers differently.
//!
//! With the feature `files`, a `Table` reads CSV, xlsx or Parquet, `propose` drafts a schema from tables, and
//! `Cells` holds a table checked against a schema, as codes under pseudonyms.

mod axis;
mod column;
mod details;
#[cfg(feature = "files")]
mod files;
mod schema;
mod text;
pub mod user_text;

pub use axis::Axis;
pub use column::{Column, EMPTY, Kind, OTHER, category_code};
pub use details::{CLOCK_UNIT, Details};
#[cfg(feature = "files")]
pub use files::*;
pub use schema::{RESERVED_PREFIX, RowKey, Schema, SchemaError};
