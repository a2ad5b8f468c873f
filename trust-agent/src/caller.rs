//! Who is calling. A handler says whom it serves by the type that it takes.

use protocol::{Kind, Owner, Signed, service::Token};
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
async fn identify(context: &ServiceContext, token: &Signed<Token>) -> Result<Option<Owner>> {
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

async fn owner(context: &ServiceContext, token: &Signed<Token>) -> Result<Owner> {
    Ok(identify(context, token).await?.ok_or_else(|| Kind::Forbidden.because("only an owner may do this"))?)
}

async fn active_owner(context: &ServiceContext, token: &Signed<Token>) -> Result<Owner> {
    let owner = owner(context, token).await?;
    Ok(owner.require_active().map(|()| owner)?)
}

async fn require_cloud(context: &ServiceContext, token: &Signed<Token>) -> Result<()> {
    Ok(Kind::Forbidden.unless(identify(context, token).await?.is_none(), "only the cloud may do this")?)
}

// Each reads its token before it waits for anything, or a fault in the body would be reported first.
extractor!(RegisteredOwner, |context: ServiceContext, request| {
    let token = bearer(&request, context.fingerprint())?;
    notes::require_caught_up(&context).await?;
    owner(&context, &token).await.map(Self)?
});

extractor!(ActiveOwner, |context: ServiceContext, request| {
    let token = bearer(&request, context.fingerprint())?;
    notes::require_caught_up(&context).await?;
    active_owner(&context, &token).await.map(Self)?
});

extractor!(WithdrawingOwner, |context: ServiceContext, request| {
    let token = bearer(&request, context.fingerprint())?;
    notes::require_caught_up_by_own_evidence(&context).await?;
    active_owner(&context, &token).await.map(Self)?
});

extractor!(ComparingCloud, |context: ServiceContext, request| {
    let token = bearer(&request, context.fingerprint())?;
    require_cloud(&context, &token).await.map(|()| Self)?
});

extractor!(Cloud, |state: TrustAgentState, request| {
    let token = bearer(&request, state.context.fingerprint())?;
    require_cloud(&state.context, &token).await?;
    notes::require_compared(&state).await.map(|()| Self)?
});

extractor!(Participant, |state: TrustAgentState, request| {
    let token = bearer(&request, state.context.fingerprint())?;
    notes::require_caught_up(&state.context).await?;
    match identify(&state.context, &token).await? {
        Some(owner) => owner.require_active().map(|()| Self::Owner(owner))?,
        None => notes::require_compared(&state).await.map(|()| Self::Cloud)?,
    }
});
