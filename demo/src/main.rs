//! The `blindprop-demo` program.

use clap::Parser;

fn main() -> std::process::ExitCode {
    blindprop::program::run(|arguments| blindprop_demo::Cli::parse_from(arguments).run())
}
