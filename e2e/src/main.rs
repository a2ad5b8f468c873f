//! All four programs in one, chosen by the first argument.
//!
//! Cargo builds only a package's own programs for its tests, and the tests start each of these as a process.

use std::process::ExitCode;

use blindprop::ui;
use clap::Parser;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.first().map(String::as_str) {
        Some("blindprop") => ui::exit(blindprop::cli::Cli::parse_from(arguments).run()),
        Some("blindprop-cloud") => ui::exit(cloud::cli::run(arguments)),
        Some("blindprop-demo") => ui::exit(demo::Cli::parse_from(arguments).run()),
        Some("blindprop-trust-agent") => ui::exit(trust_agent::cli::run(arguments)),
        _ => {
            eprintln!("error: name one of Blindprop's programs first");
            ExitCode::FAILURE
        }
    }
}
