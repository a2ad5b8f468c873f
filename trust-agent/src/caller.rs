//! Who is calling. A handler says whom it serves by the type that it takes.

use actix_web::HttpRequest;
use protocol::{Kind, Owner};
use service::{Result, ServiceContext, bearer, extractor};

use crate::{notes, register, state::TrustAgentState};

/// Any registered owner, whatever its standing.
pub struct RegisteredOwner(pub Owner);

/// An active owner.
pub struct ActiveOwner(pub Owner);

/// An active owner who only takes something back, and so is not kept waiting on the cloud's word alone.
pub struct WithdrawingOwner(pub Owner);

/// The trusted cloud, once it has been heard out.
pub struct Cloud;

/// The trusted cloud, which may have yet to be heard out.
pub struct ComparingCloud;

/// The trusted cloud or an active owner.
pub enum Participant {
    Cloud,
    Owner(Owner),
}

/// `None` is the cloud. Its key never counts as an owner's, so it cannot be a recipient of this service's share.
async fn identify(context: &ServiceContext, request: &HttpRequest) -> Result<Option<Owner>> {
    let token = bearer(request, context.fingerprint())?;
    let (subject, mut session) = (token.claimed().sub, context.database.read());
    if register::trusted_cloud(&mut session).await? == Some(token.signer().fingerprint()) {
        return Ok(None);
    }
    let owner = register::find(&mut session, subject).await?.ok_or_else(|| {
        Kind::Unauthenticated.because(format!(
            "the key {subject} is not known here. An owner must register first, and a cloud must be trusted by the \
             administrator"
        ))
    })?;
    token.check_signer(&owner)?;
    Ok(Some(owner))
}

async fn owner(context: &ServiceContext, request: &HttpRequest) -> Result<Owner> {
    Ok(identify(context, request).await?.ok_or_else(|| Kind::Forbidden.because("only an owner may do this"))?)
}

async fn active_owner(context: &ServiceContext, request: &HttpRequest) -> Result<Owner> {
    let owner = owner(context, request).await?;
    Ok(owner.require_active().map(|()| owner)?)
}

async fn require_cloud(context: &ServiceContext, request: &HttpRequest) -> Result<()> {
    Ok(Kind::Forbidden.unless(identify(context, request).await?.is_none(), "only the cloud may do this")?)
}

extractor!(RegisteredOwner, |context: ServiceContext, request| {
    notes::require_caught_up(&context).await?;
    owner(&context, &request).await.map(Self)?
});

extractor!(ActiveOwner, |context: ServiceContext, request| {
    notes::require_caught_up(&context).await?;
    active_owner(&context, &request).await.map(Self)?
});

extractor!(WithdrawingOwner, |context: ServiceContext, request| {
    notes::require_caught_up_by_own_evidence(&context).await?;
    active_owner(&context, &request).await.map(Self)?
});

extractor!(ComparingCloud, |context: ServiceContext, request| require_cloud(&context, &request)
    .await
    .map(|()| Self)?);

extractor!(Cloud, |state: TrustAgentState, request| {
    require_cloud(&state.context, &request).await?;
    notes::require_compared(&state).await.map(|()| Self)?
});

extractor!(Participant, |state: TrustAgentState, request| {
    notes::require_caught_up(&state.context).await?;
    match identify(&state.context, &request).await? {
        Some(owner) => owner.require_active().map(|()| Self::Owner(owner))?,
        None => notes::require_compared(&state).await.map(|()| Self::Cloud)?,
    }
});
