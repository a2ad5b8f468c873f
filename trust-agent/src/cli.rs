//! The command line.

use std::{
    ffi::OsString,
    io::{self, Write},
};

use clap::{Args, Parser, Subcommand};
use protocol::{Fingerprint, Standing};
use service::{
    Init, Logging, Opening, Storage,
    open_jobs::{Cancel, List},
};

use crate::{Config, admin::Admin, open_jobs};

const EXAMPLES: &str = "\
Examples:
  blindprop-trust-agent init --state-dir agent
  blindprop-trust-agent trust-cloud FINGERPRINT --state-dir agent
  blindprop-trust-agent serve --state-dir agent --listen 0.0.0.0:7700 --tls-name agent.example.org
  blindprop-trust-agent activate FINGERPRINT --state-dir agent";

/// The Blindprop service that activates owners and holds the BGN keys
#[derive(Parser)]
#[command(name = "blindprop-trust-agent", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Make the key, the administrator's token and the database of a new trust agent, and print the key's fingerprint
    #[command(name = "init")]
    Initialise {
        #[command(flatten)]
        init: Init,
        /// Also do what `trust-cloud` does
        #[arg(long, value_name = "FINGERPRINT")]
        trust_cloud: Option<Fingerprint>,
    },
    /// Serve the API, the registration page and the console
    #[command(mut_arg("listen", |listen| listen.required(false).default_value("127.0.0.1:7700")))]
    Serve(Config),
    /// Name the one cloud that may run jobs here, by the fingerprint that `blindprop-cloud init` prints
    TrustCloud(Subject),
    /// List the owners
    Owners {
        #[command(flatten)]
        storage: Storage,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Let owners in. First confirm each fingerprint with its organisation by some other way than this service
    Activate {
        /// 32 hexadecimal digits each
        #[arg(required = true, value_name = "FINGERPRINT")]
        fingerprints: Vec<Fingerprint>,
        #[command(flatten)]
        storage: Storage,
    },
    /// Turn a registration down
    Reject(Subject),
    /// Shut an owner out of both services
    Suspend(Subject),
    /// End a suspension
    Reinstate(Subject),
    Jobs(List),
    Cancel(Cancel),
    /// Void all waiting approvals. Run it before serving from a snapshot that includes the state folder
    Restored(Storage),
}

#[derive(Args)]
struct Subject {
    /// 32 hexadecimal digits
    fingerprint: Fingerprint,
    #[command(flatten)]
    storage: Storage,
}

/// Runs the program with these arguments, the first being its name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> anyhow::Result<()> {
    let Cli { command, logging } = Cli::parse_from(arguments);
    logging.install();
    let open = |storage: &Storage| crate::open_as(storage, Opening::Existing);
    let decide = |Subject { fingerprint, storage }, standing| -> anyhow::Result<()> {
        let organisation = Admin(&open(&storage)?).set_standing(fingerprint, standing)?;
        Ok(writeln!(io::stdout(), "{fingerprint} is {standing}, as {organisation:?}")?)
    };
    match command {
        Command::Initialise { init, trust_cloud } => {
            let runtime = crate::open_as(&init.storage, init.opening())?;
            trust_cloud.into_iter().try_for_each(|cloud| Admin(&runtime).trust_cloud(cloud))?;
            Ok(writeln!(io::stdout(), "{}", runtime.context.fingerprint())?)
        }
        Command::Serve(config) => crate::serve(open(&config.storage)?, config)?.0.serve_until_signal(),
        Command::TrustCloud(Subject { fingerprint, storage }) => {
            Admin(&open(&storage)?).trust_cloud(fingerprint)?;
            Ok(writeln!(io::stdout(), "the cloud {fingerprint} is trusted")?)
        }
        Command::Owners { storage, json } => list(Admin(&open(&storage)?), json),
        Command::Restored(storage) => {
            Admin(&open(&storage)?).note_restore()?;
            Ok(writeln!(io::stdout(), "the approvals of all jobs that are not admitted yet are void")?)
        }
        Command::Activate { fingerprints, storage } => (fingerprints.into_iter())
            .try_for_each(|fingerprint| decide(Subject { fingerprint, storage: storage.clone() }, Standing::Active)),
        Command::Reinstate(subject) => decide(subject, Standing::Active),
        Command::Jobs(list) => list.run(&open(&list.storage)?, open_jobs::all),
        Command::Cancel(cancel) => cancel.run(&open(&cancel.storage)?, open_jobs::cancel),
        Command::Reject(subject) => decide(subject, Standing::Rejected),
        Command::Suspend(subject) => decide(subject, Standing::Suspended),
    }
}

fn list(admin: Admin, json: bool) -> anyhow::Result<()> {
    let (owners, mut out) = (admin.registrations()?, io::stdout());
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&owners)?)?);
    }
    for owner in owners {
        writeln!(out, "{}  {:9}  {} <{}>", owner.id, owner.standing.to_string(), owner.organisation, owner.contact)?;
    }
    Ok(())
}
