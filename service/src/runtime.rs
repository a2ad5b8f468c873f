//! A service's open state: its keys and its database.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use protocol::{
    Digest, Fingerprint, Identity, Signed,
    envelope::EnvelopeKey,
    service::{Introduction, PROTOCOL, RELEASE, Role},
};
use tokio::{
    runtime::{Handle, Runtime},
    sync::watch,
};

use crate::{
    Database, Storage, Vault,
    home::{Home, KEY_FILE, token_digest},
    metrics::Metrics,
    sql,
};

/// What every part of a service works with.
pub struct Core {
    /// Which service this is.
    pub role: Role,
    /// Its keys.
    pub identity: Arc<Identity>,
    /// Its database.
    pub database: Database,
    /// Wraps its secrets at rest.
    pub vault: Vault,
    pub(crate) admin_token: Digest,
    pub(crate) metrics: Metrics,
    pub(crate) stopping: watch::Sender<bool>,
}

impl Core {
    /// The fingerprint that others pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.identity.fingerprint()
    }

    /// The service's signed word on who it is and whom it works with.
    pub fn introduction(&self, partner: Option<Fingerprint>) -> Signed<Introduction> {
        Signed::new(
            &self.identity,
            Introduction { role: self.role, protocol: PROTOCOL, release: RELEASE.into(), partner },
        )
    }

    /// Resolves once the service is shutting down.
    pub async fn stopped(&self) {
        self.stopping.subscribe().wait_for(|stopping| *stopping).await.ok();
    }

    /// Compares hashes, so the time taken says nothing about the token.
    pub(crate) fn is_admin_token(&self, token: &str) -> bool {
        token_digest(token.as_bytes()) == self.admin_token
    }
}

/// A service's open state with the threads to work on it, whether or not it listens.
pub struct Station {
    /// The state.
    pub core: Arc<Core>,
    pub(crate) storage: Storage,
    pub(crate) runtime: Handle,
    /// Taken on drop.
    threads: Option<Runtime>,
}

impl Station {
    /// Opens the folder and the database, and applies new `migrations`.
    pub fn open(role: Role, storage: &Storage, migrations: &[&'static str]) -> anyhow::Result<Self> {
        let Home { identity, admin_token } = Home::open(&storage.state_dir)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let database = runtime.block_on(open_database(role, identity.fingerprint(), storage, migrations))?;
        let vault = Vault(EnvelopeKey::new(&*identity.derive_key("vault"))?);
        let (metrics, stopping) = (Metrics::new(), watch::Sender::new(false));
        let core = Core { role, identity: Arc::new(identity), database, vault, admin_token, metrics, stopping };
        Ok(Self {
            core: Arc::new(core),
            storage: storage.clone(),
            runtime: runtime.handle().clone(),
            threads: Some(runtime),
        })
    }

    /// Like [`Station::open`], for commands on which a mistyped folder must not pass for a new service.
    pub fn reopen(role: Role, storage: &Storage, migrations: &[&'static str]) -> anyhow::Result<Self> {
        let folder = storage.state_dir.display();
        ensure!(storage.state_dir.join(KEY_FILE).exists(), "{folder} holds no {role}. Check --state-dir, or run init");
        Self::open(role, storage, migrations)
    }

    /// Runs `work` from code that is not async.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        // A Postgres connection that was opened by a request thread, now gone, cannot say goodbye.
        self.block_on(async { tokio::time::timeout(Duration::from_secs(1), self.core.database.close()).await.ok() });
        // Nor is a call to a peer that has fallen silent worth waiting for.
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
