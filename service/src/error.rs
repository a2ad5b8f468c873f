//! Failures as problem+json responses.

use std::io;

use actix_web::{HttpResponse, ResponseError, http::StatusCode};
use protocol::{Kind, Problem};

/// A problem that a handler answers with.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct HttpError(#[from] pub Problem);

/// The result of anything a handler does.
pub type Result<T> = std::result::Result<T, HttpError>;

impl From<sqlx::Error> for HttpError {
    fn from(cause: sqlx::Error) -> Self {
        tracing::error!(%cause, "database failure");
        Self(match cause {
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::RowNotFound => {
                Kind::Damaged.because("a row of the database is damaged or missing. Its operator must restore it")
            }
            _ => Kind::Unavailable.because("its database is failing. Try again later"),
        })
    }
}

/// As a job's store reports it: damage ends the job, and anything else only interrupts it.
impl From<HttpError> for io::Error {
    fn from(error: HttpError) -> Self {
        Self::new(if error.0.kind == Kind::Damaged { io::ErrorKind::InvalidData } else { io::ErrorKind::Other }, error)
    }
}

impl ResponseError for HttpError {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self.0.kind {
            Kind::Unauthenticated => response.insert_header(("www-authenticate", "Bearer")),
            Kind::TooFast => response.insert_header(("retry-after", "60")),
            _ => &mut response,
        };
        response.content_type("application/problem+json").json(&self.0)
    }
}
