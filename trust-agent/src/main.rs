//! `blindprop-trust-agent`.

fn main() -> std::process::ExitCode {
    service::exit_code(blindprop_trust_agent::cli::run(std::env::args_os()))
}
