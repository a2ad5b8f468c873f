//! The trust agent holds the register of owners and the BGN secret keys, and trains beside the cloud.
//!
//! It is no decryption oracle. Its keys are used by one program only, the training of a job whose approvals it has
//! verified itself, and its share of the result goes to that job's recipients and nobody else.

mod admin;
mod admission;
mod audit;
mod budgets;
mod caller;
pub mod cli;
mod era;
mod jobs;
mod links;
mod models;
mod notes;
mod open_jobs;
mod pages;
mod pseudonyms;
mod queries;
mod register;
mod routes;
mod state;
mod studies;
mod throttle;
mod training;
mod upload_keys;
mod withdrawal;

use std::{path::Path, sync::Arc};

use actix_web::web::Data;
pub use admin::Admin;
use protocol::{Address, Digest, Fingerprint, service::Role};
pub use register::Registration;
use service::{Listener, Opening, Running, ServiceRuntime, Storage, run::NoiseSource};
use state::TrustAgentState;

/// How the trust agent runs.
#[derive(clap::Args, Clone)]
#[allow(missing_docs, reason = "a comment on a flattened field would become the command's description")]
pub struct Config {
    #[command(flatten)]
    pub storage: Storage,
    #[command(flatten)]
    pub listener: Listener,
    /// Registrations and key rotations accepted from one address in a minute
    #[arg(long, env = "BLINDPROP_REGISTRATIONS_PER_MINUTE", value_name = "N", default_value_t = 20)]
    pub registrations_per_minute: u32,
    #[arg(skip)]
    pub noise: NoiseSource,
}

impl Config {
    /// On a free loopback port, where all owners register from the same address.
    pub fn local(state_dir: &Path, database_url: Option<&str>) -> Self {
        let storage = Storage::local(state_dir, database_url);
        Self { storage, listener: Listener::local(), registrations_per_minute: u32::MAX, noise: NoiseSource::Secret }
    }
}

/// A trust agent that serves until it is dropped.
pub struct TrustAgent(pub Running);

/// Opens the service's state without serving it, after making it if the service is new.
pub fn open(storage: &Storage) -> anyhow::Result<ServiceRuntime> {
    open_as(storage, Opening::ExistingOrNew)
}

fn open_as(storage: &Storage, opening: Opening) -> anyhow::Result<ServiceRuntime> {
    ServiceRuntime::open(Role::TrustAgent, storage, migrations::TRUST_AGENT, opening)
}

/// Starts a trust agent on threads of its own, after making its state if it is new.
pub fn start(config: Config) -> anyhow::Result<TrustAgent> {
    serve(open(&config.storage)?, config)
}

fn serve(runtime: ServiceRuntime, config: Config) -> anyhow::Result<TrustAgent> {
    runtime.block_on(withdrawal::record_earlier(&runtime.context))?;
    if runtime.block_on(register::trusted_cloud(&mut runtime.context.database.read()))?.is_none() {
        tracing::warn!("no cloud is trusted yet. Run `blindprop-trust-agent trust-cloud FINGERPRINT`");
    }
    let throttle = throttle::Throttle::new(config.registrations_per_minute);
    let mark = era::MarkFile::new(&config.storage.state_dir);
    runtime.block_on(mark.notice_restore(&runtime.context))?;
    let state = Data::new(TrustAgentState {
        context: runtime.context.clone(),
        throttle,
        links: links::Links::default(),
        mark,
        noise: config.noise,
        start: Digest(protocol::random()),
        has_compared: false.into(),
    });
    let ending_studies = withdrawal::end_studies(state.clone().into_inner());
    let cutting_links = open_jobs::cut_cancelled_links(state.clone().into_inner());
    let running = Running::start(
        runtime,
        &config.listener,
        routes::APIS,
        Arc::new(move |service| {
            service.app_data(state.clone()).configure(pages::configure);
        }),
    );
    Ok(TrustAgent(running?.with_task(ending_studies).with_task(cutting_links)))
}

impl TrustAgent {
    /// Where a client on this machine finds it.
    pub fn address(&self) -> Address {
        self.0.address()
    }

    /// The fingerprint that owners and the cloud pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    /// The administrator's powers.
    pub fn admin(&self) -> Admin<'_> {
        Admin(self.0.runtime())
    }
}
