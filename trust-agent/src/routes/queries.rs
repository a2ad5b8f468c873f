//! Queries, and the shares of kept models.

use actix_web::{
    HttpRequest, HttpResponse, delete, get,
    web::{Data, Path, Payload},
};
use protocol::JobId;
use service::{Result, ServiceContext, link, no_content};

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
    let ((response, sink, frames), (link, forwarder)) = (service::socket::accept(&request, body)?, link::pair());
    actix_web::rt::spawn(queries::answer(context.clone().into_inner(), link));
    actix_web::rt::spawn(async move {
        tokio::select! {
            () = forwarder.run(sink, frames) => {}
            () = context.stopped() => {}
        }
    });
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
