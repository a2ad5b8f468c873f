//! Parties that ran different programs would compute garbage in silence, so they first compare digests.

use backprop::{PROGRAM_VERSION, Program};
use serde::Serialize;

use crate::link::Link;
use crate::{Channel, Error, Result};

/// The versions of a query's messages and of the prediction program.
const QUERY_VERSIONS: (u32, u32) = (2, 2);
/// Changes whenever the messages of a job do.
const JOB_MESSAGES: u32 = 2;

pub fn agree_on_query<'a>(query: &impl Serialize, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    agree(&(QUERY_VERSIONS, query), channel)
}

pub fn agree_on_job<'a>(program: &Program, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    agree(&(JOB_MESSAGES, PROGRAM_VERSION, program), channel)
}

fn agree<'a>(description: &impl Serialize, channel: &'a mut dyn Channel) -> Result<Link<'a>> {
    let digest = blake3::hash(&postcard::to_allocvec(description).map_err(|_| Error::Malformed("job"))?);
    let mut link = Link::new(channel);
    link.write(digest.as_bytes());
    if digest == link.read_array()? { Ok(link) } else { Err(Error::Mismatch) }
}
