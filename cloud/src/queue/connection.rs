//! The NATS connection, and the wrapping of its messages.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use async_nats::{
    Client, ConnectOptions, ServerAddr,
    jetstream::{self, stream},
};
use percent_encoding::percent_decode_str;
use protocol::{Digest, envelope, envelope::EnvelopeKey, service::RELEASE};
use twoparty::work::MIN_TASK_BYTES;
use zeroize::Zeroizing;

use super::{fragments, key};

/// How often a worker says that it is alive, and that it is still at its task.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A worker that is silent this long counts as dead, and NATS gives its task to another.
pub const WORKER_TIMEOUT: Duration = Duration::from_secs(4);
/// Clears away the tasks of a cloud that died while there was no worker.
const TASK_LIFETIME: Duration = Duration::from_secs(3600);

/// How the cloud and its workers meet.
#[derive(clap::Args, Clone, Default)]
pub struct Nats {
    /// The NATS server, with JetStream, that carries tasks to workers: `nats://[USER:PASSWORD@]HOST:PORT`, or `tls://`
    #[arg(long, env = "BLINDPROP_NATS_URL", value_name = "URL", hide_env_values = true)]
    pub nats_url: Option<String>,
    /// PEM certificates to trust for NATS, in place of the system's; TLS is then required
    #[arg(long, env = "BLINDPROP_NATS_CA", value_name = "FILE", requires = "nats_url")]
    pub nats_ca: Option<PathBuf>,
    /// The secret that the cloud makes and its workers need a copy of [default: ~/.blindprop/worker.key]
    #[arg(long, env = "BLINDPROP_WORKER_KEY", value_name = "FILE", requires = "nats_url")]
    pub worker_key: Option<PathBuf>,
}

impl Nats {
    /// Fails unless the queue, if one is asked for, can be reached now.
    pub fn probe(&self) -> Result<()> {
        let Some(queue) = Queue::new(self)? else { return Ok(()) };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(queue.connect()).map(drop)
    }
}

/// The queue's address, name and key.
pub(crate) struct Queue {
    server: ServerAddr,
    ca: Option<PathBuf>,
    pub name: String,
    key: EnvelopeKey,
}

pub struct Connection {
    pub client: Client,
    pub jetstream: jetstream::Context,
    pub stream: stream::Stream,
}

impl Queue {
    /// Makes the worker key if it is missing. `None` means that tasks run in process.
    pub fn new(nats: &Nats) -> Result<Option<Self>> {
        let Some(url) = &nats.nats_url else { return Ok(None) };
        // The parser's error would repeat the password.
        let server = url.parse().ok().context("the NATS URL must be like nats://HOST:4222 or tls://HOST:4222")?;
        if let Some(file) = &nats.nats_ca {
            std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        }
        let secret = key::open(nats.worker_key.as_deref())?;
        let name = format!("{:.16}", Digest::of("name of the queue", &[&secret, RELEASE.as_bytes()]));
        Ok(Some(Self { server, ca: nats.nats_ca.clone(), name, key: EnvelopeKey::new(&secret)? }))
    }

    /// Connects, and makes the stream if NATS does not have it.
    pub async fn connect(&self) -> Result<Connection> {
        let mut options = ConnectOptions::new().name("blindprop").ping_interval(WORKER_TIMEOUT);
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match (self.server.username(), self.server.password()) {
            (Some(user), Some(password)) => options.user_and_password(decode(user), decode(password)),
            (Some(token), None) => options.token(decode(token)),
            _ => options,
        };
        if let Some(file) = &self.ca {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        let at = format!("NATS at {}:{}", self.server.host(), self.server.port());
        let client = options.connect(self.server.clone()).await.with_context(|| format!("cannot connect to {at}"))?;
        ensure!(client.server_info().jetstream, "{at} has JetStream off. Start it with `nats-server -js`");
        ensure!(
            max_payload_bytes(&client) >= MIN_TASK_BYTES,
            "{at} takes too small messages. Raise its max_payload to 128KB or more"
        );

        let jetstream = jetstream::new(client.clone());
        let stream = jetstream.get_or_create_stream(stream::Config {
            name: format!("blindprop-{}", self.name),
            subjects: vec![self.subject("tasks.*")],
            retention: stream::RetentionPolicy::WorkQueue,
            storage: stream::StorageType::Memory,
            max_age: TASK_LIFETIME,
            ..Default::default()
        });
        let stream = stream.await.with_context(|| format!("cannot make the work queue in {at}"))?;
        Ok(Connection { client, jetstream, stream })
    }

    pub fn subject(&self, rest: &str) -> String {
        format!("blindprop.{}.{rest}", self.name)
    }

    pub fn wrap(&self, subject: &str, parts: &[&[u8]]) -> Vec<u8> {
        self.key.wrap(&subject_digest(subject), &parts.concat())
    }

    pub fn open(&self, message: &async_nats::Message) -> Option<Zeroizing<Vec<u8>>> {
        let opened = self.key.open(&subject_digest(&message.subject), &message.payload);
        opened.inspect_err(|_| tracing::warn!("dropped a NATS message that the worker key does not open")).ok()
    }
}

fn subject_digest(subject: &str) -> Digest {
    Digest::of("NATS message", &[subject.as_bytes()])
}

/// The bytes of a task or an answer that fit one message.
pub fn max_payload_bytes(client: &Client) -> usize {
    client.max_payload().saturating_sub(envelope::OVERHEAD + fragments::HEADER_BYTES)
}
