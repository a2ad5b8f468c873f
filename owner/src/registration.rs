//! Registering with the trust agent.

use std::path::{Path, PathBuf};

use protocol::service::Role;
use protocol::{Address, Fingerprint, Profile, Standing};

use crate::client::{Client, Endpoints};
use crate::error::{Error, Result, Within};
use crate::files::read_text;
use crate::home::{Home, load_or_create_identity, read_endpoints};

/// Who registers, and where.
#[derive(Clone, Debug, Default)]
pub struct RegisterOptions {
    /// The name that other members see.
    pub organisation: String,
    /// How the administrator can reach the owner.
    pub contact: String,
    /// A copy of a registered owner's [`Home::services_path`], in place of the URLs and certificates.
    pub services: Option<PathBuf>,
    /// The trust agent's URL.
    pub trust_agent: String,
    /// The cloud's URL.
    pub cloud: String,
    /// The fingerprint that the trust agent must have. By default the one pinned earlier, or else the one in
    /// `services`, or else the one it shows.
    pub trust_agent_key: Option<Fingerprint>,
    /// The trust agent's certificate, if no public authority signed it.
    pub trust_agent_ca: Option<PathBuf>,
    /// The cloud's certificate, if no public authority signed it.
    pub cloud_ca: Option<PathBuf>,
}

/// The result of registering.
#[derive(Clone, Copy, Debug)]
pub struct Registration {
    /// The owner's fingerprint.
    pub fingerprint: Fingerprint,
    /// The administrator's decision so far.
    pub standing: Standing,
    /// The trust agent's pinned key.
    pub trust_agent_key: Fingerprint,
    /// Whether that key was taken on trust, so that the owner should confirm it with the administrator.
    pub is_first_contact: bool,
}

impl Home {
    /// Makes a key if there is none, and applies to the trust agent's administrator.
    ///
    /// Nothing is stored until both services have answered.
    pub fn register(&self, options: &RegisterOptions) -> Result<Registration> {
        let profile = Profile { organisation: options.organisation.clone(), contact: options.contact.clone() };
        profile.check().map_err(Error::invalid)?;
        let (trust_agent, cloud, passed_on) = match &options.services {
            Some(file) => {
                let unreadable =
                    |cause| Error::Invalid(format!("{} is not an owner's services.json: {cause}", file.display()));
                let Endpoints { trust_agent, cloud, trust_agent_key } = read_endpoints(file, unreadable)?;
                (trust_agent, cloud, Some(trust_agent_key))
            }
            None => (
                address(&options.trust_agent, options.trust_agent_ca.as_deref())?,
                address(&options.cloud, options.cloud_ca.as_deref())?,
                None,
            ),
        };
        // A key in another owner's file is that owner's word. It neither replaces a pinned key nor counts as confirmed.
        let pinned = options.trust_agent_key.or(self.endpoints()?.map(|earlier| earlier.trust_agent_key));
        let endpoints = Endpoints::discover(trust_agent, cloud, pinned.or(passed_on))?;
        endpoints.cloud.introduce(Role::Cloud)?;

        let _alone = self.locks()?.changing_keys()?;
        let client = Client::new(load_or_create_identity(&self.key_path()?)?, endpoints.clone())?;
        let (standing, trust_agent_key) = (client.register(&profile)?, endpoints.trust_agent_key);
        self.save_endpoints(endpoints)?;
        let (fingerprint, is_first_contact) = (client.fingerprint(), pinned.is_none());
        Ok(Registration { fingerprint, standing, trust_agent_key, is_first_contact })
    }
}

fn address(url: &str, certificate: Option<&Path>) -> Result<Address> {
    let read = |path: &Path| read_text(path).within(|| format!("cannot read {}", path.display()));
    Ok(Address::new(url, certificate.map(read).transpose()?)?)
}
