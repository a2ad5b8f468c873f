//! Answering queries. A client of a published model is the other party of the protocol and may do anything, so each
//! query has a bounded share of threads, memory and time.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::Duration,
};

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use futures_util::StreamExt;
use protocol::{
    Fingerprint, Kind, ModelId, Owner, Problem, Signed,
    query::{Answers, Query},
};
use serde::de::DeserializeOwned;
use service::{
    Result,
    kept::VerifiedQuery,
    link::{self, Frame, FrameSink, Link},
    run_blocking,
};
use tokio::time::timeout;
use twoparty::Channel;

use crate::{dial, models, state::Cloud};

/// A query that is not done by then is cut off.
const DEADLINE: Duration = Duration::from_secs(600);
/// A client that is this far ahead of the protocol is cut off. The largest honest step is under half of it.
const UNREAD_BYTES: usize = 48 << 20;
/// The overhead that is counted for each queued message.
const MESSAGE_BYTES: usize = 64;
/// The arithmetic waits while the socket has yet to take this many messages.
const UNSENT_MESSAGES: usize = 4;

/// A link that knows how much has arrived and is not yet read, and waits for a client that does not read.
struct MeteredLink {
    link: Link,
    unread: Arc<AtomicUsize>,
    /// Holds a token for each message that has not left.
    unsent: SyncSender<()>,
}

/// A sink that tells a [`MeteredLink`] link when each message has left.
struct MeteredSink<T> {
    sink: T,
    unsent: Receiver<()>,
}

impl<T: FrameSink> FrameSink for MeteredSink<T> {
    async fn send(&mut self, frame: Frame) -> bool {
        let is_message = matches!(frame, Frame::Data(_));
        let is_open = self.sink.send(frame).await;
        if is_message {
            self.unsent.try_recv().ok();
        }
        is_open
    }
}

impl Channel for MeteredLink {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.unsent.send(()).map_err(|_| io::ErrorKind::ConnectionAborted)?;
        self.link.send(message)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.link
            .receive()
            .inspect(|message| _ = self.unread.fetch_sub(message.len() + MESSAGE_BYTES, Ordering::Relaxed))
    }
}

/// Upgrades the request to a WebSocket and answers over it. The rows are charged first: a client that breaks off
/// may already have its answers.
pub async fn answer_published(
    cloud: &Cloud,
    id: ModelId,
    rows: usize,
    client: Fingerprint,
    request: &HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    let view = models::view(&mut cloud.context.database.read(), id, client).await?;
    let most = view.offer.claimed().interface.shape.batch();
    Kind::OverLimit.unless((1..=most).contains(&rows), format!("a query of this model has 1 to {most} rows"))?;
    models::require_quota(&view.summary, client, rows)?;
    let (response, sink, frames) = service::socket::accept(request, body)?;
    let permit = cloud.query_limiter.acquire(client).await?;
    let model = models::load(&cloud.context, view.offer).await?;
    models::charge(&cloud.context, id, client, rows).await?;

    let ((link, forwarder), unread, context) = (link::pair(), Arc::new(AtomicUsize::new(0)), cloud.context.clone());
    let (unsent, leaving) = sync_channel(UNSENT_MESSAGES);
    let (mut channel, sink) =
        (MeteredLink { link, unread: unread.clone(), unsent }, MeteredSink { sink, unsent: leaving });
    let frames = frames.map(move |frame| match frame {
        Frame::Data(message) if unread.fetch_add(message.len() + MESSAGE_BYTES, Ordering::Relaxed) > UNREAD_BYTES => {
            Frame::Close
        }
        frame => frame,
    });
    actix_web::rt::task::spawn_blocking(move || {
        let _permit = permit;
        match twoparty::published::answer_query(&model, rows, &mut channel) {
            Ok(_) => tracing::debug!(model = %id, %client, rows, "query answered"),
            Err(cause) => tracing::info!(model = %id, %client, %cause, "a query broke off"),
        }
    });
    actix_web::rt::spawn(async move {
        tokio::select! {
            _ = timeout(DEADLINE, forwarder.run(sink, frames)) => {}
            () = context.stopped() => {}
        }
    });
    Ok(response)
}

/// Receives the result that the trust agent sends before the arithmetic, and again after it.
fn receive_result<T: DeserializeOwned>(link: &mut Link) -> Result<T> {
    let received = link
        .receive()
        .ok()
        .and_then(|message| serde_json::from_slice::<std::result::Result<T, Problem>>(&message).ok());
    Ok(received.ok_or_else(|| Kind::Unavailable.because("its link to the trust agent broke. Try again"))??)
}

/// Answers a query of a kept model together with the trust agent, which verifies and counts it for itself.
pub async fn answer_kept(cloud: &Cloud, sender: Owner, signed: Signed<Query>) -> Result<Answers> {
    let permit = cloud.query_limiter.acquire(sender.id()).await?;
    let query = VerifiedQuery::new(&cloud.context, &signed, sender).await?;
    let connecting = dial::connect(&cloud.trust_agent, "/v1/queries/link");
    let (sink, frames) = connecting.await.map_err(|cause| Kind::Unavailable.because(cause))?;
    let ((mut link, forwarder), context) = (link::pair(), cloud.context.clone());
    let answering = async move {
        link.send(signed.to_string().into()).ok();
        let mut link = run_blocking(move || receive_result::<()>(&mut link).map(|()| link)).await??;
        let mut session = context.database.write().await?;
        query.charge(&mut session).await?;
        session.commit().await?;
        run_blocking(move || {
            let _permit = permit;
            let cloud = query.answer(&context, twoparty::kept::answer_as_cloud, &mut link)?;
            Ok(Answers { cloud, trust_agent: receive_result(&mut link)? })
        })
        .await?
    };
    tokio::join!(answering, forwarder.run(sink, frames)).0
}
