//! The data owner's command line.

use clap::Parser;

fn main() -> std::process::ExitCode {
    // Only Linux can write a key to a file that has no name yet, and so leave nothing behind on Ctrl-C.
    #[cfg(not(target_os = "linux"))]
    ctrlc::set_handler(|| protocol::secret_file::exit_between_writes(|| ())).ok();
    blindprop::program::run(|arguments| blindprop::cli::Cli::parse_from(arguments).run())
}
