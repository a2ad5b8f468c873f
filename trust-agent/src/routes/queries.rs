//! Queries, and the shares of kept models.

use actix_web::{
    HttpRequest, HttpResponse, delete, get,
    web::{Data, Path, Payload},
};
use protocol::JobId;
use service::{Result, ServiceContext, no_content};

use crate::{
    caller::{Cloud, WithdrawingOwner},
    queries,
    state::TrustAgentState,
    withdrawal,
};

service::routes!(query_link, destroy_kept);

/// For the cloud: opens the WebSocket over which one query is passed on and answered.
#[utoipa::path(responses((status = 101, description = "The first message is the signed query")))]
#[get("/v1/queries/link")]
async fn query_link(
    context: Data<ServiceContext>,
    _caller: Cloud,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    let (response, link) = service::socket::accept_link(context.clone().into_inner(), &request, body)?;
    actix_web::rt::spawn(queries::answer(context.into_inner(), link));
    Ok(response)
}

/// For a contributor: destroys the trust agent's share of a kept model.
#[utoipa::path(responses((status = 204, description = "The share is destroyed")))]
#[delete("/v1/jobs/{job}/model")]
async fn destroy_kept(
    state: Data<TrustAgentState>,
    caller: WithdrawingOwner,
    job: Path<JobId>,
) -> Result<HttpResponse> {
    withdrawal::destroy_model(&state, *job, caller.0.id()).await?;
    no_content()
}
