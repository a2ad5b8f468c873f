//! Adding, replacing and withdrawing uploads.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use owner::{Client, Study};
use protocol::UploadId;
use serde_json::json;
use table::Pseudonyms;

use crate::options::EncodeArgs;
use crate::ui::{Meter, Ui, confirm, count};
use crate::{check, review, steps};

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
        let is_swapped = !self.file.exists() && Path::new(&self.study).is_file();
        ensure!(!is_swapped, "the study comes first: blindprop upload {} {}", self.file.display(), self.study);
        let study = client.find_study(&self.study)?;
        let replaces = self.replace.map(|wanted| own_upload(client, &study, wanted.as_deref())).transpose()?;
        // Of two uploads of a cell the first wins, so a correction that is merely added would be lost.
        let earlier = study.uploads.iter().find(|upload| upload.owner == client.fingerprint());
        if let Some(earlier) = earlier.filter(|_| replaces.is_none() && !self.add) {
            let (id, rows) = (earlier.id, count(earlier.rows as u64, "row"));
            bail!(
                "your upload {id:.8} ({rows}) is already in this study; pass --replace to swap it, or --add to keep both"
            );
        }

        let creator = study.organisation(study.creator);
        ui.note(format_args!("Uploading to study {:?} ({:.8}), which {creator} created.", study.name, study.id));
        let table = self.encode.read.open(&self.file, Some(&study.schema))?;
        // The same file gets the same salt, so that an upload can resume, yet nobody else can work it out.
        let salt = blake3::keyed_hash(&client.identity().derive_key("row salt"), &table.digest()?);
        let pseudonyms = Pseudonyms::new(study.secret.expose(), salt.as_bytes());
        let (cells, found) =
            ui.while_busy("Checking", || table::encode(&table, &study.schema, &pseudonyms, self.encode.out_of_range))?;
        check::tell_all(table.name(), &found, ui);

        let mut meter = Meter::new(ui);
        let mut progress = |rows| meter.set("Encrypting, sending", rows as u64, cells.rows() as u64);
        let upload = steps::upload(client, &study, &cells, replaces, &mut progress)?;
        drop(meter);
        let mut json = review::upload_json(&study, &upload);
        json["check"] = serde_json::to_value(found)?;
        let (rows, columns) = (count(upload.rows as u64, "row"), count(upload.columns.len() as u64, "column"));
        ui.result(&json, format_args!("Uploaded {rows} and {columns} as {}.", upload.id))
    }
}

/// Destroy an upload of yours, its keys and the batches prepared from it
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
        // A whole ID needs no look-up, so a cloud that is away or hides the upload cannot save its key.
        let upload = match self.upload.as_deref().map(str::parse) {
            Some(Ok(upload)) => upload,
            _ => own_upload(client, &client.find_study(&self.study)?, self.upload.as_deref())?,
        };
        if !self.yes {
            confirm(format_args!("Unfinished jobs on upload {upload:.8} will be cancelled. Destroy it?"))?;
        }
        client.withdraw(upload)?;
        ui.note("`blindprop model list` shows the models that the servers still hold, and `model withdraw` ends one.");
        let text = format_args!("Destroyed upload {upload:.8}. Models that were trained on it remain.");
        ui.result(&json!({ "withdrawn": upload }), text)
    }
}

fn own_upload(client: &Client, study: &Study, wanted: Option<&str>) -> Result<UploadId> {
    let own = study.uploads.iter().filter(|upload| upload.owner == client.fingerprint());
    find_upload(own, wanted.unwrap_or_default(), "your")
}

/// The one upload whose ID starts with `wanted`.
pub(super) fn find_upload<'a>(
    uploads: impl Iterator<Item = &'a owner::Upload>,
    wanted: &str,
    whose: &str,
) -> Result<UploadId> {
    let ids: Vec<UploadId> = uploads.map(|upload| upload.id).collect();
    match ids.iter().filter(|id| id.to_string().starts_with(&wanted.to_lowercase())).collect::<Vec<_>>()[..] {
        [&only] => Ok(only),
        _ if ids.is_empty() => bail!("the study has none of {whose} uploads"),
        _ => bail!(
            "name one of {whose} uploads: {}",
            ids.iter().map(|id| format!("{id:.8}")).collect::<Vec<_>>().join(", ")
        ),
    }
}
