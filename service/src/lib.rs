//! What the cloud and the trust agent have in common.

mod config;
pub mod console;
mod database;
mod home;
mod http;
pub mod kept;
pub mod link;
mod metrics;
mod operations;
mod pace;
pub mod page;
mod refusal;
mod request;
mod running;
pub mod socket;
pub mod sql;
mod station;
mod tls;
mod vault;

pub use config::{Listener, Logging, Storage};
pub use database::{Database, Session};
pub use home::create_once;
pub use http::Api;
pub use pace::holding;
pub use refusal::{Refusal, Result, compute};
pub use request::{bearer, done, read_body};
pub use running::Running;
pub use station::{Core, Station};
pub use vault::Vault;

/// Ends a program: a failure is one line on standard error.
pub fn exit_code(outcome: anyhow::Result<()>) -> std::process::ExitCode {
    let Err(error) = outcome else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}
