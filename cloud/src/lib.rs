//! The cloud stores the owners' ciphertexts and does the heavy half of training.
//!
//! It issues the AES keys and holds no BGN secret key. It starts a job only when it has verified every
//! contributor's approval, and gives its share of the result to that job's recipients and nobody else.

mod agents;
pub mod cli;
mod dial;
mod jobs;
mod models;
mod notices;
mod owners;
mod pages;
mod queries;
mod queue;
mod routes;
mod runner;
mod studies;
mod turns;
mod uploads;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use actix_web::web::Data;
use anyhow::Context;
use clap::value_parser;
use protocol::{Address, Fingerprint, Remote, service::Role};
pub use queue::Nats;
use service::{Core, Listener, Running, Station, Storage, compute};
use tokio::sync::{Notify, Semaphore};

const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_initial.sql"),
    include_str!("../migrations/0002_elm.sql"),
    include_str!("../migrations/0003_prediction.sql"),
    include_str!("../migrations/0004_kept_charges.sql"),
];

const MAX_JOBS: u16 = 2;
const MAX_CELLS: usize = 1_000_000_000;
const LEASE_SECONDS: u16 = 20;
const STANDING_SECONDS: u16 = 30;

/// How the cloud runs.
#[derive(clap::Args, Clone)]
#[allow(missing_docs, reason = "a comment on a flattened field would become the command's description")]
pub struct Config {
    #[command(flatten)]
    pub storage: Storage,
    #[command(flatten)]
    pub listener: Listener,
    /// The trust agent's URL
    #[arg(long, env = "BLINDPROP_TRUST_AGENT", value_name = "URL", value_parser = |url: &str| Address::new(url, None))]
    pub trust_agent: Address,
    /// The fingerprint that `blindprop-trust-agent init` prints
    #[arg(long, env = "BLINDPROP_TRUST_AGENT_KEY", value_name = "FINGERPRINT")]
    pub trust_agent_key: Fingerprint,
    /// PEM certificates to trust for the trust agent, in place of the public authorities
    #[arg(long, env = "BLINDPROP_TRUST_AGENT_CA", value_name = "FILE")]
    pub trust_agent_ca: Option<PathBuf>,
    /// Jobs that this process trains at once; others wait their turn
    #[arg(long, env = "BLINDPROP_MAX_JOBS", value_name = "N", default_value_t = MAX_JOBS)]
    pub max_jobs: u16,
    /// Cells that one owner may have uploaded at a time, at about 100 bytes each
    #[arg(long, env = "BLINDPROP_MAX_CELLS", value_name = "N", default_value_t = MAX_CELLS)]
    pub max_cells: usize,
    /// How long after this process dies another takes over its jobs
    #[arg(long, env = "BLINDPROP_LEASE_SECONDS", value_name = "SECONDS", default_value_t = LEASE_SECONDS)]
    #[arg(value_parser = value_parser!(u16).range(2..))]
    pub lease_seconds: u16,
    /// How long the trust agent's word that an owner is active is relied on
    #[arg(long, env = "BLINDPROP_STANDING_SECONDS", value_name = "SECONDS", default_value_t = STANDING_SECONDS)]
    #[arg(value_parser = value_parser!(u16).range(..=60))]
    pub standing_seconds: u16,
    /// Rows and columns of the matrix that split agents share; it is never stored
    #[arg(long, env = "BLINDPROP_ELM_MATRIX", value_name = "N", default_value_t = elm::Matrix::USUAL_SIDE)]
    pub elm_matrix: usize,
    #[command(flatten)]
    pub nats: Nats,
}

impl Config {
    /// On a free loopback port.
    pub fn local(
        state_dir: &Path,
        database_url: Option<&str>,
        trust_agent: Address,
        trust_agent_key: Fingerprint,
    ) -> Self {
        Self {
            storage: Storage::local(state_dir, database_url),
            listener: Listener::local(),
            trust_agent,
            trust_agent_key,
            trust_agent_ca: None,
            max_jobs: MAX_JOBS,
            max_cells: MAX_CELLS,
            lease_seconds: LEASE_SECONDS,
            standing_seconds: STANDING_SECONDS,
            elm_matrix: elm::Matrix::USUAL_SIDE,
            nats: Nats::default(),
        }
    }
}

struct Cloud {
    core: Arc<Core>,
    trust_agent: Arc<Remote>,
    standings: owners::Standings,
    max_cells: usize,
    /// Where tasks go, if not to this process's own threads.
    queue: Option<Arc<queue::Queue>>,
    /// Tells the scheduler that there may be work.
    wake: Notify,
    /// Bounds the threads that validate chunks.
    validators: Arc<Semaphore>,
    multiplier: agents::Multiplier,
    turns: turns::QueryLimiter,
}

impl Cloud {
    /// Calls the trust agent without blocking this thread.
    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Remote) -> Result<T, protocol::Error> + Send + 'static,
    ) -> service::Result<Result<T, protocol::Error>> {
        let trust_agent = self.trust_agent.clone();
        compute(move || call(&trust_agent)).await
    }
}

/// Opens the service's state without serving it, after making whatever is missing.
pub fn open(storage: &Storage) -> anyhow::Result<Station> {
    Station::open(Role::Cloud, storage, MIGRATIONS)
}

/// Starts a cloud on threads of its own. It resumes any job that was interrupted.
pub fn start(config: Config) -> anyhow::Result<Running> {
    let mut address = config.trust_agent;
    if let Some(file) = &config.trust_agent_ca {
        let pem = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        address = Address::new(address.url(), Some(pem))?;
    }
    let station = open(&config.storage)?;
    let core = station.core.clone();
    let trust_agent =
        Remote::new(Role::TrustAgent, address, config.trust_agent_key, core.identity.clone(), Duration::ZERO)?;
    let cloud = Arc::new(Cloud {
        core,
        trust_agent: Arc::new(trust_agent),
        standings: owners::Standings::new(Duration::from_secs(config.standing_seconds.into())),
        max_cells: config.max_cells,
        queue: queue::Queue::new(&config.nats)?.map(Arc::new),
        wake: Notify::new(),
        turns: turns::QueryLimiter::default(),
        validators: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)).into(),
        multiplier: agents::Multiplier::new(config.elm_matrix)?,
    });
    let shared = Data::from(cloud.clone());
    let running = Running::start(station, &config.listener, routes::APIS, move |service| {
        service.app_data(shared.clone()).configure(pages::configure);
    })?;
    tracing::info!(kernels = %twoparty::backend(), "ready to train");
    let scheduler = runner::schedule(cloud.clone(), config.max_jobs.into(), config.lease_seconds.into());
    Ok(running.with_task(scheduler).with_task(notices::deliver(cloud)))
}
