//! Where and among whom the demo runs a job of any kind.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use backprop::{ModelWords, Settings};
use blindprop::finding::{self, Shown};
use blindprop::reporter::Reporter;
use blindprop::ui::{Ui, count};
use clap::Args;
use owner::Finding;
use owner::dry_run::{self, Holding};
use serde_json::json;
use table::Schema;
use twoparty::Tally;

use crate::consortium::Consortium;
use crate::deal::{Partition, deal};

const USUAL_OWNERS: u16 = 3;

#[derive(Args)]
pub struct RunArgs {
    /// Among how many owners to deal a single file [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    owners: Option<u16>,
    /// How to deal it [default: rows for a file, cells for bundled data, columns for `score`]
    #[arg(long)]
    partition: Option<Partition>,
    /// The dry run: the same arithmetic and the same result, without encryption or services
    #[arg(long)]
    clear: bool,
    /// A folder for the result's files and the services' data. An interrupted run resumes from it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Postgres in place of the embedded SQLite
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    #[command(flatten)]
    nats: cloud::Nats,
}

/// All that a job is, but its owners' cells.
pub struct Task<'a> {
    pub title: &'a str,
    pub schema: &'a Schema,
    pub settings: &'a Settings,
    pub model: &'a ModelWords,
}

impl RunArgs {
    /// A single holding dealt out among owners, or `None` if each of several is one owner's.
    pub fn deal(&self, holdings: &[Holding], usual: Partition, seed: u64, ui: Ui) -> Result<Option<Vec<Holding>>> {
        let [Holding { cells, .. }] = holdings else {
            let is_as_given =
                self.partition.is_none() && self.owners.is_none_or(|owners| usize::from(owners) == holdings.len());
            ensure!(is_as_given, "--owners and --partition deal out a single file; each of several is one owner's");
            return Ok(None);
        };
        let (owners, partition) = (self.owners.unwrap_or(USUAL_OWNERS), self.partition.unwrap_or(usual));
        let dealt = deal(cells, owners.into(), partition, seed)?;
        let (rows, columns, among) = (cells.rows(), cells.columns().len(), count(owners.into(), "owner"));
        ui.note(format_args!("Dealt the {partition} of a table of {rows} rows and {columns} columns to {among}."));
        Ok(Some(dealt))
    }

    pub fn compute(&self, task: &Task, holdings: &[Holding], ui: Ui) -> Result<(Finding, Tally)> {
        let &Task { title, schema, settings, model } = task;
        if self.clear {
            return Ok((
                dry_run::compute(title, schema, settings, model, holdings, &Reporter::new(ui))?,
                Tally::default(),
            ));
        }
        // Refuse an unsuitable job now. The services would do so only after every upload.
        dry_run::program(schema, settings, holdings)?;
        let scratch = scratch_folder()?;
        let folder = self.out.as_deref().unwrap_or(scratch.path()).join("consortium");
        Consortium::start(&folder, self.database_url.as_deref(), self.nats.clone(), holdings, ui)?.run(task)
    }

    /// Saves and prints a result, with what it took since `start`.
    pub fn show(&self, (finding, tally): &(Finding, Tally), start: Instant, ui: Ui) -> Result<()> {
        let Shown { mut json, text } = finding::show(finding, self.out.as_deref(), ui)?;
        let seconds = start.elapsed().as_secs_f64();
        for (name, value) in json!(tally).as_object().into_iter().flatten() {
            json[name] = value.clone();
        }
        json["seconds"] = seconds.into();
        ui.result(&json, format_args!("{text}\n{}", self.work(tally, seconds)))
    }

    pub fn work(&self, Tally { pairings, openings, bytes, .. }: &Tally, seconds: f64) -> String {
        let megabytes = *bytes as f64 / 1e6;
        let work = format!("with {pairings} pairings, {openings} openings and {megabytes:.0} MB between the servers");
        format!("Done in {seconds:.1} s, {}.", if self.clear { "without encryption" } else { &work })
    }
}

/// A folder that is deleted when it is dropped and also on Ctrl-C, since it will hold ciphertexts beside their keys.
pub(crate) fn scratch_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().to_owned();
    ctrlc::set_handler(move || protocol::secret_file::exit_between_writes(|| drop(std::fs::remove_dir_all(&path))))?;
    Ok(folder)
}
