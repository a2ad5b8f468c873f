//! Studies, their pseudonyms, and withdrawing from them.

use actix_web::{
    HttpResponse, get, put,
    web::{Data, Json, Path, Payload},
};
use protocol::{
    Digest, JobId, Signed, StudyId, UploadId,
    pseudonym::{BATCH_IDS, POINT_BYTES, PseudonymKey},
    study::{Departure, Membership, StudyRecord},
};
use service::{Result, ServiceContext, no_content, read_body};

use crate::{
    caller::{ActiveOwner, WithdrawingOwner},
    pseudonyms::{self, IdList},
    state::TrustAgentState,
    studies, withdrawal,
};

service::routes!(issue_pseudonym_key, learn_study, study_record, count_ids, answer_ids, depart, withdraw);

/// Makes the key of a new study's pseudonyms, or gives the same one again.
#[utoipa::path(responses((status = 200, description = "The signed public key", body = String, content_type = "application/json")))]
#[put("/v1/pseudonym-keys/{nonce}")]
async fn issue_pseudonym_key(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    nonce: Path<Digest>,
) -> Result<Json<Signed<PseudonymKey>>> {
    Ok(Json(Signed::new(&context.identity, pseudonyms::issue_key(&context, caller.0.id(), *nonce).await?)))
}

/// For a member: shows a study's charter and invitations.
#[utoipa::path(responses((status = 204, description = "Those invited are known as members")))]
#[put("/v1/studies/{study}")]
async fn learn_study(
    state: Data<TrustAgentState>,
    caller: ActiveOwner,
    study: Path<StudyId>,
    membership: Json<Membership>,
) -> Result<HttpResponse> {
    studies::learn(&state.context, *study, &caller.0, membership.0).await?;
    withdrawal::recall_departures(&state, *study).await?;
    no_content()
}

/// Who has departed from a study, and how many pseudonyms each member has asked for.
#[utoipa::path(responses((status = 200, description = "The signed record", body = String, content_type = "application/json")))]
#[get("/v1/studies/{study}")]
async fn study_record(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    study: Path<StudyId>,
) -> Result<Json<Signed<StudyRecord>>> {
    let record = studies::record(&mut context.database.read(), *study, caller.0.id()).await?;
    Ok(Json(Signed::new(&context.identity, record)))
}

/// Says how many IDs a list of the caller's has. All members see that number.
#[utoipa::path(request_body = usize, responses((status = 204, description = "The IDs are counted and logged")))]
#[put("/v1/studies/{study}/id-lists/{list}")]
async fn count_ids(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    path: Path<(StudyId, Digest)>,
    ids: Json<usize>,
) -> Result<HttpResponse> {
    IdList { study: path.0, owner: caller.0.id(), name: path.1 }.count(&context, *ids).await?;
    no_content()
}

/// Applies the study's key to one batch of a counted list's blinded IDs.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 200, description = "A proof, and a point for each ID", body = Vec<u8>, content_type = "application/octet-stream")),
)]
#[put("/v1/studies/{study}/id-lists/{list}/batches/{position}")]
async fn answer_ids(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    path: Path<(StudyId, Digest, usize)>,
    body: Payload,
) -> Result<Vec<u8>> {
    let request = read_body(body, BATCH_IDS * POINT_BYTES).await?;
    IdList { study: path.0, owner: caller.0.id(), name: path.1 }.answer(&context, path.2, request).await
}

/// Ends a membership, and withdraws the member's uploads. The body is the departure, signed by the caller.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "The jobs whose kept models have ended", body = Vec<JobId>)),
)]
#[put("/v1/departures")]
async fn depart(
    state: Data<TrustAgentState>,
    caller: WithdrawingOwner,
    departure: Json<Signed<Departure>>,
) -> Result<Json<Vec<JobId>>> {
    withdrawal::depart(&state, &caller.0, &departure).await.map(Json)
}

/// For its owner: destroys an upload's key, cancels its running jobs, and ends the kept models trained on it.
#[utoipa::path(responses((status = 200, description = "The jobs whose kept models have ended", body = Vec<JobId>)))]
#[put("/v1/uploads/{upload}/withdrawal")]
async fn withdraw(
    state: Data<TrustAgentState>,
    caller: WithdrawingOwner,
    upload: Path<UploadId>,
) -> Result<Json<Vec<JobId>>> {
    withdrawal::withdraw(&state, *upload, caller.0.id()).await.map(Json)
}
