//! One set of queries for Postgres and SQLite.
//!
//! One writer runs at a time, on Postgres too. Their transactions are short, and what one has read stays true until it
//! commits, so no query needs a row lock or a retry.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use protocol::Kind;
use sqlx::{
    AnyPool, AssertSqlSafe, ConnectOptions, Executor, Row, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{Migration, MigrationType, Migrator},
};
use tokio::sync::{Mutex, Notify};

use crate::{
    error::{BUSY, Result},
    postgres,
    session::{DbSession, WriteTurn, with_timeout},
    sql,
};

const SCRUB_PAUSE: Duration = Duration::from_secs(5);
/// How long a writer waits for the others of its process.
const QUEUE_PATIENCE: Duration = Duration::from_secs(20);
/// What a disk must have room for, if the service is to count as ready.
const ROOM_BYTES: usize = 1 << 20;

/// A service's database.
#[derive(Clone)]
pub struct Database {
    pool: AnyPool,
    /// Where SQLite's file is, unless this is Postgres.
    folder: Option<PathBuf>,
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
        let database = async {
            sqlx::any::install_default_drivers();
            let options = url.as_str().parse::<AnyConnectOptions>()?.disable_statement_logging();
            // A pool would hide the cause of a failure behind its timeout.
            sqlx::Connection::close(options.connect().await?).await?;
            Self::connect(options, setup.into(), std::path::absolute(file)?.parent().map(PathBuf::from)).await
        };
        database.await.with_context(|| format!("cannot open {}", file.display()))
    }

    pub(crate) async fn postgres(url: &str, schema: &str) -> anyhow::Result<Self> {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        ensure!(
            (1..64).contains(&schema.len()) && schema.bytes().all(plain),
            "a schema name is up to 63 of a-z, 0-9 and _"
        );
        // The first timeout takes the write lock away from a process that hangs, and the second spares the others the
        // wait. At a stricter isolation, a writer would read the database as it was before it waited for that lock.
        let setup = format!(
            "SET search_path TO \"{schema}\"; SET idle_in_transaction_session_timeout TO '30s';
             SET lock_timeout TO '10s'; SET default_transaction_isolation TO 'read committed'"
        );
        sqlx::any::install_default_drivers();
        Self::connect(postgres::reach(url).await?, setup, None).await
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

    async fn connect(options: AnyConnectOptions, setup: String, folder: Option<PathBuf>) -> anyhow::Result<Self> {
        let pool = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(10));
        let pool = pool.after_connect(move |connection, _| {
            let setup = AssertSqlSafe(setup.clone());
            Box::pin(async move { connection.execute(setup).await.map(drop) })
        });
        Ok(Self {
            pool: pool.connect_with(options).await?,
            folder,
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
        let mut connection = self.pool.acquire().await?;
        if !self.is_embedded() {
            // Another process may be migrating, for however long. The setting must not outlast this.
            connection.close_on_drop();
            connection.execute("SET lock_timeout TO 0").await?;
        }
        let migrated = migrator.run(&mut connection).await;
        migrated.context("cannot bring the database up to date. A newer release may have used it")
    }

    /// Whether it is SQLite, which only one process serves.
    pub fn is_embedded(&self) -> bool {
        self.folder.is_some()
    }

    /// For queries that change nothing.
    pub fn read(&self) -> DbSession {
        DbSession::Read(self.pool.clone())
    }

    /// Waits for the write lock. Call no other service, and compute nothing long, before committing.
    pub async fn write(&self) -> Result<DbSession> {
        let turn = tokio::time::timeout(QUEUE_PATIENCE, WriteTurn::wait_for(self.write_lock.clone())).await;
        let turn = turn.map_err(|_| {
            tracing::error!("a write was given up, since an earlier one has not ended");
            Kind::Unavailable.because(BUSY)
        })?;
        if self.is_embedded() {
            return Ok(DbSession::Write(self.pool.begin_with("BEGIN IMMEDIATE").await?, turn, Vec::new()));
        }
        let mut session = DbSession::Write(with_timeout(self.pool.begin()).await?, turn, Vec::new());
        sql!("SELECT 1 FROM pg_advisory_xact_lock(hashtext(current_schema()))").run(&mut session).await?;
        Ok(session)
    }

    /// Commits a write that changes nothing, and claims some space for a moment: a small write fits on a full disk.
    pub(crate) async fn try_writing(&self) -> Result<()> {
        let mut session = self.write().await?;
        sql!("UPDATE settings SET value = value WHERE name = 'key'").run(&mut session).await?;
        if let Some(folder) = self.folder.clone() {
            let claim = move || tempfile::tempfile_in(folder)?.write_all(&vec![0; ROOM_BYTES]);
            crate::run_blocking(claim).await?.map_err(sqlx::Error::Io)?;
        } else {
            // The rows are not logged, so they reach neither a replica nor an archive.
            sql!("CREATE UNLOGGED TABLE room AS SELECT generate_series(1, 8000)").run(&mut session).await?;
            sql!("DROP TABLE room").run(&mut session).await?;
        }
        session.commit().await
    }

    /// Removes deleted rows from SQLite's write-ahead log: now, or as soon as a long reader such as a backup is done.
    /// Postgres reuses their space after its own vacuum.
    pub async fn scrub(&self) -> Result<()> {
        if self.is_embedded() {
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
        assert_eq!(sql!(long).exists(&mut session).await.unwrap_err().0.kind, Kind::Unavailable);
    }

    #[tokio::test]
    async fn a_writer_does_not_queue_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let database = with_secret(folder.path()).await;
        let _hanging = database.write().await.unwrap();
        tokio::time::pause();
        assert_eq!(database.write().await.err().unwrap().0.detail, BUSY);
    }

    #[tokio::test]
    async fn a_request_commits_nothing_once_its_caller_has_given_up() {
        let folder = tempfile::tempdir().unwrap();
        let database = with_secret(folder.path()).await;
        let change_slowly = async || {
            let mut session = database.write().await?;
            sql!("UPDATE t SET secret = 'changed'").run(&mut session).await?;
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(60)).await;
            tokio::time::resume();
            session.commit().await
        };
        let secret = async || sql!("SELECT secret FROM t").one::<String>(&mut database.read()).await.unwrap();
        assert!(
            crate::session::for_caller(change_slowly()).await.unwrap_err().0.detail.contains("nothing was changed")
        );
        assert_eq!(secret().await, "a secret");
        change_slowly().await.unwrap();
        assert_eq!(secret().await, "changed");
    }

    #[tokio::test]
    async fn a_full_disk_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let mut session = with_secret(folder.path()).await.write().await.unwrap();
        sql!("PRAGMA max_page_count = 4").run(&mut session).await.unwrap();
        let error = sql!("INSERT INTO t VALUES (zeroblob(100000))").run(&mut session).await.unwrap_err();
        assert!(error.0.detail.contains("disk is full"), "{error}");
    }
}
