//! `blindprop-demo elm`.

use std::time::Instant;

use anyhow::{Result, ensure};
use blindprop::elm::{AgentArgs, class_table};
use blindprop::reporter::Reporter;
use blindprop::ui::{Ui, count};
use clap::Args;
use elm::{Agent, Device, PadBook, Pads, Scores, Settings};
use owner::agents::RemoteCloud;
use serde::Serialize;

use crate::consortium::start_services;
use crate::run::scratch_folder;

/// Train a split agent, and classify the held-out rows through the cloud
#[derive(Args)]
#[command(mut_arg("seed", |seed| seed.help("Fixes which rows are kept back, and the agent's keys")))]
#[command(after_help = "Examples:
  blindprop-demo elm readings.csv --hidden 1000
  blindprop-demo elm readings.csv --hidden 100 --folds 5 --protocol reveal-shuffled-values")]
pub struct Elm {
    /// Cross-validate: train this many agents, so that every row is held out once
    #[arg(long, value_name = "N", conflicts_with = "holdout", value_parser = clap::value_parser!(u8).range(2..))]
    folds: Option<u8>,
    /// Postgres in place of the embedded SQLite
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    #[command(flatten)]
    agent: AgentArgs,
}

#[derive(Default, Serialize)]
struct Results {
    rows: usize,
    features: usize,
    hidden: usize,
    held_out: usize,
    accuracy: f64,
    local_accuracy: f64,
    classes: Scores,
    agent_bytes: u64,
    seconds: f64,
}

impl Elm {
    pub fn run(self, ui: Ui) -> Result<()> {
        let (options, reporter) = (self.agent.options()?, Reporter::new(ui));
        let (start, settings, examples) = (Instant::now(), options.settings(&reporter)?, options.examples(&reporter)?);
        let order = examples.shuffled(options.seed);
        let rows = order.len();
        let (folds, share) = self.folds.map_or((1, options.holdout), |folds| (folds.into(), 1.0 / f64::from(folds)));
        let parts: Vec<_> = (0..folds).map(|fold| examples.split(&order, fold, share)).collect();
        ensure!(
            parts.iter().all(|(_, part)| !part.is_empty()),
            "no row is held out; raise --holdout, or lower --folds"
        );
        let scored: Vec<usize> = parts.iter().flat_map(|(_, part)| part).copied().collect();
        let (held_out, mut split, mut local) = (scored.len(), Vec::new(), Vec::new());

        let folder = scratch_folder()?;
        let (owners, _services) =
            start_services(folder.path(), self.database_url.as_deref(), cloud::Nats::default(), &["Owner 1"], ui)?;
        let cloud = RemoteCloud::new(&owners[0])?;
        let mut results = Results { rows, hidden: settings.hidden, held_out, ..Results::default() };
        for (fold, (training, held_out)) in (0..).zip(&parts) {
            let settings = Settings { seed: Some(options.seed.rotate_left(8) ^ fold), ..settings.clone() };
            let (file, book) = (folder.path().join(format!("{fold}.agent")), folder.path().join("pads"));
            ui.while_busy("Training", || elm::train(&examples, training, &settings))?.save(&file)?;
            let agent = Agent::load(&file)?;
            (results.features, results.agent_bytes) = (agent.sender().window().inputs - 1, file.metadata()?.len());
            ui.note(format_args!("Trained an agent of {} bytes on {} rows.", results.agent_bytes, training.len()));
            if agent.sender().uses_pads() {
                let pads = held_out.len().min(PadBook::capacity(&agent));
                ui.while_busy("Making pads", || PadBook::make(&agent, pads, &book, None, &cloud))?;
                ui.note(format_args!("Made {}.", count(pads as u64, "one-time pad")));
            }

            let mut device = Device { agent: &agent, pads: Pads::new(&book), cloud: &cloud };
            split.extend(ui.while_busy("Classifying", || examples.decisions(held_out, |rows| device.classify(rows)))?);
            local.extend(examples.decisions(held_out, |rows| agent.classify_locally(rows))?);
        }
        results.classes = examples.scores(&scored, &split);
        results.accuracy = results.classes.accuracy().unwrap_or_default();
        results.local_accuracy = examples.scores(&scored, &local).accuracy().unwrap_or_default();
        results.seconds = start.elapsed().as_secs_f64();
        let [split, local] = [results.accuracy, results.local_accuracy].map(|share| 100.0 * share);
        let rows = count(held_out as u64, "held-out row");
        let classes = class_table(&results.classes);
        ui.result(
            &results,
            format_args!("Accuracy on {rows}: {split:.1}% through the cloud, {local:.1}% locally.\n{classes}"),
        )
    }
}
