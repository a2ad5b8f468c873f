//! Who is calling. The cloud keeps no register: it asks the trust agent, and believes the answer for a short time.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use protocol::{Fingerprint, Kind, Owner, PublicKeys, Standing, owner::Directory};
use service::{Result, bearer, extractor};

use crate::Cloud;

/// Owners recently found active. Anyone else is asked about anew, so an activation counts at once.
pub struct Standings {
    lifetime: Duration,
    active: Mutex<HashMap<Fingerprint, (Instant, Owner)>>,
}

impl Standings {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, active: Mutex::default() }
    }

    fn active(&self) -> MutexGuard<'_, HashMap<Fingerprint, (Instant, Owner)>> {
        self.active.lock().expect("no holder of this lock panics")
    }

    fn recall(&self, id: Fingerprint, keys: &PublicKeys) -> Option<Owner> {
        let active = self.active();
        let (asked, owner) = active.get(&id)?;
        (asked.elapsed() < self.lifetime && owner.keys.current() == keys).then(|| owner.clone())
    }

    fn note(&self, asked: Instant, directory: &Directory) {
        let mut active = self.active();
        for owner in directory.owners() {
            if owner.standing == Standing::Active {
                active.insert(owner.id(), (asked, owner.clone()));
            } else {
                active.remove(&owner.id());
            }
        }
    }
}

/// The trust agent's entries for those of `ids` that are registered.
pub async fn look_up(cloud: &Cloud, ids: Vec<Fingerprint>) -> Result<Directory> {
    let asked = Instant::now();
    let directory = cloud.ask(move |trust_agent| trust_agent.look_up(&ids)).await?.map_err(|cause| {
        tracing::warn!(%cause, "cannot read the register");
        Kind::Unavailable.because(format!("it cannot check owners with the trust agent: {cause}"))
    })?;
    cloud.standings.note(asked, &directory);
    Ok(directory)
}

/// An active owner.
pub struct Caller(pub Owner);

extractor!(Caller, |cloud: Cloud, request| {
    let token = bearer(&request, cloud.core.fingerprint())?;
    let id = token.claimed().sub;
    let owner = match cloud.standings.recall(id, token.signer()) {
        Some(owner) => owner,
        None => (look_up(&cloud, vec![id]).await?.get(id).cloned())
            .map_err(|_| Kind::Unauthenticated.because(format!("the key {id} is not registered. Register first")))?,
    };
    token.check_signer(&owner)?;
    owner.require_active().map(|()| Self(owner))?
});
