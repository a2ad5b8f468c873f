//! An owner's budget in a study.

use anyhow::Result;
use clap::Args;
use owner::Client;

use crate::privacy;
use crate::ui::Ui;

/// Show how much of your privacy budget in a study is spent, or set its cap
#[derive(Args)]
#[command(after_help = "Examples:\n  blindprop budget relapse\n  blindprop budget relapse --cap 8")]
pub(super) struct Budget {
    /// The study's name or ID
    study: String,
    /// Sign a new cap: the epsilon of all the study's jobs on your uploads together [at first: 16]
    #[arg(long, value_name = "E")]
    cap: Option<f64>,
}

impl Budget {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let study = client.find_study(&self.study)?;
        let budget = self.cap.map_or_else(|| client.budget(&study), |cap| client.set_cap(&study, cap))?;
        ui.result(&privacy::budget_json(&budget), privacy::budget(&study, &budget, None))
    }
}
