//! Parties that ran different programs would compute garbage in silence, so they first compare digests.

use backprop::{PROGRAM_VERSION, Program};
use serde::Serialize;

use crate::link::Link;
use crate::{Channel, Error, Result, Run};

/// The versions of a query's messages and of the prediction program.
const QUERY_VERSIONS: (u32, u32) = (3, 2);
/// Changes whenever the messages of a job do.
const JOB_MESSAGES: u32 = 5;

pub fn agree_on_query<'a>(query: &impl Serialize, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    agree(&(QUERY_VERSIONS, query), channel)
}

pub fn agree_on_job<'a>(program: &Program, run: &Run, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    agree(&(program_digest(program)?, run.id), channel)
}

pub fn agree_on_probes(channel: &mut dyn Channel) -> Result<Link<'_>> {
    agree(&("probes", JOB_MESSAGES, PROGRAM_VERSION), channel)
}

/// The hash of a program, and of the versions that decide what it computes and sends.
pub fn program_digest(program: &Program) -> Result<[u8; 32]> {
    Ok(digest(&(JOB_MESSAGES, PROGRAM_VERSION, program))?.into())
}

fn digest(description: &impl Serialize) -> Result<blake3::Hash> {
    Ok(blake3::hash(&postcard::to_allocvec(description).map_err(|_| Error::Malformed("job"))?))
}

fn agree<'a>(description: &impl Serialize, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    let digest = digest(description)?;
    let mut link = Link::new(channel);
    link.write(digest.as_bytes());
    if digest == link.read_array()? { Ok(link) } else { Err(Error::Mismatch) }
}
