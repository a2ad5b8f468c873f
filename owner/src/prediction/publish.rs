//! Publishing a model, which for a jointly trained one needs the consent of its contributors.

use backprop::predict::Published;
use network::Model;
use protocol::model::Interface;
use protocol::{Fingerprint, JobState};

use super::fitting::Fitted;
use crate::client::jobs::Job;
use crate::client::{Client, models};
use crate::error::{Error, Result, require, unless_not_found};

/// The rows that each owner may ask a published or kept model about, unless another quota is chosen.
pub const USUAL_QUOTA: u32 = 1000;

/// How to publish a model.
#[derive(Clone, Debug)]
pub struct PublishOptions {
    /// The name that clients use. By default it is the file's.
    pub name: Option<String>,
    /// The owners who may query it.
    pub grants: Vec<Fingerprint>,
    /// The rows that each may ask about in all.
    pub quota: u32,
    /// The owner's word that only its own data went into a Blindprop model that none of its jobs trained.
    /// It has no effect on a model whose job is found.
    pub trained_alone: bool,
}

impl Default for PublishOptions {
    fn default() -> Self {
        Self { name: None, grants: Vec::new(), quota: USUAL_QUOTA, trained_alone: false }
    }
}

/// A model that is published, or on offer until its contributors consent.
pub struct Publication {
    /// The offer, and where it stands.
    pub model: models::Model,
    /// The job that trained it.
    pub job: Option<Job>,
}

impl Client {
    /// Offers a model, and sends its weights once all contributors to the job that trained it have consented.
    ///
    /// The job is looked up here, so a caller cannot leave it out. Repeating the call finds the same offer.
    pub fn publish(&self, fitted: &Fitted, options: &PublishOptions) -> Result<Publication> {
        let job = fitted.trained_here.as_ref().map(|model| training_job(self, model)).transpose()?;
        // The cloud could hide the job in order to be sent the weights, so finding none is not enough.
        require!(!matches!(job, Some(None)) || options.trained_alone, Error::UnknownTrainingJob);
        let (job, name) = (job.flatten(), options.name.as_ref().unwrap_or(&fitted.file_stem));
        let model = self.offer(name, &fitted.model, fitted.interface.clone(), job.as_ref(), options.quota)?;
        self.grant_each(&model, &options.grants, None)?;
        Ok(Publication { model, job })
    }

    /// Publishes a fixed-point network that was made elsewhere. If it derives from a `job`, that job's contributors
    /// must consent first.
    ///
    /// A model that Blindprop trained has a schema and is refused, because only [`Client::publish`] finds its job.
    pub fn publish_imported(
        &self,
        name: &str,
        model: &Published,
        interface: Interface,
        job: Option<&Job>,
        quota: u32,
    ) -> Result<models::Model> {
        require!(interface.schema.is_none(), "Blindprop trained this model, so publish it from its file");
        self.offer(name, model, interface, job, quota)
    }
}

/// The job that trained this model, if it is one of this owner's.
fn training_job(client: &Client, model: &Model) -> Result<Option<Job>> {
    for listed in client.studies()? {
        if client.study(listed.id)?.schema != *model.schema() {
            continue;
        }
        for summary in client.jobs(listed.id)?.iter().filter(|job| job.state == JobState::Finished) {
            let Some(job) = unless_not_found(client.job(summary.id))? else { continue };
            let is_same = |outcome: backprop::Outcome| {
                Model::new(model.schema(), &outcome.network).is_ok_and(|own| own == *model)
            };
            if job.settings.keep.is_none() && is_same(client.outcome(&job)?) {
                return Ok(Some(job));
            }
        }
    }
    Ok(None)
}
