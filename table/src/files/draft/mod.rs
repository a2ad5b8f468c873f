//! From sample files to a draft schema.

mod key;
mod kinds;
mod listing;
pub(crate) mod merge;
pub(crate) mod personal;
mod profile;
pub(crate) mod propose;
mod ranges;
mod relations;
mod samples;
mod time;
mod words;
