//! The HTTP API.

mod budgets;
mod jobs;
mod models;
mod owners;
mod queries;

pub const APIS: &[service::Api] = &[owners::API, jobs::API, budgets::API, models::API, queries::API];
