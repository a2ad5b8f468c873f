//! Jobs.

use actix_web::{
    HttpResponse, delete, get, put,
    web::{Data, Json, Path},
};
use backprop::Pace;
use protocol::{
    JobId, JobStatus, Signed,
    job::{Approval, JobView, Release, Terms},
};
use service::{Result, ServiceContext, no_content};

use crate::{jobs, owners::Caller, state::Cloud};

service::routes!(pace, propose, view_job, cancel, approve, job_status, share);

/// How fast the two servers and their link are, for a job's estimate. Measuring that may take some seconds.
#[utoipa::path(responses((status = 200, description = "The pace, or null if it is not known", body = Option<Object>)))]
#[get("/v1/jobs/{job}/pace")]
async fn pace(cloud: Data<Cloud>, caller: Caller, job: Path<JobId>) -> Result<Json<Option<Pace>>> {
    jobs::require_party(&mut cloud.context.database.read(), *job, caller.0.id()).await?;
    Ok(Json(crate::pace::current(cloud.into_inner()).await))
}

/// Proposes a job. The body is its terms, signed by the caller.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The job waits for approvals")),
)]
#[put("/v1/jobs/{job}")]
async fn propose(
    cloud: Data<Cloud>,
    caller: Caller,
    job: Path<JobId>,
    terms: Json<Signed<Terms>>,
) -> Result<HttpResponse> {
    jobs::propose(&cloud, *job, &caller.0, terms.0).await?;
    no_content()
}

/// A job's terms and approvals, and its overlaps once all have approved.
#[utoipa::path(responses((status = 200, description = "The job", body = JobView)))]
#[get("/v1/jobs/{job}")]
async fn view_job(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<Json<JobView>> {
    let mut session = context.database.read();
    let is_recipient = jobs::require_party(&mut session, *job, caller.0.id()).await?;
    let view = jobs::view(&mut session, *job).await?;
    // The contributors waived the noise towards the recipients alone.
    Ok(Json(if is_recipient {
        view
    } else {
        JobView { overlaps: None, status: jobs::without_sizes(view.status), ..view }
    }))
}

/// For its proposer or a contributor: cancels a job.
#[utoipa::path(responses((status = 204, description = "The job has ended")))]
#[delete("/v1/jobs/{job}")]
async fn cancel(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<HttpResponse> {
    jobs::cancel(&context, *job, &caller.0).await?;
    no_content()
}

/// Approves a job. The body is the caller's signed approval.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "Where the job stands now", body = JobStatus)),
)]
#[put("/v1/jobs/{job}/approval")]
async fn approve(
    cloud: Data<Cloud>,
    caller: Caller,
    job: Path<JobId>,
    approval: Json<Signed<Approval>>,
) -> Result<Json<JobStatus>> {
    jobs::approve(&cloud, *job, &caller.0, &approval).await.map(Json)
}

/// Where a job stands, and what it waits for.
#[utoipa::path(responses((status = 200, description = "The status", body = JobStatus)))]
#[get("/v1/jobs/{job}/status")]
async fn job_status(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<Json<JobStatus>> {
    let mut session = context.database.read();
    let is_recipient = jobs::require_party(&mut session, *job, caller.0.id()).await?;
    let status = jobs::status(&mut session, *job).await?;
    Ok(Json(if is_recipient { status } else { jobs::without_sizes(status) }))
}

/// The cloud's share of a finished job, sealed to the caller.
#[utoipa::path(responses((status = 200, description = "The signed share", body = String, content_type = "application/json")))]
#[get("/v1/jobs/{job}/share")]
async fn share(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<Json<Signed<Release>>> {
    Ok(Json(Signed::new(&context.identity, jobs::release(&context, *job, &caller.0).await?)))
}
