//! Noticing a restore. Each begins a new era, in which the approvals of earlier ones are void.
//!
//! A restored database has forgotten the jobs admitted since its backup, and would run them again with fresh noise.
//! So each admission advances a mark, which is copied to a file that is no part of a backup. A database that is behind
//! that file, or has no such file, may have gone back in time.

use std::{
    io,
    path::{Path, PathBuf},
};

use protocol::{Digest, Kind, audit::Event, secret_file};
use service::{DbSession, Result, ServiceContext, facts, run_blocking, sql};

use crate::audit;

const FILE: &str = "last-admission";
const FORMAT: &str = "blindprop-mark-v1 ";

/// The copy of the mark in the state folder.
pub struct MarkFile(PathBuf);

impl MarkFile {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join(FILE))
    }

    /// Begins a new era if the database is behind the file.
    pub async fn notice_restore(&self, context: &ServiceContext) -> Result<()> {
        if !self.is_ahead_of(&mut context.database.read()).await? {
            return Ok(());
        }
        let mut session = context.database.write().await?;
        if self.is_ahead_of(&mut session).await? {
            begin(&mut session, Evidence::Own).await?;
            advance(&mut session, self.read()?.unwrap_or(0)).await?;
        }
        session.commit().await?;
        self.update(context).await
    }

    /// Copies the database's mark. The write lock prevents an older copy from replacing a newer one.
    pub async fn update(&self, context: &ServiceContext) -> Result<()> {
        let mut session = context.database.write().await?;
        let mark: i64 = sql!("SELECT mark FROM era").one(&mut session).await?;
        if self.read()? < Some(mark) {
            let path = self.0.clone();
            let written = run_blocking(move || secret_file::replace(&path, format!("{FORMAT}{mark}\n").as_bytes()));
            written.await?.map_err(|cause| unusable(&cause))?;
        }
        session.commit().await
    }

    async fn is_ahead_of(&self, session: &mut DbSession) -> Result<bool> {
        // The file is written last, so it is read first.
        let copy = self.read()?;
        let mark: Option<i64> = sql!("SELECT mark FROM era").optional(session).await?;
        Ok(copy.is_none() || mark < copy)
    }

    /// A damaged file counts as a missing one.
    fn read(&self) -> Result<Option<i64>> {
        match std::fs::read(&self.0) {
            Ok(bytes) => {
                Ok(String::from_utf8_lossy(&bytes).strip_prefix(FORMAT).and_then(|mark| mark.trim().parse().ok()))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(unusable(&cause).into()),
        }
    }
}

fn unusable(cause: &dyn std::error::Error) -> protocol::Problem {
    tracing::error!(%cause, "cannot use the file {FILE} in the state folder");
    Kind::Unavailable.because("its state folder is failing. Try again later")
}

pub async fn current(session: &mut DbSession) -> Result<Digest> {
    sql!("SELECT id FROM era").one(session).await
}

/// What shows a restore.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// The file in the state folder, or this service's operator.
    Own,
    /// Only what the cloud says, which may be false.
    CloudsWord,
}

/// Voids every approval so far whose job has not been admitted.
pub async fn begin(session: &mut DbSession, evidence: Evidence) -> Result<()> {
    let era = Digest(protocol::random());
    if sql!("UPDATE era SET id = $1", era).run(session).await? == 0 {
        sql!("INSERT INTO era (id, mark) VALUES ($1, 0)", era).run(session).await?;
    } else {
        audit::append(session, Event::Restored, &[]).await?;
        facts::record_change(session).await?;
        sql!("INSERT INTO settings (name, value) VALUES ('catching up', '') ON CONFLICT DO NOTHING")
            .run(session)
            .await?;
        if evidence == Evidence::Own {
            sql!("UPDATE settings SET value = 'own evidence' WHERE name = 'catching up'").run(session).await?;
        }
    }
    advance(session, 0).await
}

/// Whether this service has yet to hear from the cloud what it lost in the last restore.
pub async fn is_catching_up(session: &mut DbSession) -> Result<bool> {
    sql!("SELECT 1 FROM settings WHERE name = 'catching up'").exists(session).await
}

/// The same, if more than the cloud's word shows that restore.
pub async fn is_catching_up_by_own_evidence(session: &mut DbSession) -> Result<bool> {
    sql!("SELECT 1 FROM settings WHERE name = 'catching up' AND value = 'own evidence'").exists(session).await
}

/// Notes that the cloud has been heard out.
pub async fn note_caught_up(context: &ServiceContext) -> Result<()> {
    if !is_catching_up(&mut context.database.read()).await? {
        return Ok(());
    }
    let mut session = context.database.write().await?;
    sql!("DELETE FROM settings WHERE name = 'catching up'").run(&mut session).await?;
    session.after_commit(|| tracing::info!("caught up with the cloud, so owners are served again"));
    session.commit().await
}

/// Moves the mark past `floor` and up to the clock, so that it is ahead of every backup even if the file was lost.
pub async fn advance(session: &mut DbSession, floor: i64) -> Result<()> {
    let mark: i64 = sql!("SELECT mark FROM era").one(session).await?;
    let clock = protocol::now_in_milliseconds();
    sql!("UPDATE era SET mark = $1", mark.max(floor).saturating_add(1).max(clock)).run(session).await.map(drop)
}
