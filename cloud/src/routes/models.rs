//! Published and kept models, and queries of them.

use actix_web::{
    HttpRequest, HttpResponse, delete, get, put,
    web::{Data, Json, Path, Payload},
};
use protocol::{
    Fingerprint, JobId, Kind, ModelId, Signed,
    model::{Consent, Grant, ModelSummary, ModelView, Offer},
    query::{Answers, Query},
};
use service::{Result, ServiceContext, kept, no_content, read_body};

use crate::{jobs, models, owners::Caller, queries, state::Cloud};

service::routes!(
    list_models,
    offer_model,
    view_model,
    withdraw_model,
    consent,
    send_weights,
    grant,
    query_published,
    kept_grant,
    query_kept,
    destroy_kept,
);

/// The models that the caller publishes, contributed to or may use.
#[utoipa::path(responses((status = 200, description = "Oldest first", body = Vec<ModelSummary>)))]
#[get("/v1/models")]
async fn list_models(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Vec<ModelSummary>>> {
    models::list(&mut context.database.read(), caller.0.id()).await.map(Json)
}

/// Offers a model, as yet without its weights. The body is the offer, signed by the caller.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The model is on offer")),
)]
#[put("/v1/models/{model}")]
async fn offer_model(
    context: Data<ServiceContext>,
    caller: Caller,
    model: Path<ModelId>,
    offer: Json<Signed<Offer>>,
) -> Result<HttpResponse> {
    models::offer(&context, *model, &caller.0, &offer).await?;
    no_content()
}

/// A model's offer, consents and grants.
#[utoipa::path(responses((status = 200, description = "The model", body = ModelView)))]
#[get("/v1/models/{model}")]
async fn view_model(context: Data<ServiceContext>, caller: Caller, model: Path<ModelId>) -> Result<Json<ModelView>> {
    models::view(&mut context.database.read(), *model, caller.0.id()).await.map(Json)
}

/// For its publisher or a contributor: deletes a model.
#[utoipa::path(responses((status = 204, description = "The model is deleted")))]
#[delete("/v1/models/{model}")]
async fn withdraw_model(context: Data<ServiceContext>, caller: Caller, model: Path<ModelId>) -> Result<HttpResponse> {
    models::withdraw(&context, *model, caller.0.id()).await?;
    no_content()
}

/// For a contributor to the model's job: approves the offer. The body is the caller's signed consent.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The consent is noted")),
)]
#[put("/v1/models/{model}/consent")]
async fn consent(
    context: Data<ServiceContext>,
    caller: Caller,
    model: Path<ModelId>,
    signed: Json<Signed<Consent>>,
) -> Result<HttpResponse> {
    models::consent(&context, *model, &caller.0, &signed).await?;
    no_content()
}

/// For the publisher: sends the weights that it offered.
#[utoipa::path(
    request_body(content = Vec<u8>, content_type = "application/octet-stream"),
    responses((status = 204, description = "The model answers queries")),
)]
#[put("/v1/models/{model}/weights")]
async fn send_weights(
    context: Data<ServiceContext>,
    caller: Caller,
    model: Path<ModelId>,
    body: Payload,
) -> Result<HttpResponse> {
    let offer = models::own(&mut context.database.read(), *model, caller.0.id()).await?.offer;
    let salted = read_body(body, offer.claimed().bytes()).await?;
    models::store(&context, offer, salted).await?;
    no_content()
}

/// For the publisher: sets how many rows an active owner may ask about in all. 0 ends the grant.
#[utoipa::path(request_body = u32, responses((status = 204, description = "The grant is set")))]
#[put("/v1/models/{model}/grants/{owner}")]
async fn grant(
    cloud: Data<Cloud>,
    caller: Caller,
    path: Path<(ModelId, Fingerprint)>,
    quota: Json<u32>,
) -> Result<HttpResponse> {
    models::grant(&cloud, path.0, caller.0.id(), path.1, *quota).await?;
    no_content()
}

/// Opens the WebSocket over which the caller asks a published model about so many rows.
#[utoipa::path(responses((status = 101, description = "The rows are charged, and the query begins")))]
#[get("/v1/models/{model}/queries/{rows}")]
async fn query_published(
    cloud: Data<Cloud>,
    caller: Caller,
    path: Path<(ModelId, usize)>,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse> {
    queries::answer_published(&cloud, path.0, path.1, caller.0.id(), &request, body).await
}

/// What the caller may still ask of a job's kept model.
#[utoipa::path(responses((status = 200, description = "The caller's quota", body = Grant)))]
#[get("/v1/jobs/{job}/model")]
async fn kept_grant(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<Json<Grant>> {
    kept::grant(&mut context.database.read(), *job, caller.0.id()).await.map(Json)
}

/// Asks a job's kept model. The body is the caller's signed query.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "Both servers' shares, sealed to the caller", body = Answers)),
)]
#[put("/v1/jobs/{job}/model/query")]
async fn query_kept(
    cloud: Data<Cloud>,
    caller: Caller,
    job: Path<JobId>,
    query: Json<Signed<Query>>,
) -> Result<Json<Answers>> {
    Kind::BadSignature.unless(query.claimed().job == *job, "the query is for another job")?;
    queries::answer_kept(&cloud, caller.0, query.0).await.map(Json)
}

/// For a contributor: destroys the cloud's share of a kept model.
#[utoipa::path(responses((status = 204, description = "The share is destroyed")))]
#[delete("/v1/jobs/{job}/model")]
async fn destroy_kept(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    let contributes = jobs::require_recipient(&mut session, *job, caller.0.id()).await?;
    Kind::Forbidden.unless(contributes, "only a contributor can destroy a kept model")?;
    kept::destroy(&mut session, *job).await?;
    session.commit().await?;
    context.database.scrub().await?;
    no_content()
}
