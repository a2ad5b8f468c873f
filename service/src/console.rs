//! Signing in to a console, and the defences of its forms.

use std::pin::Pin;

use actix_web::{
    FromRequest, HttpRequest, HttpResponse,
    cookie::{Cookie, SameSite},
    dev::Payload,
    error::InternalError,
    get,
    http::StatusCode,
    post,
    web::{Data, Form, ServiceConfig},
};
use maud::{Markup, html};
use protocol::{Digest, Kind, now};
use serde::Deserialize;

use crate::{Core, Result, page, sql};

const SESSION_SECONDS: i64 = 8 * 3600;

pub(crate) fn configure(config: &mut ServiceConfig) {
    config.service(sign_in_page).service(sign_in).service(sign_out);
}

/// An administrator who has signed in. Anyone else is sent to do so.
pub struct Operator {
    session: Digest,
}

impl Operator {
    /// The hidden field that each of the console's forms carries.
    pub fn form_token(&self) -> Markup {
        html! { input type="hidden" name="form_token" value=(self.expected_token()); }
    }

    /// Fails unless a form came from a page of this session.
    pub fn check_form(&self, request: &HttpRequest, form_token: &str) -> Result<()> {
        require_same_origin(request)?;
        let hash = |token: &str| Digest::of("form token comparison", &[token.as_bytes()]);
        let genuine = hash(form_token) == hash(&self.expected_token());
        Ok(Kind::Forbidden.unless(genuine, "the form is not from this session. Reload the page")?)
    }

    fn expected_token(&self) -> String {
        Digest::of("form token", &[&self.session.0]).to_string()
    }

    /// What the database keeps: no use as a cookie, and void once the administrator's token is replaced.
    fn record(&self, core: &Core) -> Digest {
        Digest::of("console session", &[&self.session.0, &core.admin_token.0])
    }
}

impl FromRequest for Operator {
    type Error = actix_web::Error;
    type Future = Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let core = Data::<Core>::extract(&request).await?;
            if let Some(session) = request.cookie(&cookie_name(&core)).and_then(|cookie| cookie.value().parse().ok()) {
                let operator = Self { session };
                let open = sql!("SELECT 1 FROM sessions WHERE id = $1 AND expires > $2", operator.record(&core), now());
                if open.exists(&mut core.database.read()).await? {
                    return Ok(operator);
                }
            }
            Err(InternalError::from_response("not signed in", page::redirect("/console/sign-in")).into())
        })
    }
}

/// Refuses a form that a browser sent from another site.
pub fn require_same_origin(request: &HttpRequest) -> Result<()> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let own = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| host == request.connection_info().host())
        }
        (None, None) => true,
    };
    Ok(Kind::Forbidden.unless(own, "the form was sent from another site")?)
}

/// Cookies are shared between ports, so two services on one host need different names.
fn cookie_name(core: &Core) -> String {
    format!("blindprop-{:.8}", core.fingerprint())
}

fn to_console(core: &Core, request: &HttpRequest, session: Option<Digest>) -> HttpResponse {
    let mut cookie = Cookie::build(cookie_name(core), session.map(|session| session.to_string()).unwrap_or_default())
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

fn sign_in_form(core: &Core, status: StatusCode) -> HttpResponse {
    let form = html! {
        form.card.narrow method="post" action="/console/sign-in" {
            @if status != StatusCode::OK { p.alert role="alert" { "That is not the administrator's token." } }
            label for="token" { "Administrator's token" }
            input #token type="password" name="token" required autofocus autocomplete="current-password" aria-describedby="hint";
            p.hint #hint { "It is in the file " code { "admin-token" } " in this service's state folder." }
            button.primary { "Sign in" }
        }
    };
    page::render(core, None, status, "Sign in", form)
}

#[get("/console/sign-in")]
async fn sign_in_page(core: Data<Core>) -> HttpResponse {
    sign_in_form(&core, StatusCode::OK)
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

#[post("/console/sign-in")]
async fn sign_in(core: Data<Core>, request: HttpRequest, form: Form<SignIn>) -> Result<HttpResponse> {
    require_same_origin(&request)?;
    if !core.is_admin_token(&form.token) {
        tracing::warn!(peer = ?request.peer_addr(), "failed sign-in to the console");
        return Ok(sign_in_form(&core, StatusCode::FORBIDDEN));
    }
    let operator = Operator { session: Digest(protocol::random()) };
    let mut session = core.database.write().await?;
    sql!("DELETE FROM sessions WHERE expires <= $1", now()).run(&mut session).await?;
    sql!("INSERT INTO sessions (id, expires) VALUES ($1, $2)", operator.record(&core), now() + SESSION_SECONDS)
        .run(&mut session)
        .await?;
    session.commit().await?;
    Ok(to_console(&core, &request, Some(operator.session)))
}

#[derive(Deserialize)]
struct SignOut {
    form_token: String,
}

#[post("/console/sign-out")]
async fn sign_out(
    core: Data<Core>,
    operator: Operator,
    request: HttpRequest,
    form: Form<SignOut>,
) -> Result<HttpResponse> {
    operator.check_form(&request, &form.form_token)?;
    let mut session = core.database.write().await?;
    sql!("DELETE FROM sessions WHERE id = $1", operator.record(&core)).run(&mut session).await?;
    session.commit().await?;
    Ok(to_console(&core, &request, None))
}
