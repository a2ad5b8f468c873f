//! Running a job as one of its two servers.

use backprop::{PROGRAM_VERSION, Program};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::link::Link;
use crate::secure::Secure;
use crate::{Channel, Error, Host, Result, Seed};

/// Changes whenever the messages of a query do. An owner's program, which may be older, speaks those too.
const QUERY_MESSAGES: u32 = 1;
/// Changes whenever those of a job do.
const JOB_MESSAGES: u32 = 2;

/// The trust agent's secrets for one job.
pub struct AgentKeys {
    /// Gives the job's BGN keys, and the key that seals the trust agent's shares.
    pub job: Seed,
    /// The seed of each upload, in the job's order.
    pub uploads: Vec<Seed>,
}

/// One server's result. A finished job that is run again gives the same shares.
pub struct Finished {
    /// Its share of the outcome, for members alone.
    pub share: Zeroizing<Vec<i64>>,
    /// What this run took.
    pub tally: Tally,
}

/// What a run took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Pairs of points in the cloud's Miller loops.
    pub pairings: u64,
    /// Encrypted values turned into shares.
    pub openings: u64,
    /// Traffic between the servers, both ways.
    pub bytes: u64,
    /// Waits for the other server's answer.
    pub round_trips: u64,
    /// Tiles of products that an interrupted run had stored.
    pub reused_products: u64,
}

/// Runs the cloud's side, from wherever the host's records left off.
pub fn train_as_cloud(program: &Program, channel: &mut dyn Channel, host: &mut dyn Host) -> Result<Finished> {
    let mut secure = Secure::cloud(agree(&(JOB_MESSAGES, program), channel)?, host)?;
    let share = backprop::run(program, &mut secure)?;
    // The trust agent's share is final only now that the last checkpoint is stored.
    secure.party.link.send_blob(&[])?;
    Ok(Finished { share, tally: secure.tally() })
}

/// Runs the trust agent's side. The caller must have verified the job's approvals.
pub fn train_as_agent(program: &Program, channel: &mut dyn Channel, keys: &AgentKeys) -> Result<Finished> {
    let mut secure = Secure::agent(agree(&(JOB_MESSAGES, program), channel)?, keys)?;
    let share = backprop::run(program, &mut secure)?;
    secure.party.link.read_blob()?;
    Ok(Finished { share, tally: secure.tally() })
}

/// Servers that ran different programs would compute garbage in silence, so they first compare digests.
pub(crate) fn agree<'a>(program: &impl Serialize, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    let described = postcard::to_allocvec(&(QUERY_MESSAGES, PROGRAM_VERSION, program));
    let digest = blake3::hash(&described.map_err(|_| Error::Malformed("job"))?);
    let mut link = Link::new(channel);
    link.write(digest.as_bytes());
    if digest == link.read_array()? { Ok(link) } else { Err(Error::Mismatch) }
}
