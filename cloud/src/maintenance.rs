//! The background task that sends the outbox, ends studies, and discards abandoned drafts and replaced models.

use std::{sync::Arc, time::Duration};

use protocol::{Digest, Kind, job::Closing};
use service::{Result, sql, sql::Json};

use crate::{departures, models, outbox::KeyDeletion, state::Cloud, uploads};

const INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_BETWEEN_EXPIRIES: usize = 3600;

/// Runs until the service stops.
pub async fn run(cloud: Arc<Cloud>) {
    let rounds = async {
        for round in 0.. {
            // Failures are logged where they arise, and the next round tries again.
            if round % ROUNDS_BETWEEN_EXPIRIES == 0 {
                uploads::expire_drafts(&cloud.context).await.ok();
                models::expire_replaced(&cloud.context).await.ok();
            }
            departures::end_studies(&cloud.context).await.ok();
            send_outbox(&cloud).await.ok();
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = rounds => {}
        () = cloud.context.stopped() => {}
    }
}

async fn send_outbox(cloud: &Cloud) -> Result<()> {
    let database = &cloud.context.database;
    for (id, Json(deletion)) in sql!("SELECT id, notice FROM notices").all::<(Digest, _)>(&mut database.read()).await? {
        let answer = cloud.call_trust_agent(move |trust_agent| match deletion {
            KeyDeletion::Withdrawn(upload) => trust_agent.delete(&format!("/v1/uploads/{upload}/key")),
            KeyDeletion::Ended(job, state) => trust_agent.put(&format!("/v1/jobs/{job}/closing"), &Closing { state }),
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
