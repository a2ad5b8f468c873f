//! Which of the two services is meant.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One of the two services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Stores ciphertexts and computes on them.
    Cloud,
    /// Holds the register and the BGN keys.
    TrustAgent,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cloud => "cloud",
            Self::TrustAgent => "trust agent",
        })
    }
}
