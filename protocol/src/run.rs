//! A run is a job together with the seeds that the two servers drew for it. Only a restore can give a job a second one,
//! and nothing of one run may meet anything of another.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ids::{Digest, JobId, RunId},
    problem::{Kind, Problem},
};

/// Why a job that the cloud saw finish has failed after all.
pub const LOST_RESULT: &str = "it finished once, but the trust agent no longer has its share of that run, most likely \
                               since a server was restored from a backup. Propose the job again";

/// The hashes of the servers' seeds, as far as the cloud knows them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct SeedHashes {
    /// That of the cloud's.
    pub cloud: Digest,
    /// That of the trust agent's, once the job has been admitted.
    pub trust_agent: Option<Digest>,
}

impl RunId {
    /// The run of `job` with the seeds that have these hashes.
    pub fn new(job: JobId, cloud: Digest, trust_agent: Digest) -> Self {
        Self(Digest::of("run", &[&job.0, &cloud.0, &trust_agent.0]).prefix())
    }
}

/// Fails unless the servers' shares are of one run. Those of a job that finished before runs had IDs name none.
pub fn require_same(cloud: Option<RunId>, trust_agent: Option<RunId>) -> Result<(), Problem> {
    let detail = "the two servers hold shares of different runs of this job, which do not add up. \
                  One of them was restored from a backup. Propose the job again";
    Kind::Conflict.unless(cloud == trust_agent, detail)
}
