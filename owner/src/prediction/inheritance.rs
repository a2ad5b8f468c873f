//! The grants that a new version inherits from its name. They were sized for another model, and could give this one away.

use protocol::Fingerprint;

use crate::client::Client;
use crate::client::models::Model;
use crate::error::{Error, Result, require};

impl Model {
    /// The rows that each owner but the publisher may still ask about, as far as this owner is shown.
    pub fn rows_left(&self) -> impl Iterator<Item = (Fingerprint, usize)> {
        let others = self.summary.grants.iter().filter(|grant| grant.owner != self.offer.publisher);
        others.map(|grant| (grant.owner, grant.left()))
    }
}

/// Refuses a default `quota` that would cut a grant which the publisher did not name in `granted_anew`.
pub(super) fn require_none_cut(
    inherited: impl Iterator<Item = (Fingerprint, usize)>,
    granted_anew: &[Fingerprint],
    quota: u32,
) -> Result<()> {
    let rows = inherited.filter(|(owner, _)| !granted_anew.contains(owner)).map(|(_, rows)| rows).max().unwrap_or(0);
    require!(rows <= quota as usize, Error::LargerGrant { rows, quota });
    Ok(())
}

impl Client {
    /// Leaves no other owner more rows of a published version than its quota.
    pub(super) fn cut_grants(&self, version: &mut Model) -> Result<()> {
        let (id, quota) = (version.summary.id, version.offer.quota as usize);
        for grant in &mut version.summary.grants {
            if grant.owner != version.offer.publisher && grant.left() > quota {
                grant.quota = grant.used + quota;
                self.grant(id, grant.owner, u32::try_from(grant.quota).map_err(Error::invalid)?)?;
            }
        }
        Ok(())
    }
}
