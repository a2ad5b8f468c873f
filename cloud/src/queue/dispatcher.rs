//! The cloud's end of the queue, for one attempt at a job.

use std::{collections::HashMap, io, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use async_nats::{Message, Subscriber};
use futures_util::{FutureExt, StreamExt};
use protocol::Digest;
use tokio::{runtime::Handle, time::timeout};
use twoparty::work::{Capacity, Workers};

use super::{BEAT, Connection, Queue, SILENCE, fragments::Answers, room};

/// The job that the tasks are for.
pub trait Overseer: Send + Sync {
    /// Whether the job should still run.
    fn goes_on(&self) -> bool;

    /// Hears why the job is held up, and `None` once it no longer is. It may block.
    fn held_up(&self, reason: Option<&str>);
}

pub struct Dispatcher {
    queue: Arc<Queue>,
    connection: Connection,
    overseer: Arc<dyn Overseer>,
    runtime: Handle,
    task_subject: String,
    submitted: u64,
    fragments: Subscriber,
    answers: Answers,
    beats: Subscriber,
    last_heard: HashMap<Vec<u8>, Instant>,
}

impl Dispatcher {
    pub async fn connect(queue: Arc<Queue>, overseer: Arc<dyn Overseer>) -> Result<Self> {
        let (connection, run) = (queue.connect().await?, format!("{:.32}", Digest(protocol::random())));
        Ok(Self {
            fragments: connection.client.subscribe(queue.subject(&format!("answers.{run}"))).await?,
            beats: connection.client.subscribe(queue.subject("alive")).await?,
            task_subject: queue.subject(&format!("tasks.{run}")),
            queue,
            connection,
            overseer,
            runtime: Handle::current(),
            submitted: 0,
            answers: Answers::default(),
            last_heard: HashMap::new(),
        })
    }

    fn count_workers(&mut self) -> usize {
        while let Some(Some(Message { payload, .. })) = self.beats.next().now_or_never() {
            self.last_heard.insert(payload.into(), Instant::now());
        }
        self.last_heard.retain(|_, heard| heard.elapsed() < SILENCE);
        self.last_heard.len()
    }

    /// Whether a task of ours is still waiting for a worker, or for its acknowledgement.
    async fn has_tasks(&self) -> Result<bool> {
        let subjects = self.connection.stream.info_with_subjects(&self.task_subject).await;
        Ok(subjects.context("NATS is away, or has lost the work queue")?.next().await.transpose()?.is_some())
    }

    fn wait(&mut self) -> Result<Vec<u8>> {
        let (start, mut deserted, mut was_empty) = (Instant::now(), false, false);
        loop {
            if let Some(answer) = self.answers.take() {
                if deserted {
                    self.overseer.held_up(None);
                }
                return Ok(answer);
            }
            ensure!(self.overseer.goes_on(), "the job was stopped");
            if let Ok(message) = self.runtime.block_on(async { timeout(BEAT, self.fragments.next()).await }) {
                let fragment = self.queue.open(&message.context("the connection to NATS has closed")?);
                fragment.inspect(|fragment| self.answers.add(fragment));
                was_empty = false;
                continue;
            }
            // An answer is sent before its task is acknowledged. It gets one more beat to arrive.
            ensure!(!was_empty, "an answer from a worker was lost in NATS");
            was_empty = !self.runtime.block_on(self.has_tasks())?;
            if deserted != (self.count_workers() == 0 && start.elapsed() > 2 * BEAT) {
                deserted = !deserted;
                let reason = format!(
                    "no worker is alive on queue {}. Start `blindprop-cloud worker` with the cloud's NATS URL and worker key",
                    self.queue.name
                );
                self.overseer.held_up(deserted.then_some(&reason));
            }
        }
    }
}

fn to_io(error: anyhow::Error) -> io::Error {
    io::Error::other(format!("{error:#}"))
}

impl Workers for Dispatcher {
    fn capacity(&mut self) -> Capacity {
        Capacity { workers: self.count_workers(), task_bytes: room(&self.connection.client) }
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
    /// Nobody wants the answers any more.
    fn drop(&mut self) {
        let (stream, subject) = (self.connection.stream.clone(), self.task_subject.clone());
        self.runtime.spawn(async move { stream.purge().filter(subject).await.ok() });
    }
}
