//! The commands of `blindprop`.

mod account;
mod agents;
mod audit;
mod budget;
mod ethics;
mod jobs;
mod keys;
mod local;
mod models;
mod notify;
mod queries;
mod studies;
mod uploads;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use owner::Home;

use crate::ui::Ui;

const EXAMPLES: &str = "\
Try it on one file, with no server:
  blindprop dry-run patients.csv --label relapse --out trial
  blindprop predict --model trial/model.onnx new-patients.csv

Train with others:
  blindprop register --organisation \"North Clinic\" --contact data@north.example --trust-agent URL --cloud URL
  blindprop schema patients.csv --label relapse --out schema.toml
  blindprop study create relapse --schema schema.toml --member FINGERPRINT
  blindprop upload relapse patients.csv
  blindprop propose relapse
  blindprop approve relapse
  blindprop watch relapse
  blindprop fetch relapse --out result";

/// Train one neural network with other organisations, without showing anyone your data
#[derive(Parser)]
#[command(name = "blindprop", version, after_help = EXAMPLES)]
pub struct Cli {
    /// The folder for your key and the services' addresses [default: ~/.blindprop]
    #[arg(long, global = true, env = "BLINDPROP_HOME", value_name = "DIR", help_heading = "General")]
    home: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Show no progress or notes
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Schema(local::Draft),
    Check(local::Check),
    DryRun(Box<local::DryRun>),
    Register(account::Register),
    Status(account::Status),
    PublicKey(keys::PublicKey),
    RotateKey(keys::RotateKey),
    Audit(audit::Audit),
    /// Create, share and look at studies
    #[command(subcommand)]
    Study(studies::Command),
    Ethics(ethics::Ethics),
    Upload(uploads::Upload),
    Withdraw(uploads::Withdraw),
    Propose(Box<jobs::Propose>),
    Review(jobs::Review),
    Approve(jobs::Approve),
    Budget(budget::Budget),
    Watch(jobs::Watch),
    Notify(notify::Notify),
    Cancel(jobs::Cancel),
    Fetch(jobs::Fetch),
    Predict(local::Predict),
    /// Publish models for private prediction, and say who may use them
    #[command(subcommand)]
    Model(models::Command),
    Query(queries::Query),
    Rank(queries::Rank),
    /// Train and run classifiers for small devices, whose hidden layer the cloud computes
    #[command(subcommand, after_help = agents::EXAMPLES)]
    Elm(agents::Command),
    /// Print a completion script for your shell
    #[command(after_help = "Example:\n  source <(blindprop completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Runs the command.
    pub fn run(self) -> Result<()> {
        let (home, ui) = (&Home::new(self.home), Ui { json: self.json, quiet: self.quiet });
        match self.command {
            Command::Schema(command) => command.run(ui),
            Command::Check(command) => command.run(home, ui),
            Command::DryRun(command) => command.run(home, ui),
            Command::Register(command) => command.run(home, ui),
            Command::Status(command) => command.run(&home.client()?, ui),
            Command::PublicKey(command) => command.run(home, ui),
            Command::RotateKey(command) => command.run(home, ui),
            Command::Audit(command) => command.run(home, ui),
            Command::Study(command) => command.run(&home.client()?, ui),
            Command::Ethics(command) => command.run(&home.client()?, ui),
            Command::Upload(command) => command.run(&home.client()?, ui),
            Command::Withdraw(command) => command.run(&home.client()?, ui),
            Command::Propose(command) => command.run(&home.client()?, ui),
            Command::Review(command) => command.run(&home.client()?, ui),
            Command::Approve(command) => command.run(&home.client()?, ui),
            Command::Budget(command) => command.run(&home.client()?, ui),
            Command::Watch(command) => command.run(&home.client()?, ui),
            Command::Notify(command) => command.run(&home.client()?, ui),
            Command::Cancel(command) => command.run(&home.client()?, ui),
            Command::Fetch(command) => command.run(&home.client()?, ui),
            Command::Predict(command) => command.run(ui),
            Command::Model(command) => command.run(&home.client()?, ui),
            Command::Query(command) => command.run(&home.client()?, ui),
            Command::Rank(command) => command.run(&home.client()?, ui),
            Command::Elm(command) => command.run(home, ui),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "blindprop", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }
    }
}
