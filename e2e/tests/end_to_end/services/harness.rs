//! Starts, kills and inspects the services.

use std::{
    fmt::Debug,
    fs,
    path::PathBuf,
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use owner::{Client, Endpoints};
use protocol::{Address, Digest, Fingerprint, Identity, Kind, Profile, Remote, Standing, service::Role};
use service::{
    ServiceRuntime, Storage, sql,
    sql::{Query, Row},
};
use tempfile::TempDir;
use trust_agent::Admin;

use super::relay::Relay;
use crate::{PROGRAMS, database_url};

/// Polls until there is an answer. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(answer) = answer() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(40));
    }
}

/// Asserts that a service refused, and returns its words.
#[track_caller]
pub fn refused(kind: Kind, result: Result<impl Debug, impl Into<owner::Error>>) -> String {
    let error = result.map_err(Into::<owner::Error>::into).expect_err("the request should have been refused");
    assert_eq!(error.kind(), Some(kind), "{error}");
    error.to_string()
}

/// A plain HTTP client that reports any status and follows no redirect.
pub fn http() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into()
}

/// One run of a service's program.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Where it listens, or else what it said before it gave up.
    pub fn listening(&mut self) -> Result<String, String> {
        eventually("the service listens", || {
            let (ended, log) = (self.child.try_wait().unwrap().is_some(), fs::read_to_string(&self.log).unwrap());
            let lines = log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
            let address = lines.filter_map(|line| Some(line["url"].as_str()?.split_once("://")?.1.to_owned())).next();
            address.map(Ok).or(ended.then_some(Err(log)))
        })
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status().unwrap().success()
        );
    }

    pub fn succeeds(&mut self) -> bool {
        eventually("the process ends", || self.child.try_wait().unwrap()).success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Service {
    role: Role,
    pub storage: Storage,
    flags: Vec<String>,
    pub process: Mutex<Option<Process>>,
    /// The way to the service.
    pub relay: Relay,
    /// Its way to Postgres.
    pub database_relay: Relay,
    /// The test's own view of its state.
    pub runtime: ServiceRuntime,
    logs: TempDir,
    _folder: TempDir,
}

impl Service {
    pub fn new(role: Role, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut storage = Storage::local(folder.path(), database_url().as_deref());
        storage.database_schema = Some(format!("test_{:.16}", Digest(protocol::random())));
        let runtime = if role == Role::Cloud { cloud::open(&storage) } else { trust_agent::open(&storage) }.unwrap();
        let (relay, database_relay, logs) = (Relay::new(), Relay::new(), TempDir::new().unwrap());
        let mut flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
        flags.push(format!("--state-dir={}", folder.path().display()));
        if let Some(url) = &storage.database_url {
            let uri: ureq::http::Uri = url.parse().unwrap();
            let written = uri.authority().unwrap().as_str().rsplit('@').next().unwrap();
            database_relay.point_at(Some(&format!("{}:{}", uri.host().unwrap(), uri.port_u16().unwrap_or(5432))));
            flags.push(format!("--database-url={}", url.replacen(written, &database_relay.address.to_string(), 1)));
            flags.push(format!("--database-schema={}", storage.database_schema.as_ref().unwrap()));
        }
        Self { role, storage, flags, process: Mutex::default(), relay, database_relay, runtime, logs, _folder: folder }
    }

    /// Runs `serve` on this service's state. Of flags given twice, the first of `extra` and the usual ones wins.
    pub fn spawn(&self, extra: &[&str]) -> Process {
        self.spawn_with(extra, &[])
    }

    /// The same, with further environment variables.
    pub fn spawn_with(&self, extra: &[&str], variables: &[(&str, &str)]) -> Process {
        let usual = ["--listen=127.0.0.1:0", "--log-format=json", "--log-level=debug"];
        let mut arguments =
            vec![if self.role == Role::Cloud { "blindprop-cloud" } else { "blindprop-trust-agent" }, "serve"];
        for flag in extra.iter().copied().chain(self.flags.iter().map(String::as_str)).chain(usual) {
            if arguments.iter().all(|given| given.split('=').next() != flag.split('=').next()) {
                arguments.push(flag);
            }
        }
        let (file, log) = tempfile::NamedTempFile::new_in(&self.logs).unwrap().keep().unwrap();
        Process {
            child: Command::new(PROGRAMS)
                .args(arguments)
                .env("BLINDPROP_PACE_MINUTES", "0")
                .envs(variables.iter().copied())
                .stderr(file)
                .spawn()
                .unwrap(),
            log,
        }
    }

    /// Runs another of its program's commands on this service's state.
    pub fn command(&self, arguments: &[&str]) -> std::process::Output {
        let storage =
            self.flags.iter().filter(|flag| flag.starts_with("--state-dir") || flag.starts_with("--database"));
        let program = format!("blindprop-{}", self.role).replace(' ', "-");
        Command::new(PROGRAMS).arg(program).args(arguments).args(storage).output().unwrap()
    }

    /// Kills the process with SIGKILL, if there is one.
    pub fn kill(&self) {
        self.relay.point_at(None);
        *self.process.lock().unwrap() = None;
        self.relay.cut();
    }

    pub fn restart(&self, extra: &[&str]) {
        self.kill();
        self.adopt(self.spawn(extra));
    }

    pub fn adopt(&self, mut process: Process) {
        self.relay.point_at(Some(&process.listening().unwrap()));
        *self.process.lock().unwrap() = Some(process);
    }

    pub fn key(&self) -> Fingerprint {
        self.runtime.context.fingerprint()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.storage.state_dir.join(name)
    }

    pub fn admin_token(&self) -> String {
        fs::read_to_string(self.file("admin-token")).unwrap().trim().into()
    }

    pub fn address(&self) -> Address {
        let certificate = fs::read_to_string(self.file("tls-cert.pem")).ok();
        let scheme = if certificate.is_some() { "https" } else { "http" };
        Address::new(format!("{scheme}://{}", self.relay.address), certificate).unwrap()
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.address().url())
    }

    /// The service as `caller` reaches it, without retries.
    pub fn called_by(&self, caller: &Identity) -> Remote {
        Remote::new(self.role, self.address(), self.key(), Arc::new(caller.clone()), Duration::ZERO).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_dir(&self.logs).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    pub fn read<T: Row>(&self, query: Query) -> Vec<T> {
        self.runtime.block_on(query.all(&mut self.runtime.context.database.read())).unwrap()
    }

    pub fn count(&self, query: Query) -> usize {
        self.read(query)[0]
    }

    /// Changes rows behind the service's back.
    #[track_caller]
    pub fn tamper(&self, query: Query) {
        let changed = self.runtime.block_on(async {
            let mut session = self.runtime.context.database.write().await?;
            let changed = query.run(&mut session).await?;
            session.commit().await.map(|()| changed)
        });
        assert!(changed.unwrap() > 0, "no row was changed");
    }

    /// What a thief of the database gets: SQLite's files, or the text of each Postgres row.
    pub fn database_bytes(&self) -> Vec<u8> {
        if self.storage.database_url.is_none() {
            // Another process reads them, since closing a file here would drop this process's SQLite locks.
            let mut cat = Command::new("sh");
            return cat.args(["-c", "cat *.sqlite*"]).current_dir(&self.storage.state_dir).output().unwrap().stdout;
        }
        let tables = sql!("SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()");
        let rows = |table| self.read::<String>(sql!(format!("SELECT CAST(t AS TEXT) FROM {table} t").leak()));
        self.read::<String>(tables).into_iter().flat_map(rows).collect::<String>().into()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        *self.process.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()) = None;
        if thread::panicking() {
            let log = self.log();
            let notable: Vec<_> = log.lines().filter(|line| !line.contains("\"DEBUG\"")).collect();
            eprintln!("--- the {}'s log\n{}", self.role, notable[notable.len().saturating_sub(30)..].join("\n"));
        } else if let (Some(_), Some(schema)) = (&self.storage.database_url, &self.storage.database_schema) {
            self.read::<i64>(sql!(format!("DROP SCHEMA {schema} CASCADE").leak()));
        }
    }
}

