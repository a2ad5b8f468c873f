//! Offering a kept model under a name, to owners outside its study.
//!
//! The offer names everyone who may ask, so a contributor consents to exactly those. One more grant is a new version.

use std::collections::BTreeMap;

use protocol::Fingerprint;
use protocol::model::{Audience, Offer, Weights};

use super::inheritance::require_none_cut;
use crate::client::Client;
use crate::client::jobs::Job;
use crate::client::models::Model;
use crate::error::{Error, Result};

type Quotas = BTreeMap<Fingerprint, u32>;

/// The grants that a kept model's offer names and its publisher has not ended since.
fn standing_quotas(model: &Model) -> Quotas {
    let granted = |owner| model.summary.grants.iter().find(|grant| grant.owner == owner).map(|grant| grant.quota);
    let standing =
        |(&owner, &offered): (&Fingerprint, &u32)| Some((owner, granted(owner)?.min(offered as usize) as u32));
    model.audience.iter().flat_map(|audience| &audience.quotas).filter_map(standing).collect()
}

impl Client {
    /// Offers a job's kept model under a name, with the grants that the name has and a `quota` for each of `owners`.
    /// It answers once every contributor has consented. Until then, any earlier version does.
    ///
    /// Larger grants that were made for another job's model are cut to `quota`, which must then be given.
    pub fn offer_kept(&self, job: &Job, name: &str, owners: &[Fingerprint], quota: Option<u32>) -> Result<Model> {
        let (target, members) = (self.kept_target(job)?, self.require_kept_grant(job.id)?);
        let is_default = quota.is_none();
        let quota = quota.unwrap_or(members.quota.min(target.interface.shape.usual_quota() as usize) as u32);
        let newest = self.newest_own(name)?;
        let mut quotas = newest.as_ref().map(standing_quotas).unwrap_or_default();
        if newest.as_ref().is_some_and(|newest| newest.offer.kept_job() != Some(job.id)) {
            if is_default {
                require_none_cut(quotas.iter().map(|(&owner, &rows)| (owner, rows as usize)), owners, quota)?;
            }
            quotas.values_mut().for_each(|rows| *rows = quota.min(*rows));
        }
        quotas.extend(owners.iter().map(|&owner| (owner, quota)));
        let audience = self.audience(quotas)?;
        let offer = Offer {
            publisher: self.fingerprint(),
            name: name.into(),
            version: 0,
            interface: target.interface,
            weights: Weights::Kept { audience: audience.digest(), units: target.units },
            job: Some(job.id),
            quota,
        };
        let id = self.offer(offer, Some(audience), newest.as_ref())?.summary.id;
        owners.iter().try_for_each(|&owner| self.grant(id, owner, quota))?;
        self.model(id)
    }

    /// The version that allows each of `owners` a `quota`: `newest`, or else a new one that needs consent.
    pub(super) fn widen_audience(&self, newest: Model, owners: &[Fingerprint], quota: u32) -> Result<Model> {
        let Some(Audience { quotas: offered, .. }) = &newest.audience else { return Ok(newest) };
        if owners.iter().all(|owner| offered.get(owner).copied().unwrap_or(0) >= quota) {
            return Ok(newest);
        }
        let mut quotas = standing_quotas(&newest);
        quotas.extend(owners.iter().map(|&owner| (owner, quota)));
        let audience = self.audience(quotas)?;
        let weights = Weights::Kept { audience: audience.digest(), units: newest.offer.units() };
        self.offer(Offer { weights, ..newest.offer.clone() }, Some(audience), Some(&newest))
    }

    fn audience(&self, quotas: Quotas) -> Result<Audience> {
        Ok(Audience { salt: self.salt(&serde_json::to_vec(&quotas).map_err(Error::invalid)?), quotas })
    }
}
