//! The trust agent computes on a kept model only for a query that an active member of its job has signed.

use std::sync::Arc;

use protocol::{Fingerprint, JobId, Kind, Problem, Signed, audit::Event, query::Query};
use serde::Serialize;
use service::{
    Result, ServiceContext,
    kept::{self, VerifiedQuery},
    link::Link,
    run_blocking, sql,
};
use twoparty::Channel;

use crate::{jobs, register};

fn send_result<T: Serialize>(link: &mut Link, outcome: std::result::Result<T, &Problem>) {
    link.send(serde_json::to_vec(&outcome).expect("wire types have string keys only")).ok();
}

pub async fn answer(context: Arc<ServiceContext>, mut link: Link) -> Result<()> {
    let (first, mut link) = run_blocking(move || (link.receive().unwrap_or_default(), link)).await?;
    let admitted = admit(&context, &first).await;
    send_result(&mut link, admitted.as_ref().map(drop).map_err(|error| &error.0));
    let query = admitted?;
    run_blocking(move || {
        let share = query.answer(&context, twoparty::kept::answer_as_trust_agent, &mut link);
        send_result(&mut link, share.as_ref().map_err(|error| &error.0));
    })
    .await
}

async fn admit(context: &ServiceContext, message: &[u8]) -> Result<VerifiedQuery> {
    let signed: Signed<Query> = String::from_utf8_lossy(message).parse()?;
    let Query { job, sender, .. } = *signed.claimed();
    let directory = register::directory(&mut context.database.read(), &[sender]).await?;
    let query = VerifiedQuery::new(context, &signed, directory.get(sender)?.clone()).await?;
    let mut session = context.database.write().await?;
    if query.charge(&mut session).await? {
        jobs::log(&mut session, job, Event::ModelQueried { job, sender, rows: query.rows() }).await?;
    }
    session.commit().await.map(|()| query)
}

pub async fn destroy_model(context: &ServiceContext, job: JobId, owner: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    let contributes = sql!(
        "SELECT 1 FROM job_uploads j JOIN upload_keys k ON k.id = j.upload WHERE j.job = $1 AND k.owner = $2",
        job,
        owner
    );
    Kind::Forbidden.unless(contributes.exists(&mut session).await?, "only a contributor can destroy a kept model")?;
    if sql!("SELECT 1 FROM kept_models WHERE job = $1", job).exists(&mut session).await? {
        kept::destroy(&mut session, job).await?;
        jobs::log(&mut session, job, Event::ModelDestroyed { job, owner }).await?;
    }
    session.commit().await?;
    context.database.scrub().await
}
