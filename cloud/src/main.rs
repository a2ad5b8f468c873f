//! `blindprop-cloud`.

fn main() -> std::process::ExitCode {
    service::exit_code(blindprop_cloud::cli::run(std::env::args_os()))
}
