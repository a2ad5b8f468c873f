//! Showing and changing the owner's key.

use anyhow::{Context, Result};
use clap::Args;
use protocol::Kind;
use serde_json::json;

use crate::home::Home;
use crate::steps;
use crate::ui::Ui;

/// Print the public key that the trust agent's registration page asks for, after making a key if you have none
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop public-key")]
pub(super) struct PublicKey;

impl PublicKey {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let identity = steps::identity(&home.key_path()?)?;
        let (fingerprint, public_key) = (identity.fingerprint(), identity.public_keys());
        ui.note(format_args!("Your fingerprint is {fingerprint}."));
        ui.result(&json!({ "fingerprint": fingerprint, "public_key": public_key }), public_key)
    }
}

/// Change to a new key. Your fingerprint, studies and uploads stay yours; copies of the old key file stop working within a minute
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop rotate-key")]
pub(super) struct RotateKey;

impl RotateKey {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let mut client = home.client()?;
        // A key that the trust agent does not know is that of an interrupted rotation, which only needs finishing.
        let interrupted = client.standing().is_err_and(|error| error.kind() == Some(Kind::Unauthenticated));
        if !interrupted {
            // Changes nothing yet, but fails before the file is touched if this owner may not rotate.
            client.publish_keys()?;
            client.identity().rotated().save_rotated(&home.key_path()?)?;
            client = home.client()?;
        }
        client.publish_keys().context("the trust agent has not taken the new key; run this command again")?;
        ui.note(format_args!("Back up {} again.", home.key_path()?.display()));
        let public_key = client.identity().public_keys();
        ui.result(&json!({ "public_key": public_key }), format_args!("Your public key is now {public_key}"))
    }
}
