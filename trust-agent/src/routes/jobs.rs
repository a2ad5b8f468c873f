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
use service::{Core, Result, done, read_body};

use crate::{
    Agent,
    caller::{ActiveOwner, Cloud, Participant},
    jobs, training, upload_keys,
};

service::routes!(issue_key, destroy_key, admit, link, close, share);

/// Makes the BGN key of an upload, or gives the same one again.
#[utoipa::path(responses((status = 200, description = "The signed public key", body = String, content_type = "application/json")))]
#[put("/v1/uploads/{upload}/key")]
async fn issue_key(
    core: Data<Core>,
    caller: ActiveOwner,
    upload: Path<UploadId>,
    request: Json<KeyRequest>,
) -> Result<Json<Signed<UploadKey>>> {
    Ok(Json(Signed::new(&core.identity, upload_keys::issue(&core, *upload, request.study, caller.0.id()).await?)))
}

/// Destroys the key of an upload, and cancels the jobs that are using it.
#[utoipa::path(responses((status = 204, description = "The key is destroyed")))]
#[delete("/v1/uploads/{upload}/key")]
async fn destroy_key(agent: Data<Agent>, caller: Participant, upload: Path<UploadId>) -> Result<HttpResponse> {
    let owner = match caller {
        Participant::Owner(owner) => Some(owner.id()),
        Participant::Cloud => None,
    };
    upload_keys::destroy(&agent, *upload, owner).await?;
    done()
}

/// For the cloud: has a job verified and admitted.
#[utoipa::path(request_body = AdmissionRequest, responses((status = 200, description = "How the job stands", body = Admission)))]
#[put("/v1/jobs/{job}")]
async fn admit(core: Data<Core>, _caller: Cloud, job: Path<JobId>, body: Payload) -> Result<Json<Admission>> {
    jobs::admit(&core, *job, read_body(body, limits::LARGE_MESSAGE_BYTES).await?).await.map(Json)
}

/// For the cloud: opens the WebSocket over which an admitted job is trained.
#[utoipa::path(responses((status = 101, description = "Training begins or resumes")))]
#[get("/v1/jobs/{job}/link")]
async fn link(
    agent: Data<Agent>,
    _caller: Cloud,
    job: Path<JobId>,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    training::accept(agent.core.clone(), &agent.links, *job, &request, body).await
}

/// For the cloud: ends a job, which destroys its key.
#[utoipa::path(responses((status = 204, description = "The job has ended")))]
#[put("/v1/jobs/{job}/closing")]
async fn close(agent: Data<Agent>, _caller: Cloud, job: Path<JobId>, closing: Json<Closing>) -> Result<HttpResponse> {
    jobs::close(&agent.core, *job, closing.state, None).await?;
    agent.links.cut(*job);
    done()
}

/// The trust agent's share of a finished job, sealed to the caller.
#[utoipa::path(responses((status = 200, description = "The signed share", body = String, content_type = "application/json")))]
#[get("/v1/jobs/{job}/share")]
async fn share(core: Data<Core>, caller: ActiveOwner, job: Path<JobId>) -> Result<Json<Signed<Release>>> {
    Ok(Json(Signed::new(&core.identity, jobs::release(&core, *job, &caller.0).await?)))
}
