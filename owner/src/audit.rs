//! Checking the trust agent's audit log, and that each copy continues the last.

use std::path::Path;

use protocol::audit::{Entry, Log};
use protocol::{Fingerprint, secret_file};

use crate::error::{Error, Result, Within};
use crate::home::Home;

/// A copy of the audit log whose signature and chain hold.
pub struct Audit {
    /// The entries that concern this owner.
    pub entries: Vec<Entry>,
    log: Log,
}

impl Audit {
    fn verify(log: Log, trust_agent: Fingerprint) -> Result<Self> {
        Ok(Self { entries: log.verify(trust_agent).map_err(Error::invalid)?, log })
    }

    /// The number of all entries, including those about others.
    pub fn length(&self) -> usize {
        self.log.lines.len()
    }

    /// Writes the signed log to a new file.
    pub fn save(&self, file: &Path) -> Result<()> {
        Ok(secret_file::create(file, &self.to_bytes()?)?)
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&self.log).map_err(Error::invalid)
    }
}

impl Home {
    /// Fetches and verifies the log, checks that it continues the copy stored here, and stores it in its place.
    pub fn audit(&self) -> Result<Audit> {
        let (key, client) = (self.pinned_key()?, self.client()?);
        // A copy that was fetched earlier and stored later would look like a rewritten log.
        let _alone = self.locks()?.audit()?;
        let audit = Audit::verify(client.audit_log()?, key)?;
        let stored = self.key_path()?.with_file_name(format!("audit-{key}.json"));
        if stored.exists()
            && let Err(problem) = audit.log.continues(&read(&stored)?)
        {
            let rewritten = stored.with_extension("rewritten.json");
            secret_file::replace(&rewritten, &audit.to_bytes()?)?;
            return Err(Error::AuditLogRewritten { problem, earlier: stored, rewritten });
        }
        secret_file::replace(&stored, &audit.to_bytes()?)?;
        Ok(audit)
    }

    /// Verifies a saved log offline, against the `trust_agent`'s key or else the pinned one.
    pub fn verify_audit(&self, file: &Path, trust_agent: Option<Fingerprint>) -> Result<Audit> {
        let key = trust_agent.map_or_else(|| self.pinned_key(), Ok)?;
        Audit::verify(read(file)?, key)
    }

    fn pinned_key(&self) -> Result<Fingerprint> {
        Ok(self.endpoints()?.ok_or(Error::NoTrustAgentKey)?.trust_agent_key)
    }
}

fn read(file: &Path) -> Result<Log> {
    serde_json::from_slice(&secret_file::read(file)?).within(|| format!("{} is not an audit log", file.display()))
}
