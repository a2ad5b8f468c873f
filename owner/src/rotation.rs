//! Changing keys, and carrying approvals over to the new ones.

use protocol::{Identity, JobId, JobState, Kind, PublicKeys};

use crate::client::Client;
use crate::error::{Error, Result, unless_not_found};
use crate::home::Home;

/// The result of changing keys.
#[derive(Debug)]
pub struct Rotation {
    /// The keys now in use.
    pub public_keys: PublicKeys,
    /// The waiting jobs that were approved from this folder, and now are under the new keys.
    pub carried_over: Vec<JobId>,
    /// The jobs whose approval this folder has no record of. A thief may have signed it, so they wait for a new one.
    pub to_approve_again: Vec<JobId>,
    /// Why not every job could be looked at. The others wait for a new approval too.
    pub unchecked: Option<Error>,
}

impl Home {
    /// Changes to a new key, or finishes a change that was interrupted. Clients that are running follow it.
    pub fn rotate_key(&self) -> Result<Rotation> {
        let public_keys = self.change_key()?;
        let mut rotation =
            Rotation { public_keys, carried_over: Vec::new(), to_approve_again: Vec::new(), unchecked: None };
        // A stolen key must be replaceable while the cloud is away.
        rotation.unchecked = self.client().and_then(|client| client.carry_approvals(&mut rotation)).err();
        Ok(rotation)
    }

    fn change_key(&self) -> Result<PublicKeys> {
        let endpoints = self.require_endpoints()?;
        let _alone = self.locks()?.changing_keys()?;
        let as_client = |identity: &Identity| Client::new(identity.clone(), endpoints.clone());
        let identity = self.load_identity()?;
        let client = as_client(&identity)?;
        let refusal = match client.standing() {
            Err(refusal) if refusal.kind() == Some(Kind::Unauthenticated) => Some(refusal),
            standing => standing.map(|_| None)?,
        };
        // Any unknown key is refused in the same way, so an earlier key must be seen to be the current one.
        let is_current = |earlier: Identity| as_client(&earlier).is_ok_and(|earlier| earlier.standing().is_ok());
        let next = if refusal.is_some() && identity.before_rotations().any(is_current) {
            identity
        } else {
            // This fails before the file is touched if the owner may not rotate, or somebody else has.
            client.publish_keys()?;
            refusal.map_or(Ok(()), Err)?;
            let next = identity.rotated();
            next.key_chain().check().map_err(Error::invalid)?;
            next.save_rotated(&self.key_path()?)?;
            next
        };
        as_client(&next)?.publish_keys().map_err(|cause| Error::RotationUnfinished(cause.into()))?;
        Ok(next.public_keys())
    }
}

impl Client {
    fn carry_approvals(&self, rotation: &mut Rotation) -> Result<()> {
        for study in self.studies()? {
            for listed in self.jobs(study.id)?.iter().filter(|job| !job.state.has_ended()) {
                let Some(job) = unless_not_found(self.job(listed.id))? else { continue };
                let Some(budget) = job.budget.as_ref().filter(|_| job.approved_by.contains(&self.fingerprint())) else {
                    continue;
                };
                if budget.promised.contains_key(&job.id) {
                    self.sign_approval(&job)?;
                    rotation.carried_over.push(job.id);
                } else if job.status.state == JobState::Proposed || !self.ledger(&job.study)?.jobs.contains(&job.id) {
                    rotation.to_approve_again.push(job.id);
                }
            }
        }
        Ok(())
    }
}
