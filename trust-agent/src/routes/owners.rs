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
use service::{Core, Result, done};

use crate::{
    Agent, audit,
    caller::{ActiveOwner, Applicant, Participant},
    register,
};

service::routes!(introduce, apply, rotate, standing, extract, audit_log);

/// Who this service is, and which cloud it trusts.
#[utoipa::path(security(()), responses((status = 200, description = "A signed introduction", body = String, content_type = "application/json")))]
#[get("/v1/service")]
async fn introduce(core: Data<Core>) -> Result<Json<Signed<Introduction>>> {
    Ok(Json(core.introduction(register::trusted_cloud(&mut core.database.read()).await?)))
}

/// Registers an owner, who is then pending. The body is its profile, signed by its key.
#[utoipa::path(
    security(()),
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "The owner's standing", body = Standing)),
)]
#[put("/v1/owners/{owner}")]
async fn apply(
    agent: Data<Agent>,
    request: HttpRequest,
    owner: Path<Fingerprint>,
    signed: Json<Signed<Profile>>,
) -> Result<Json<Standing>> {
    agent.throttle.admit(&request)?;
    // Registering again after a rotation is as harmless as before it.
    if let Some(known) = register::find(&mut agent.core.database.read(), *owner).await?
        && known.standing != Standing::Pending
    {
        return Ok(known.signs(&signed).map(|_| Json(known.standing))?);
    }
    register::apply(&agent.core, *signed.signer(), signed.by(*owner)?, Some(&signed)).await.map(Json)
}

/// Rotates an owner's keys. The body is its whole key chain, signed by the newest key.
#[utoipa::path(
    security(()),
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The newest key is the current one")),
)]
#[put("/v1/owners/{owner}/keys")]
async fn rotate(
    agent: Data<Agent>,
    request: HttpRequest,
    owner: Path<Fingerprint>,
    signed: Json<Signed<KeyChain>>,
) -> Result<HttpResponse> {
    agent.throttle.admit(&request)?;
    register::rotate(&agent.core, *owner, &signed).await?;
    done()
}

/// The caller's standing.
#[utoipa::path(responses((status = 200, description = "The standing", body = Standing)))]
#[get("/v1/standing")]
async fn standing(caller: Applicant) -> Json<Standing> {
    Json(caller.0.standing)
}

/// The names, standings and keys of owners whose fingerprints the caller knows.
#[utoipa::path(
    request_body = Vec<Fingerprint>,
    responses((status = 200, description = "A signed extract", body = String, content_type = "application/json")),
)]
#[post("/v1/register/extracts")]
async fn extract(
    core: Data<Core>,
    _caller: Participant,
    owners: Json<Vec<Fingerprint>>,
) -> Result<Json<Signed<RegisterEntries>>> {
    let owners = register::directory(&mut core.database.read(), &owners).await?.owners().cloned().collect();
    Ok(Json(Signed::new(&core.identity, RegisterEntries { issued_at: protocol::now(), owners })))
}

/// The caller's copy of the audit log.
#[utoipa::path(responses((status = 200, description = "The log", body = Log)))]
#[get("/v1/audit")]
async fn audit_log(core: Data<Core>, caller: ActiveOwner) -> Result<Json<Log>> {
    audit::log(&core, caller.0.id()).await.map(Json)
}
