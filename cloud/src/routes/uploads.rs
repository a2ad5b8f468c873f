//! Uploads.

use actix_web::{
    HttpResponse, delete, put,
    web::{Data, Json, Path, Payload},
};
use protocol::{
    UploadId,
    upload::{Completion, Draft, Ticket},
};
use service::{Result, ServiceContext, no_content, read_body};

use crate::{
    owners::Caller,
    state::Cloud,
    uploads::{self, StoredUpload},
};

service::routes!(begin, receive, finish, withdraw);

/// Begins or resumes an upload.
#[utoipa::path(responses((status = 200, description = "The AES key, and the chunks that have arrived", body = Ticket)))]
#[put("/v1/uploads/{upload}")]
async fn begin(cloud: Data<Cloud>, caller: Caller, upload: Path<UploadId>, draft: Json<Draft>) -> Result<Json<Ticket>> {
    uploads::begin(&cloud, *upload, &caller.0, draft.0).await.map(Json)
}

/// Takes one chunk in its envelope.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 204, description = "The chunk is valid and stored")),
)]
#[put("/v1/uploads/{upload}/chunks/{position}")]
async fn receive(
    cloud: Data<Cloud>,
    caller: Caller,
    path: Path<(UploadId, usize)>,
    body: Payload,
) -> Result<HttpResponse> {
    let (upload, position) = *path;
    let stored = StoredUpload::load(&cloud.context, &mut cloud.context.database.read(), upload, caller.0.id()).await?;
    let envelope = read_body(body, stored.outline.max_envelope_bytes()).await?;
    uploads::receive(&cloud, stored, position, envelope).await?;
    no_content()
}

/// Finishes an upload, which shows it to the members.
#[utoipa::path(responses((status = 204, description = "Jobs can use the upload")))]
#[put("/v1/uploads/{upload}/manifest")]
async fn finish(
    context: Data<ServiceContext>,
    caller: Caller,
    upload: Path<UploadId>,
    completion: Json<Completion>,
) -> Result<HttpResponse> {
    uploads::finish(&context, *upload, &caller.0, completion.0).await?;
    no_content()
}

/// Destroys an upload and all that was prepared from it, kept models too, and cancels the open jobs that use it.
#[utoipa::path(responses((status = 204, description = "The upload is destroyed")))]
#[delete("/v1/uploads/{upload}")]
async fn withdraw(context: Data<ServiceContext>, caller: Caller, upload: Path<UploadId>) -> Result<HttpResponse> {
    uploads::withdraw(&context, *upload, caller.0.id()).await?;
    no_content()
}
