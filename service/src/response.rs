//! Responses without a body.

use actix_web::HttpResponse;

use crate::error::Result;

/// The answer to a request that has nothing to return.
pub fn no_content() -> Result<HttpResponse> {
    Ok(HttpResponse::NoContent().finish())
}

/// Sends the browser to another page.
pub fn redirect(path: &'static str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header(("location", path)).finish()
}
