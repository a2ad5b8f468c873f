//! Publishing a model, which for a jointly trained one needs the consent of its contributors.

use backprop::predict::Published;
use network::Model;
use protocol::model::{Interface, Offer, Weights};
use protocol::{Fingerprint, JobState};
use zeroize::Zeroizing;

use super::fitting::Fitted;
use super::inheritance::require_none_cut;
use crate::client::jobs::Job;
use crate::client::{Client, models};
use crate::error::{Error, Result, require, unless_not_found};

/// How to publish a model.
#[derive(Clone, Debug, Default)]
pub struct PublishOptions {
    /// The name that clients use. By default it is the file's.
    pub name: Option<String>,
    /// The owners who may query it.
    pub grants: Vec<Fingerprint>,
    /// The rows that each may ask about in all. By default it follows from the model's size and its kind of answer.
    pub quota: Option<u32>,
    /// The owner's word that only its own data went into a Blindprop model that none of its jobs trained.
    /// It has no effect on a model whose job is found.
    pub trained_alone: bool,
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
    /// Any other model under the same name is a new version, which takes over with the name's grants. Those that
    /// have more rows left than its quota are cut to that, which is refused unless the options give the quota.
    pub fn publish(&self, fitted: &Fitted, options: &PublishOptions) -> Result<Publication> {
        let job = fitted.trained_here.as_ref().map(|model| training_job(self, model)).transpose()?;
        // The cloud could hide the job in order to be sent the weights, so finding none is not enough.
        require!(!matches!(job, Some(None)) || options.trained_alone, Error::UnknownTrainingJob);
        let (job, name) = (job.flatten(), options.name.as_ref().unwrap_or(&fitted.file_stem));
        let quota = options.quota.unwrap_or(fitted.interface.shape.usual_quota());
        let (offer, salted) = self.draft(name, &fitted.model, fitted.interface.clone(), job.as_ref(), quota);
        let newest = self.newest_own(name)?;
        // The servers themselves hold a jointly trained model's grants to its quota.
        if let (Some(newest), None, None) = (&newest, options.quota, &job)
            && !(newest.summary.live && newest.offer == Offer { version: newest.offer.version, ..offer.clone() })
        {
            require_none_cut(newest.rows_left(), &options.grants, quota)?;
        }
        let mut model = self.offer_weights(offer, &salted, job.as_ref(), newest.as_ref())?;
        let own = options.quota.map(|_| self.fingerprint());
        options.grants.iter().chain(&own).try_for_each(|&owner| self.grant(model.summary.id, owner, quota))?;
        model.summary.grants = self.model(model.summary.id)?.summary.grants;
        Ok(Publication { model, job })
    }

    /// Publishes a fixed-point network that was made elsewhere. If it derives from a `job`, that job's contributors
    /// must consent first. A new version cuts the name's grants to `quota` more rows.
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
        let (offer, salted) = self.draft(name, model, interface, job, quota);
        self.offer_weights(offer, &salted, job, self.newest_own(name)?.as_ref())
    }

    /// A model's offer, as yet without a version, and the salted weights that it names.
    fn draft(
        &self,
        name: &str,
        model: &Published,
        interface: Interface,
        job: Option<&Job>,
        quota: u32,
    ) -> (Offer, Zeroizing<Vec<u8>>) {
        let (salted, digest) = Offer::salted(model, &self.salt(&model.to_bytes()).0);
        let offer = Offer {
            publisher: self.fingerprint(),
            name: name.into(),
            version: 0,
            interface,
            weights: Weights::Published(digest),
            job: job.map(|job| job.id),
            quota,
        };
        (offer, salted)
    }

    /// Offers the version after `newest`, and sends its weights unless contributors of its `job` have yet to consent.
    fn offer_weights(
        &self,
        offer: Offer,
        salted: &[u8],
        job: Option<&Job>,
        newest: Option<&models::Model>,
    ) -> Result<models::Model> {
        let mut offered = self.offer(offer, None, newest)?;
        offered.summary.awaiting = self.awaiting(&offered, job)?;
        if offered.summary.awaiting.is_empty() && !offered.summary.live {
            self.cut_grants(&mut offered)?;
            self.cloud()?.put_bytes::<()>(&format!("/v1/models/{}/weights", offered.summary.id), salted)?;
            offered.summary.live = true;
        }
        Ok(offered)
    }

    /// The contributors whose consent is missing. Each is verified here, since the cloud gains the weights by claiming
    /// that all have consented.
    fn awaiting(&self, offered: &models::Model, job: Option<&Job>) -> Result<Vec<Fingerprint>> {
        let contributors = job.iter().flat_map(|job| job.uploads.iter().map(|upload| upload.owner));
        let mut awaiting: Vec<_> = contributors.filter(|&owner| owner != self.fingerprint()).collect();
        awaiting.sort();
        awaiting.dedup();
        let directory = self.trust_agent().look_up(&awaiting)?;
        for signed in &offered.consents {
            let contributor = directory.get(signed.claimed().owner)?;
            let consent = contributor.once_signed(signed)?;
            // A retired or suspended key may be in other hands.
            if contributor.signs(signed).is_ok() && contributor.require_active().is_ok() {
                awaiting.retain(|&owner| (owner, offered.signed.digest()) != (consent.owner, consent.offer));
            }
        }
        Ok(awaiting)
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
            if job.settings.kind.is_train() && job.settings.keep.is_none() && is_same(client.outcome(&job)?) {
                return Ok(Some(job));
            }
        }
    }
    Ok(None)
}
