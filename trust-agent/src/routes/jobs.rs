//! Upload keys and jobs.

use actix_web::{
    HttpRequest, HttpResponse, delete, get, put,
    web::{Data, Json, Path, Payload},
};
use protocol::{
    JobId, Signed, UploadId,
    job::{Admission, AdmissionRequest, Closing, Release},
    limits,
    upload::{KeyRequest, UploadKey},
};
use service::{Result, ServiceContext, no_content, read_body};

use crate::{
    admission,
    caller::{ActiveOwner, Cloud, Participant},
    jobs,
    state::TrustAgentState,
    training, upload_keys, withdrawal,
};

service::routes!(issue_key, destroy_key, admit, link, close, share);

/// Makes the BGN key of an upload, or gives the same one again.
#[utoipa::path(responses((status = 200, description = "The signed public key", body = String, content_type = "application/json")))]
#[put("/v1/uploads/{upload}/key")]
async fn issue_key(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    upload: Path<UploadId>,
    request: Json<KeyRequest>,
) -> Result<Json<Signed<UploadKey>>> {
    Ok(Json(Signed::new(&context.identity, upload_keys::issue(&context, *upload, request.study, caller.0.id()).await?)))
}

/// Destroys the key of an upload, and cancels the jobs that are using it.
#[utoipa::path(responses((status = 204, description = "The key is destroyed")))]
#[delete("/v1/uploads/{upload}/key")]
async fn destroy_key(
    state: Data<TrustAgentState>,
    caller: Participant,
    upload: Path<UploadId>,
) -> Result<HttpResponse> {
    let owner = match caller {
        Participant::Owner(owner) => Some(owner.id()),
        Participant::Cloud => None,
    };
    withdrawal::destroy_keys(&state, *upload, owner).await?;
    no_content()
}

/// For the cloud: has a job verified and admitted.
#[utoipa::path(request_body = AdmissionRequest, responses((status = 200, description = "How the job stands", body = Admission)))]
#[put("/v1/jobs/{job}")]
async fn admit(
    state: Data<TrustAgentState>,
    _caller: Cloud,
    job: Path<JobId>,
    body: Payload,
) -> Result<Json<Admission>> {
    admission::admit(&state, *job, read_body(body, limits::LARGE_MESSAGE_BYTES).await?).await.map(Json)
}

/// For the cloud: opens the WebSocket over which an admitted job is trained.
#[utoipa::path(responses((status = 101, description = "Training begins or resumes")))]
#[get("/v1/jobs/{job}/link")]
async fn link(
    state: Data<TrustAgentState>,
    _caller: Cloud,
    job: Path<JobId>,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    training::accept(&state, *job, &request, body).await
}

/// For the cloud: ends a job, which destroys its key.
#[utoipa::path(responses((status = 204, description = "The job has ended")))]
#[put("/v1/jobs/{job}/closing")]
async fn close(
    state: Data<TrustAgentState>,
    _caller: Cloud,
    job: Path<JobId>,
    closing: Json<Closing>,
) -> Result<HttpResponse> {
    jobs::close(&state.context, *job, closing.state, None).await?;
    state.links.cut(*job);
    no_content()
}

/// The trust agent's share of a finished job, sealed to the caller.
#[utoipa::path(responses((status = 200, description = "The signed share", body = String, content_type = "application/json")))]
#[get("/v1/jobs/{job}/share")]
async fn share(context: Data<ServiceContext>, caller: ActiveOwner, job: Path<JobId>) -> Result<Json<Signed<Release>>> {
    Ok(Json(Signed::new(&context.identity, jobs::release(&context, *job, &caller.0).await?)))
}
