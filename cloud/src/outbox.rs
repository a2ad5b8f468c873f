//! Tells the trust agent which keys to destroy. A notice is stored with its cause, so no crash can lose it.

use std::{sync::Arc, time::Duration};

use protocol::{Digest, JobId, JobState, Kind, UploadId, job::Closing};
use serde::{Deserialize, Serialize};
use service::{Result, Session, sql, sql::Json};

use crate::{Cloud, uploads};

const INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_BETWEEN_EXPIRIES: usize = 3600;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notice {
    Withdrawn(UploadId),
    Ended(JobId, JobState),
}

pub async fn post(session: &mut Session, notice: Notice) -> Result<()> {
    sql!("INSERT INTO notices (id, notice) VALUES ($1, $2)", Digest(protocol::random()), Json(notice))
        .run(session)
        .await
        .map(drop)
}

/// Runs until the service stops.
pub async fn deliver(cloud: Arc<Cloud>) {
    let rounds = async {
        for round in 0.. {
            // Failures are logged where they arise, and the next round tries again.
            if round % ROUNDS_BETWEEN_EXPIRIES == 0 {
                uploads::expire_drafts(&cloud.core).await.ok();
            }
            deliver_all(&cloud).await.ok();
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = rounds => {}
        () = cloud.core.stopped() => {}
    }
}

async fn deliver_all(cloud: &Cloud) -> Result<()> {
    let database = &cloud.core.database;
    for (id, Json(notice)) in sql!("SELECT id, notice FROM notices").all::<(Digest, _)>(&mut database.read()).await? {
        let answer = cloud.ask(move |trust_agent| match notice {
            Notice::Withdrawn(upload) => trust_agent.delete(&format!("/v1/uploads/{upload}/key")),
            Notice::Ended(job, state) => trust_agent.put(&format!("/v1/jobs/{job}/closing"), &Closing { state }),
        });
        match answer.await? {
            Err(cause) if cause.kind() != Some(Kind::NotFound) => {
                tracing::debug!(%cause, "a notice to the trust agent must wait");
                break;
            }
            _ => {
                let mut session = database.write().await?;
                sql!("DELETE FROM notices WHERE id = $1", id).run(&mut session).await?;
                session.commit().await?;
            }
        }
    }
    Ok(())
}
