//! The flag or command that mends a library's error. Libraries know neither, so they are added here.

use std::error::Error;

use protocol::service::Role;

/// What to append to the message of `error`, with the punctuation that joins it on.
pub(crate) fn for_chain(error: &anyhow::Error) -> Option<String> {
    error.chain().find_map(for_error)
}

/// One line for each library's type of error.
///
/// A variant marked `#[error(transparent)]` hides its inner error from the chain, so its arm calls this again.
fn for_error(error: &(dyn Error + 'static)) -> Option<String> {
    None.or_else(|| for_protocol(error.downcast_ref()?)).or_else(|| for_elm(error.downcast_ref()?))
}

fn for_protocol(error: &protocol::Error) -> Option<String> {
    let protocol::Error::Tls { service, .. } = error else { return None };
    let flag = if *service == Role::Cloud { "`blindprop register --cloud-ca`" } else { "--trust-agent-ca" };
    Some(format!(" with {flag}"))
}

fn for_elm(error: &elm::Error) -> Option<String> {
    match error {
        elm::Error::Api(inner) => for_error(inner),
        elm::Error::Table(inner) => for_error(inner),
        elm::Error::NotClassification => Some("; leave out --task regress".into()),
        elm::Error::TooManyInputs { .. } => Some("; leave columns out with --ignore".into()),
        elm::Error::OtherAgentsPads(_) => Some("; make new ones with `blindprop elm pads`".into()),
        _ => None,
    }
}
