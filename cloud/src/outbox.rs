//! The keys that the trust agent has yet to be told to destroy.
//!
//! An entry is stored in the same transaction as the withdrawal or the job's end, so no crash can lose it.

use protocol::{Digest, JobId, JobState, UploadId};
use serde::{Deserialize, Serialize};
use service::{DbSession, Result, sql, sql::Json};

/// Whose key the trust agent must destroy, and why.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyDeletion {
    Withdrawn(UploadId),
    Ended(JobId, JobState),
}

pub async fn add(session: &mut DbSession, deletion: KeyDeletion) -> Result<()> {
    sql!("INSERT INTO notices (id, notice) VALUES ($1, $2)", Digest(protocol::random()), Json(deletion))
        .run(session)
        .await
        .map(drop)
}
