//! The register and the audit log.

use actix_web::{
    HttpRequest, HttpResponse, get, post, put,
    web::{Data, Json, Path},
};
use protocol::{
    Fingerprint, Profile, Signed, Standing,
    audit::Log,
    owner::{KeyChain, RegisterEntries},
    service::Introduction,
};
use service::{Result, ServiceContext, no_content};

use crate::{
    audit,
    caller::{ActiveOwner, Participant, RegisteredOwner},
    notes, register,
    state::TrustAgentState,
};

service::routes!(introduce, apply, rotate, standing, register_entries, audit_log);

/// Who this service is, and which cloud it trusts.
#[utoipa::path(security(()), responses((status = 200, description = "A signed introduction", body = String, content_type = "application/json")))]
#[get("/v1/service")]
async fn introduce(context: Data<ServiceContext>) -> Result<Json<Signed<Introduction>>> {
    Ok(Json(context.introduction(register::trusted_cloud(&mut context.database.read()).await?)))
}

/// Registers an owner, who is then pending. The body is its profile, signed by its key.
#[utoipa::path(
    security(()),
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "The owner's standing", body = Standing)),
)]
#[put("/v1/owners/{owner}")]
async fn apply(
    state: Data<TrustAgentState>,
    request: HttpRequest,
    owner: Path<Fingerprint>,
    signed: Json<Signed<Profile>>,
) -> Result<Json<Standing>> {
    state.throttle.admit(&request)?;
    // An owner who is no longer pending may register again with its current key. That changes nothing.
    if let Some(known) = register::find(&mut state.context.database.read(), *owner).await?
        && known.standing != Standing::Pending
    {
        return Ok(known.signs(&signed).map(|_| Json(known.standing))?);
    }
    register::apply(&state.context, *signed.signer(), signed.by(*owner)?, Some(&signed)).await.map(Json)
}

/// Rotates an owner's keys. The body is its whole key chain, signed by the newest key.
#[utoipa::path(
    security(()),
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The newest key is the current one")),
)]
#[put("/v1/owners/{owner}/keys")]
async fn rotate(
    state: Data<TrustAgentState>,
    request: HttpRequest,
    owner: Path<Fingerprint>,
    signed: Json<Signed<KeyChain>>,
) -> Result<HttpResponse> {
    state.throttle.admit(&request)?;
    notes::require_caught_up(&state.context).await?;
    register::rotate(&state.context, *owner, &signed).await?;
    no_content()
}

/// The caller's standing.
#[utoipa::path(responses((status = 200, description = "The standing", body = Standing)))]
#[get("/v1/standing")]
async fn standing(caller: RegisteredOwner) -> Json<Standing> {
    Json(caller.0.standing)
}

/// The names, standings and keys of owners whose fingerprints the caller knows.
#[utoipa::path(
    operation_id = "extract",
    request_body = Vec<Fingerprint>,
    responses((status = 200, description = "A signed extract", body = String, content_type = "application/json")),
)]
#[post("/v1/register/extracts")]
async fn register_entries(
    context: Data<ServiceContext>,
    _caller: Participant,
    owners: Json<Vec<Fingerprint>>,
) -> Result<Json<Signed<RegisterEntries>>> {
    let owners = register::directory(&mut context.database.read(), &owners).await?.owners().cloned().collect();
    Ok(Json(Signed::new(&context.identity, RegisterEntries { issued_at: protocol::now(), owners })))
}

/// The caller's copy of the audit log.
#[utoipa::path(responses((status = 200, description = "The log", body = Log)))]
#[get("/v1/audit")]
async fn audit_log(context: Data<ServiceContext>, caller: ActiveOwner) -> Result<Json<Log>> {
    audit::log(&context, caller.0.id()).await.map(Json)
}
