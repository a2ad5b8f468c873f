//! The ledger of each owner's budget in each study.

use protocol::{
    Fingerprint, JobId, Kind, Owner, Signed, StudyId,
    audit::Event,
    budget::{Cap, Ledger, Rho},
    job::SignedJob,
    limits,
    owner::Directory,
};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    sql,
};

use crate::{audit, era};

async fn account(session: &mut DbSession, owner: Fingerprint, study: StudyId) -> Result<(Rho, Option<Signed<Cap>>)> {
    let row = sql!("SELECT spent, cap FROM budgets WHERE owner = $1 AND study = $2", owner, study);
    let (spent, cap): (i64, _) = row.optional(session).await?.unwrap_or_default();
    Ok((Rho(spent as u64), cap))
}

pub async fn ledger(context: &ServiceContext, owner: Fingerprint, study: StudyId) -> Result<Ledger> {
    // An admission between the queries would make the owner count its job twice.
    let mut session = context.database.write().await?;
    let (era, (spent, cap)) = (era::current(&mut session).await?, account(&mut session, owner, study).await?);
    let jobs: Vec<JobId> =
        sql!("SELECT job FROM charges WHERE owner = $1 AND study = $2", owner, study).all(&mut session).await?;
    let readers = sql!(
        "SELECT DISTINCT r.owner FROM charges c JOIN recipients r ON r.job = c.job
         WHERE c.owner = $1 AND c.study = $2 AND c.is_exact = 1 AND r.owner <> $1",
        owner,
        study,
    );
    let unbounded_towards = readers.all::<Fingerprint>(&mut session).await?.into_iter().collect();
    session.commit().await?;
    Ok(Ledger { era, cap, spent, jobs: jobs.into_iter().collect(), unbounded_towards })
}

pub async fn set_cap(context: &ServiceContext, owner: &Owner, study: StudyId, signed: &Signed<Cap>) -> Result<()> {
    Kind::Forbidden.unless(signed.claimed().owner == owner.id(), "only its owner sets a budget's cap")?;
    let cap = owner.signs(signed)?;
    Kind::BadSignature.unless(cap.study == study, "the cap is for another study")?;
    cap.check()?;
    let mut session = context.database.write().await?;
    let (_, earlier) = account(&mut session, cap.owner, study).await?;
    if earlier.as_ref().is_some_and(|earlier| earlier.digest() == signed.digest()) {
        return Ok(());
    }
    let ends_spending = cap.epsilon == 0.0 && earlier.is_some_and(|earlier| earlier.claimed().epsilon > 0.0);
    if !ends_spending {
        facts::count_change(&mut session, cap.owner).await?;
    }
    let others = sql!("SELECT COUNT(cap) FROM budgets WHERE owner = $1 AND study <> $2", cap.owner, study);
    let detail = format!("an owner sets caps in at most {} studies", limits::CAPS);
    Kind::OverLimit.unless(others.one::<usize>(&mut session).await? < limits::CAPS, detail)?;
    store_cap(&mut session, signed).await?;
    facts::record_own(context, &mut session, &OwnFact::Capped(signed.clone().into())).await?;
    audit::append(&mut session, Event::CapSet { study, epsilon: cap.epsilon }, &[cap.owner]).await?;
    session.commit().await
}

/// Stores a cap whose signature was checked.
pub async fn store_cap(session: &mut DbSession, signed: &Signed<Cap>) -> Result<()> {
    let store = "INSERT INTO budgets (owner, study, spent, cap) VALUES ($1, $2, 0, $3)
                 ON CONFLICT (owner, study) DO UPDATE SET cap = $3";
    sql!(store, signed.claimed().owner, signed.claimed().study, signed).run(session).await.map(drop)
}

/// Charges a verified job to each of its contributors. If one cannot pay, the caller must not commit.
pub async fn charge(
    context: &ServiceContext,
    session: &mut DbSession,
    signed_job: &SignedJob,
    directory: &Directory,
) -> Result<()> {
    let (job, terms, era) = (signed_job.terms.id(), signed_job.terms.claimed(), era::current(session).await?);
    let (study, cost, contributors) = (terms.study(), terms.settings.epsilon.map(Rho::of), signed_job.contributors());
    let mut totals = Vec::new();
    for approval in signed_job.approvals.iter().map(Signed::claimed) {
        if !contributors.contains(&approval.owner) {
            continue;
        }
        let owner = directory.get(approval.owner)?;
        let allowance = approval.allowance.filter(|allowance| allowance.era == era).ok_or_else(|| {
            let detail =
                format!("{owner} approved before the trust agent was restored from a backup. Propose the job again");
            Kind::NotApproved.because(detail)
        })?;
        let (in_ledger, set) = account(session, approval.owner, study).await?;
        let spent = in_ledger.max(allowance.spent);
        // The owner may have lowered its cap since it approved.
        let cap = set.map_or(allowance.cap, |set| allowance.cap.min(Rho::of(set.claimed().epsilon)));
        let total = spent + cost.unwrap_or_default();
        if cost.is_some() && total > cap {
            let detail = format!(
                "the budget of {owner} in this study has room for a job of epsilon {} at most. \
                 Propose one with more noise, or ask that owner to raise its cap",
                cap.less(spent).epsilon()
            );
            return Err(Kind::OverLimit.because(detail).into());
        }
        store_charge(session, job, approval.owner, study, total, cost.is_none()).await?;
        totals.push((approval.owner, total));
    }
    let admitted =
        OwnFact::Admitted { job, study, is_exact: cost.is_none(), totals, recipients: terms.recipients.clone() };
    facts::record_own(context, session, &admitted).await
}

/// Stores that a job has taken an owner's budget to at least this total.
pub async fn store_charge(
    session: &mut DbSession,
    job: JobId,
    owner: Fingerprint,
    study: StudyId,
    total: Rho,
    is_exact: bool,
) -> Result<()> {
    sql!(
        "INSERT INTO budgets (owner, study, spent) VALUES ($1, $2, $3)
         ON CONFLICT (owner, study) DO UPDATE SET spent = $3 WHERE budgets.spent < $3",
        owner,
        study,
        i64::try_from(total.0).unwrap_or(i64::MAX),
    )
    .run(session)
    .await?;
    let charge = "INSERT INTO charges (owner, study, job, is_exact) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    sql!(charge, owner, study, job, i64::from(is_exact)).run(session).await.map(drop)
}
