//! Showing and changing the owner's key.

use anyhow::Result;
use clap::Args;
use owner::{Home, Rotation};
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

/// Change to a new key. Your fingerprint, studies, uploads and approvals stay yours; copies of the old key file stop working within a minute
#[derive(Args)]
#[command(after_help = "Example:\n  blindprop rotate-key")]
pub(super) struct RotateKey;

impl RotateKey {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let Rotation { public_keys: public_key, carried_over, to_approve_again, unchecked } = home.rotate_key()?;
        for job in &carried_over {
            ui.note(format_args!("Your approval of job {job:.8} is now under the new key."));
        }
        for job in &to_approve_again {
            ui.warn(format_args!(
                "job {job:.8} was approved with your old key, but not from this folder. If you want it to run: \
                 blindprop approve {job:.8}"
            ));
        }
        if let Some(cause) = unchecked {
            ui.warn(format_args!("jobs that you approved may need that again; see `blindprop status` later: {cause}"));
        }
        ui.note(format_args!("Back up {} again.", home.key_path()?.display()));
        let json =
            json!({ "public_key": public_key, "carried_over": carried_over, "to_approve_again": to_approve_again });
        ui.result(&json, format_args!("Your public key is now {public_key}"))
    }
}
