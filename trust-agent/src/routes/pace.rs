//! Measuring the servers' pace.

use actix_web::{
    HttpRequest, HttpResponse, get,
    web::{Data, Payload},
};
use service::{Result, ServiceContext, run_blocking};

use crate::caller::Cloud;

service::routes!(pace_link);

/// For the cloud: opens the WebSocket over which the servers time some arithmetic on zeros.
#[utoipa::path(responses((status = 101, description = "The measurement begins")))]
#[get("/v1/pace/link")]
async fn pace_link(
    context: Data<ServiceContext>,
    _caller: Cloud,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    let (response, mut link) = service::socket::accept_link(context.into_inner(), &request, body)?;
    actix_web::rt::spawn(run_blocking(move || twoparty::pace::take_part(&mut link)));
    Ok(response)
}
