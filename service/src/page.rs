//! The frame around every page. Templates escape all they are given, and pages load nothing from elsewhere.

use std::fmt::Display;

use actix_web::{
    HttpResponse, ResponseError,
    cookie::time::OffsetDateTime,
    http::StatusCode,
    web::{self, ServiceConfig},
};
use maud::{DOCTYPE, Markup, html};

use crate::{context::ServiceContext, error::HttpError, operator::Operator};

pub(crate) fn configure(config: &mut ServiceConfig) {
    for (path, content_type, text) in [
        ("/assets/style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
        ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ] {
        config.route(
            path,
            web::get().to(move || async move { HttpResponse::Ok().content_type(content_type).body(text) }),
        );
    }
}

/// A whole page.
pub fn render(
    context: &ServiceContext,
    operator: Option<&Operator>,
    status: StatusCode,
    title: &str,
    content: Markup,
) -> HttpResponse {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Blindprop " (context.role) }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/assets/style.css";
                script defer src="/assets/live.js" {}
            }
            body {
                header {
                    a.brand href=(if operator.is_some() { "/console" } else { "/" }) { b { "Blindprop" } " " (context.role) }
                    @if let Some(operator) = operator {
                        form method="post" action="/console/sign-out" { (operator.form_token()) button { "Sign out" } }
                    }
                }
                main { h1 { (title) } (content) }
                footer { "This " (context.role) "'s key is " code { (context.fingerprint()) } }
            }
        }
    };
    HttpResponse::build(status).content_type("text/html; charset=utf-8").body(page.into_string())
}

/// A console's page for a request that was refused.
pub fn refused(context: &ServiceContext, operator: &Operator, error: &HttpError) -> HttpResponse {
    let content = html! { p.alert role="alert" { (error) } p { a href="/console" { "Back to the console" } } };
    render(context, Some(operator), error.status_code(), &error.0.title, content)
}

/// A state, coloured by its name.
pub fn badge(state: impl Display) -> Markup {
    html! { span class={ "badge " (state) } { (state) } }
}

/// A time, to the minute.
pub fn time(seconds: i64) -> Markup {
    html! {
        @if let Ok(time) = OffsetDateTime::from_unix_timestamp(seconds) {
            span.when { (time.date()) (format!(" {:02}:{:02} UTC", time.hour(), time.minute())) }
        }
    }
}
