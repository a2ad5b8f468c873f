//! The routes for those who run a service.

use actix_web::{HttpRequest, HttpResponse, get, web::Data};
use protocol::Kind;

use crate::{context::ServiceContext, error::Result, readiness::Readiness, request::bearer_text};

crate::routes!(health, readiness, metrics, describe);

/// Whether the process is alive.
#[utoipa::path(security(()), responses((status = 200, description = "Alive")))]
#[get("/healthz")]
async fn health() -> HttpResponse {
    HttpResponse::Ok().finish()
}

/// Whether the service can take requests: its database takes writes and has room, and it is not shutting down.
#[utoipa::path(security(()), responses((status = 200, description = "Ready")))]
#[get("/readyz")]
async fn readiness(context: Data<ServiceContext>, trial: Data<Readiness>) -> Result<HttpResponse> {
    Kind::Unavailable.unless(!*context.stopping.borrow(), "it is shutting down")?;
    trial.check(&context.database).await.map(|()| HttpResponse::Ok().finish())
}

/// Metrics for Prometheus.
#[utoipa::path(
    security(("administrator" = [])),
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")),
)]
#[get("/metrics")]
async fn metrics(context: Data<ServiceContext>, request: HttpRequest) -> Result<HttpResponse> {
    let allowed = bearer_text(&request).is_some_and(|token| context.is_admin_token(token));
    Kind::Unauthenticated.unless(allowed, "metrics need the administrator's token as bearer token")?;
    let text = context.metrics.render(&context.database).await?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}

/// This document.
#[utoipa::path(security(()), responses((status = 200, description = "The OpenAPI document", body = Object)))]
#[get("/openapi.json")]
async fn describe(document: Data<utoipa::openapi::OpenApi>) -> HttpResponse {
    HttpResponse::Ok().json(&**document)
}
