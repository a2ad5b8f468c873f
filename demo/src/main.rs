//! The `blindprop-demo` program.

use clap::Parser;

fn main() -> std::process::ExitCode {
    blindprop::ui::exit(blindprop_demo::Cli::parse().run())
}
