//! The public description of a job, and the order of its work.

pub mod blur;
pub mod edges;
pub mod join;
pub mod kind;
pub mod layout;
pub mod output;
pub mod program;
pub mod schedule;
pub mod settings;
pub mod sites;
pub mod split;
