//! Running a job as one of its two servers.

use backprop::fixed::Words;
use backprop::privacy::NoiseSeed;
use backprop::{Divided, Program};

use crate::agreement::agree_on_job;
use crate::secure::Secure;
use crate::{Channel, Host, Result, Tally, TrustAgentKeys};

/// One server's result. A finished job that is run again gives the same shares.
pub struct Finished {
    /// Its share of the outcome, for the job's recipients alone.
    pub share: Words,
    /// Its share of a kept model, which goes to nobody.
    pub kept_model: Option<Words>,
    /// What this run took.
    pub tally: Tally,
}

/// Runs the cloud's side, from wherever the host's records left off. A noisy job needs this server's seed.
pub fn train_as_cloud(
    program: &Program,
    channel: &mut dyn Channel,
    host: &mut dyn Host,
    noise: Option<&NoiseSeed>,
) -> Result<Finished> {
    let mut secure = Secure::cloud(agree_on_job(program, channel)?, host)?;
    let Divided { released, kept } =
        backprop::run(program, &mut secure, noise.map(std::slice::from_ref).unwrap_or_default())?
            .divide(program.settings());
    // The trust agent's share is final only now that the last checkpoint is stored.
    secure.party.link.send_blob(&[])?;
    Ok(Finished { share: released, kept_model: kept, tally: secure.tally() })
}

/// Runs the trust agent's side. The caller must have verified the job's approvals.
pub fn train_as_trust_agent(
    program: &Program,
    channel: &mut dyn Channel,
    keys: &TrustAgentKeys,
    noise: Option<&NoiseSeed>,
) -> Result<Finished> {
    let mut secure = Secure::trust_agent(agree_on_job(program, channel)?, keys)?;
    let Divided { released, kept } =
        backprop::run(program, &mut secure, noise.map(std::slice::from_ref).unwrap_or_default())?
            .divide(program.settings());
    secure.party.link.read_blob()?;
    Ok(Finished { share: released, kept_model: kept, tally: secure.tally() })
}
