//! The keys and the database that every part of a service works with.

use std::sync::Arc;

use protocol::{
    Digest, Fingerprint, Identity, Signed,
    service::{Introduction, PROTOCOL, RELEASE, Role},
};
use tokio::sync::watch;

use crate::{cipher::RecordCipher, database::Database, metrics::Metrics, secrets::token_digest};

/// What every part of a service works with.
pub struct ServiceContext {
    /// Which service this is.
    pub role: Role,
    /// Its keys.
    pub identity: Arc<Identity>,
    /// Its database.
    pub database: Database,
    /// Wraps its secrets at rest.
    pub cipher: RecordCipher,
    pub(crate) admin_token: Digest,
    pub(crate) metrics: Metrics,
    pub(crate) stopping: watch::Sender<bool>,
}

impl ServiceContext {
    /// The fingerprint that others pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.identity.fingerprint()
    }

    /// A signed statement of the service's role and release, and of the other service's key.
    pub fn introduction(&self, partner: Option<Fingerprint>) -> Signed<Introduction> {
        Signed::new(
            &self.identity,
            Introduction {
                role: self.role,
                protocol: PROTOCOL,
                release: RELEASE.into(),
                partner,
                time: Some(protocol::now()),
            },
        )
    }

    /// Resolves once the service is shutting down.
    pub async fn stopped(&self) {
        self.stopping.subscribe().wait_for(|stopping| *stopping).await.ok();
    }

    /// Runs `round` every second until the service stops. Failures are logged where they arise.
    pub async fn every_second<F: Future<Output = crate::Result<()>>>(&self, round: impl Fn() -> F) {
        let rounds = async {
            loop {
                round().await.ok();
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            () = rounds => {}
            () = self.stopped() => {}
        }
    }

    /// Compares hashes, so the time taken says nothing about the token.
    pub(crate) fn is_admin_token(&self, token: &str) -> bool {
        token_digest(token.as_bytes()) == self.admin_token
    }
}
