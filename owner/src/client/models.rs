//! Offering models under a name, granting their use, and withdrawing them.
//!
//! Each change goes to the trust agent first, so the cloud never lists what the trust agent would refuse.

use protocol::{
    Digest, Fingerprint, JobId, Kind, ModelId, Signed,
    model::{Audience, Consent, Grant, ModelSummary, ModelView, Offer, Offering},
};
use serde::Serialize;

use super::Client;
use crate::error::{Error, Result, unless_not_found};

/// One version of a model, whose offer has been verified.
#[derive(Clone, Debug)]
pub struct Model {
    /// Where it stood when it was fetched.
    pub summary: ModelSummary,
    /// What the publisher signed.
    pub offer: Offer,
    /// The publisher's name in the register.
    pub organisation: String,
    /// Those to whom a kept model is offered. Only its publisher and contributors see it.
    pub audience: Option<Audience>,
    pub(crate) signed: Signed<Offer>,
    pub(crate) consents: Vec<Signed<Consent>>,
}

impl Client {
    pub(crate) fn put_to_both(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.trust_agent.put::<()>(path, body)?;
        Ok(self.cloud()?.put(path, body)?)
    }

    /// A salt that follows from `contents` and from this owner's key, so that a repeated offer is the same offer.
    pub(crate) fn salt(&self, contents: &[u8]) -> Digest {
        Digest::of("salt of a model", &[&*self.identity.derive_key("published models"), contents])
    }

    /// The newest version that this owner offers under a name.
    pub(crate) fn newest_own(&self, name: &str) -> Result<Option<Model>> {
        let is_it = |model: &ModelSummary| model.publisher == self.fingerprint() && model.name == name;
        self.models()?.into_iter().rfind(is_it).map(|newest| self.model(newest.id)).transpose()
    }

    /// Offers the version after `newest`, unless that one says the same. The version in `offer` is ignored.
    pub(crate) fn offer(&self, offer: Offer, audience: Option<Audience>, newest: Option<&Model>) -> Result<Model> {
        offer.check().map_err(Error::invalid)?;
        let offer = Offer { version: newest.map_or(0, |newest| newest.offer.version), ..offer };
        let signed = match newest {
            // Sending it again mends a trust agent that was restored from a backup, but needs the current key.
            Some(newest) if newest.offer == offer => match newest.signed.signer() == &self.identity.public_keys() {
                true => newest.signed.clone(),
                false => return Ok(newest.clone()),
            },
            _ => Signed::new(&self.identity, Offer { version: offer.version.saturating_add(1), ..offer }),
        };
        let id = signed.id();
        self.put_to_both(&format!("/v1/models/{id}"), &Offering { offer: signed, audience })?;
        self.model(id)
    }

    /// The versions that this owner publishes, contributed to or may use, and that no other has replaced. Oldest first.
    pub fn models(&self) -> Result<Vec<ModelSummary>> {
        Ok(self.cloud()?.get("/v1/models")?)
    }

    /// Fetches a model's offer, and checks that its publisher signed it.
    pub fn model(&self, id: ModelId) -> Result<Model> {
        let ModelView { offer: signed, consents, audience, summary } =
            self.cloud()?.get(&format!("/v1/models/{id}"))?;
        let directory = self.trust_agent.look_up(&[signed.claimed().publisher])?;
        let publisher = directory.get(signed.claimed().publisher)?;
        let offer = publisher.once_signed(&signed)?.clone();
        let fits = (signed.id(), summary.id, &summary.name, summary.publisher, summary.version, summary.kept_job)
            == (id, id, &offer.name, offer.publisher, offer.version, offer.kept_job());
        Kind::BadSignature.unless(fits, "the offer is that of another model")?;
        offer.check()?;
        audience.as_ref().map(|audience| offer.check_audience(Some(audience))).transpose()?;
        Ok(Model { summary, offer, organisation: publisher.organisation.clone(), audience, signed, consents })
    }

    /// As its publisher, lets an active owner ask about `quota` rows in all under a model's name, whichever version
    /// answers. A quota of 0 ends the grant. A kept model allows no more than its offer's audience says.
    pub fn grant(&self, model: ModelId, owner: Fingerprint, quota: u32) -> Result<()> {
        self.put_to_both(&format!("/v1/models/{model}/grants/{owner}"), &quota)
    }

    /// As its publisher or a contributor, has both servers forget an offer. Either one alone ends its answers.
    pub fn withdraw_model(&self, model: ModelId) -> Result<()> {
        let path = format!("/v1/models/{model}");
        match unless_not_found(self.trust_agent.delete(&path).map_err(Error::from))? {
            Some(()) => self.delete_at_cloud(&path, "the trust agent has withdrawn the model"),
            None => Ok(self.cloud()?.delete(&path)?),
        }
    }

    /// What this owner may still ask of a job's kept model. `None` if the servers keep none for it.
    pub fn kept_grant(&self, job: JobId) -> Result<Option<Grant>> {
        unless_not_found(self.require_kept_grant(job))
    }

    pub(crate) fn require_kept_grant(&self, job: JobId) -> Result<Grant> {
        Ok(self.cloud()?.get(&format!("/v1/jobs/{job}/model"))?)
    }

    /// As a contributor, has both servers destroy their shares of a kept model. Either one alone ends it.
    pub fn destroy_kept(&self, job: JobId) -> Result<()> {
        let path = format!("/v1/jobs/{job}/model");
        let at_trust_agent = self.trust_agent.delete(&path);
        let at_cloud = self.delete_at_cloud(&path, "the trust agent's share is destroyed");
        at_trust_agent?;
        at_cloud
    }
}
