//! Refusals with stable identities, sent as `application/problem+json` (RFC 9457).

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! kinds {
    ($($name:ident = $status:literal, $urn:tt, $title:literal;)*) => {
        /// What went wrong, for programs to act on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        pub enum Kind {
            $(#[doc = $title] #[serde(rename = $urn)] $name,)*
            /// A problem that this release does not know.
            #[serde(other, rename = "about:blank")]
            Other,
        }

        impl Kind {
            fn status_and_title(self) -> (u16, &'static str) {
                match self {
                    $(Self::$name => ($status, $title),)*
                    Self::Other => (500, "Unknown problem"),
                }
            }
        }
    };
}

kinds! {
    Malformed = 400, "urn:blindprop:malformed", "The request is malformed";
    BadSignature = 400, "urn:blindprop:bad-signature", "A signed statement does not hold";
    BadEnvelope = 400, "urn:blindprop:bad-envelope", "An envelope does not open";
    Unauthenticated = 401, "urn:blindprop:unauthenticated", "The caller is not known";
    Clock = 401, "urn:blindprop:clock", "Two clocks differ too much";
    NotActive = 403, "urn:blindprop:not-active", "The owner is not active";
    Forbidden = 403, "urn:blindprop:forbidden", "The caller may not do this";
    NotApproved = 403, "urn:blindprop:not-approved", "The job lacks an approval";
    StaleApproval = 403, "urn:blindprop:stale-approval", "An approval is under a retired key";
    NotFound = 404, "urn:blindprop:not-found", "There is no such thing, or it is not the caller's";
    WrongMethod = 405, "urn:blindprop:wrong-method", "The address does not take this method";
    Conflict = 409, "urn:blindprop:conflict", "The request contradicts an earlier one";
    NotReady = 409, "urn:blindprop:not-ready", "An earlier step is not complete";
    Gone = 410, "urn:blindprop:gone", "It was withdrawn or has ended";
    TooLarge = 413, "urn:blindprop:too-large", "The request is too large";
    Unsuitable = 422, "urn:blindprop:unsuitable", "The job cannot be trained";
    OverLimit = 422, "urn:blindprop:over-limit", "A stated limit is reached";
    TooFast = 429, "urn:blindprop:too-fast", "Too many requests";
    Damaged = 500, "urn:blindprop:damaged", "Stored data is damaged";
    Internal = 500, "urn:blindprop:internal", "The service failed";
    Unavailable = 503, "urn:blindprop:unavailable", "The service cannot answer now";
}

impl Kind {
    /// A problem of this kind. `detail` gives the cause and, where there is one, the remedy.
    pub fn because(self, detail: impl Into<String>) -> Problem {
        let (status, title) = self.status_and_title();
        Problem { kind: self, title: title.into(), status, detail: detail.into() }
    }

    /// Fails with a problem of this kind unless `condition` holds.
    pub fn unless(self, condition: bool, detail: impl Into<String>) -> Result<(), Problem> {
        if condition { Ok(()) } else { Err(self.because(detail)) }
    }
}

/// Why a request or a statement was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{}", printable(detail))]
pub struct Problem {
    /// The stable identity.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The kind in words.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// Cause and remedy.
    pub detail: String,
}

impl Problem {
    /// Reads a refusal's body. It is not generic, so that the library for devices holds one copy of the parser.
    pub fn from_json(body: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(body)
    }
}

/// Blanks hidden characters, with which a server's text could control a terminal.
pub fn printable(text: &str) -> String {
    text.replace(table::user_text::is_hidden, " ")
}
