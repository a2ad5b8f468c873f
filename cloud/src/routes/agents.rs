//! Split agents. `elm::Call` and `elm::wire` define the binary messages.

use actix_web::{
    HttpRequest, HttpResponse, delete, get, post, put,
    web::{Data, Json, Path, Payload},
};
use elm::{
    enrolment::{Enrolled, Enrolment},
    wire::MAX_CALL_BYTES,
};
use protocol::{Fingerprint, Signed};
use service::{Result, ServiceContext, body_with_permit, no_content, read_body};

use crate::{
    agents::{self, asker::Asker, credentials, socket},
    owners::Caller,
    state::Cloud,
};

service::routes!(call, open_socket, enrol, list_credentials, revoke);

/// Carries out one call of an owner, a device or a collector: a query, a claim of pads, or something to do with letters.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 200, description = "The reply", body = Vec<u8>, content_type = "application/octet-stream")),
)]
#[post("/v1/elm/calls")]
async fn call(cloud: Data<Cloud>, asker: Asker, body: Payload) -> Result<HttpResponse> {
    let turn = asker.turn(&cloud).await?;
    let reply = agents::perform(&cloud, &asker, &read_body(body, MAX_CALL_BYTES).await?).await?;
    Ok(HttpResponse::Ok().content_type("application/octet-stream").body(body_with_permit(turn, reply)))
}

/// Opens a WebSocket for the same calls, a binary message each. A refusal comes as a text message.
#[utoipa::path(responses((status = 101, description = "The WebSocket is open")))]
#[get("/v1/elm/calls")]
async fn open_socket(cloud: Data<Cloud>, asker: Asker, request: HttpRequest, body: Payload) -> Result<HttpResponse> {
    socket::accept(cloud, asker, &request, body)
}

/// Enrols a credential for one of the caller's devices or collectors, given its terms signed with its own key.
#[utoipa::path(request_body = String, responses((status = 204, description = "The credential works")))]
#[put("/v1/elm/credentials/{credential}")]
async fn enrol(
    context: Data<ServiceContext>,
    caller: Caller,
    credential: Path<Fingerprint>,
    terms: Json<Signed<Enrolment>>,
) -> Result<HttpResponse> {
    credentials::enrol(&context, caller.0.id(), *credential, &terms).await?;
    no_content()
}

/// The credentials that the caller has issued.
#[utoipa::path(responses((status = 200, description = "Each one's terms, and whether it is revoked", body = Vec<Object>)))]
#[get("/v1/elm/credentials")]
async fn list_credentials(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Vec<Enrolled>>> {
    credentials::list(&context, caller.0.id()).await.map(Json)
}

/// Revokes one of the caller's credentials.
#[utoipa::path(responses((status = 204, description = "The credential works no more")))]
#[delete("/v1/elm/credentials/{credential}")]
async fn revoke(context: Data<ServiceContext>, caller: Caller, credential: Path<Fingerprint>) -> Result<HttpResponse> {
    credentials::revoke(&context, caller.0.id(), *credential).await?;
    no_content()
}
