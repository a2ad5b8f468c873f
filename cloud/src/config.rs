//! The cloud's flags and environment variables.

use std::path::{Path, PathBuf};

use clap::value_parser;
use protocol::{Address, Fingerprint};
use service::{Listener, Storage, run::NoiseSource};

use crate::{queue::connection::Nats, webhooks::Destinations};

const MAX_JOBS: u16 = 2;
const MAX_CELLS: usize = 1_000_000_000;
const PACE_MINUTES: u16 = 360;
const LEASE_SECONDS: u16 = 20;
const TURN_SECONDS: u32 = 300;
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
    /// PEM certificates to trust for the trust agent, in place of the system's and the public authorities
    #[arg(long, env = "BLINDPROP_TRUST_AGENT_CA", value_name = "FILE")]
    pub trust_agent_ca: Option<PathBuf>,
    /// Jobs that this process trains at once; others wait their turn
    #[arg(long, env = "BLINDPROP_MAX_JOBS", value_name = "N", default_value_t = MAX_JOBS)]
    pub max_jobs: u16,
    /// How long a job holds its slot while another study's waits with as good a claim
    #[arg(long, env = "BLINDPROP_TURN_SECONDS", value_name = "SECONDS", default_value_t = TURN_SECONDS)]
    pub turn_seconds: u32,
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
    /// How long a measurement of the servers' speed serves owners' estimates; 0 makes none
    #[arg(long, env = "BLINDPROP_PACE_MINUTES", value_name = "MINUTES", default_value_t = PACE_MINUTES)]
    pub pace_minutes: u16,
    /// Rows and columns of the matrix that split agents share; it is never stored
    #[arg(long, env = "BLINDPROP_ELM_MATRIX", value_name = "N", default_value_t = elm::Matrix::USUAL_SIDE)]
    pub elm_matrix: usize,
    #[command(flatten)]
    pub nats: Nats,
    #[command(flatten)]
    pub webhooks: Destinations,
    #[arg(skip)]
    pub noise: NoiseSource,
}

impl Config {
    /// On a free loopback port. It measures no pace, since nobody there reviews a job.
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
            turn_seconds: TURN_SECONDS,
            max_cells: MAX_CELLS,
            lease_seconds: LEASE_SECONDS,
            standing_seconds: STANDING_SECONDS,
            pace_minutes: 0,
            elm_matrix: elm::Matrix::USUAL_SIDE,
            nats: Nats::default(),
            webhooks: Destinations::default(),
            noise: NoiseSource::Secret,
        }
    }
}
