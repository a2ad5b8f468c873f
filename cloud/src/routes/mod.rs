//! The HTTP API.

mod agents;
mod jobs;
mod models;
mod pieces;
mod studies;
mod uploads;
mod webhooks;

pub const APIS: &[service::Api] =
    &[studies::API, uploads::API, jobs::API, agents::API, models::API, pieces::API, webhooks::API];
