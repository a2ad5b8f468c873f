//! A cloud that the caller's own transport reaches, between two calls of this library.

use std::cell::Cell;

use elm::{Cloud, Error, Result};
use protocol::{Problem, service::Role};

/// Knows the reply to one call at most. Any other call fails, and is left for the caller to send.
#[derive(Default)]
pub(crate) struct Relayed<'a> {
    pub known: Option<(&'a [u8], &'a [u8])>,
    pub wanted: Cell<Option<Vec<u8>>>,
}

impl Cloud for Relayed<'_> {
    fn call(&self, message: &[u8]) -> Result<Vec<u8>> {
        if let Some((_, reply)) = self.known.filter(|&(call, _)| call == message) {
            return Ok(reply.into());
        }
        self.wanted.set(Some(message.into()));
        Err(Error::Invalid("the call is not sent yet".into()))
    }
}

/// The reply in an HTTP response, or `None` if the cloud is away.
pub(crate) fn reply(status: u16, body: &[u8]) -> Result<Option<&[u8]>> {
    let refusal = |problem| Error::Api(protocol::Error::Refused { service: Role::Cloud, problem });
    match (status, Problem::from_json(body).map(refusal)) {
        (200, _) => Ok(Some(body)),
        (_, Ok(refusal)) if !refusal.is_absence() => Err(refusal),
        (0 | 502..=504, _) | (_, Ok(_)) => Ok(None),
        (_, Err(_)) => {
            Err(Error::Invalid(format!("HTTP {status} is no answer of a Blindprop cloud. Check the address")))
        }
    }
}
