//! The trust agent computes on a model only for a query that an active owner with a grant has signed.

use std::sync::Arc;

use protocol::{Fingerprint, Problem, Signed, audit::Event, query::Query};
use serde::Serialize;
use service::{
    DbSession, Result, ServiceContext,
    link::Link,
    query::{Asked, VerifiedQuery},
    run_blocking,
};
use twoparty::Channel;

use crate::{audit, jobs, register, studies};

fn send_result<T: Serialize>(link: &mut Link, outcome: std::result::Result<T, &Problem>) {
    link.send(serde_json::to_vec(&outcome).expect("wire types have string keys only")).ok();
}

pub async fn answer(context: Arc<ServiceContext>, mut link: Link) -> Result<()> {
    let (first, mut link) = run_blocking(move || (link.receive().unwrap_or_default(), link)).await?;
    let admitted = admit(&context, &first).await;
    send_result(&mut link, admitted.as_ref().map(drop).map_err(|error| &error.0));
    let query = admitted?;
    run_blocking(move || {
        let share = query.answer(&context, None, &mut link);
        send_result(&mut link, share.as_ref().map_err(|error| &error.0));
    })
    .await
}

async fn admit(context: &ServiceContext, message: &[u8]) -> Result<VerifiedQuery> {
    let signed: Signed<Query> = String::from_utf8_lossy(message).parse()?;
    let sender = register::require(&mut context.database.read(), signed.claimed().sender).await?;
    let query = VerifiedQuery::new(context, &signed, sender).await?;
    let mut session = context.database.write().await?;
    if let Asked::Kept(job) = query.asked {
        studies::require_in_study_of(&mut session, job, query.query.sender).await?;
    }
    if query.charge(&mut session).await? {
        log(&mut session, &query).await?;
    }
    session.commit().await.map(|()| query)
}

/// Logs a query for those whose model it is.
async fn log(session: &mut DbSession, verified: &VerifiedQuery) -> Result<()> {
    let Query { sender, rows, .. } = verified.query;
    match &verified.asked {
        &Asked::Kept(job) => jobs::log(session, job, Event::ModelQueried { job, sender, rows }).await,
        Asked::Published(version) => {
            let contributors = version.contributors.iter().map(|&(owner, _)| owner);
            let readers: Vec<Fingerprint> = contributors.chain([version.offer().publisher]).collect();
            audit::append(session, Event::PublishedModelQueried { model: version.id, sender, rows }, &readers).await
        }
    }
}
