//! Finding, listing, granting and withdrawing the models at the services.

use protocol::model::Grant;
use protocol::{Fingerprint, JobId, JobState, Kind, ModelId};

use crate::client::Client;
use crate::client::jobs::Job;
use crate::client::models::Model;
use crate::error::{Error, Result, require};

/// What a name stands for.
pub enum Found {
    /// A model that is published or on offer.
    Published(Box<Model>),
    /// A job, whose model the servers may keep.
    Kept(Box<Job>),
}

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
    /// A published model.
    Published(ModelId),
    /// The kept model of a job, which the cloud may say is unfinished.
    Kept { job: JobId, is_finished: bool },
}

impl Client {
    /// The published or offered model with this name, or whose ID starts like this.
    pub fn require_model(&self, wanted: &str) -> Result<Model> {
        self.find_model(wanted)?.ok_or_else(|| Error::NoModel(wanted.into()))
    }

    /// The job that trained an offered model, whose contributors must consent.
    pub fn job_of(&self, model: &Model) -> Result<Job> {
        self.job(model.offer.job.ok_or_else(|| Error::invalid("no job trained this model, so it needs no approval"))?)
    }

    /// The published model or the job that `wanted` names.
    ///
    /// A name that fits both is refused: anyone can publish a model under the name of a study and grant its use.
    pub fn find_served(&self, wanted: &str) -> Result<Found> {
        if let Some(model) = self.find_model(wanted)? {
            let clash = match self.find_job(wanted) {
                Err(Error::Protocol(outage)) if outage.kind() != Some(Kind::NotFound) => return Err(outage.into()),
                job => job.is_ok_and(|job| job.settings.keep.is_some()),
            };
            require!(!clash, Error::NameClash(wanted.into()));
            return Ok(Found::Published(model.into()));
        }
        match self.find_job(wanted) {
            Err(cause @ (Error::NoMatch { what: "job", .. } | Error::SeveralMatches { what: "job", .. })) => {
                Err(Error::NoModelOrJob { wanted: wanted.into(), source: cause.into() })
            }
            job => Ok(Found::Kept(job?.into())),
        }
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

    /// [Grants](Client::grant) each of `owners` a `quota`, by default the offer's, and returns that quota.
    pub fn grant_each(&self, model: &Model, owners: &[Fingerprint], quota: Option<u32>) -> Result<u32> {
        let quota = quota.unwrap_or(model.offer.quota);
        owners.iter().try_for_each(|&owner| self.grant(model.summary.id, owner, quota))?;
        Ok(quota)
    }

    /// The model to [delete](Client::delete_model).
    ///
    /// A job's whole ID is accepted even if the look-up fails, so that the cloud cannot stop the trust agent from
    /// destroying its share.
    pub fn model_to_withdraw(&self, wanted: &str) -> Result<Withdrawal> {
        match self.find_served(wanted) {
            Ok(Found::Published(model)) => Ok(Withdrawal::Published(model.summary.id)),
            Ok(Found::Kept(job)) => {
                require!(job.settings.keep.is_some(), Error::NothingKept(job.id));
                Ok(Withdrawal::Kept { job: job.id, is_finished: job.status.state == JobState::Finished })
            }
            Err(error) => Ok(Withdrawal::Kept { job: wanted.parse().or(Err(error))?, is_finished: true }),
        }
    }

    /// Deletes a published model, or destroys a kept one, for good.
    pub fn delete_model(&self, withdrawal: Withdrawal) -> Result<()> {
        match withdrawal {
            Withdrawal::Published(model) => self.withdraw_model(model),
            Withdrawal::Kept { job, is_finished } => {
                // Try even for a job that the cloud calls unfinished, since that may be false.
                let destroyed = self.destroy_kept(job);
                require!(is_finished, Error::NotYetKept(job));
                destroyed
            }
        }
    }
}
