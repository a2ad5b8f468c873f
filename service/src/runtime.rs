//! Opening a service's state folder and database.

use std::{sync::Arc, time::Duration};

use protocol::{envelope::EnvelopeKey, service::Role};
use tokio::{
    runtime::{Handle, Runtime},
    sync::watch,
};

use crate::{
    cipher::RecordCipher,
    config::Storage,
    context::ServiceContext,
    metrics::Metrics,
    secrets,
    state_folder::{self, Opening},
};

/// A service's context and the threads that work on it, whether or not it listens.
pub struct ServiceRuntime {
    /// The keys and the database.
    pub context: Arc<ServiceContext>,
    pub(crate) storage: Storage,
    pub(crate) handle: Handle,
    /// Taken on drop.
    threads: Option<Runtime>,
}

impl ServiceRuntime {
    /// Opens the folder and the database, and applies new `migrations`.
    pub fn open(role: Role, storage: &Storage, migrations: &[&'static str], opening: Opening) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let (identity, database) = runtime.block_on(state_folder::open(role, storage, migrations, opening))?;
        let admin_token = secrets::admin_token(&storage.state_dir)?;
        let cipher = RecordCipher(EnvelopeKey::new(&*identity.derive_key("vault"))?);
        let (metrics, stopping) = (Metrics::new(), watch::Sender::new(false));
        let context =
            ServiceContext { role, identity: Arc::new(identity), database, cipher, admin_token, metrics, stopping };
        Ok(Self {
            context: Arc::new(context),
            storage: storage.clone(),
            handle: runtime.handle().clone(),
            threads: Some(runtime),
        })
    }

    /// Runs `work` from code that is not async.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle.block_on(work)
    }
}

impl Drop for ServiceRuntime {
    fn drop(&mut self) {
        // Closing never ends for a Postgres connection whose request thread has exited, so it has a time limit.
        self.block_on(async { tokio::time::timeout(Duration::from_secs(1), self.context.database.close()).await.ok() });
        // Do not wait for blocking calls to a peer that no longer answers.
        if let Some(threads) = self.threads.take() {
            threads.shutdown_timeout(Duration::from_secs(1));
        }
    }
}