/// A trust agent and the cloud it trusts.
pub struct Consortium {
    pub cloud: Service,
    pub trust_agent: Service,
}

impl Consortium {
    pub fn start() -> Self {
        Self::with(&[], &[])
    }

    pub fn with(trust_agent_flags: &[&str], cloud_flags: &[&str]) -> Self {
        let trust_agent = Service::new(Role::TrustAgent, trust_agent_flags);
        trust_agent.restart(&[]);
        let mut flags =
            vec![format!("--trust-agent={}", trust_agent.url("")), format!("--trust-agent-key={}", trust_agent.key())];
        flags.extend(
            trust_agent
                .address()
                .ca()
                .map(|_| format!("--trust-agent-ca={}", trust_agent.file("tls-cert.pem").display())),
        );
        let flags: Vec<_> = cloud_flags.iter().copied().chain(flags.iter().map(String::as_str)).collect();
        let cloud = Service::new(Role::Cloud, &flags);
        cloud.restart(&[]);
        Admin(&trust_agent.runtime).trust_cloud(cloud.key()).unwrap();
        Self { cloud, trust_agent }
    }

    pub fn endpoints(&self) -> Endpoints {
        Endpoints {
            trust_agent_key: self.trust_agent.key(),
            trust_agent: self.trust_agent.address(),
            cloud: self.cloud.address(),
        }
    }

    pub fn set_standing(&self, owner: &Client, standing: Standing) {
        Admin(&self.trust_agent.runtime).set_standing(owner.fingerprint(), standing).unwrap();
    }

    pub fn pending_owner(&self, name: &str) -> Client {
        let client = Client::new(Identity::generate(), self.endpoints()).unwrap();
        let profile = Profile { organisation: name.into(), contact: "data@example.org".into() };
        assert_eq!(client.register(&profile).unwrap(), Standing::Pending);
        client
    }

    pub fn owner(&self, name: &str) -> Client {
        let client = self.pending_owner(name);
        self.set_standing(&client, Standing::Active);
        client
    }

    /// The trust agent as the cloud reaches it.
    pub fn as_cloud(&self) -> Remote {
        self.trust_agent.called_by(&self.cloud.runtime.context.identity)
    }
}
