//! What owners and the two services say to each other, and the checks that make it trustworthy.
//!
//! Owners and services use the same statements, and each runs the checks on them for itself.
//!
//! Names certify themselves: a [`Fingerprint`] is a hash of its owner's keys, a [`StudyId`] of the study's charter
//! and a [`JobId`] of the job's terms. Whoever knows the name can tell the real thing from a substitute.

pub mod audit;
pub mod budget;
mod certificates;
mod clocks;
mod connector;
mod dialling;
pub mod envelope;
mod error;
pub mod given_model;
mod identity;
mod ids;
pub mod job;
mod keyring;
pub mod limits;
pub mod model;
pub mod owner;
pub mod pieces;
mod problem;
mod proxy;
pub mod pseudonym;
pub mod query;
mod remote;
mod role;
pub mod run;
pub mod secret_file;
pub mod service;
mod signed;
mod socket;
pub mod study;
pub mod upload;
pub mod webhook;

pub use certificates::{system_tls, tls_provider};
pub use connector::http_client;
pub use dialling::Dialling;
pub use error::Error;
pub use identity::{Identity, PublicKeys};
pub use ids::{Blob, Digest, Fingerprint, JobId, ModelId, RunId, StudyId, UploadId, random};
pub use job::{JobState, JobStatus, JobSummary, Overlaps};
pub use keyring::Keyring;
pub use owner::{Owner, Profile, Standing};
pub use problem::{Kind, Problem, printable};
pub use proxy::Proxy;
pub use remote::{Address, Remote, require_key};
pub use signed::{Signed, Statement};
pub use socket::Socket;
pub use study::{StudySecret, StudySummary};
pub use twoparty::words;

/// Seconds since 1970, the unit of every time on the wire.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("wire types have string keys only")
}

/// Milliseconds since 1970.
pub fn now_in_milliseconds() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
