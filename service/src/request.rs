//! Reading requests.

use actix_web::{HttpRequest, web};
use protocol::{Fingerprint, Kind, Signed, service::Token};

use crate::error::Result;

pub(crate) fn bearer_text(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get("authorization")?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The request's token, checked for everything but that its signer is its subject's current key.
pub fn bearer(request: &HttpRequest, audience: Fingerprint) -> Result<Signed<Token>> {
    let token: Signed<Token> = (bearer_text(request).and_then(|text| text.parse().ok()))
        .ok_or_else(|| Kind::Unauthenticated.because("the request needs a bearer token signed by a registered key"))?;
    token.check(audience)?;
    Ok(token)
}

pub(crate) fn too_large(limit: usize) -> protocol::Problem {
    Kind::TooLarge.because(format!("this request may have at most {limit} bytes"))
}

/// Reads a body of at most `limit` bytes.
pub async fn read_body(payload: web::Payload, limit: usize) -> Result<web::Bytes> {
    let body = payload.to_bytes_limited(limit).await.map_err(|_| too_large(limit))?;
    Ok(body.map_err(|cause| Kind::Malformed.because(cause.to_string()))?)
}

/// Lets handlers take a type that is worked out from the request and some shared state, or refused.
#[macro_export]
macro_rules! extractor {
    ($name:ty, |$state:ident: $shared:ty, $request:ident| $body:expr) => {
        impl actix_web::FromRequest for $name {
            type Error = actix_web::Error;
            type Future = std::pin::Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

            fn from_request(request: &actix_web::HttpRequest, _: &mut actix_web::dev::Payload) -> Self::Future {
                let $request = request.clone();
                Box::pin(async move {
                    let $state = actix_web::web::Data::<$shared>::extract(&$request).await?;
                    let extracted: $crate::Result<Self> = async { Ok($body) }.await;
                    Ok(extracted?)
                })
            }
        }
    };
}
