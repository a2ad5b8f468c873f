//! Reaching Postgres as libpq does, and noticing when it has gone.

mod gateway;
mod server;
mod tls;
mod traffic;

use anyhow::{Context, ensure};
use sqlx::{AnyConnection, ConnectOptions, Connection, Executor, Row, any::AnyConnectOptions};

/// Returns how the driver reaches the server that `url` names, once that has proved usable.
pub(crate) async fn reach(url: &str) -> anyhow::Result<AnyConnectOptions> {
    let server = server::Server::read(url, |name| std::env::var(name).ok())?;
    let patience = server.connect_timeout;
    let options = gateway::open(server).await?;
    // A pool would hide the cause of a failure behind its timeout.
    let tried = tokio::time::timeout(2 * patience, require_own_sessions(&options)).await;
    tried.context("Postgres does not answer. Check the database URL")??;
    Ok(options)
}

/// Fails behind a pooler that lets connections take turns at a session, where each would get another's schema.
async fn require_own_sessions(options: &AnyConnectOptions) -> anyhow::Result<()> {
    let (mut connections, mut sessions) = (Vec::<AnyConnection>::new(), Vec::new());
    for _ in 0..2 {
        let connected = options.connect().await.map_err(|cause| match cause.as_database_error() {
            Some(refusal) => anyhow::anyhow!("{}", refusal.message()),
            None => cause.into(),
        });
        connections.push(connected.context("cannot connect to Postgres")?);
    }
    // A pooler that reuses the last session gives both the same, and one that rotates them gives the first two.
    for connection in [0, 0, 1, 1, 0] {
        sessions.push(connections[connection].fetch_one("SELECT pg_backend_pid()").await?.try_get::<i32, _>(0)?);
    }
    let (first, second) = (sessions[0], sessions[2]);
    ensure!(
        first != second && sessions == [first, first, second, second, first],
        "the database URL names a pooler that shares sessions between connections. \
         Set PgBouncer's pool_mode to session for this database, or connect to Postgres itself"
    );
    for connection in connections {
        connection.close().await?;
    }
    Ok(())
}
