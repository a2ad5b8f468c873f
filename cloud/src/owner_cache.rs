//! The trust agent's recent answers about which owners are active.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use protocol::{Fingerprint, Owner, PublicKeys, Standing, owner::Directory};

/// Owners recently found active. Any other owner is looked up each time, so an activation counts at once.
pub struct ActiveOwnerCache {
    lifetime: Duration,
    active: Mutex<HashMap<Fingerprint, (Instant, Owner)>>,
}

impl ActiveOwnerCache {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, active: Mutex::default() }
    }

    fn active(&self) -> MutexGuard<'_, HashMap<Fingerprint, (Instant, Owner)>> {
        self.active.lock().expect("no holder of this lock panics")
    }

    pub fn get(&self, id: Fingerprint, keys: &PublicKeys) -> Option<Owner> {
        let active = self.active();
        let (asked, owner) = active.get(&id)?;
        (asked.elapsed() < self.lifetime && owner.keys.current() == keys).then(|| owner.clone())
    }

    pub fn has(&self, id: Fingerprint) -> bool {
        self.active().get(&id).is_some_and(|(asked, _)| asked.elapsed() < self.lifetime)
    }

    pub fn update(&self, asked: Instant, directory: &Directory) {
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
