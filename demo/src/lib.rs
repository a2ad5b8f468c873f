//! A whole consortium on one machine: the real services on loopback, and the real owner code over HTTP.

mod agent;
mod ask;
mod consortium;
mod deal;
mod predict;
mod run;
mod services;
mod train;

use blindprop::kind_options::KindChoice;
use blindprop::ui::Ui;
use clap::{Parser, Subcommand};
pub use services::Services;

const EXAMPLES: &str = "\
Examples:
  blindprop-demo                                  Iris, its cells dealt among three owners
  blindprop-demo train --data breast-cancer --owners 5 --partition rows --epochs 4
  blindprop-demo train clinic.csv lab.xlsx --id patient --label relapse --out result
  blindprop-demo train patients.csv --clear --hidden 16,8 --json
  blindprop-demo describe north.csv south.csv
  blindprop-demo evaluate --model result/model.onnx clinic.csv lab.xlsx";

/// Run a whole Blindprop consortium on this machine
#[derive(Parser)]
#[command(name = "blindprop-demo", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Show no progress or notes
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[command(after_help = EXAMPLES)]
    Train(Box<train::Train>),
    /// Make the cohort table of your files: each column, overall and by owner
    Describe(Box<ask::Ask>),
    /// Measure how well the model of --model predicts your files' labels
    Evaluate(Box<ask::Ask>),
    /// Predict the first file's rows with the model of --model, from the columns of all files
    Score(Box<ask::Ask>),
    Predict(Box<predict::Predict>),
    Elm(Box<agent::Elm>),
}

impl Cli {
    /// Runs the command.
    pub fn run(self) -> anyhow::Result<()> {
        let ui = Ui { json: self.json, quiet: self.quiet };
        match self.command {
            Some(Command::Train(train)) => train.run(ui),
            Some(Command::Describe(ask)) => ask.run(KindChoice::Describe, ui),
            Some(Command::Evaluate(ask)) => ask.run(KindChoice::Evaluate, ui),
            Some(Command::Score(ask)) => ask.run(KindChoice::Score, ui),
            Some(Command::Predict(predict)) => predict.run(ui),
            Some(Command::Elm(elm)) => elm.run(ui),
            None => train::Train::parse_from(["train"]).run(ui),
        }
    }
}
