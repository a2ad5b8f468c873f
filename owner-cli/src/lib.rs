//! The flags, wording and writers of the `blindprop` program, over the `blindprop-owner` library. The demo shares them.

mod check;
pub mod cli;
pub mod elm;
mod estimate;
mod file_remedy;
pub mod finding;
pub mod host;
pub mod kind_options;
mod kinds;
pub mod options;
pub mod prediction;
mod privacy;
pub mod program;
mod public_schema;
pub mod remedy;
pub mod reporter;
mod review;
pub mod survival;
pub mod trained;
pub mod ui;
