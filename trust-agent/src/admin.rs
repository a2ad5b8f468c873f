//! What the administrator can do, from code that is not async.

use protocol::{Fingerprint, Standing};
use service::{Result, ServiceRuntime};

use crate::{
    era,
    register::{self, Registration},
};

/// The administrator's powers. Whoever can read the state folder has them.
pub struct Admin<'a>(pub &'a ServiceRuntime);

impl Admin<'_> {
    /// Names the one cloud that may run jobs here.
    pub fn trust_cloud(&self, cloud: Fingerprint) -> Result<()> {
        self.0.block_on(register::trust_cloud(&self.0.context, cloud))
    }

    /// Activates, rejects, suspends or reinstates an owner, and returns its name.
    pub fn set_standing(&self, owner: Fingerprint, standing: Standing) -> Result<String> {
        self.0.block_on(register::set_standing(&self.0.context, owner, standing, None))
    }

    /// Voids the approvals of all jobs that are not admitted yet, after a restore that took the state folder back too.
    pub fn note_restore(&self) -> Result<()> {
        self.0.block_on(async {
            let mut session = self.0.context.database.write().await?;
            era::begin(&mut session, era::Evidence::Own).await?;
            session.commit().await
        })
    }

    /// The register, oldest first.
    pub fn registrations(&self) -> Result<Vec<Registration>> {
        self.0.block_on(register::all(&self.0.context))
    }
}
