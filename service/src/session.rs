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
    /// One transaction, rolled back unless committed, the write lock, and what to do once it is committed.
    Write(Transaction<'static, Any>, OwnedMutexGuard<()>, Vec<Box<dyn FnOnce() + Send + Sync>>),
}

impl DbSession {
    /// Does `effect` only if the transaction is committed. A line of the log must not tell of a change that failed.
    pub fn after_commit(&mut self, effect: impl FnOnce() + Send + Sync + 'static) {
        match self {
            Self::Read(_) => effect(),
            Self::Write(.., effects) => effects.push(Box::new(effect)),
        }
    }

    /// Commits the transaction, if there is one.
    pub async fn commit(self) -> Result<()> {
        if let Self::Write(transaction, _write_lock, effects) = self {
            with_timeout(transaction.commit()).await?;
            effects.into_iter().for_each(|effect| effect());
        }
        Ok(())
    }
}
