//! What a data owner does with Blindprop. The `blindprop` program and the demo both run this code.

mod check;
pub mod cli;
pub mod dry_run;
pub mod elm;
mod file_remedy;
mod home;
pub mod options;
pub mod prediction;
mod remedy;
mod review;
pub mod steps;
pub mod trained;
pub mod ui;
