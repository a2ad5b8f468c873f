//! What the cloud and the trust agent have in common.

mod api;
mod blocking;
mod cipher;
mod config;
mod console;
mod context;
mod database;
mod error;
pub mod facts;
pub mod given_model;
pub mod holdings;
mod http;
pub mod kept;
pub mod link;
pub mod membership;
mod metrics;
pub mod models;
pub mod open_jobs;
mod operations;
pub mod operator;
pub mod page;
pub mod pieces;
mod postgres;
pub mod query;
mod readiness;
mod request;
mod response;
pub mod run;
mod running;
mod runtime;
mod secrets;
mod session;
mod slow_clients;
pub mod socket;
pub mod sql;
mod sqlite_url;
mod state_folder;
mod tls;

pub use api::Api;
pub use blocking::run_blocking;
pub use cipher::RecordCipher;
pub use config::{Init, Listener, Logging, Storage};
pub use context::ServiceContext;
pub use database::Database;
pub use error::{HttpError, Result};
pub use request::{bearer, read_body};
pub use response::{no_content, redirect};
pub use running::Running;
pub use runtime::ServiceRuntime;
pub use secrets::create_once;
pub use session::DbSession;
pub use slow_clients::body_with_permit;
pub use state_folder::Opening;

/// Ends a program: a failure is one line on standard error.
pub fn exit_code(outcome: anyhow::Result<()>) -> std::process::ExitCode {
    let Err(error) = outcome else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}
