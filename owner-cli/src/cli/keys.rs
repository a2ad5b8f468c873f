//! Showing and changing the owner's key.

use anyhow::Result;
use clap::Args;
use owner::Home;
use serde_json::json;

use crate::ui::Ui;

/// Print the public key that the trust agent's registration page asks for, after making a key if you have none
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop public-key")]
pub(super) struct PublicKey;

impl PublicKey {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let identity = home.identity()?;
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
        let public_key = home.rotate_key()?;
        ui.note(format_args!("Back up {} again.", home.key_path()?.display()));
        ui.result(&json!({ "public_key": public_key }), format_args!("Your public key is now {public_key}"))
    }
}
