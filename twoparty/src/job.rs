//! Running a job as one of its two servers.

use std::borrow::Cow;

use backprop::fixed::Words;
use backprop::{Divided, ModelWords, Program};
use zeroize::Zeroizing;

use crate::agreement::agree_on_job;
use crate::secure::Secure;
use crate::{Channel, Error, Host, Result, Run, Tally, TrustAgentKeys};

/// One server's result. A finished job that is run again gives the same shares.
pub struct Finished {
    /// Its share of the outcome, for the job's recipients alone.
    pub share: Words,
    /// Its share of a kept model, which goes to nobody.
    pub kept_model: Option<Words>,
    /// What this run took.
    pub tally: Tally,
}

/// Runs the cloud's side, from wherever the host's records left off.
pub fn train_as_cloud(program: &Program, channel: &mut dyn Channel, host: &mut dyn Host, run: Run) -> Result<Finished> {
    let mut secure = Secure::cloud(agree_on_job(program, &run, channel)?, host)?;
    let mask = Zeroizing::new(blake3::derive_key("Blindprop 1 mask of a result", run.secret.expose()));
    let computed = compute(program, &mut secure, run);
    if let Err(Error::Program(backprop::Error::InvalidUpload { upload })) = computed {
        // The opening may have been at fault, as with a broken worker. That must not fail later jobs too.
        drop(secure);
        host.discard_opened_chunks(upload).map_err(Error::Host)?;
        return Err(Error::Program(backprop::Error::InvalidUpload { upload }));
    }
    let Divided { released, kept } = computed?;
    // The trust agent's share is final only now that the last checkpoint is stored.
    secure.party.link.send_blob(&*mask)?;
    Ok(Finished { share: masked(released, &mask, 1), kept_model: kept, tally: secure.tally() })
}

/// Runs the trust agent's side. The caller must have verified the job's approvals.
pub fn train_as_trust_agent(
    program: &Program,
    channel: &mut dyn Channel,
    keys: &TrustAgentKeys,
    run: Run,
) -> Result<Finished> {
    let mut secure = Secure::trust_agent(agree_on_job(program, &run, channel)?, keys)?;
    let Divided { released, kept } = compute(program, &mut secure, run)?;
    let mask = Zeroizing::new(secure.party.link.read_blob()?.try_into().map_err(|_| Error::Malformed("message"))?);
    Ok(Finished { share: masked(released, &mask, -1), kept_model: kept, tally: secure.tally() })
}

/// Makes each share uniform by itself. A sum that no row touched would otherwise be a small word, and show a recipient
/// how the rows joined.
fn masked(mut share: Words, mask: &[u8; 32], sign: i64) -> Words {
    let mut stream = Zeroizing::new(blake3::Hasher::new_keyed(mask).finalize_xof());
    for word in share.iter_mut() {
        let mut bytes = [0; 8];
        stream.fill(&mut bytes);
        *word = word.wrapping_add(i64::from_le_bytes(bytes).wrapping_mul(sign));
    }
    share
}

fn compute(program: &Program, secure: &mut Secure<'_>, mut run: Run) -> Result<Divided> {
    let noise = run.noise.take();
    (secure.run, secure.products) = (Some(run), program.settings().products);
    // The proposer's shares of a model may add up to anything. Widened from their low bits, they are in a range that
    // the program can clamp.
    let mut program = Cow::Borrowed(program);
    if !program.model().0.is_empty() {
        let words = secure.party.widen_to_words(&[(&program.model().0, ModelWords::RANGE)])?;
        program = Cow::Owned(program.into_owned().with_model(ModelWords(words)));
    }
    Ok(backprop::run(&program, secure, noise.as_slice())?.divide(program.settings()))
}
