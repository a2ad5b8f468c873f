//! Checking the trust agent's audit log.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use protocol::audit::{Entry, Log};
use protocol::{Fingerprint, secret_file};

use crate::home::Home;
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
        let key = match self.trust_agent_key {
            Some(key) => key,
            None => {
                home.endpoints()?.context("register first, or pass --verify and --trust-agent-key")?.trust_agent_key
            }
        };
        let log = match &self.verify {
            Some(file) => read(file)?,
            None => fetch(home, key)?,
        };
        let entries = log.verify(key)?;
        if let Some(file) = &self.out {
            secret_file::create(file, &serde_json::to_vec(&log)?)?;
        }
        ui.note(format_args!(
            "The signature and the chain hold. Entries shown: {} of {}.",
            entries.len(),
            log.lines.len()
        ));
        let line = |entry: &Entry| {
            let time =
                jiff::Timestamp::from_second(entry.at).map_or_else(|_| entry.at.to_string(), |time| time.to_string());
            format!("{time}  {}", entry.event)
        };
        ui.result(&entries, entries.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

fn read(file: &Path) -> Result<Log> {
    serde_json::from_slice(&secret_file::read(file)?).with_context(|| format!("{} is not an audit log", file.display()))
}

fn fetch(home: &Home, key: Fingerprint) -> Result<Log> {
    let (log, kept) = (home.client()?.audit_log()?, home.key_path()?.with_file_name(format!("audit-{key}.json")));
    let bytes = serde_json::to_vec(&log)?;
    if kept.exists()
        && let Err(problem) = log.continues(&read(&kept)?)
    {
        let rewritten = kept.with_extension("rewritten.json");
        secret_file::replace(&rewritten, &bytes)?;
        anyhow::bail!(
            "{problem}. It signed both {} and {}: keep them as proof, and ask its administrator why. \
             To accept the new log, move the first file away",
            kept.display(),
            rewritten.display()
        );
    }
    secret_file::replace(&kept, &bytes)?;
    Ok(log)
}
