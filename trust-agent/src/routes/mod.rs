//! The HTTP API.

mod budgets;
mod jobs;
mod models;
mod notes;
mod owners;
mod pace;
mod pieces;
mod queries;
mod studies;

pub const APIS: &[service::Api] = &[
    owners::API,
    studies::API,
    jobs::API,
    budgets::API,
    models::API,
    queries::API,
    pieces::API,
    notes::API,
    pace::API,
];
