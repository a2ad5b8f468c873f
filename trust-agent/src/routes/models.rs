//! Models under a name. An owner sends each change here first, and then to the cloud.

use actix_web::{
    HttpResponse, delete, get, put,
    web::{Data, Json, Path},
};
use protocol::{
    Fingerprint, ModelId, Signed,
    model::{Consent, ModelView, Offering},
};
use service::{
    Result, ServiceContext,
    models::{grants, offers, removal, views},
    no_content,
};

use crate::{
    caller::{ActiveOwner, Cloud},
    models, register,
};

service::routes!(offer_model, view_model, withdraw_model, consent, grant, inherit_model);

/// Offers a version of a model. The caller signs the offer.
#[utoipa::path(request_body = Offering, responses((status = 204, description = "The model is on offer")))]
#[put("/v1/models/{model}")]
async fn offer_model(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    model: Path<ModelId>,
    offering: Json<Offering>,
) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    let contributors = models::contributors(&mut session, offering.offer.claimed().job).await?;
    offers::take(&mut session, *model, &caller.0, &offering, &contributors).await?;
    session.commit().await?;
    no_content()
}

/// A model's offer, consents and grants, with this service's own counts.
#[utoipa::path(responses((status = 200, description = "The model", body = ModelView)))]
#[get("/v1/models/{model}")]
async fn view_model(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    model: Path<ModelId>,
) -> Result<Json<ModelView>> {
    views::view(&mut context.database.read(), *model, caller.0.id()).await.map(Json)
}

/// For its publisher or a contributor: withdraws a model.
#[utoipa::path(responses((status = 204, description = "The model answers no more")))]
#[delete("/v1/models/{model}")]
async fn withdraw_model(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    model: Path<ModelId>,
) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    removal::withdraw(&mut session, *model, caller.0.id()).await?;
    session.commit().await?;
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
    caller: ActiveOwner,
    model: Path<ModelId>,
    signed: Json<Signed<Consent>>,
) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    offers::consent(&mut session, *model, &caller.0, &signed).await?;
    session.commit().await?;
    no_content()
}

/// For the publisher: sets how many rows an active owner may ask about in all, under the model's name. 0 ends the grant.
#[utoipa::path(request_body = u32, responses((status = 204, description = "The grant is set")))]
#[put("/v1/models/{model}/grants/{owner}")]
async fn grant(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    path: Path<(ModelId, Fingerprint)>,
    quota: Json<u32>,
) -> Result<HttpResponse> {
    let ((model, owner), mut session) = (*path, context.database.write().await?);
    let version = views::own(&mut session, model, caller.0.id()).await?;
    if *quota > 0 {
        register::require(&mut session, owner).await?.require_active()?;
    }
    grants::set(&context, &mut session, &version, owner, *quota).await?;
    session.commit().await?;
    no_content()
}

/// For the cloud: hands over a model that release 0.2.0 published, with its grants and counts.
#[utoipa::path(request_body = ModelView, responses((status = 204, description = "The model is known here")))]
#[put("/v1/models/{model}/inherited")]
async fn inherit_model(
    context: Data<ServiceContext>,
    _caller: Cloud,
    model: Path<ModelId>,
    view: Json<ModelView>,
) -> Result<HttpResponse> {
    let mut session = context.database.write().await?;
    models::inherit(&mut session, *model, view.0).await?;
    session.commit().await?;
    no_content()
}
