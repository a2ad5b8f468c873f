//! One set of queries for Postgres and SQLite.
//!
//! One writer runs at a time, on Postgres too. Their transactions are short, and what one has read stays true until it
//! commits, so no query needs a row lock or a retry.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use sqlx::{
    AnyPool, AssertSqlSafe, ConnectOptions, Executor, Row, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{Migration, MigrationType, Migrator},
};
use tokio::sync::{Mutex, Notify};

use crate::{
    error::Result,
    session::{DbSession, with_timeout},
    sql,
};

const SCRUB_PAUSE: Duration = Duration::from_secs(5);

/// A service's database.
#[derive(Clone)]
pub struct Database {
    pool: AnyPool,
    embedded: bool,
    /// Queues this process's writers fairly, and without a connection each.
    write_lock: Arc<Mutex<()>>,
    /// Notified when a reader has prevented the removal of deleted rows from SQLite's log.
    unscrubbed: Arc<Notify>,
}

impl Database {
    pub(crate) async fn sqlite(file: &Path) -> anyhow::Result<Self> {
        if !file.exists() {
            // SQLite gives its side files the permissions of this one.
            protocol::secret_file::create(file, &[])?;
        }
        let url = crate::sqlite_url::of(&std::path::absolute(file)?)?;
        let setup = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON";
        let database = Self::connect(url.as_str(), setup.into(), true).await;
        database.with_context(|| format!("cannot open {}", file.display()))
    }

    pub(crate) async fn postgres(url: &str, schema: &str) -> anyhow::Result<Self> {
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "the database URL must start with postgres://. Leave it out to use the embedded SQLite"
        );
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        ensure!(
            (1..64).contains(&schema.len()) && schema.bytes().all(plain),
            "a schema name is up to 63 of a-z, 0-9 and _"
        );
        // The timeout takes the write lock away from a process that hangs. At a stricter isolation, a writer would
        // read the database as it was before it waited for that lock.
        let setup = format!(
            "SET search_path TO \"{schema}\"; SET idle_in_transaction_session_timeout TO '30s';
             SET default_transaction_isolation TO 'read committed'"
        );
        Self::connect(url, setup, false).await.context("cannot connect to Postgres. Check the database URL")
    }

    /// Creates the schema that was named on connecting, if it is missing.
    pub(crate) async fn create_schema(&self, schema: &str) -> anyhow::Result<()> {
        let mut transaction = self.pool.begin().await?;
        transaction.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext('blindprop schemas'))").await?;
        if transaction.fetch_optional("SELECT 1 WHERE current_schema() IS NOT NULL").await?.is_none() {
            let created = transaction.execute(AssertSqlSafe(format!("CREATE SCHEMA \"{schema}\""))).await;
            created.with_context(|| format!("cannot create the schema {schema}. Create it for this user"))?;
        }
        Ok(transaction.commit().await?)
    }

    async fn connect(url: &str, setup: String, embedded: bool) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        // A pool would hide the cause of a failure behind its timeout.
        let first = tokio::time::timeout(Duration::from_secs(10), options.connect()).await;
        sqlx::Connection::close(first.context("no answer in 10 seconds")??).await?;
        let pool = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(10));
        let pool = pool.after_connect(move |connection, _| {
            let setup = AssertSqlSafe(setup.clone());
            Box::pin(async move { connection.execute(setup).await.map(drop) })
        });
        Ok(Self {
            pool: pool.connect_with(options).await?,
            embedded,
            write_lock: Arc::default(),
            unscrubbed: Arc::default(),
        })
    }

    /// Applies those of `migrations` that are new. They are numbered from 1.
    pub(crate) async fn migrate(&self, migrations: &[&'static str]) -> anyhow::Result<()> {
        let migration = |(version, text): (i64, &&'static str)| {
            Migration::new(version, "".into(), MigrationType::Simple, text.into_sql_str(), false)
        };
        let migrator = Migrator::with_migrations((1..).zip(migrations).map(migration).collect());
        migrator.run(&self.pool).await.context("cannot bring the database up to date. A newer release may have used it")
    }

    /// Whether it is SQLite, which only one process serves.
    pub fn is_embedded(&self) -> bool {
        self.embedded
    }

    /// For queries that change nothing.
    pub fn read(&self) -> DbSession {
        DbSession::Read(self.pool.clone())
    }

    /// Waits for the write lock. Call no other service, and compute nothing long, before committing.
    pub async fn write(&self) -> Result<DbSession> {
        let write_lock = self.write_lock.clone().lock_owned().await;
        if self.embedded {
            return Ok(DbSession::Write(self.pool.begin_with("BEGIN IMMEDIATE").await?, write_lock, Vec::new()));
        }
        let mut session = DbSession::Write(with_timeout(self.pool.begin()).await?, write_lock, Vec::new());
        sql!("SELECT 1 FROM pg_advisory_xact_lock(hashtext(current_schema()))").run(&mut session).await?;
        Ok(session)
    }

    /// Removes deleted rows from SQLite's write-ahead log: now, or as soon as a long reader such as a backup is done.
    /// Postgres reuses their space after its own vacuum.
    pub async fn scrub(&self) -> Result<()> {
        if self.embedded {
            let _write_lock = self.write_lock.lock().await;
            let mut connection = self.pool.acquire().await?.detach();
            connection.execute("PRAGMA busy_timeout = 500").await?;
            if connection.fetch_one("PRAGMA wal_checkpoint(TRUNCATE)").await?.try_get::<i64, _>(0)? != 0 {
                self.unscrubbed.notify_one();
            }
        }
        Ok(())
    }

    /// Repeats each scrub that a reader, or a crash before this start, has prevented.
    pub(crate) async fn retry_scrubs(self) {
        loop {
            if self.scrub().await.is_ok() {
                self.unscrubbed.notified().await;
            }
            tokio::time::sleep(SCRUB_PAUSE).await;
        }
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn with_secret(folder: &Path) -> Database {
        let database = Database::sqlite(&folder.join("a%20b/test.sqlite")).await.unwrap();
        database.pool.execute("CREATE TABLE t (secret TEXT); INSERT INTO t VALUES ('a secret')").await.unwrap();
        database
    }

    #[tokio::test]
    async fn a_scrub_that_a_reader_prevents_is_made_up_for() {
        let folder = tempfile::tempdir().unwrap();
        let database = with_secret(folder.path()).await;
        let log_bytes = || folder.path().join("a%20b/test.sqlite-wal").metadata().map_or(0, |file| file.len());
        let mut reader = database.pool.begin().await.unwrap();
        reader.fetch_one("SELECT secret FROM t").await.unwrap();
        database.pool.execute("DELETE FROM t").await.unwrap();
        tokio::spawn(database.clone().retry_scrubs());
        database.scrub().await.unwrap();
        database.scrub().await.unwrap();
        assert!(log_bytes() > 0);

        reader.rollback().await.unwrap();
        let emptied = async {
            while log_bytes() > 0 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(20 * SCRUB_PAUSE, emptied).await.unwrap();
    }

    #[tokio::test]
    async fn a_statement_without_an_answer_is_given_up() {
        let folder = tempfile::tempdir().unwrap();
        let database = with_secret(folder.path()).await;
        let mut session = database.write().await.unwrap();
        // A paused clock leaps to the next deadline as soon as there is nothing to do but wait.
        tokio::time::pause();
        let long = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 3e6) SELECT MAX(n) FROM c";
        assert_eq!(sql!(long).exists(&mut session).await.unwrap_err().0.kind, protocol::Kind::Unavailable);
    }
}
