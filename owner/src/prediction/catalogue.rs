//! Listing, granting and withdrawing the models at the services.

use protocol::model::{Grant, ModelView};
use protocol::{Fingerprint, JobId, JobState, ModelId};

use super::names::Found;
use crate::client::jobs::Job;
use crate::client::models::Model;
use crate::client::{Client, Pin};
use crate::error::{Error, Result, require};

/// A model that the servers keep for this owner to query.
pub struct KeptListing {
    /// The job that trained it.
    pub job: JobId,
    /// The name of the job's study.
    pub study: String,
    /// What this owner may still ask.
    pub grant: Grant,
}

/// A model that is about to be deleted.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Withdrawal {
    /// A published model, or the offer of a kept one, whose shares stay.
    Offered(ModelId),
    /// The kept model of a job, which the cloud may say is unfinished.
    Kept { job: JobId, is_finished: bool },
}

impl Client {
    /// The job that trained an offered model, whose contributors must consent.
    pub fn job_of(&self, model: &Model) -> Result<Job> {
        self.job(model.offer.job.ok_or_else(|| Error::invalid("no job trained this model, so it needs no approval"))?)
    }

    /// The kept models of all this owner's studies.
    pub fn kept_models(&self) -> Result<Vec<KeptListing>> {
        let mut listed = Vec::new();
        for study in self.studies()? {
            for job in self.jobs(study.id)?.iter().filter(|job| job.state == JobState::Finished) {
                let grant = self.kept_grant(job.id)?;
                listed.extend(grant.map(|grant| KeptListing { job: job.id, study: study.name.clone(), grant }));
            }
        }
        Ok(listed)
    }

    /// [Grants](Client::grant) each of `owners` a `quota` under a model's name, by default the offer's.
    ///
    /// Returns that quota, and the newest version. For a kept model it may be a new one, which waits for consent.
    pub fn grant_each(&self, model: &Model, owners: &[Fingerprint], quota: Option<u32>) -> Result<(u32, Model)> {
        let is_own = model.offer.publisher == self.fingerprint();
        let newest = if is_own { self.newest_own(&model.offer.name)? } else { None }.unwrap_or_else(|| model.clone());
        let quota = quota.unwrap_or(newest.offer.quota);
        owners.iter().try_for_each(|&owner| self.grant(newest.summary.id, owner, quota))?;
        Ok((quota, self.widen_audience(self.model(newest.summary.id)?, owners, quota)?))
    }

    /// The model to [delete](Client::delete_model).
    ///
    /// A whole ID is accepted even if the look-up fails, so that the cloud cannot stop the trust agent from doing its part.
    pub fn model_to_withdraw(&self, wanted: &str) -> Result<Withdrawal> {
        // A pin on another publisher's model does not hide this owner's own.
        if matches!(self.pins.get(wanted)?, Some(Pin::Publisher(_)))
            && let Some(own) = self.find_model(&format!("{}/{wanted}", self.fingerprint()))?
        {
            return Ok(Withdrawal::Offered(own.summary.id));
        }
        match self.find_served(wanted) {
            Ok(Found::Offered(model)) => Ok(Withdrawal::Offered(model.summary.id)),
            Ok(Found::Kept(job)) => {
                require!(job.settings.keep.is_some(), Error::NothingKept(job.id));
                Ok(Withdrawal::Kept { job: job.id, is_finished: job.status.state == JobState::Finished })
            }
            Err(error) => {
                let job: JobId = wanted.parse().or(Err(error))?;
                Ok(match self.trust_agent().get::<ModelView>(&format!("/v1/models/{job}")) {
                    Ok(view) => Withdrawal::Offered(view.summary.id),
                    Err(_) => Withdrawal::Kept { job, is_finished: true },
                })
            }
        }
    }

    /// Deletes a published model, or destroys a kept one, for good.
    pub fn delete_model(&self, withdrawal: Withdrawal) -> Result<()> {
        match withdrawal {
            Withdrawal::Offered(model) => self.withdraw_model(model),
            Withdrawal::Kept { job, is_finished } => {
                // Try even for a job that the cloud calls unfinished, since that may be false.
                let destroyed = self.destroy_kept(job);
                require!(is_finished, Error::NotYetKept(job));
                destroyed
            }
        }
    }
}
