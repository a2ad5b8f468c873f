//! What the cloud and the trust agent have in common. It knows nothing of either one's job.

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
mod tls;

pub use config::{Listener, Logging, Storage};
pub use database::{Database, Session};
pub use home::{Core, Home, Station, Vault};
pub use http::Api;
pub use pace::holding;
pub use refusal::{Refusal, Result, compute};
pub use request::{bearer, done, read_body};
pub use running::Running;

/// Ends a program: a failure is one line on standard error.
pub fn exit_code(outcome: anyhow::Result<()>) -> std::process::ExitCode {
    let Err(error) = outcome else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}
