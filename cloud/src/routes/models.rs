//! Published and kept models, and queries of them.

use actix_web::{
    HttpResponse, delete, get, put,
    web::{Data, Json, Path, Payload},
};
use protocol::{
    Fingerprint, JobId, Kind, ModelId, Signed,
    model::{Consent, Grant, ModelSummary, ModelView, Offering},
    query::{Answers, Query},
};
use service::{
    Result, ServiceContext,
    facts::{self, Fact},
    kept,
    models::{grants, offers, removal, views},
    no_content, read_body,
};

use crate::{
    jobs, models,
    owners::{self, Caller},
    queries,
    state::Cloud,
};

service::routes!(
    list_models,
    offer_model,
    view_model,
    withdraw_model,
    consent,
    send_weights,
    grant,
    query,
    kept_grant,
    destroy_kept,
);

/// The models that the caller publishes, contributed to or may use.
#[utoipa::path(responses((status = 200, description = "Oldest first", body = Vec<ModelSummary>)))]
#[get("/v1/models")]
async fn list_models(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Vec<ModelSummary>>> {
    views::list(&mut context.database.read(), caller.0.id()).await.map(Json)
}

/// Offers a version of a model, as yet without a published one's weights. The caller signs the offer.
#[utoipa::path(request_body = Offering, responses((status = 204, description = "The model is on offer")))]
#[put("/v1/models/{model}")]
async fn offer_model(
    context: Data<ServiceContext>,
    caller: Caller,
    model: Path<ModelId>,
    offering: Json<Offering>,
) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    let contributors = models::contributors(&mut session, offering.offer.claimed().job).await?;
    offers::take(&mut session, *model, &caller.0, &offering, &contributors).await?;
    session.commit().await?;
    no_content()
}

/// A model's offer, consents and grants.
#[utoipa::path(responses((status = 200, description = "The model", body = ModelView)))]
#[get("/v1/models/{model}")]
async fn view_model(cloud: Data<Cloud>, caller: Caller, model: Path<ModelId>) -> Result<Json<ModelView>> {
    let view = views::view(&mut cloud.context.database.read(), *model, caller.0.id()).await?;
    // An owner looks at a model before it tells the trust agent of any change to it.
    models::hand_over(&cloud, *model).await?;
    Ok(Json(view))
}

/// For its publisher or a contributor: deletes a model.
#[utoipa::path(responses((status = 204, description = "The model is deleted")))]
#[delete("/v1/models/{model}")]
async fn withdraw_model(context: Data<ServiceContext>, caller: Caller, model: Path<ModelId>) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    removal::withdraw(&mut session, *model, caller.0.id()).await?;
    session.commit().await?;
    context.database.scrub().await?;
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
    let mut session = context.database.write().await?;
    offers::consent(&mut session, *model, &caller.0, &signed).await?;
    session.commit().await?;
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
    let offer = views::own(&mut context.database.read(), *model, caller.0.id()).await?.signed;
    let salted = read_body(body, offer.claimed().bytes()).await?;
    models::store(&context, offer, salted).await?;
    no_content()
}

/// For the publisher: sets how many rows an active owner may ask about in all, under the model's name. 0 ends the grant.
#[utoipa::path(request_body = u32, responses((status = 204, description = "The grant is set")))]
#[put("/v1/models/{model}/grants/{owner}")]
async fn grant(
    cloud: Data<Cloud>,
    caller: Caller,
    path: Path<(ModelId, Fingerprint)>,
    quota: Json<u32>,
) -> Result<HttpResponse> {
    let (model, owner) = *path;
    if *quota > 0 {
        owners::look_up(&cloud, vec![owner]).await?.get(owner)?.require_active()?;
    }
    let mut session = cloud.context.database.write().await?;
    let version = views::own(&mut session, model, caller.0.id()).await?;
    grants::set(&cloud.context, &mut session, &version, owner, *quota).await?;
    session.commit().await?;
    no_content()
}

/// Asks a published or kept model. The body is the caller's signed query. A repeat is not counted again.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "Both servers' shares, sealed to the caller", body = Answers)),
)]
#[put("/v1/queries")]
async fn query(cloud: Data<Cloud>, caller: Caller, signed: Json<Signed<Query>>) -> Result<Json<Answers>> {
    queries::answer(&cloud, caller.0, signed.0).await.map(Json)
}

/// What the caller may still ask of a job's kept model.
#[utoipa::path(responses((status = 200, description = "The caller's quota", body = Grant)))]
#[get("/v1/jobs/{job}/model")]
async fn kept_grant(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<Json<Grant>> {
    kept::grant(&mut context.database.read(), *job, caller.0.id()).await.map(Json)
}

/// For a contributor: destroys the cloud's share of a kept model.
#[utoipa::path(responses((status = 204, description = "The share is destroyed")))]
#[delete("/v1/jobs/{job}/model")]
async fn destroy_kept(context: Data<ServiceContext>, caller: Caller, job: Path<JobId>) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    let contributes = jobs::require_recipient(&mut session, *job, caller.0.id()).await?;
    Kind::Forbidden.unless(contributes, "only a contributor can destroy a kept model")?;
    if jobs::destroy_kept(&mut session, *job).await? {
        facts::record(&mut session, &Fact::KeptModelDestroyed(*job, caller.0.id())).await?;
    }
    session.commit().await?;
    context.database.scrub().await?;
    no_content()
}
