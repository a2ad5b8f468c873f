//! Adding, replacing and withdrawing uploads.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use owner::{Client, EarlierUploads, UploadOptions};
use protocol::JobId;
use serde_json::json;

use crate::options::EncodeArgs;
use crate::reporter::Reporter;
use crate::review;
use crate::ui::{Ui, confirm, count};

/// Check a file, then encrypt and send it. If it breaks off, run it again to resume
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop upload relapse patients.csv
  blindprop upload relapse corrected.csv --replace
  blindprop upload relapse this-year.parquet --add")]
pub(super) struct Upload {
    /// The study's name or ID
    study: String,
    /// A CSV, xlsx or Parquet file
    file: PathBuf,
    /// Keep your earlier uploads beside this one
    #[arg(long)]
    add: bool,
    /// Withdraw an earlier upload once this one is complete; name it if you have several
    #[arg(long, value_name = "UPLOAD", conflicts_with = "add")]
    replace: Option<Option<String>>,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl Upload {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let is_swapped = !self.file.exists() && !table::lent::is_lent(&self.file) && Path::new(&self.study).is_file();
        ensure!(!is_swapped, "the study comes first: blindprop upload {} {}", self.file.display(), self.study);
        let study = client.find_study(&self.study)?;
        let is_replacing = self.replace.is_some();
        let earlier = match self.replace {
            Some(wanted) => EarlierUploads::Replace(wanted),
            None if self.add => EarlierUploads::Retain,
            None => EarlierUploads::default(),
        };
        let options = UploadOptions { earlier, encode: self.encode.options() };
        let (upload, found) = client.upload_file(&study, &self.file, &options, &Reporter::new(ui))?;
        if is_replacing {
            ui.note("Models trained on the replaced upload remain. `blindprop model withdraw` ends a kept one.");
        }
        let mut json = review::upload_json(&study, &upload);
        json["check"] = serde_json::to_value(found)?;
        let (rows, columns) = (count(upload.rows as u64, "row"), count(upload.columns.len() as u64, "column"));
        ui.result(&json, format_args!("Uploaded {rows} and {columns} as {}.", upload.id))
    }
}

/// Destroy an upload of yours, its keys, the batches prepared from it and the kept models trained on it
#[derive(Args)]
#[command(after_help = "Examples:\n  blindprop withdraw relapse\n  blindprop withdraw relapse 3fa85f64 --yes")]
pub(super) struct Withdraw {
    /// The study's name or ID
    study: String,
    /// The start of the upload's ID, if you have several. The whole ID works without the cloud
    upload: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Withdraw {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let upload = client.upload_to_withdraw(&self.study, self.upload.as_deref())?;
        if !self.yes {
            confirm(format_args!(
                "Unfinished jobs on upload {upload:.8} will be cancelled, and kept models of it will end. Destroy it?"
            ))?;
        }
        let ended = client.withdraw(upload)?;
        let text = format_args!("Destroyed upload {upload:.8}. {}", ended_models(&ended));
        ui.result(&json!({ "withdrawn": upload, "ended_models": ended }), text)
    }
}

/// Which models a withdrawal has ended, and which it cannot.
pub(super) fn ended_models(jobs: &[JobId]) -> String {
    let ids: Vec<_> = jobs.iter().map(|job| format!("{job:.8}")).collect();
    let ended = match &ids[..] {
        [] => "No kept model was affected".into(),
        [job] => format!("The kept model of job {job} has ended"),
        _ => format!("The kept models of jobs {} have ended", ids.join(", ")),
    };
    format!("{ended}.\nFetched models remain, as do published ones until `blindprop model withdraw` ends them.")
}
