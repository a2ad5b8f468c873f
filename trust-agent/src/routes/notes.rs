//! Comparing notes with the cloud.

use actix_web::{
    post, put,
    web::{Data, Json, Payload},
};
use protocol::{Kind, limits};
use serde::de::DeserializeOwned;
use service::{
    Result, ServiceContext,
    facts::Notes,
    holdings::{Differences, Holdings, NotesInReply},
    read_body,
};

use crate::{
    caller::{Cloud, ComparingCloud},
    notes,
    state::TrustAgentState,
};

service::routes!(compare_notes, compare_holdings);

/// Reads the body only once the caller is known.
async fn read_json<T: DeserializeOwned>(body: Payload) -> Result<T> {
    let bytes = read_body(body, limits::JSON_BYTES).await?;
    Ok(serde_json::from_slice(&bytes).map_err(|cause| Kind::Malformed.because(cause.to_string()))?)
}

/// For the cloud: exchanges the facts that a restore must not undo.
#[utoipa::path(request_body = Notes, responses((status = 200, description = "The trust agent's notes", body = NotesInReply)))]
#[put("/v1/notes")]
async fn compare_notes(
    state: Data<TrustAgentState>,
    _caller: ComparingCloud,
    body: Payload,
) -> Result<Json<NotesInReply>> {
    notes::compare(&state, &read_json(body).await?).await.map(Json)
}

/// For the cloud: asks which of its uploads and results the trust agent has lost its half of.
#[utoipa::path(request_body = Holdings, responses((status = 200, description = "The differences", body = Differences)))]
#[post("/v1/holdings")]
async fn compare_holdings(context: Data<ServiceContext>, _caller: Cloud, body: Payload) -> Result<Json<Differences>> {
    notes::differences(&context, read_json(body).await?).await.map(Json)
}
