//! Large requests.

use actix_web::{HttpResponse, put, web};
use protocol::{Digest, limits};
use service::{Result, ServiceContext, pieces};

use crate::caller::Participant;

service::routes!(receive_piece);

/// Takes a piece of a large request, which names its pieces in the header `blindprop-pieces`.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 204, description = "The piece waits for its request")),
)]
#[put("/v1/pieces/{request}/{position}")]
async fn receive_piece(
    context: web::Data<ServiceContext>,
    caller: Participant,
    place: web::Path<(Digest, usize)>,
    body: web::Payload,
) -> Result<HttpResponse> {
    let (sender, most) = match caller {
        Participant::Owner(owner) => (owner.id(), limits::OWNER_PIECES_AT_TRUST_AGENT),
        // The cloud is not in the register, so its pieces count under the name of this service.
        Participant::Cloud => (context.fingerprint(), limits::PIECES),
    };
    pieces::store(&context, sender, most, *place, body).await
}
