//! Studies.

use actix_web::{
    HttpResponse, get, put,
    web::{Data, Json, Path},
};
use protocol::{
    JobSummary, Signed, StudyId, StudySummary,
    service::Introduction,
    study::{Departure, Membership, StudyView},
    upload::Outline,
};
use service::{DbSession, Result, ServiceContext, no_content};

use crate::{departures, jobs, owners::Caller, state::Cloud, studies, uploads};

service::routes!(introduce, list_studies, admit, depart, view_study, own_uploads, list_jobs);

async fn as_member(context: &ServiceContext, study: StudyId, caller: &Caller) -> Result<DbSession> {
    let mut session = context.database.read();
    studies::require_member(&mut session, study, caller.0.id()).await.map(|()| session)
}

/// Who this service is, and which trust agent it works with.
#[utoipa::path(security(()), responses((status = 200, description = "A signed introduction", body = String, content_type = "application/json")))]
#[get("/v1/service")]
async fn introduce(cloud: Data<Cloud>) -> Json<Signed<Introduction>> {
    Json(cloud.context.introduction(Some(cloud.trust_agent.key())))
}

/// The studies that the caller is a member of.
#[utoipa::path(responses((status = 200, description = "Oldest first", body = Vec<StudySummary>)))]
#[get("/v1/studies")]
async fn list_studies(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Vec<StudySummary>>> {
    studies::of_member(&mut context.database.read(), caller.0.id()).await.map(Json)
}

/// For its creator: creates a study, or adds members to it.
#[utoipa::path(responses((status = 204, description = "Those invited are members")))]
#[put("/v1/studies/{study}")]
async fn admit(
    cloud: Data<Cloud>,
    caller: Caller,
    study: Path<StudyId>,
    membership: Json<Membership>,
) -> Result<HttpResponse> {
    studies::admit(&cloud, *study, caller.0, membership.0).await?;
    no_content()
}

/// Ends a membership, and withdraws the member's uploads. The body is the departure, signed by the caller.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The owner is no longer a member")),
)]
#[put("/v1/departures")]
async fn depart(
    context: Data<ServiceContext>,
    caller: Caller,
    departure: Json<Signed<Departure>>,
) -> Result<HttpResponse> {
    departures::depart(&context, &caller.0, &departure).await?;
    no_content()
}

/// A study's charter, members and uploads.
#[utoipa::path(responses((status = 200, description = "The signed statements", body = StudyView)))]
#[get("/v1/studies/{study}")]
async fn view_study(context: Data<ServiceContext>, caller: Caller, study: Path<StudyId>) -> Result<Json<StudyView>> {
    studies::view(&mut as_member(&context, *study, &caller).await?, *study).await.map(Json)
}

/// The caller's uploads in a study, finished or not.
#[utoipa::path(responses((status = 200, description = "The uploads", body = Vec<Outline>)))]
#[get("/v1/studies/{study}/own-uploads")]
async fn own_uploads(
    context: Data<ServiceContext>,
    caller: Caller,
    study: Path<StudyId>,
) -> Result<Json<Vec<Outline>>> {
    uploads::own(&mut as_member(&context, *study, &caller).await?, *study, caller.0.id()).await.map(Json)
}

/// A study's jobs.
#[utoipa::path(responses((status = 200, description = "Oldest first", body = Vec<JobSummary>)))]
#[get("/v1/studies/{study}/jobs")]
async fn list_jobs(
    context: Data<ServiceContext>,
    caller: Caller,
    study: Path<StudyId>,
) -> Result<Json<Vec<JobSummary>>> {
    jobs::of_study(&mut as_member(&context, *study, &caller).await?, *study).await.map(Json)
}
