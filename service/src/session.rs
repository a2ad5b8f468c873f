//! A reader's or a writer's access to the database.

use std::time::Duration;

use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::OwnedMutexGuard;

use crate::error::Result;

/// Longer than deleting the largest upload takes.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Limits the time of a statement. sqlx would wait for ever for a host that vanished before it answered,
/// and hold up every writer.
pub(crate) async fn with_timeout<T>(statement: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(STATEMENT_TIMEOUT, statement).await.map_err(|late| sqlx::Error::Io(late.into()))?
}

/// Where queries run.
pub enum DbSession {
    /// Each query on its own.
    Read(AnyPool),
    /// One transaction, rolled back unless committed, and the write lock.
    Write(Transaction<'static, Any>, OwnedMutexGuard<()>),
}

impl DbSession {
    /// Commits the transaction, if there is one.
    pub async fn commit(self) -> Result<()> {
        if let Self::Write(transaction, _write_lock) = self {
            with_timeout(transaction.commit()).await?;
        }
        Ok(())
    }
}
