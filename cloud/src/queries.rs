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
    Result, compute,
    kept::Verified,
    link::{self, Frame, Link, Outlet},
};
use tokio::time::timeout;
use twoparty::Channel;

use crate::{Cloud, dial, models};

/// A query that is not done by then is cut off.
const DEADLINE: Duration = Duration::from_secs(600);
/// A client that is this far ahead of the protocol is cut off. The largest honest step is under half of it.
const UNREAD_BYTES: usize = 48 << 20;
/// What a queued message counts for beside its bytes.
const MESSAGE_BYTES: usize = 64;
/// The arithmetic waits while the socket has yet to take this many messages.
const UNSENT_MESSAGES: usize = 4;

/// A link that knows how much has arrived and is not yet read, and waits for a client that does not read.
struct Metered {
    link: Link,
    unread: Arc<AtomicUsize>,
    /// Holds a token for each message that has not left.
    unsent: SyncSender<()>,
}

/// An outlet that makes room in a [`Metered`] link as messages leave.
struct Draining<T> {
    outlet: T,
    unsent: Receiver<()>,
}

impl<T: Outlet> Outlet for Draining<T> {
    async fn send(&mut self, frame: Frame) -> bool {
        let is_message = matches!(frame, Frame::Data(_));
        let stands = self.outlet.send(frame).await;
        if is_message {
            self.unsent.try_recv().ok();
        }
        stands
    }
}

impl Channel for Metered {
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
/// may already have what it came for.
pub async fn published(
    cloud: &Cloud,
    id: ModelId,
    rows: usize,
    client: Fingerprint,
    request: &HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    let view = models::view(&mut cloud.core.database.read(), id, client).await?;
    let most = view.offer.claimed().interface.shape.batch();
    Kind::OverLimit.unless((1..=most).contains(&rows), format!("a query of this model has 1 to {most} rows"))?;
    models::require_quota(&view.summary, client, rows)?;
    let (response, outlet, frames) = service::socket::accept(request, body)?;
    let turn = cloud.turns.take(client).await?;
    let model = models::load(&cloud.core, view.offer).await?;
    models::charge(&cloud.core, id, client, rows).await?;

    let ((link, pump), unread, core) = (link::pair(), Arc::new(AtomicUsize::new(0)), cloud.core.clone());
    let (unsent, leaving) = sync_channel(UNSENT_MESSAGES);
    let (mut channel, outlet) =
        (Metered { link, unread: unread.clone(), unsent }, Draining { outlet, unsent: leaving });
    let frames = frames.map(move |frame| match frame {
        Frame::Data(message) if unread.fetch_add(message.len() + MESSAGE_BYTES, Ordering::Relaxed) > UNREAD_BYTES => {
            Frame::Close
        }
        frame => frame,
    });
    actix_web::rt::task::spawn_blocking(move || {
        let _turn = turn;
        match twoparty::published::answer_query(&model, rows, &mut channel) {
            Ok(_) => tracing::debug!(model = %id, %client, rows, "query answered"),
            Err(cause) => tracing::info!(model = %id, %client, %cause, "a query broke off"),
        }
    });
    actix_web::rt::spawn(async move {
        tokio::select! {
            _ = timeout(DEADLINE, pump.run(outlet, frames)) => {}
            () = core.stopped() => {}
        }
    });
    Ok(response)
}

/// What the trust agent says before and after the arithmetic.
fn hear<T: DeserializeOwned>(link: &mut Link) -> Result<T> {
    let said = link
        .receive()
        .ok()
        .and_then(|message| serde_json::from_slice::<std::result::Result<T, Problem>>(&message).ok());
    Ok(said.ok_or_else(|| Kind::Unavailable.because("its link to the trust agent broke. Try again"))??)
}

/// Answers a query of a kept model together with the trust agent, which verifies and counts it for itself.
pub async fn kept(cloud: &Cloud, sender: Owner, signed: Signed<Query>) -> Result<Answers> {
    let turn = cloud.turns.take(sender.id()).await?;
    let query = Verified::new(&cloud.core, &signed, sender).await?;
    let connecting = dial::connect(&cloud.trust_agent, "/v1/queries/link");
    let (outlet, frames) = connecting.await.map_err(|cause| Kind::Unavailable.because(cause))?;
    let ((mut link, pump), core) = (link::pair(), cloud.core.clone());
    let answering = async move {
        link.send(signed.to_string().into()).ok();
        let mut link = compute(move || hear::<()>(&mut link).map(|()| link)).await??;
        let mut session = core.database.write().await?;
        query.charge(&mut session).await?;
        session.commit().await?;
        compute(move || {
            let _turn = turn;
            let cloud = query.answer(&core, twoparty::kept::answer_as_cloud, &mut link)?;
            Ok(Answers { cloud, trust_agent: hear(&mut link)? })
        })
        .await?
    };
    tokio::join!(answering, pump.run(outlet, frames)).0
}
