//! The flags and environment variables that both services take.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};

use crate::state_folder::Opening;

/// Where a service stores its state.
#[derive(Args, Clone)]
pub struct Storage {
    /// Folder for the service's key, its administrator's token and the embedded database; `init` makes it
    #[arg(long, env = "BLINDPROP_STATE_DIR", value_name = "DIR")]
    pub state_dir: PathBuf,
    /// A postgres:// URL, in place of the embedded SQLite
    #[arg(long, env = "BLINDPROP_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// The Postgres schema [default: blindprop_cloud or blindprop_trust_agent]
    #[arg(long, env = "BLINDPROP_DATABASE_SCHEMA", value_name = "NAME")]
    pub database_schema: Option<String>,
    /// Names the default schema after the service's key, so that many state folders can share one database.
    #[arg(skip)]
    pub schema_per_key: bool,
}

impl Storage {
    /// For a service that runs inside another program.
    pub fn local(state_dir: &Path, database_url: Option<&str>) -> Self {
        Self {
            state_dir: state_dir.into(),
            database_url: database_url.map(String::from),
            database_schema: None,
            schema_per_key: true,
        }
    }
}

/// The flags of `init`.
#[derive(Args)]
#[allow(missing_docs, reason = "a comment on a flattened field would become the command's description")]
pub struct Init {
    #[command(flatten)]
    pub storage: Storage,
    /// Give a key whose database is lost for good an empty one. A database that holds data is left as it is
    #[arg(long)]
    empty_database: bool,
}

impl Init {
    /// What it may make.
    pub fn opening(&self) -> Opening {
        if self.empty_database { Opening::EmptyDatabase } else { Opening::ExistingOrNew }
    }
}

/// Where and how a service listens. Off loopback it needs one of the TLS options.
#[derive(Args, Clone, Debug)]
pub struct Listener {
    /// Address and port to listen on; any but loopback requires TLS
    #[arg(long, env = "BLINDPROP_LISTEN", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// PEM certificate chain to serve
    #[arg(long, env = "BLINDPROP_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// PEM private key of that certificate
    #[arg(long, env = "BLINDPROP_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Serve a self-signed certificate for these host names or addresses, kept in the state folder
    #[arg(long, env = "BLINDPROP_TLS_NAME", value_name = "NAME", value_delimiter = ',', conflicts_with = "tls_cert")]
    pub tls_name: Vec<String>,
}

impl Listener {
    /// Any free port on loopback, without TLS.
    pub fn local() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 0).into(), tls_cert: None, tls_key: None, tls_name: Vec::new() }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// What is logged to standard error.
#[derive(Args)]
pub struct Logging {
    /// The form of log lines
    #[arg(long, env = "BLINDPROP_LOG_FORMAT", value_name = "FORMAT", default_value = "text", global = true)]
    log_format: LogFormat,
    /// error, warn, info, or debug for a line a request
    #[arg(long, env = "BLINDPROP_LOG_LEVEL", value_name = "LEVEL", default_value = "info", global = true)]
    log_level: tracing::Level,
}

impl Logging {
    /// Starts logging. Libraries get only their warnings through, since their details may quote messages.
    pub fn install(&self) {
        use tracing_subscriber::{filter::Targets, fmt, prelude::*};
        let ours = ["blindprop_service", "blindprop_cloud", "blindprop_trust_agent"].map(|name| (name, self.log_level));
        let filter = Targets::new().with_targets(ours).with_default(self.log_level.min(tracing::Level::WARN));
        let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).try_init().ok();
    }
}
