//! The cloud's end of the queue, for one attempt at a job.

use std::{collections::HashMap, io, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use async_nats::{Message, Subscriber};
use futures_util::{FutureExt, StreamExt};
use protocol::Digest;
use tokio::{runtime::Handle, time::timeout};
use twoparty::work::{Capacity, Workers};

use super::{
    connection::{Connection, HEARTBEAT, Queue, WORKER_TIMEOUT, max_payload_bytes},
    fragments::Answers,
};

/// What the dispatcher needs of the job that the tasks are for.
pub trait JobMonitor: Send + Sync {
    /// Whether the job should still run.
    fn should_continue(&self) -> bool;

    /// Records why the job is stalled, or `None` once it no longer is. It may block.
    fn report_stall(&self, reason: Option<&str>);
}

pub struct Dispatcher {
    queue: Arc<Queue>,
    connection: Connection,
    monitor: Arc<dyn JobMonitor>,
    runtime: Handle,
    task_subject: String,
    submitted: u64,
    fragments: Subscriber,
    answers: Answers,
    heartbeats: Subscriber,
    last_heard: HashMap<Vec<u8>, Instant>,
}

impl Dispatcher {
    pub async fn connect(queue: Arc<Queue>, monitor: Arc<dyn JobMonitor>) -> Result<Self> {
        let (connection, run) = (queue.connect().await?, format!("{:.32}", Digest(protocol::random())));
        Ok(Self {
            fragments: connection.client.subscribe(queue.subject(&format!("answers.{run}"))).await?,
            heartbeats: connection.client.subscribe(queue.subject("alive")).await?,
            task_subject: queue.subject(&format!("tasks.{run}")),
            queue,
            connection,
            monitor,
            runtime: Handle::current(),
            submitted: 0,
            answers: Answers::default(),
            last_heard: HashMap::new(),
        })
    }

    fn count_workers(&mut self) -> usize {
        while let Some(Some(Message { payload, .. })) = self.heartbeats.next().now_or_never() {
            self.last_heard.insert(payload.into(), Instant::now());
        }
        self.last_heard.retain(|_, heard| heard.elapsed() < WORKER_TIMEOUT);
        self.last_heard.len()
    }

    /// Whether a task of ours is still waiting for a worker, or for its acknowledgement.
    async fn has_tasks(&self) -> Result<bool> {
        let subjects = self.connection.stream.info_with_subjects(&self.task_subject).await;
        Ok(subjects.context("NATS is away, or has lost the work queue")?.next().await.transpose()?.is_some())
    }

    fn wait(&mut self) -> Result<Vec<u8>> {
        let (start, mut no_workers, mut was_empty) = (Instant::now(), false, false);
        loop {
            if let Some(answer) = self.answers.take() {
                if no_workers {
                    self.monitor.report_stall(None);
                }
                return Ok(answer);
            }
            ensure!(self.monitor.should_continue(), "the job was stopped");
            if let Ok(message) = self.runtime.block_on(async { timeout(HEARTBEAT, self.fragments.next()).await }) {
                let fragment = self.queue.open(&message.context("the connection to NATS has closed")?);
                fragment.inspect(|fragment| self.answers.add(fragment));
                was_empty = false;
                continue;
            }
            // An answer is sent before its task is acknowledged. Wait one more heartbeat for it.
            ensure!(!was_empty, "an answer from a worker was lost in NATS");
            was_empty = !self.runtime.block_on(self.has_tasks())?;
            if no_workers != (self.count_workers() == 0 && start.elapsed() > 2 * HEARTBEAT) {
                no_workers = !no_workers;
                let reason = format!(
                    "no worker is alive on queue {}. Start `blindprop-cloud worker` with the cloud's NATS URL and worker key",
                    self.queue.name
                );
                self.monitor.report_stall(no_workers.then_some(&reason));
            }
        }
    }
}

fn to_io(error: anyhow::Error) -> io::Error {
    io::Error::other(format!("{error:#}"))
}

impl Workers for Dispatcher {
    fn capacity(&mut self) -> Capacity {
        Capacity { workers: self.count_workers(), task_bytes: max_payload_bytes(&self.connection.client) }
    }

    fn submit(&mut self, task: Vec<u8>) -> io::Result<()> {
        let message = self.queue.wrap(&self.task_subject, &[&self.submitted.to_le_bytes(), &task]);
        self.submitted += 1;
        let stored =
            async { self.connection.jetstream.publish(self.task_subject.clone(), message.into()).await?.await };
        self.runtime.block_on(stored).map(drop).context("NATS did not take a task").map_err(to_io)
    }

    fn next_answer(&mut self) -> io::Result<Vec<u8>> {
        self.wait().map_err(to_io)
    }
}

impl Drop for Dispatcher {
    /// Removes this attempt's remaining tasks from the queue.
    fn drop(&mut self) {
        let (stream, subject) = (self.connection.stream.clone(), self.task_subject.clone());
        self.runtime.spawn(async move { stream.purge().filter(subject).await.ok() });
    }
}
