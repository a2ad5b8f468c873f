//! Opening a service's state folder and database.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use protocol::{Fingerprint, envelope::EnvelopeKey, service::Role};
use tokio::{
    runtime::{Handle, Runtime},
    sync::watch,
};

use crate::{
    cipher::RecordCipher,
    config::Storage,
    context::ServiceContext,
    database::Database,
    metrics::Metrics,
    secrets::{KEY_FILE, Secrets},
    sql,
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
    pub fn open(role: Role, storage: &Storage, migrations: &[&'static str]) -> anyhow::Result<Self> {
        let Secrets { identity, admin_token } = Secrets::open(&storage.state_dir)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let database = runtime.block_on(open_database(role, identity.fingerprint(), storage, migrations))?;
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

    /// Like [`ServiceRuntime::open`], but fails if the folder holds no service, so that a typo creates none.
    pub fn reopen(role: Role, storage: &Storage, migrations: &[&'static str]) -> anyhow::Result<Self> {
        let folder = storage.state_dir.display();
        ensure!(storage.state_dir.join(KEY_FILE).exists(), "{folder} holds no {role}. Check --state-dir, or run init");
        Self::open(role, storage, migrations)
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

async fn open_database(
    role: Role,
    key: Fingerprint,
    storage: &Storage,
    migrations: &[&'static str],
) -> anyhow::Result<Database> {
    let name = role.to_string().replace(' ', "_");
    let (file, marker) = (storage.state_dir.join(format!("{name}.sqlite")), storage.state_dir.join("uses-postgres"));
    let database = if let Some(url) = &storage.database_url {
        ensure!(
            !file.exists(),
            "{} holds this service's data. Leave out the database URL. To start afresh on Postgres under the same \
             fingerprint, move that file away and run init with the URL",
            file.display()
        );
        let default =
            if storage.schema_per_key { format!("blindprop_{name}_{key}") } else { format!("blindprop_{name}") };
        Database::postgres(url, storage.database_schema.as_ref().unwrap_or(&default)).await?
    } else {
        ensure!(!marker.exists(), "this service's data is in Postgres. Give the database URL");
        Database::sqlite(&file).await?
    };
    database.migrate(migrations).await?;

    let mut session = database.write().await?;
    sql!("INSERT INTO settings (name, value) VALUES ('key', $1) ON CONFLICT DO NOTHING", key).run(&mut session).await?;
    let owner: Fingerprint = sql!("SELECT value FROM settings WHERE name = 'key'").one(&mut session).await?;
    session.commit().await?;
    ensure!(owner == key, "the database belongs to the key {owner}, not {key}. Restore {KEY_FILE} to the state folder");
    if !database.is_embedded() {
        std::fs::write(&marker, "").with_context(|| marker.display().to_string())?;
    }
    Ok(database)
}
