//! Checking the trust agent's audit log.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use owner::Home;
use protocol::Fingerprint;
use protocol::audit::Entry;

use crate::ui::Ui;

/// Fetch and verify your part of the trust agent's audit log, and check that it continues your last copy
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop audit --out audit.json
  blindprop audit --verify audit.json --trust-agent-key FINGERPRINT")]
pub(super) struct Audit {
    /// Also write the signed log to this new file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Verify this file instead, offline
    #[arg(long, value_name = "FILE", conflicts_with = "out")]
    verify: Option<PathBuf>,
    /// The fingerprint that must have signed that file [default: the one you registered with]
    #[arg(long, value_name = "FINGERPRINT", requires = "verify")]
    trust_agent_key: Option<Fingerprint>,
}

impl Audit {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let audit = match &self.verify {
            Some(file) => home.verify_audit(file, self.trust_agent_key)?,
            None => home.audit()?,
        };
        self.out.iter().try_for_each(|file| audit.save(file))?;
        let entries = &audit.entries;
        ui.note(format_args!(
            "The signature and the chain hold. Entries shown: {} of {}.",
            entries.len(),
            audit.length()
        ));
        let line = |entry: &Entry| {
            let time =
                jiff::Timestamp::from_second(entry.at).map_or_else(|_| entry.at.to_string(), |time| time.to_string());
            format!("{time}  {}", entry.event)
        };
        ui.result(&entries, entries.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
