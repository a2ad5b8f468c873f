//! The cloud's question whether the trust agent still has its half of each upload and result.

use protocol::{Digest, JobId, RunId, UploadId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::facts::Notes;

/// The trust agent's answer to the cloud's notes.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NotesInReply {
    /// Its own.
    pub notes: Notes,
    /// Changes whenever it may have lost something: at each start, and at each restore that it notices.
    pub tenure: Digest,
}

/// Some of what the cloud holds.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Holdings {
    /// Uploads, each with the digest of its public key.
    #[schema(value_type = Vec<Vec<String>>)]
    pub uploads: Vec<(UploadId, Digest)>,
    /// Finished jobs, each with its run.
    #[schema(value_type = Vec<Vec<Option<String>>>)]
    pub results: Vec<(JobId, Option<RunId>)>,
}

/// Where the trust agent's holdings differ.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Differences {
    /// The uploads whose keys it has no record of.
    pub lost_uploads: Vec<UploadId>,
    /// The jobs that have not finished there in that run.
    pub lost_results: Vec<JobId>,
    /// All jobs that are running there.
    pub running: Vec<JobId>,
}
