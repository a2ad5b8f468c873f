//! The cloud, as an owner or the holder of a credential calls it for split agents.

use std::path::PathBuf;
use std::sync::OnceLock;

use elm::{Absence, Change, Cloud, Connection, Credential};
use protocol::Digest;

use crate::client::Client;
use crate::error::Result;
use crate::events::{Event, Observer};
use crate::home::Home;

/// One connection to the real cloud.
pub struct RemoteCloud(Caller);

enum Caller {
    Known(Box<Connection>),
    /// An owner has the cloud's key from the trust agent, which may be away at first too.
    Owner(Box<(Home, Client, OnceLock<Connection>)>),
}

impl RemoteCloud {
    /// Calls as this owner. It asks the trust agent for the cloud's key, unless `client` has it.
    pub fn new(client: &Client) -> Result<Self> {
        Ok(Self(Caller::Known(connect(client)?.into())))
    }

    /// Calls with the `credential`, or without one as the owner of `home`. It makes no request yet.
    pub(super) fn of(credential: Option<&Credential>, home: &Home) -> Result<Self> {
        Ok(Self(match credential {
            Some(credential) => Caller::Known(Connection::new(credential.remote()?).into()),
            None => Caller::Owner((home.clone(), home.client()?, OnceLock::new()).into()),
        }))
    }

    /// The owner's copy of the agent with this mailbox, if the caller is an owner that has one.
    pub(super) fn copy_of(&self, mailbox: Digest) -> Option<PathBuf> {
        let Caller::Owner(owner) = &self.0 else { return None };
        copy_path(&owner.0, mailbox).ok().filter(|path| path.exists())
    }
}

fn connect(client: &Client) -> Result<Connection, protocol::Error> {
    Ok(Connection::new(client.cloud()?.impatient()?))
}

/// Where an owner has a copy of each agent that it gave a collector, so that no letter outlives its keys.
pub(super) fn copy_path(home: &Home, mailbox: Digest) -> Result<PathBuf> {
    Ok(home.key_path()?.with_file_name("agents").join(format!("{mailbox:.16}.agent")))
}

impl Cloud for RemoteCloud {
    fn call(&self, message: &[u8]) -> elm::Result<Vec<u8>> {
        let (_, client, connection) = match &self.0 {
            Caller::Known(connection) => return connection.call(message),
            Caller::Owner(owner) => &**owner,
        };
        match connection.get() {
            Some(connection) => connection.call(message),
            None => connect(client).map(|new| connection.get_or_init(|| new))?.call(message),
        }
    }
}

/// Tells when the cloud goes, with what happens `meanwhile`, and when it returns.
pub(super) fn tell_change(absence: &mut Absence, meanwhile: &str, observer: &dyn Observer) {
    match absence.take_change() {
        Some(Change::Left(cause)) => observer.on(Event::Warning(&format!("{cause}. Meanwhile, {meanwhile}"))),
        Some(Change::Returned) => observer.on(Event::Note(&"The cloud answers again.".to_owned().into())),
        None => {}
    }
}
