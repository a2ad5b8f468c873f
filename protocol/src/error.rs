//! What can go wrong on the caller's side.

use std::{io, path::PathBuf};

use crate::{
    problem::{Kind, Problem},
    role::Role,
};

/// A failure, with its cause and remedy in words.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum Error {
    #[error("the {service} refused: {problem}")]
    Refused { service: Role, problem: Problem },
    #[error("cannot reach the {service} at {url}: {cause}. Check the address and that the service is running")]
    Unreachable { service: Role, url: String, cause: String },
    #[error(
        "cannot reach the {service} at {url} through {proxy}: {cause}. Check the proxy's address and password, and \
         that it allows this host and port. To connect without it, add the host to NO_PROXY"
    )]
    UnreachableByProxy { service: Role, url: String, proxy: String, cause: String },
    #[error(
        "a proxy in front of the {service} at {url} refused a request of {sent} bytes as too large (HTTP 413). \
         Its operator must allow 1 MiB: in nginx, client_max_body_size 1m"
    )]
    ProxyLimit { service: Role, url: String, sent: usize },
    #[error("no secure connection to the {service} at {url}: {cause}. {remedy}")]
    Certificate { service: Role, url: String, cause: String, remedy: &'static str },
    #[error(
        "no secure connection to the {service} at {url}: {cause}. Check that it serves TLS under this name. \
         If no authority that this machine trusts signed its certificate, or that has changed, give it"
    )]
    Tls { service: Role, url: String, cause: String },
    #[error("{url} does not answer like a Blindprop {service}: {cause}. Check the address")]
    Garbled { service: Role, url: String, cause: String },
    #[error("the {service} speaks protocol {theirs} and this program speaks {ours}. Upgrade the older one")]
    Version { service: Role, theirs: u32, ours: u32 },
    #[error("a server's answer failed its checks: {0}. Do not go on before its operator has explained this")]
    Untrusted(#[from] Problem),
    #[error("{0}")]
    Invalid(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

impl Error {
    /// The kind of a service's refusal.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Refused { problem, .. } => Some(problem.kind),
            _ => None,
        }
    }

    /// Whether the same request may succeed a little later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::UnreachableByProxy { .. })
            || self.kind() == Some(Kind::Unavailable)
    }

    /// A failure that `cause` explains in full.
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}
