//! The caller's webhook.

use actix_web::{
    delete, get, put,
    web::{Data, Json},
};
use protocol::webhook::Webhook;
use service::{Result, ServiceContext};

use crate::{owners::Caller, state::Cloud, webhooks};

service::routes!(set_webhook, view_webhook, remove_webhook);

/// Sets the URL to which the cloud posts when a job waits for the caller's approval or has ended.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 200, description = "A test is on its way", body = Webhook)),
)]
#[put("/v1/webhook")]
async fn set_webhook(cloud: Data<Cloud>, caller: Caller, url: Json<String>) -> Result<Json<Webhook>> {
    webhooks::set(&cloud, caller.0.id(), &url).await?;
    webhooks::view(&cloud.context, caller.0.id()).await.map(Json)
}

/// The caller's webhook, and how its deliveries fare.
#[utoipa::path(responses((status = 200, description = "The webhook", body = Webhook)))]
#[get("/v1/webhook")]
async fn view_webhook(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Webhook>> {
    webhooks::view(&context, caller.0.id()).await.map(Json)
}

/// Removes the caller's webhook.
#[utoipa::path(responses((status = 200, description = "There is none any more", body = Webhook)))]
#[delete("/v1/webhook")]
async fn remove_webhook(context: Data<ServiceContext>, caller: Caller) -> Result<Json<Webhook>> {
    webhooks::remove(&context, caller.0.id()).await.map(|()| Json(Webhook::default()))
}
