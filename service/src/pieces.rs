//! Storing the [pieces](protocol::pieces) of a large request, and putting them back in front of its body.
//!
//! They wait in the database, since a load balancer may send each to another process.

use std::{cell::Cell, rc::Rc, sync::Arc};

use actix_web::{
    HttpMessage, HttpResponse, ResponseError,
    body::{BoxBody, MessageBody},
    dev::{Payload, ServiceRequest, ServiceResponse},
    error::PayloadError,
    middleware::Next,
    web::{self, Bytes, Data},
};
use futures_util::{StreamExt, stream};
use protocol::{
    Digest, Fingerprint, Kind, envelope, limits, now,
    pieces::{HEADER, Pieces},
};

use crate::{
    context::ServiceContext,
    error::{HttpError, Result},
    request::read_body,
    response::no_content,
    sql,
};

/// Stores one piece that `sender` has sent ahead, unless it has the `most` that it may.
pub async fn store(
    context: &ServiceContext,
    sender: Fingerprint,
    most: usize,
    (request, position): (Digest, usize),
    body: web::Payload,
) -> Result<HttpResponse> {
    let envelope = read_body(body, limits::PIECE_BYTES + envelope::OVERHEAD).await?.to_vec();
    Kind::Malformed.unless(!envelope.is_empty(), "a piece needs a body")?;
    let mut session = context.database.write().await?;
    let held: usize = sql!("SELECT COUNT(*) FROM pieces WHERE sender = $1", sender).one(&mut session).await?;
    let busy = format!("it holds {most} pieces of your unfinished requests. Try again in half an hour");
    Kind::Unavailable.unless(held < most, busy)?;
    let insert = "INSERT INTO pieces (request, place, sender, received_at, envelope) VALUES ($1, $2, $3, $4, $5)
                  ON CONFLICT (request, place) DO UPDATE SET envelope = $5 WHERE pieces.sender = $3";
    sql!(insert, request, position, sender, now(), envelope).run(&mut session).await?;
    session.commit().await?;
    no_content()
}

/// Discards the pieces of each request whose first one is too old, until the service stops.
pub(crate) async fn expire(context: Arc<ServiceContext>) {
    let round = || async {
        let old = sql!("SELECT DISTINCT request FROM pieces WHERE received_at < $1", now() - limits::PIECE_SECONDS);
        for request in old.all(&mut context.database.read()).await? {
            discard(&context, request).await?;
        }
        Ok(())
    };
    context.every_second(round).await;
}

/// Gives a handler the whole body. Pieces are loaded only as it reads, so its own checks and limits come first.
pub(crate) async fn assemble(
    context: Data<ServiceContext>,
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let Some(header) = request.headers().get(HEADER) else {
        return Ok(next.call(request).await?.map_into_boxed_body());
    };
    let pieces: Rc<Pieces> = match header.to_str().unwrap_or_default().parse() {
        Ok(pieces) => Rc::new(pieces),
        Err(problem) => return Ok(request.into_response(HttpError(problem).error_response())),
    };
    // A body's stream cannot carry a problem, and the handler would call the request malformed.
    let failure = Rc::new(Cell::new(None));
    let shared = (context.clone(), pieces.clone(), failure.clone());
    let ahead = stream::iter(0..pieces.count).then(move |position| {
        let (context, pieces, failure) = shared.clone();
        async move {
            let piece = load(&context, &pieces, position).await;
            piece.map_err(|cause| failure.set(Some(cause))).map_err(|()| PayloadError::Incomplete(None))
        }
    });
    let whole = ahead.chain(request.take_payload()).boxed_local();
    request.set_payload(Payload::Stream { payload: whole });
    let response = next.call(request).await?;
    // If this fails they expire.
    discard(&context, pieces.request()).await.ok();
    Ok(match failure.take() {
        Some(failure) => response.into_response(failure.error_response()),
        None => response.map_into_boxed_body(),
    })
}

async fn load(context: &ServiceContext, pieces: &Pieces, position: usize) -> Result<Bytes> {
    let stored = sql!("SELECT envelope FROM pieces WHERE request = $1 AND place = $2", pieces.request(), position);
    let envelope: Option<Vec<u8>> = stored.optional(&mut context.database.read()).await?;
    let lost = || Kind::Unavailable.because("it lacks a piece of this request. Send it again");
    Ok(Bytes::copy_from_slice(&pieces.open(position, &envelope.ok_or_else(lost)?)?))
}

async fn discard(context: &ServiceContext, request: Digest) -> Result<()> {
    // Anyone can send the header, so the write lock is taken only for pieces that exist.
    if sql!("SELECT 1 FROM pieces WHERE request = $1", request).exists(&mut context.database.read()).await? {
        let mut session = context.database.write().await?;
        sql!("DELETE FROM pieces WHERE request = $1", request).run(&mut session).await?;
        session.commit().await?;
    }
    Ok(())
}
