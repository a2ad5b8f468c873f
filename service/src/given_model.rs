//! A service's words of the model that a job applies. Both services use this code.

use backprop::{GivenModel, ModelWords};
use protocol::{Fingerprint, JobState, Kind, job::SignedJob};

use crate::{context::ServiceContext, error::Result, kept, session::DbSession, sql};

/// Opens this service's share, and adds that of a kept model. It fails unless the job may apply the model.
///
/// `owners` are the contributors to the job of a kept model, by this service's own records.
pub async fn words(
    context: &ServiceContext,
    session: &mut DbSession,
    job: &SignedJob,
    owners: &[Fingerprint],
) -> Result<ModelWords> {
    let (terms, layout) = (job.terms.claimed(), job.membership.charter.claimed().schema.layout());
    let Some(model) = terms.settings.kind.model() else { return Ok(ModelWords::default()) };
    let sealed = terms.open_model(context.role, &context.identity)?;
    Kind::Malformed
        .unless(sealed.0.len() == model.sealed_words(&layout), "the model's weights do not fit its shape")?;
    let (GivenModel::Kept { shape, .. }, Some(kept_by)) = (model, terms.kept_model()?) else { return Ok(sealed) };

    // A job's answers count against no quota, so everyone whose rows the model was trained on must agree to them.
    let state: Option<JobState> = sql!("SELECT state FROM jobs WHERE id = $1", kept_by).optional(session).await?;
    let are_named =
        state == Some(JobState::Finished) && owners.iter().all(|owner| terms.model_owners().contains(owner));
    Kind::Forbidden.unless(are_named, "a job can apply a kept model only if all its contributors approve it")?;
    let kept = kept::load(context, session, kept_by).await?;
    Kind::Malformed.unless(kept.shape == *shape, "the kept model has another shape than the job's terms say")?;
    // The job's noise hides the rows that are scored, and not those that the model was trained on.
    let detail = "the kept model was trained without noise, so a job that applies it must be exact too";
    Kind::Forbidden.unless(kept.has_noise || terms.settings.epsilon.is_none(), detail)?;
    Ok(ModelWords([&sealed.0[..], &kept.share[..]].concat().into()))
}
