//! The HTTP API.

mod jobs;
mod owners;
mod queries;

pub const APIS: &[service::Api] = &[owners::API, jobs::API, queries::API];
