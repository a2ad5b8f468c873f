//! Tasks go to workers through a NATS JetStream work queue, which acknowledges, redelivers and balances them.
//!
//! | Subject under `blindprop.QUEUE` | Carries |
//! |---|---|
//! | `tasks.RUN` | a task's number and the task, in the stream |
//! | `answers.RUN` | its answer, in as many fragments as the payload limit asks for |
//! | `alive` | each worker's random name, every second |
//!
//! QUEUE follows from the worker key and the release, so a cloud reaches only compatible workers. RUN is drawn for each
//! attempt at a job. Tasks and answers are wrapped under the worker key and bound to their subject. NATS holds them in
//! memory only: if it loses one, the attempt fails and the job resumes from the database.

pub mod connection;
pub mod dispatcher;
mod fragments;
mod key;
pub mod worker;
