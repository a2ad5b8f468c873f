//! The trust agent's end of a job's link.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use backprop::Program;
use protocol::{JobId, JobState, Kind};
use service::{
    Core, Result, compute,
    link::{self, Link},
};
use tokio::sync::oneshot;
use twoparty::AgentKeys;

use crate::jobs;

/// The open link of each job. Dropping its entry cuts it.
#[derive(Default)]
pub struct Links(Mutex<HashMap<JobId, oneshot::Sender<()>>>);

impl Links {
    /// Takes over from any earlier link, which the cloud may have lost without this side noticing.
    fn open(&self, job: JobId) -> oneshot::Receiver<()> {
        let (holder, cut) = oneshot::channel();
        let mut links = self.0.lock().expect("no holder of this lock panics");
        links.retain(|_, holder| !holder.is_closed());
        links.insert(job, holder);
        cut
    }

    pub fn cut(&self, job: JobId) {
        self.0.lock().expect("no holder of this lock panics").remove(&job);
    }
}

/// Upgrades the request to a WebSocket and trains over it.
pub async fn accept(
    core: Arc<Core>,
    links: &Links,
    job: JobId,
    request: &HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    // Opened first, so that a withdrawal cannot slip in between reading the keys and using them.
    let cut = links.open(job);
    let (program, keys) = match jobs::load(&core, job).await {
        Err(refusal) if !matches!(refusal.0.kind, Kind::NotFound | Kind::Unavailable) => {
            jobs::close(&core, job, JobState::Failed, Some(&format!("at the trust agent, {refusal}"))).await?;
            return Err(refusal);
        }
        loaded => loaded?,
    };
    let (response, outlet, frames) = service::socket::accept(request, body)?;
    let (link, pump) = link::pair();
    actix_web::rt::spawn(train(core.clone(), job, program, keys, link));
    actix_web::rt::spawn(async move {
        tokio::select! {
            () = pump.run(outlet, frames) => {}
            _ = cut => {}
            () = core.stopped() => {}
        }
    });
    Ok(response)
}

/// The link closes only once the outcome is stored, which is what the cloud waits for.
async fn train(core: Arc<Core>, job: JobId, program: Program, keys: AgentKeys, mut link: Link) {
    tracing::info!(%job, "training");
    let run = compute(move || (twoparty::train_as_agent(&program, &mut link, &keys), program, link)).await;
    let stored = match &run {
        Ok((Ok(finished), program, _)) => jobs::keep_share(&core, job, program, finished.share.clone()).await,
        Ok((Err(cause), ..)) if cause.is_transient() => return tracing::info!(%job, %cause, "interrupted"),
        Ok((Err(cause), ..)) => jobs::close(&core, job, JobState::Failed, Some(&cause.to_string())).await,
        Err(cause) if cause.0.kind == Kind::Unavailable => return,
        Err(cause) => jobs::close(&core, job, JobState::Failed, Some(&format!("at the trust agent, {cause}"))).await,
    };
    if let Err(cause) = stored {
        tracing::warn!(%job, %cause, "could not store the outcome; the cloud will run the job again");
    }
}
