//! Answering a query together with the trust agent, which verifies and counts it for itself.

use protocol::{
    Kind, Owner, Problem, Signed,
    query::{Answers, Query},
};
use serde::de::DeserializeOwned;
use service::{
    Result,
    link::{self, Link},
    query::{Asked, VerifiedQuery},
    run_blocking,
};
use twoparty::Channel;

use crate::{dial, models, state::Cloud, studies};

/// Receives the result that the trust agent sends before the arithmetic, and again after it.
fn receive_result<T: DeserializeOwned>(link: &mut Link) -> Result<T> {
    let received = link
        .receive()
        .ok()
        .and_then(|message| serde_json::from_slice::<std::result::Result<T, Problem>>(&message).ok());
    Ok(received.ok_or_else(|| Kind::Unavailable.because("its link to the trust agent broke. Try again"))??)
}

pub async fn answer(cloud: &Cloud, sender: Owner, signed: Signed<Query>) -> Result<Answers> {
    let permit = cloud.query_limiter.acquire(sender.id()).await?;
    let query = VerifiedQuery::new(&cloud.context, &signed, sender).await?;
    if let Asked::Kept(job) = query.asked {
        studies::require_in_study_of(&mut cloud.context.database.read(), job, query.query.sender).await?;
    }
    let mut published = None;
    if let Asked::Published(version) = &query.asked {
        models::hand_over(cloud, version.id).await?;
        published = Some(models::load(&cloud.context, version.signed.clone()).await?);
    }
    let connecting = dial::connect(&cloud.trust_agent, "/v1/queries/link");
    let (sink, frames) = connecting.await.map_err(|cause| Kind::Unavailable.because(cause))?;
    let ((mut link, forwarder), context) = (link::pair(), cloud.context.clone());
    let answering = async move {
        link.send(signed.to_string().into()).ok();
        let mut link = run_blocking(move || receive_result::<()>(&mut link).map(|()| link)).await??;
        let mut session = context.database.write().await?;
        query.charge(&mut session).await?;
        session.commit().await?;
        run_blocking(move || {
            let _permit = permit;
            let cloud = query.answer(&context, published.as_ref().map(|model| model.parameters()), &mut link)?;
            Ok(Answers { cloud, trust_agent: receive_result(&mut link)? })
        })
        .await?
    };
    tokio::join!(answering, forwarder.run(sink, frames)).0
}
