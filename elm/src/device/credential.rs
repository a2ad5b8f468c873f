//! The key with which one device or collector calls the cloud for one agent.

use std::{path::Path, sync::Arc, time::Duration};

use protocol::{Address, Blob, Digest, Fingerprint, Identity, Remote, Signed, service::Role};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    agent::Agent,
    stored::{Format, as_json},
};
use crate::{
    enrolment::{Enrolment, Holder},
    error::{Error, Result},
};

const FORMAT: Format = Format { kind: "credential", version: 1 };

/// A key of its own, and the way to the cloud. The trust agent does not know the key, so it opens nothing there.
#[derive(Serialize, Deserialize)]
pub struct Credential {
    key: Zeroizing<Vec<u8>>,
    #[serde(with = "as_json")]
    cloud: Address,
    cloud_key: Fingerprint,
    pub(crate) mailbox: Digest,
}

impl Credential {
    /// Draws a credential for `agent`. It works once the `owner` has given the enrolment to the `cloud`.
    pub fn issue(
        agent: &Agent,
        (owner, cloud): (Fingerprint, &Remote),
        holder: Holder,
        name: Blob,
        watched: Vec<Digest>,
    ) -> (Self, Signed<Enrolment>) {
        let (identity, mailbox, windows) = (Identity::generate(), agent.mailbox(), agent.sender.windows.clone());
        let earlier = agent.earlier.iter().map(Agent::mailbox).collect();
        let terms = Enrolment { owner, holder, name, issued_at: protocol::now(), mailbox, windows, earlier, watched };
        let credential =
            Self { key: identity.encode(), cloud: cloud.address().clone(), cloud_key: cloud.key(), mailbox };
        (credential, Signed::new(&identity, terms))
    }

    /// The credential in the `given` file, or else any that is beside the `agent`'s `file`.
    pub fn find(given: Option<&Path>, file: &Path, agent: &Agent) -> Result<Option<Self>> {
        let beside = file.with_added_extension("credential");
        given.or_else(|| beside.exists().then_some(&beside)).map(|path| Self::load(path, agent)).transpose()
    }

    fn load(path: &Path, agent: &Agent) -> Result<Self> {
        let credential: Self = FORMAT.load(path, |_, fields| postcard::from_bytes(fields).ok())?;
        if credential.mailbox == agent.mailbox() {
            Ok(credential)
        } else {
            Err(Error::OtherAgentsCredential(path.into()))
        }
    }

    /// Writes a new file, which only its owner can read.
    pub fn save(&self, path: &Path) -> Result<()> {
        FORMAT.save(path, self)
    }

    /// The cloud, called with this credential. A request that fails is not repeated.
    pub fn remote(&self) -> Result<Remote> {
        let identity = Identity::decode(&self.key).ok_or(Error::Malformed("credential"))?;
        Ok(Remote::new(Role::Cloud, self.cloud.clone(), self.cloud_key, Arc::new(identity), Duration::ZERO)?)
    }
}
