//! Who makes a call for a split agent: an owner, or the holder of a credential that an owner has issued.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use elm::{Call, Window, enrolment::Enrolment};
use protocol::{Fingerprint, Kind, Signed, service::Token};
use service::{Result, bearer, extractor};
use tokio::sync::Semaphore;

use super::credentials;
use crate::{owners, state::Cloud};

/// The calls of one credential that run at once. A stolen one then leaves its owner's other devices their turns.
const MAX_RUNNING_PER_HOLDER: usize = 2;

pub struct Asker {
    /// The owner's fingerprint, or the credential's.
    pub id: Fingerprint,
    /// The owner, or the credential's issuer.
    pub owner: Fingerprint,
    pub enrolment: Option<Enrolment>,
    token: Signed<Token>,
}

/// Limits the calls that run at once for each credential.
#[derive(Default)]
pub struct HolderLimiter(Mutex<HashMap<Fingerprint, Arc<Semaphore>>>);

extractor!(Asker, |cloud: Cloud, request| {
    let token = bearer(&request, cloud.context.fingerprint())?;
    let asker = match credentials::enrolment(&cloud.context, token.signer().fingerprint()).await? {
        Some(terms) => Self { id: token.signer().fingerprint(), owner: terms.owner, enrolment: Some(terms), token },
        None => Self { id: token.claimed().sub, owner: token.claimed().sub, enrolment: None, token },
    };
    asker.check_standing(&cloud).await.map(|()| asker)?
});

impl Asker {
    /// Fails once the credential is revoked, or the owner has another key or is no longer active. An open connection
    /// checks this before every call.
    pub async fn check_standing(&self, cloud: &Cloud) -> Result<()> {
        if self.enrolment.is_none() {
            return owners::active_signer(cloud, &self.token).await.map(drop);
        }
        // This comes first, since after a restore it waits for the revocations to come back.
        owners::require_active(cloud, self.owner).await?;
        credentials::require_valid(&cloud.context, self.id).await
    }

    pub fn check_call(&self, call: &Call) -> Result<()> {
        self.require(|terms| terms.allows(call))
    }

    pub fn check_window(&self, window: Window) -> Result<()> {
        self.require(|terms| terms.windows.contains(&window))
    }

    fn require(&self, is_allowed: impl FnOnce(&Enrolment) -> bool) -> Result<()> {
        let refusal = "this credential is for another agent or another task. Ask its owner for one that fits";
        Ok(Kind::Forbidden.unless(self.enrolment.as_ref().is_none_or(is_allowed), refusal)?)
    }

    /// Waits until a call may run. It counts as running until the result is dropped.
    pub async fn turn(&self, cloud: &Cloud) -> Result<impl Sized + use<>> {
        let own = self.enrolment.as_ref().map(|_| {
            let mut holders = cloud.multiplier.holders.0.lock().expect("no holder of this lock panics");
            holders.entry(self.id).or_insert_with(|| Semaphore::new(MAX_RUNNING_PER_HOLDER).into()).clone()
        });
        let own = match own {
            Some(own) => own.acquire_owned().await.ok(),
            None => None,
        };
        Ok((own, cloud.multiplier.limiter.acquire(self.owner).await?))
    }
}
