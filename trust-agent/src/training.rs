//! The trust agent's end of a job's link.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use protocol::{JobId, JobState, Kind, audit::Event};
use service::{
    Result, ServiceContext,
    link::{self, Link},
    run_blocking,
};

use crate::{
    jobs::{self, Loaded},
    state::TrustAgentState,
};

/// Upgrades the request to a WebSocket and trains over it.
pub async fn accept(state: &TrustAgentState, job: JobId, request: &HttpRequest, body: Payload) -> Result<HttpResponse> {
    let context = state.context.clone();
    // Opened first, so that a withdrawal cannot slip in between reading the keys and using them.
    let cut = state.links.open(job);
    let loaded = match jobs::load(&context, job, state.noise).await {
        Err(error) if !matches!(error.0.kind, Kind::NotFound | Kind::Unavailable) => {
            jobs::close(&context, job, JobState::Failed, Some(&format!("at the trust agent, {error}"))).await?;
            return Err(error);
        }
        loaded => loaded?,
    };
    let (response, sink, frames) = service::socket::accept(request, body)?;
    let mut session = context.database.write().await?;
    jobs::log(&mut session, job, Event::LinkOpened { job }).await?;
    session.commit().await?;
    let (link, forwarder) = link::pair();
    actix_web::rt::spawn(train(context.clone(), job, loaded, link));
    actix_web::rt::spawn(async move {
        tokio::select! {
            () = forwarder.run(sink, frames) => {}
            _ = cut => {}
            () = context.stopped() => {}
        }
    });
    Ok(response)
}

/// The link closes only once the outcome is stored, which is what the cloud waits for.
async fn train(context: Arc<ServiceContext>, job: JobId, loaded: Loaded, mut link: Link) {
    let Loaded { program, keys, run } = loaded;
    tracing::info!(%job, "training");
    let trained =
        run_blocking(move || (twoparty::train_as_trust_agent(&program, &mut link, &keys, run), program, link)).await;
    let stored = match &trained {
        Ok((Ok(finished), program, _)) => jobs::store_share(&context, job, program, finished).await,
        Ok((Err(cause), ..)) if cause.is_transient() => return tracing::info!(%job, %cause, "interrupted"),
        Ok((Err(cause), ..)) => jobs::close(&context, job, JobState::Failed, Some(&cause.to_string())).await,
        Err(cause) if cause.0.kind == Kind::Unavailable => return,
        Err(cause) => jobs::close(&context, job, JobState::Failed, Some(&format!("at the trust agent, {cause}"))).await,
    };
    if let Err(cause) = stored {
        tracing::warn!(%job, %cause, "could not store the outcome; the cloud will run the job again");
    }
}
