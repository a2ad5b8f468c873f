//! The administrator who has signed in to a console, and the defences of its forms.

use std::pin::Pin;

use actix_web::{FromRequest, HttpRequest, dev::Payload, error::InternalError, web::Data};
use maud::{Markup, html};
use protocol::{Digest, Kind, now};

use crate::{context::ServiceContext, error::Result, response::redirect, sql};

/// An administrator who has signed in. Anyone else is redirected to the sign-in page.
pub struct Operator {
    pub(crate) session: Digest,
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

    /// The hash that the database stores. It cannot serve as a cookie, and a new administrator's token voids it.
    pub(crate) fn record(&self, context: &ServiceContext) -> Digest {
        Digest::of("console session", &[&self.session.0, &context.admin_token.0])
    }
}

impl FromRequest for Operator {
    type Error = actix_web::Error;
    type Future = Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let context = Data::<ServiceContext>::extract(&request).await?;
            if let Some(session) = request.cookie(&cookie_name(&context)).and_then(|cookie| cookie.value().parse().ok())
            {
                let operator = Self { session };
                let open =
                    sql!("SELECT 1 FROM sessions WHERE id = $1 AND expires > $2", operator.record(&context), now());
                if open.exists(&mut context.database.read()).await? {
                    return Ok(operator);
                }
            }
            Err(InternalError::from_response("not signed in", redirect("/console/sign-in")).into())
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
pub(crate) fn cookie_name(context: &ServiceContext) -> String {
    format!("blindprop-{:.8}", context.fingerprint())
}
