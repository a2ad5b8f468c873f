//! Large requests.

use actix_web::{HttpResponse, put, web};
use protocol::{Digest, limits};
use service::{Result, ServiceContext, pieces};

use crate::owners::Caller;

service::routes!(receive_piece);

/// Takes a piece of an owner's large request, which names its pieces in the header `blindprop-pieces`.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 204, description = "The piece waits for its request")),
)]
#[put("/v1/pieces/{request}/{position}")]
async fn receive_piece(
    context: web::Data<ServiceContext>,
    caller: Caller,
    place: web::Path<(Digest, usize)>,
    body: web::Payload,
) -> Result<HttpResponse> {
    pieces::store(&context, caller.0.id(), limits::PIECES, *place, body).await
}
