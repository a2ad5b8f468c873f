//! The cloud stores the owners' ciphertexts and does the heavy half of training.
//!
//! It issues the AES keys and holds no BGN secret key. It starts a job only when it has verified every
//! contributor's approval, and gives its share of the result to that job's recipients and nobody else.

mod agents;
pub mod cli;
mod config;
mod departures;
mod dial;
mod holdings;
mod jobs;
mod limiter;
mod maintenance;
mod models;
mod notes;
mod open_jobs;
mod owner_cache;
mod owners;
mod pace;
mod pages;
mod queries;
mod queue;
mod routes;
mod runner;
mod state;
mod studies;
mod tunnel;
mod uploads;
mod webhooks;

use std::{sync::Arc, time::Duration};

use actix_web::web::Data;
use anyhow::Context;
pub use config::Config;
use protocol::{Address, Remote, service::Role};
pub use queue::connection::Nats;
use service::{Opening, Running, ServiceRuntime, Storage};
use state::Cloud;
use tokio::sync::{Notify, Semaphore};

/// Opens the service's state without serving it, after making it if the service is new.
pub fn open(storage: &Storage) -> anyhow::Result<ServiceRuntime> {
    open_as(storage, Opening::ExistingOrNew)
}

fn open_as(storage: &Storage, opening: Opening) -> anyhow::Result<ServiceRuntime> {
    ServiceRuntime::open(Role::Cloud, storage, migrations::CLOUD, opening)
}

/// The work that a finished job took, for the cloud's operator. Members do not see that of a job with noise.
pub fn tally(cloud: &ServiceRuntime, job: protocol::JobId) -> service::Result<Option<twoparty::Tally>> {
    cloud.block_on(jobs::tally(&mut cloud.context.database.read(), job))
}

/// Starts a cloud on threads of its own, after making its state if it is new. It resumes any job that was interrupted.
pub fn start(config: Config) -> anyhow::Result<Running> {
    serve(config, Opening::ExistingOrNew)
}

fn serve(config: Config, opening: Opening) -> anyhow::Result<Running> {
    let mut address = config.trust_agent;
    if let Some(file) = &config.trust_agent_ca {
        let pem = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        address = Address::new(address.url(), Some(pem))?;
    }
    let runtime = open_as(&config.storage, opening)?;
    runtime.block_on(notes::record_earlier(&runtime.context))?;
    let context = runtime.context.clone();
    let trust_agent =
        Remote::new(Role::TrustAgent, address, config.trust_agent_key, context.identity.clone(), Duration::ZERO)?;
    let cloud = Arc::new(Cloud {
        context,
        trust_agent: Arc::new(trust_agent),
        active_owners: owner_cache::ActiveOwnerCache::new(Duration::from_secs(config.standing_seconds.into())),
        comparison: notes::Comparison::default(),
        max_cells: config.max_cells,
        noise: config.noise,
        queue: queue::connection::Queue::new(&config.nats)?.map(Arc::new),
        paces: pace::Paces::new(Duration::from_secs(60 * u64::from(config.pace_minutes))),
        wake_scheduler: Notify::new(),
        query_limiter: limiter::QueryLimiter::default(),
        validators: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)).into(),
        destinations: config.webhooks,
        multiplier: agents::Multiplier::new(config.elm_matrix)?,
    });
    let shared = Data::from(cloud.clone());
    let running = Running::start(
        runtime,
        &config.listener,
        routes::APIS,
        Arc::new(move |service| {
            service.app_data(shared.clone()).configure(pages::configure);
        }),
    )?;
    tracing::info!(kernels = %twoparty::backend(), "ready to train");
    let slots = runner::Slots {
        count: config.max_jobs.into(),
        lease_seconds: config.lease_seconds.into(),
        turn: Duration::from_secs(config.turn_seconds.into()),
    };
    let scheduler = runner::schedule(cloud.clone(), slots);
    Ok(running
        .with_task(scheduler)
        .with_task(notes::run(cloud.clone()))
        .with_task(webhooks::deliver(cloud.clone()))
        .with_task(maintenance::run(cloud)))
}
