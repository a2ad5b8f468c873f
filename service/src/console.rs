//! Signing in to a console, and out of it.

use actix_web::{
    HttpRequest, HttpResponse,
    cookie::{Cookie, SameSite},
    get,
    http::StatusCode,
    post,
    web::{Data, Form, ServiceConfig},
};
use maud::html;
use protocol::{Digest, now};
use serde::Deserialize;

use crate::{
    context::ServiceContext,
    error::Result,
    operator::{Operator, cookie_name, require_same_origin},
    page, sql,
};

const SESSION_SECONDS: i64 = 8 * 3600;

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(sign_in_page).service(sign_in).service(sign_out);
}

fn to_console(context: &ServiceContext, request: &HttpRequest, session: Option<Digest>) -> HttpResponse {
    let mut cookie =
        Cookie::build(cookie_name(context), session.map(|session| session.to_string()).unwrap_or_default())
            .path("/console")
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(request.app_config().secure() || request.connection_info().scheme() == "https")
            .finish();
    if session.is_none() {
        cookie.make_removal();
    }
    HttpResponse::SeeOther().insert_header(("location", "/console")).cookie(cookie).finish()
}

fn sign_in_form(context: &ServiceContext, status: StatusCode) -> HttpResponse {
    let form = html! {
        form.card.narrow method="post" action="/console/sign-in" {
            @if status != StatusCode::OK { p.alert role="alert" { "That is not the administrator's token." } }
            label for="token" { "Administrator's token" }
            input #token type="password" name="token" required autofocus autocomplete="current-password" aria-describedby="hint";
            p.hint #hint { "It is in the file " code { "admin-token" } " in this service's state folder." }
            button.primary { "Sign in" }
        }
    };
    page::render(context, None, status, "Sign in", form)
}

#[get("/console/sign-in")]
async fn sign_in_page(context: Data<ServiceContext>) -> HttpResponse {
    sign_in_form(&context, StatusCode::OK)
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

#[post("/console/sign-in")]
async fn sign_in(context: Data<ServiceContext>, request: HttpRequest, form: Form<SignIn>) -> Result<HttpResponse> {
    require_same_origin(&request)?;
    if !context.is_admin_token(&form.token) {
        tracing::warn!(peer = ?request.peer_addr(), "failed sign-in to the console");
        return Ok(sign_in_form(&context, StatusCode::FORBIDDEN));
    }
    let operator = Operator { session: Digest(protocol::random()) };
    let mut transaction = context.database.write().await?;
    sql!("DELETE FROM sessions WHERE expires <= $1", now()).run(&mut transaction).await?;
    sql!("INSERT INTO sessions (id, expires) VALUES ($1, $2)", operator.record(&context), now() + SESSION_SECONDS)
        .run(&mut transaction)
        .await?;
    transaction.commit().await?;
    Ok(to_console(&context, &request, Some(operator.session)))
}

#[derive(Deserialize)]
struct SignOut {
    form_token: String,
}

#[post("/console/sign-out")]
async fn sign_out(
    context: Data<ServiceContext>,
    operator: Operator,
    request: HttpRequest,
    form: Form<SignOut>,
) -> Result<HttpResponse> {
    operator.check_form(&request, &form.form_token)?;
    let mut transaction = context.database.write().await?;
    sql!("DELETE FROM sessions WHERE id = $1", operator.record(&context)).run(&mut transaction).await?;
    transaction.commit().await?;
    Ok(to_console(&context, &request, None))
}
