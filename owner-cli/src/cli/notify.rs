//! An owner's webhook.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use owner::Client;

use crate::ui::{Ui, count};

/// Have the cloud call a webhook when a job waits for your approval or has ended. Alone, show how that fares
#[derive(Args)]
#[group(multiple = false)]
#[command(after_help = "Examples:
  blindprop notify https://chat.north.example/hooks/k3j4
  blindprop notify
  blindprop notify --verify body.json")]
pub(super) struct Notify {
    /// Where the cloud posts, starting with a test
    url: Option<String>,
    /// Stop the notifications
    #[arg(long)]
    off: bool,
    /// Check that the cloud signed this body of a request for you
    #[arg(long, value_name = "FILE")]
    verify: Option<PathBuf>,
}

impl Notify {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        if let Some(file) = self.verify {
            let body = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let notification = client.verify_notification(&body)?;
            return ui.result(&notification, format_args!("The cloud signed this: {}", notification.text()));
        }
        if self.off {
            client.remove_webhook()?;
        }
        let webhook = self.url.as_ref().map_or_else(|| client.webhook(), |url| client.set_webhook(url))?;
        let waiting = count(webhook.waiting as u64, "notification");
        let text = match (&webhook.origin, &webhook.failure) {
            (None, _) => "You have no webhook.".into(),
            (Some(origin), _) if self.url.is_some() => {
                format!("A test is on its way to {origin}. `blindprop notify` shows whether it has arrived.")
            }
            (Some(origin), Some(failure)) => format!("The last try at {origin} failed: {failure}. Waiting: {waiting}."),
            (Some(origin), None) => format!("Your webhook is at {origin}. Waiting: {waiting}."),
        };
        ui.result(&webhook, text)
    }
}
