//! Pairing a service's key with its database. A service that lacks either refuses before it writes anything.
//!
//! A first start makes the tables, then the key file, and last the row that names the key. So it can be repeated
//! wherever it was cut off, and a key without tables always means that the database is missing.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use protocol::{Fingerprint, Identity, service::Role};

use crate::{
    config::Storage,
    database::Database,
    secrets::{KEY_FILE, create_once},
    sql,
};

/// What opening a service may make.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    /// Nothing: the service must exist.
    Existing,
    /// A new service, if there is neither a key nor data.
    ExistingOrNew,
    /// That, or an empty database for a key that has none.
    EmptyDatabase,
}

/// A service's place in its state folder.
struct Folder<'a> {
    role: Role,
    storage: &'a Storage,
}

impl Folder<'_> {
    fn name(&self) -> String {
        self.role.to_string().replace(' ', "_")
    }

    fn file(&self, name: &str) -> PathBuf {
        self.storage.state_dir.join(name)
    }

    fn sqlite(&self) -> PathBuf {
        self.file(&format!("{}.sqlite", self.name()))
    }

    fn postgres_marker(&self) -> PathBuf {
        self.file("uses-postgres")
    }

    fn schema(&self, key: Fingerprint) -> String {
        let suffix = if self.storage.schema_per_key { format!("_{key}") } else { String::new() };
        self.storage.database_schema.clone().unwrap_or_else(|| format!("blindprop_{}{suffix}", self.name()))
    }

    /// Connects without making anything. `None` if there is no SQLite file.
    async fn connect(&self, key: Fingerprint) -> anyhow::Result<Option<Database>> {
        let file = self.sqlite();
        let Some(url) = &self.storage.database_url else {
            ensure!(!self.postgres_marker().exists(), "this service's data is in Postgres. Give the database URL");
            return if file.exists() { Database::sqlite(&file).await.map(Some) } else { Ok(None) };
        };
        ensure!(
            !file.exists(),
            "{} holds this service's data. Leave out the database URL. To start afresh on Postgres under the same \
             fingerprint, move that file away and run init --empty-database with the URL",
            file.display()
        );
        Database::postgres(url, &self.schema(key)).await.map(Some)
    }

    fn without_database(&self, key: Fingerprint) -> String {
        let place = match self.storage.database_url {
            Some(_) => format!("the schema {} holds no data. Check the database URL and schema", self.schema(key)),
            None => format!("{} is missing or empty. Check --state-dir and the database URL", self.sqlite().display()),
        };
        format!(
            "{} has a {KEY_FILE}, but {place}, or restore the {}'s database from a backup. To give up its data and \
             keep its fingerprint, run init --empty-database",
            self.storage.state_dir.display(),
            self.role,
        )
    }
}

async fn has_tables(database: &Database) -> crate::Result<bool> {
    let listed = if database.is_embedded() {
        sql!("SELECT 1 FROM sqlite_master WHERE name = 'settings'")
    } else {
        sql!("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'settings'")
    };
    listed.exists(&mut database.read()).await
}

/// The key that a database with tables belongs to.
async fn owner(database: &Database) -> crate::Result<Option<Fingerprint>> {
    sql!("SELECT value FROM settings WHERE name = 'key'").optional(&mut database.read()).await
}

fn require_owner(owner: Option<Fingerprint>, key: Fingerprint) -> anyhow::Result<()> {
    match owner.filter(|&owner| owner != key) {
        Some(owner) => bail!("the database belongs to the key {owner}. Restore {KEY_FILE} to the state folder"),
        None => Ok(()),
    }
}

/// Opens the key and the database, and applies new `migrations`.
pub(crate) async fn open(
    role: Role,
    storage: &Storage,
    migrations: &[&'static str],
    opening: Opening,
) -> anyhow::Result<(Identity, Database)> {
    let folder = Folder { role, storage };
    let key_file = folder.file(KEY_FILE);
    let has_key = key_file.try_exists().with_context(|| format!("cannot read {}", key_file.display()))?;
    ensure!(
        has_key || opening != Opening::Existing,
        "{} holds no {role}, since it has no {KEY_FILE}. Check --state-dir. Restore {KEY_FILE} if it is lost, or run \
         init to make a new {role}",
        storage.state_dir.display()
    );
    let identity = if has_key { Identity::load(&key_file)? } else { Identity::generate() };
    let database = folder.connect(identity.fingerprint()).await?;
    let belongs = match &database {
        Some(database) if has_tables(database).await? => require_owner(owner(database).await?, identity.fingerprint()),
        _ if !has_key || opening == Opening::EmptyDatabase => Ok(()),
        _ => Err(anyhow!(folder.without_database(identity.fingerprint()))),
    };
    if let (Err(_), Some(database)) = (&belongs, &database) {
        // SQLite removes the files that it made for reading.
        database.close().await;
    }
    belongs?;

    let database = match database {
        Some(database) => database,
        None => Database::sqlite(&folder.sqlite()).await?,
    };
    if !database.is_embedded() {
        database.create_schema(&folder.schema(identity.fingerprint())).await?;
    }
    database.migrate(migrations).await?;
    create_once(&key_file, "the service's key; back it up", || identity.save_new(&key_file))?;
    // Another process on the same folder may have been quicker.
    let identity = if has_key { identity } else { Identity::load(&key_file)? };
    if owner(&database).await?.is_none() {
        let mut session = database.write().await?;
        sql!("INSERT INTO settings (name, value) VALUES ('key', $1) ON CONFLICT DO NOTHING", identity.fingerprint())
            .run(&mut session)
            .await?;
        session.commit().await?;
    }
    require_owner(owner(&database).await?, identity.fingerprint())?;
    let marker = folder.postgres_marker();
    if !database.is_embedded() && !marker.exists() {
        std::fs::write(&marker, "").with_context(|| marker.display().to_string())?;
    }
    Ok((identity, database))
}
