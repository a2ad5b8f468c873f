//! The command line.

use std::{
    ffi::OsString,
    io::{self, Write},
};

use clap::{Parser, Subcommand};
use service::{
    Init, Logging, Opening, Storage,
    open_jobs::{Cancel, List},
};

use crate::{config::Config, open_jobs, queue::connection::Nats};

const EXAMPLES: &str = "\
Examples:
  blindprop-cloud init --state-dir cloud
  blindprop-cloud serve --state-dir cloud --trust-agent http://127.0.0.1:7700 --trust-agent-key FINGERPRINT
  blindprop-cloud worker --nats-url nats://127.0.0.1:4222";

/// The Blindprop service that stores ciphertexts and computes on them
#[derive(Parser)]
#[command(name = "blindprop-cloud", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Make the key, the administrator's token and the database of a new cloud, and print the key's fingerprint
    Init(Init),
    /// Serve the API and the console, and train approved jobs
    #[command(mut_arg("listen", |listen| listen.required(false).default_value("127.0.0.1:7701")))]
    Serve(Box<Config>),
    /// Do pairings and walks for a cloud that has the same NATS server and worker key
    #[command(mut_arg("nats_url", |url| url.required(true)))]
    Worker(Nats),
    Jobs(List),
    Cancel(Cancel),
}

/// Runs the program with these arguments, the first being its name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> anyhow::Result<()> {
    let Cli { command, logging } = Cli::parse_from(arguments);
    logging.install();
    let open = |storage: &Storage| crate::open_as(storage, Opening::Existing);
    match command {
        Command::Init(init) => {
            Ok(writeln!(io::stdout(), "{}", crate::open_as(&init.storage, init.opening())?.context.fingerprint())?)
        }
        Command::Serve(config) => crate::serve(*config, Opening::Existing)?.serve_until_signal(),
        Command::Worker(nats) => crate::queue::worker::work(&nats),
        Command::Jobs(list) => list.run(&open(&list.storage)?, open_jobs::all),
        Command::Cancel(cancel) => cancel.run(&open(&cancel.storage)?, open_jobs::cancel),
    }
}
