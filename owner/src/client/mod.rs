//! The owner's side of both services. Nothing a server says is used before it has been checked.

mod budget;
mod departures;
mod estimate;
pub(crate) mod jobs;
pub(crate) mod lookup;
pub(crate) mod models;
mod pins;
mod queries;
pub(crate) mod studies;
pub(crate) mod uploads;
mod webhook;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use estimate::{CostRange, Estimate};
pub use jobs::Job;
pub use models::Model;
pub use pins::Pin;
pub(crate) use pins::Pins;
pub use queries::{Replies, Target};
use serde::{Deserialize, Serialize};
pub use studies::{Study, StudyOptions, Upload};
pub use uploads::{ReadRows, Source};

use crate::budget::Accounts;
use crate::error::{Error, Result};
use crate::locks::Locks;

use protocol::{
    Address, Fingerprint, Identity, Keyring, Kind, Profile, Remote, Signed, Standing, Statement, audit::Log,
    require_key, service::Role,
};

/// How long a request waits for a service that has gone away, which is enough for a restart.
const PATIENCE: Duration = Duration::from_secs(30);

/// The two services. The trust agent's key is pinned, and the trust agent names the cloud's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoints {
    /// The fingerprint that the trust agent must have.
    pub trust_agent_key: Fingerprint,
    /// Where the trust agent is.
    pub trust_agent: Address,
    /// Where the cloud is.
    pub cloud: Address,
}

impl Endpoints {
    /// Pins the trust agent's key: the `expected` one, or else the one it shows now.
    pub fn discover(
        trust_agent: Address,
        cloud: Address,
        expected: Option<Fingerprint>,
    ) -> Result<Self, protocol::Error> {
        let introduction = trust_agent.introduce(Role::TrustAgent)?;
        let trust_agent_key = expected.unwrap_or(introduction.signer().fingerprint());
        require_key(&introduction, trust_agent_key)?;
        Ok(Self { trust_agent_key, trust_agent, cloud })
    }
}

/// One owner's connection to both services.
pub struct Client {
    identity: Keyring,
    trust_agent: Arc<Remote>,
    cloud_address: Address,
    cloud: OnceLock<Remote>,
    pub(crate) pins: Pins,
    accounts: Accounts,
}

impl Client {
    /// Makes no request yet. Unlike a [`Home`](crate::Home)'s client, it relies on the trust agent to remember budgets.
    pub fn new(identity: Identity, endpoints: Endpoints) -> Result<Self> {
        Self::with_keyring(Arc::new(identity).into(), endpoints)
    }

    pub(crate) fn with_keyring(identity: Keyring, endpoints: Endpoints) -> Result<Self> {
        let Endpoints { trust_agent_key, trust_agent, cloud } = endpoints;
        let trust_agent = Remote::new(Role::TrustAgent, trust_agent, trust_agent_key, identity.clone(), PATIENCE)?;
        Ok(Self {
            identity,
            trust_agent: trust_agent.beside(Role::Cloud, cloud.clone()).into(),
            cloud_address: cloud,
            cloud: OnceLock::new(),
            pins: Pins::Memory(Default::default()),
            accounts: Accounts::default(),
        })
    }

    /// Stores the owner's own account of each budget in `folder`, so that no restore of a server renews one.
    pub fn with_accounts_in(self, folder: PathBuf) -> Self {
        Self { accounts: Accounts(Some(folder)), ..self }
    }

    /// The owner's keys.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The owner's fingerprint.
    pub fn fingerprint(&self) -> Fingerprint {
        self.identity.fingerprint()
    }

    /// The trust agent, for requests that this type does not make.
    pub fn trust_agent(&self) -> &Remote {
        &self.trust_agent
    }

    /// The cloud, for requests that this type does not make.
    pub fn cloud(&self) -> Result<&Remote, protocol::Error> {
        if let Some(cloud) = self.cloud.get() {
            return Ok(cloud);
        }
        let key = (self.trust_agent.introduce()?.partner).ok_or_else(|| {
            protocol::Error::invalid("the trust agent works with no cloud yet. Ask its administrator")
        })?;
        let cloud = Remote::new(Role::Cloud, self.cloud_address.clone(), key, self.identity.clone(), PATIENCE)?;
        Ok(self.cloud.get_or_init(|| cloud.beside(Role::TrustAgent, self.trust_agent.address().clone())))
    }

    /// Applies to the trust agent's administrator. Repeating it is harmless.
    pub fn register(&self, profile: &Profile) -> Result<Standing> {
        profile.check().map_err(Error::invalid)?;
        let profile = Signed::new(&self.identity, profile.clone());
        Ok(self.trust_agent.put(&format!("/v1/owners/{}", self.fingerprint()), &profile)?)
    }

    /// The administrator's decision so far.
    pub fn standing(&self) -> Result<Standing> {
        Ok(self.trust_agent.get("/v1/standing")?)
    }

    /// Tells the trust agent of keys added by [`Identity::rotated`]. Save them first: the old ones stop working.
    pub fn publish_keys(&self) -> Result<()> {
        let chain = Signed::new(&self.identity, self.identity.key_chain());
        Ok(self.trust_agent.put(&format!("/v1/owners/{}/keys", self.fingerprint()), &chain)?)
    }

    /// This owner's copy of the audit log, verified.
    pub fn audit_log(&self) -> Result<Log> {
        let log: Log = self.trust_agent.get("/v1/audit")?;
        log.verify(self.trust_agent.key())?;
        Ok(log)
    }

    pub(crate) fn locks(&self) -> Locks {
        self.accounts.locks()
    }

    /// Signs a statement and sends it, and does both again if the key turns out to have been rotated meanwhile.
    pub(crate) fn send_signed<S: Statement + Clone, T>(
        &self,
        statement: S,
        send: impl Fn(Signed<S>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let signed = Signed::new(&self.identity, statement.clone());
            let keys = *signed.signer();
            match send(signed) {
                Err(error) if error.kind() == Some(Kind::BadSignature) && self.identity.renew(keys) => {}
                result => return result,
            }
        }
    }

    fn delete_at_cloud(&self, path: &str, done: &'static str) -> Result<()> {
        second_half(self.cloud().and_then(|cloud| cloud.delete(path)), done)
    }
}

/// Judges the cloud's half of a withdrawal. If it has failed, the error says what is already `done`.
///
/// The cloud may have nothing to delete, having heard from the trust agent first or been restored from a backup.
fn second_half(outcome: Result<(), protocol::Error>, done: &'static str) -> Result<()> {
    match outcome {
        Err(source) if source.kind() != Some(protocol::Kind::NotFound) => {
            Err(Error::CloudHasNotDeleted { done, source })
        }
        _ => Ok(()),
    }
}
