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
            _ => Kind::Unavailable.because(for_callers(&cause)),
        })
    }
}

pub(crate) const BUSY: &str = "writes to its database are held up, so nothing was changed. Try again later";

/// The cause of a database's failure, without the hosts and statements that only the operator's log should have.
fn for_callers(cause: &sqlx::Error) -> &'static str {
    const FULL: &str = "its disk is full. Its operator must make room";
    const READ_ONLY: &str = "its database takes no writes. Its operator must see to that";
    const AWAY: &str = "it cannot reach its database. Try again later";
    let code = match cause {
        sqlx::Error::Database(cause) => cause.code().unwrap_or_default(),
        sqlx::Error::Io(cause) => match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => return FULL,
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => return READ_ONLY,
            _ => return AWAY,
        },
        sqlx::Error::PoolTimedOut => return AWAY,
        _ => "".into(),
    };
    // Postgres's codes have five characters. SQLite's are shorter numbers, with the kind in the low byte.
    match (&*code, code.parse::<u32>().ok().filter(|_| code.len() < 5).map(|code| code & 0xff)) {
        ("53100", _) | (_, Some(13)) => FULL,
        ("25006", _) | (_, Some(8)) => READ_ONLY,
        ("55P03", _) | (_, Some(5)) => BUSY,
        (code, None) if code.starts_with("08") || code.starts_with("57P") => AWAY,
        _ => "its database is failing. Try again later",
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
