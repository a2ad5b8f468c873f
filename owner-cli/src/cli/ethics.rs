//! The page for an ethics board.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use owner::{Client, ResultFiles};
use serde_json::json;

use crate::host::{self, Told};
use crate::ui::Ui;

/// Write a page for an ethics board: who takes part, with which data, who learns what, and how to withdraw
#[derive(Args)]
#[command(after_help = "Examples:\n  blindprop ethics relapse\n  blindprop ethics --job 9c1e44b0 --out board.html")]
pub(super) struct Ethics {
    /// The study's name or ID
    #[arg(required_unless_present = "job")]
    study: Option<String>,
    /// Write about this job: the start of its ID, or a study's name for its newest job
    #[arg(long, conflicts_with = "study")]
    job: Option<String>,
    /// The file to write [default: ethics-ID.html]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Ethics {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let (page, id) = match &self.job {
            Some(job) => {
                let job = client.find_job(job)?;
                (client.ethics_page_of_job(&job)?, job.id.to_string())
            }
            None => {
                let study = client.find_study(&self.study.unwrap_or_default())?;
                (client.ethics_page(&study)?, study.id.to_string())
            }
        };
        let name = format!("ethics-{id:.8}.html");
        host::tell(|| Told::Files(ResultFiles(vec![(name.clone(), page.html().into())])));
        let Some(file) = host::place_or(self.out, || name.into()) else {
            return ui.result(&json!({ "id": id }), "A page for an ethics board.");
        };
        page.save(&file)?;
        let text = format_args!("Wrote {}. Open it in a browser to read or print it.", file.display());
        ui.result(&json!({ "id": id, "file": file.to_string_lossy() }), text)
    }
}
