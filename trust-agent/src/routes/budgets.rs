//! Budgets.

use actix_web::{
    HttpResponse, get, put,
    web::{Data, Json, Path},
};
use protocol::{
    Signed, StudyId,
    budget::{Cap, Ledger},
};
use service::{Result, ServiceContext, no_content};

use crate::{budgets, caller::ActiveOwner, state::TrustAgentState};

service::routes!(ledger, set_cap);

/// The caller's own budget in a study.
#[utoipa::path(responses((status = 200, description = "The ledger", body = Ledger)))]
#[get("/v1/budgets/{study}")]
async fn ledger(state: Data<TrustAgentState>, caller: ActiveOwner, study: Path<StudyId>) -> Result<Json<Ledger>> {
    state.mark.notice_restore(&state.context).await?;
    budgets::ledger(&state.context, caller.0.id(), *study).await.map(Json)
}

/// Sets the cap of the caller's budget in a study. The body is the cap, signed by the caller.
#[utoipa::path(
    request_body(content = String, content_type = "application/json"),
    responses((status = 204, description = "The cap holds for every job that is admitted from now on")),
)]
#[put("/v1/budgets/{study}/cap")]
async fn set_cap(
    context: Data<ServiceContext>,
    caller: ActiveOwner,
    study: Path<StudyId>,
    cap: Json<Signed<Cap>>,
) -> Result<HttpResponse> {
    budgets::set_cap(&context, &caller.0, *study, &cap).await?;
    no_content()
}
