//! One service in this process: killing it, filling its disk, and taking it back in time.

use std::{collections::BTreeMap, fs, sync::Arc};

use protocol::{Address, Digest, Fingerprint, JobId, secret_file, service::Role};
use service::{
    Running, ServiceContext, sql,
    sql::{Query, Row},
};
use tempfile::TempDir;

use crate::services::{disk, relay::Relay};

pub const MARK_FILE: &str = "last-admission";

/// The files of a state folder, as a crash would leave them.
#[derive(Clone, Default)]
pub struct Image(pub BTreeMap<String, Arc<[u8]>>);

/// A seed that a service has drawn.
pub struct DrawnSeed {
    pub job: JobId,
    pub hash: Digest,
    pub wrapped: Vec<u8>,
}

/// A run that got as far as its first reveal.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Computed {
    pub job: JobId,
    pub computation: Digest,
    /// The hashes of the cloud's seed and the trust agent's.
    pub seeds: [Digest; 2],
}

/// Triggers note each seed and each run, since the services destroy their own records.
const WITNESSES: [&str; 4] = [
    "CREATE TABLE _seeds (job TEXT, hash TEXT, seed BLOB)",
    "CREATE TRIGGER _seed AFTER INSERT ON runs BEGIN INSERT INTO _seeds VALUES (new.job, new.own_hash, new.seed); END",
    "CREATE TABLE _computed (job TEXT, computation TEXT, own_hash TEXT, other_hash TEXT)",
    "CREATE TRIGGER _reveal AFTER INSERT ON reveals BEGIN
         INSERT INTO _computed SELECT job, computation, own_hash, other_hash FROM runs WHERE job = new.job; END",
];

pub struct Machine {
    pub role: Role,
    /// The way to the service, whose address outlasts it.
    pub relay: Relay,
    /// For the cloud: where the trust agent is, and its key.
    trust_agent: Option<(Address, Fingerprint)>,
    running: Option<(Running, TempDir)>,
}

impl Machine {
    /// A trust agent, and a cloud that works with it.
    pub fn pair([at_cloud, at_trust_agent]: &[Image; 2]) -> [Self; 2] {
        let machine = |role, trust_agent, image| {
            let mut machine = Self { role, relay: Relay::new(), trust_agent, running: None };
            machine.start(image);
            machine.connect();
            machine
        };
        let trust_agent = machine(Role::TrustAgent, None, at_trust_agent);
        let partner = (trust_agent.address(), trust_agent.context().fingerprint());
        [machine(Role::Cloud, Some(partner), at_cloud), trust_agent]
    }

    /// Stops the service and starts it from `image`. Nothing that it does on the way out is kept.
    pub fn start(&mut self, image: &Image) {
        self.running = None;
        let folder = TempDir::new().unwrap();
        image.0.iter().for_each(|(name, bytes)| secret_file::create(&folder.path().join(name), bytes).unwrap());
        let running = match self.trust_agent.clone() {
            Some((address, key)) => cloud::start(cloud::Config::local(folder.path(), None, address, key)).unwrap(),
            None => trust_agent::start(trust_agent::Config::local(folder.path(), None)).unwrap().0,
        };
        self.running = Some((running, folder));
    }

    pub fn connect(&self) {
        self.relay.point_at(self.running().address().url().strip_prefix("http://"));
    }

    pub fn disconnect(&self) {
        self.relay.point_at(None);
        self.relay.cut();
    }

    pub fn running(&self) -> &Running {
        &self.running.as_ref().unwrap().0
    }

    pub fn context(&self) -> &ServiceContext {
        &self.running().runtime().context
    }

    pub fn address(&self) -> Address {
        Address::new(format!("http://{}", self.relay.address), None).unwrap()
    }

    /// Copies the state folder between two transactions.
    pub fn image(&self) -> Image {
        let (running, folder) = self.running.as_ref().unwrap();
        running.runtime().block_on(async {
            let _no_writer = self.context().database.write().await.unwrap();
            let names = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
            let lasting = names.filter(|name| !name.ends_with("-shm") && !name.starts_with('.'));
            Image(lasting.map(|name| (name.clone(), fs::read(folder.path().join(name)).unwrap().into())).collect())
        })
    }

    pub fn read<T: Row>(&self, query: Query) -> Vec<T> {
        self.running().runtime().block_on(query.all(&mut self.context().database.read())).unwrap()
    }

    /// Prepares a new database for [`Machine::seeds`], [`Machine::computed`] and a full disk.
    pub fn instrument(&self) {
        disk::prepare(self.running().runtime());
        WITNESSES.into_iter().for_each(|statement| drop(self.read::<i64>(sql!(statement))));
        self.running().runtime().block_on(self.context().database.scrub()).unwrap();
    }

    pub fn seeds(&self) -> impl Iterator<Item = DrawnSeed> + use<> {
        let rows = self.read(sql!("SELECT job, hash, seed FROM _seeds"));
        rows.into_iter().map(|(job, hash, wrapped)| DrawnSeed { job, hash, wrapped })
    }

    pub fn computed(&self) -> impl Iterator<Item = Computed> + use<> {
        let (rows, role) = (self.read(sql!("SELECT DISTINCT * FROM _computed")), self.role);
        rows.into_iter().map(move |(job, computation, own, other)| Computed {
            job,
            computation,
            seeds: if role == Role::Cloud { [own, other] } else { [other, own] },
        })
    }
}
