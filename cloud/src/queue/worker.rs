//! A worker: it has no database and no state, and may be killed at any moment.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::{
    Client, ConnectError, ConnectErrorKind,
    jetstream::{AckKind, Message, consumer::pull},
};
use futures_util::StreamExt;
use tokio::{
    task::spawn_blocking,
    time::{interval, sleep, timeout},
};
use twoparty::work::Worker;

use super::{
    connection::{Connection, HEARTBEAT, Nats, Queue, WORKER_TIMEOUT, max_payload_bytes},
    fragments,
};

const CONSUMER: &str = "workers";
/// How long one request for a task stays open. A restart of NATS is noticed at the next.
const PULL: Duration = Duration::from_secs(2);

/// Does the cloud's tasks until the process is ended. It waits for NATS whenever that is unreachable.
pub fn work(nats: &Nats) -> Result<()> {
    if let Some(file) = &nats.worker_key {
        ensure!(file.exists(), "{} is missing. Copy the cloud's worker key there", file.display());
    }
    let queue = Queue::new(nats)?.context("a worker needs --nats-url")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut last_reason = String::new();
        loop {
            let error = match queue.connect().await {
                Ok(connection) => {
                    last_reason.clear();
                    let Err(error) = tokio::select! {
                        ended = send_heartbeats(&queue, &connection.client) => ended,
                        ended = take_tasks(&queue, &connection) => ended,
                    };
                    error
                }
                Err(error) if is_bad_credentials(&error) => return Err(error),
                Err(error) => error,
            };
            let reason = format!("{error:#}");
            if reason != last_reason {
                tracing::warn!(reason, "waiting for NATS");
                last_reason = reason;
            }
            sleep(HEARTBEAT).await;
        }
    })
}

/// Whether NATS turned down the credentials, which waiting will not fix.
fn is_bad_credentials(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<ConnectError>().map(ConnectError::kind);
    matches!(kind, Some(ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation))
}

async fn send_heartbeats(queue: &Queue, client: &Client) -> Result<Infallible> {
    let (name, mut heartbeats) = (protocol::random::<16>(), interval(HEARTBEAT));
    loop {
        heartbeats.tick().await;
        client.publish(queue.subject("alive"), name.to_vec().into()).await?;
    }
}

/// Asks for one task at a time, so that none waits here while another worker is idle.
async fn take_tasks(queue: &Queue, connection: &Connection) -> Result<Infallible> {
    let config = pull::Config {
        durable_name: Some(CONSUMER.into()),
        ack_wait: WORKER_TIMEOUT,
        max_ack_pending: -1,
        max_waiting: 4096,
        ..Default::default()
    };
    let mut consumer = connection.stream.get_or_create_consumer(CONSUMER, config).await?;
    tracing::info!(queue = queue.name, kernels = %twoparty::backend(), "ready to work");
    let mut worker = Worker::default();
    loop {
        let next = consumer.batch().max_messages(1).expires(PULL).messages().await?.next().await;
        match next.transpose().map_err(|error| anyhow!(error))? {
            Some(message) => worker = answer(queue, &connection.client, &message, worker).await?,
            // Check that the queue still exists. One lost in a restart of NATS looks like an empty one.
            None => drop(consumer.info().await?),
        }
    }
}

async fn answer(queue: &Queue, client: &Client, message: &Message, mut worker: Worker) -> Result<Worker> {
    let acknowledge = async |kind| message.ack_with(kind).await.map_err(|error| anyhow!(error));
    let opened = queue.open(message);
    let Some((number, task)) = opened.as_ref().and_then(|opened| opened.split_first_chunk()) else {
        return acknowledge(AckKind::Term).await.map(|()| worker);
    };
    let (number, task) = (u64::from_le_bytes(*number), task.to_vec());
    let mut working = spawn_blocking(move || (worker.answer(&task), worker));
    let (answer, worker) = loop {
        match timeout(HEARTBEAT, &mut working).await {
            Ok(done) => break done?,
            Err(_) => acknowledge(AckKind::Progress).await?,
        }
    };
    let subject = message.subject.replacen(".tasks.", ".answers.", 1);
    for (header, part) in fragments::split(number, &answer, max_payload_bytes(client)) {
        client.publish(subject.clone(), queue.wrap(&subject, &[header.as_flattened(), part]).into()).await?;
    }
    acknowledge(AckKind::Ack).await?;
    tracing::debug!(number, bytes = answer.len(), "answered a task");
    Ok(worker)
}
