//! The HTTP API.

mod jobs;
mod models;
mod owners;
mod queries;

pub const APIS: &[service::Api] = &[owners::API, jobs::API, models::API, queries::API];
