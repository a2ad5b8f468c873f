//! A reader's or a writer's access to the database.

use std::{sync::Arc, time::Duration};

use protocol::Kind;
use sqlx::{Any, AnyPool, Transaction};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::Instant,
};

use crate::{error::Result, sql};

/// Longer than deleting the largest upload takes.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Less than a proxy usually waits for an answer. After that, its caller takes a request for failed.
const CALLERS_PATIENCE: Duration = Duration::from_secs(55);

tokio::task_local!(static HAS_CALLER: ());

/// Runs the handler of a request, whose transactions must commit in time or not at all.
pub(crate) fn for_caller<T>(handler: impl Future<Output = T>) -> impl Future<Output = T> {
    HAS_CALLER.scope((), handler)
}

/// Limits the time of a statement that the database is working on. A silent connection is given up far sooner.
pub(crate) async fn with_timeout<T>(statement: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(STATEMENT_TIMEOUT, statement).await.map_err(|late| sqlx::Error::Io(late.into()))?
}

/// This process's write lock, and the time by which its holder must commit.
pub struct WriteTurn {
    _lock: OwnedMutexGuard<()>,
    deadline: Option<Instant>,
}

impl WriteTurn {
    pub(crate) async fn wait_for(lock: Arc<Mutex<()>>) -> Self {
        let deadline = HAS_CALLER.try_with(|()| Instant::now() + CALLERS_PATIENCE).ok();
        Self { _lock: lock.lock_owned().await, deadline }
    }

    /// Does not count `time`, so that even the largest upload can be deleted.
    pub(crate) fn excuse(&mut self, time: Duration) {
        self.deadline = self.deadline.map(|deadline| deadline + time);
    }

    fn require_in_time(&self) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            tracing::error!("a transaction took so long that it is rolled back");
            return Err(Kind::Unavailable
                .because("its database was too slow, so nothing was changed. Try again")
                .into());
        }
        Ok(())
    }
}

/// Where queries run.
pub enum DbSession {
    /// Each query on its own.
    Read(AnyPool),
    /// One transaction, rolled back unless committed, the write lock, and what to do once it is committed.
    Write(Transaction<'static, Any>, WriteTurn, Vec<Box<dyn FnOnce() + Send + Sync>>),
}

impl DbSession {
    /// Does `effect` only if the transaction is committed. A line of the log must not tell of a change that failed.
    pub fn after_commit(&mut self, effect: impl FnOnce() + Send + Sync + 'static) {
        match self {
            Self::Read(_) => effect(),
            Self::Write(.., effects) => effects.push(Box::new(effect)),
        }
    }

    /// Seconds since 1970 by the database's clock, on which all the processes that share it agree.
    pub async fn now(&mut self) -> Result<i64> {
        let is_embedded = match self {
            Self::Read(pool) => pool.connect_options().database_url.scheme() == "sqlite",
            Self::Write(transaction, ..) => transaction.backend_name() == "SQLite",
        };
        if is_embedded {
            return Ok(protocol::now());
        }
        sql!("SELECT CAST(floor(EXTRACT(EPOCH FROM clock_timestamp())) AS BIGINT)").one(self).await
    }

    /// Commits the transaction, if there is one.
    pub async fn commit(self) -> Result<()> {
        if let Self::Write(transaction, turn, effects) = self {
            turn.require_in_time()?;
            with_timeout(transaction.commit()).await?;
            effects.into_iter().for_each(|effect| effect());
        }
        Ok(())
    }
}
