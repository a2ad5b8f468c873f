//! A caller's keys, which another process may rotate while this one runs.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use crate::identity::{Identity, PublicKeys};

type Reload = dyn Fn() -> Option<Identity> + Send + Sync;

/// The newest known [`Identity`] of a caller. Its clones share it.
#[derive(Clone)]
pub struct Keyring {
    first: Arc<Generation>,
    reload: Option<Arc<Reload>>,
}

/// Earlier ones stay, since other threads may still be using them.
struct Generation {
    identity: Arc<Identity>,
    next: OnceLock<Box<Generation>>,
}

impl Keyring {
    /// Keys that are read again with `reload` when a service refuses them.
    pub fn following(identity: Identity, reload: impl Fn() -> Option<Identity> + Send + Sync + 'static) -> Self {
        Self { reload: Some(Arc::new(reload)), ..Arc::new(identity).into() }
    }

    /// Looks for keys that have replaced the `refused` ones, and returns whether there are any.
    pub fn renew(&self, refused: PublicKeys) -> bool {
        let newest = self.newest();
        if newest.identity.public_keys() == refused
            && let Some(found) = self.reload.as_ref().and_then(|reload| reload())
            && found.before_rotations().any(|earlier| earlier.public_keys() == refused)
        {
            newest.next.get_or_init(|| Box::new(Generation { identity: found.into(), next: OnceLock::new() }));
        }
        self.public_keys() != refused
    }

    fn newest(&self) -> &Generation {
        let mut generation = &*self.first;
        while let Some(next) = generation.next.get() {
            generation = next;
        }
        generation
    }
}

impl From<Arc<Identity>> for Keyring {
    fn from(identity: Arc<Identity>) -> Self {
        Self { first: Arc::new(Generation { identity, next: OnceLock::new() }), reload: None }
    }
}

impl Deref for Keyring {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.newest().identity
    }
}
