//! What surrounds every handler: limits, problem+json, headers, metrics, and the OpenAPI document.

use std::time::Instant;

use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    body::MessageBody,
    dev::{ResourceDef, ServiceRequest, ServiceResponse},
    error::JsonPayloadError,
    http::header::{ALLOW, HeaderValue},
    middleware::{DefaultHeaders, Next},
    web::{self, Data, ServiceConfig},
};
use protocol::{Kind, Problem, limits, service::Role};
use utoipa::PartialSchema;
use utoipa::openapi::{
    ComponentsBuilder, Content, Info, OpenApi, PathItem, Ref, Required, ResponseBuilder,
    path::{Operation, Parameter, ParameterBuilder, ParameterIn},
    security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
};

use crate::{api::Api, console, context::ServiceContext, error::HttpError, operations, page, request::too_large};

pub(crate) fn document(role: Role, apis: &[Api]) -> OpenApi {
    let mut document = OpenApi::default();
    document.info = Info::new(format!("Blindprop {role}"), protocol::service::RELEASE.into());
    document.info.description =
        Some("A signed statement is a string: a compact JSON Web Signature with Ed25519.".into());
    let bearer =
        |text| SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(text)).build());
    let components = ComponentsBuilder::new()
        .schema_from::<Problem>()
        .schema_from::<Kind>()
        .schema_from::<protocol::Fingerprint>()
        .security_scheme("caller", bearer("A short-lived token that the caller signs for this service"))
        .security_scheme("administrator", bearer("The contents of admin-token in the state folder"));
    document.components = Some(components.build());
    document.security = Some(vec![SecurityRequirement::new("caller", [""; 0])]);
    for api in apis.iter().chain([&operations::API]) {
        document.merge((api.document)());
    }
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new().description("A refusal").content("application/problem+json", problem).build();
    for (pattern, item) in &mut document.paths.paths {
        let names = pattern.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Vec<_> = names.map(path_parameter).collect();
        for (_, operation) in operations_of(item) {
            operation.parameters = Some(parameters.iter().cloned().map(Into::into).collect());
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    document
}

/// A path parameter's name determines its type, on every route.
fn path_parameter(name: &str) -> Parameter {
    let schema = match name {
        "owner" | "credential" => protocol::Fingerprint::schema(),
        "study" => protocol::StudyId::schema(),
        "upload" => protocol::UploadId::schema(),
        "job" => protocol::JobId::schema(),
        "model" => protocol::ModelId::schema(),
        "request" => protocol::Digest::schema(),
        "position" => usize::schema(),
        _ => String::schema(),
    };
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Path)
        .required(Required::True)
        .schema(Some(schema))
        .build()
}

fn operations_of(item: &mut PathItem) -> impl Iterator<Item = (&'static str, &mut Operation)> {
    [("GET", &mut item.get), ("PUT", &mut item.put), ("POST", &mut item.post), ("DELETE", &mut item.delete)]
        .into_iter()
        .filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

pub(crate) fn configure(config: &mut ServiceConfig) {
    fn malformed(cause: impl ToString) -> actix_web::Error {
        HttpError(Kind::Malformed.because(cause.to_string())).into()
    }
    let json = web::JsonConfig::default().limit(limits::JSON_BYTES).error_handler(|cause, _| match cause {
        JsonPayloadError::Overflow { limit } | JsonPayloadError::OverflowKnownLength { limit, .. } => {
            HttpError(too_large(limit)).into()
        }
        cause => malformed(cause),
    });
    config
        .app_data(json)
        .app_data(web::PathConfig::default().error_handler(|cause, _| malformed(cause)))
        .app_data(web::FormConfig::default().error_handler(|cause, _| malformed(cause)))
        .configure(operations::API.configure)
        .configure(console::configure)
        .configure(page::configure)
        .default_service(web::to(unrouted));
}

async fn unrouted(request: HttpRequest, document: Data<OpenApi>) -> HttpResponse {
    let mut paths = document.paths.paths.iter();
    let Some((_, item)) = paths.find(|(pattern, _)| ResourceDef::new(pattern.as_str()).is_match(request.path())) else {
        return HttpError(Kind::NotFound.because("there is nothing at this address")).error_response();
    };
    let methods = operations_of(&mut item.clone()).map(|(method, _)| method).collect::<Vec<_>>().join(", ");
    let mut response = HttpError(Kind::WrongMethod.because(format!("this address takes {methods}"))).error_response();
    if let Ok(methods) = HeaderValue::try_from(methods) {
        response.headers_mut().insert(ALLOW, methods);
    }
    response
}

pub(crate) fn headers() -> DefaultHeaders {
    let policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
                  form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
    DefaultHeaders::new()
        .add(("content-security-policy", policy))
        .add(("x-content-type-options", "nosniff"))
        .add(("referrer-policy", "same-origin"))
        .add(("cache-control", "no-store"))
}

pub(crate) async fn observe(
    context: Data<ServiceContext>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let start = Instant::now();
    let response = crate::session::for_caller(next.call(request)).await?;
    let route = response.request().match_pattern().unwrap_or_else(|| "other".into());
    let (method, status, time) = (response.request().method(), response.status().as_u16(), start.elapsed());
    context.metrics.observe(&route, status, time);
    tracing::debug!(%method, route, status, milliseconds = time.as_millis() as u64, "request");
    Ok(response)
}
