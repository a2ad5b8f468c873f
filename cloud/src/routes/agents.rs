//! Split agents. `elm::wire` defines the binary messages.

use actix_web::{
    HttpResponse,
    body::MessageBody,
    delete, get, post, put,
    web::{Data, Json, Path, Payload},
};
use elm::wire::{Claim, Letter, MAX_BYTES};
use protocol::{Digest, Fingerprint};
use service::{Result, ServiceContext, body_with_permit, no_content, read_body};

use crate::{
    agents::{self, malformed},
    owners::Caller,
    state::Cloud,
};

service::routes!(multiply, open_book, claim_pads, post_letter, oldest_letter, discard_letter);

const CLAIM_BYTES: usize = 16;

fn binary(bytes: impl MessageBody + 'static) -> HttpResponse {
    HttpResponse::Ok().content_type("application/octet-stream").body(bytes)
}

/// Multiplies rows by a window of the shared matrix.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 200, description = "The answer", body = Vec<u8>, content_type = "application/octet-stream")),
)]
#[post("/v1/elm/queries")]
async fn multiply(cloud: Data<Cloud>, caller: Caller, body: Payload) -> Result<HttpResponse> {
    let permit = cloud.multiplier.limiter.acquire(caller.0.id()).await?;
    let answer = cloud.multiplier.answer(&read_body(body, MAX_BYTES).await?).await?;
    Ok(binary(body_with_permit(permit, answer)))
}

/// Starts the count of a new book, given its number of pads.
#[utoipa::path(request_body = u32, responses((status = 204, description = "The book's pads can be claimed")))]
#[put("/v1/elm/pad-books/{book}")]
async fn open_book(
    context: Data<ServiceContext>,
    caller: Caller,
    book: Path<Digest>,
    pads: Json<u32>,
) -> Result<HttpResponse> {
    agents::open_book(&context, caller.0.id(), *book, pads.0).await?;
    no_content()
}

/// Gives out serial numbers of pads, each once only.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 200, description = "Those granted", body = Vec<u8>, content_type = "application/octet-stream")),
)]
#[post("/v1/elm/pad-books/{book}/claims")]
async fn claim_pads(
    context: Data<ServiceContext>,
    _caller: Caller,
    book: Path<Digest>,
    body: Payload,
) -> Result<HttpResponse> {
    let wanted = Claim::from_bytes(&read_body(body, CLAIM_BYTES).await?).map_err(malformed)?;
    Ok(binary(agents::claim(&context, *book, wanted).await?.to_bytes()))
}

/// Answers a collector's query, and leaves the answer in an owner's mailbox.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 204, description = "The answer is stored")),
)]
#[post("/v1/elm/owners/{owner}/mailboxes/{mailbox}")]
async fn post_letter(
    cloud: Data<Cloud>,
    caller: Caller,
    address: Path<(Fingerprint, Digest)>,
    body: Payload,
) -> Result<HttpResponse> {
    let _permit = cloud.multiplier.limiter.acquire(caller.0.id()).await?;
    let body = read_body(body, MAX_BYTES).await?;
    let letter = Letter::from_bytes(&body).map_err(malformed)?;
    let answer = cloud.multiplier.answer(letter.body).await?;
    agents::store_letter(&cloud.context, caller.0.id(), *address, Letter { body: &answer, ..letter }).await?;
    no_content()
}

/// The oldest letter in one of the caller's mailboxes.
#[utoipa::path(responses(
    (status = 200, description = "The letter", body = Vec<u8>, content_type = "application/octet-stream"),
    (status = 204, description = "The mailbox is empty"),
))]
#[get("/v1/elm/mailboxes/{mailbox}")]
async fn oldest_letter(cloud: Data<Cloud>, caller: Caller, mailbox: Path<Digest>) -> Result<HttpResponse> {
    let permit = cloud.multiplier.limiter.acquire(caller.0.id()).await?;
    let letter = agents::oldest(&cloud.context, caller.0.id(), *mailbox).await?;
    letter.map_or_else(no_content, |letter| Ok(binary(body_with_permit(permit, letter))))
}

/// Removes a letter from one of the caller's mailboxes.
#[utoipa::path(responses((status = 204, description = "The letter is gone")))]
#[delete("/v1/elm/mailboxes/{mailbox}/letters/{letter}")]
async fn discard_letter(
    context: Data<ServiceContext>,
    caller: Caller,
    path: Path<(Digest, Digest)>,
) -> Result<HttpResponse> {
    agents::discard(&context, caller.0.id(), path.0, path.1).await?;
    no_content()
}
