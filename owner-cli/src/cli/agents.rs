//! `blindprop elm`: classifiers for small devices, whose hidden layer the cloud computes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use elm::Window;
use owner::Home;
use owner::agents::{self, PadFiles, RemoteCloud, StoredAgent, TrainedAgent, USUAL_PADS};
use serde_json::json;

use crate::elm::{AgentArgs, Sheet};
use crate::options::ReadArgs;
use crate::reporter::Reporter;
use crate::ui::{Ui, count};

pub(super) const EXAMPLES: &str = "\
On your computer:
  blindprop elm train readings.csv --label state --hidden 1000 --out falls.agent
  blindprop elm pads --agent falls.agent --count 5000
On the device, with falls.agent and falls.agent.pads:
  blindprop elm classify --agent falls.agent new.csv

With a collector that sends the rows:
  blindprop elm collector --agent falls.agent --out falls.collector
  blindprop elm pads --agent falls.agent --count 5000 --collector falls.collector
  blindprop elm send --collector falls.collector new.csv       (on the collector)
  blindprop elm receive --agent falls.agent                    (on the device)";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Train an agent on this machine
    #[command(
        after_help = "Example:\n  blindprop elm train readings.csv --label state --hidden 1000 --out falls.agent"
    )]
    Train {
        /// A new file for the agent
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        agent: Box<AgentArgs>,
    },
    /// Make an agent's one-time pads, in place of those it has left
    #[command(after_help = "Example:\n  blindprop elm pads --agent falls.agent --count 5000")]
    Pads {
        #[command(flatten)]
        agent: AgentFile,
        /// How many; each row uses one
        #[arg(long, value_name = "N", default_value_t = USUAL_PADS)]
        count: usize,
        /// Make them for this collector, as FILE.pads. The agent's own pads stay as they are
        #[arg(long, value_name = "FILE")]
        collector: Option<PathBuf>,
    },
    /// Describe an agent, and count its pads
    #[command(after_help = "Example:\n  blindprop elm show --agent falls.agent")]
    Show(AgentFile),
    /// Classify a file's rows through the cloud
    #[command(after_help = "Example:\n  blindprop elm classify --agent falls.agent new.csv > decisions.csv")]
    Classify {
        #[command(flatten)]
        agent: AgentFile,
        /// Compute the hidden layer here, and send nothing
        #[arg(long)]
        local: bool,
        #[command(flatten)]
        rows: RowsFile,
    },
    /// Write the file with which another device can send rows to your agent
    #[command(after_help = "Example:\n  blindprop elm collector --agent falls.agent --out falls.collector")]
    Collector {
        #[command(flatten)]
        agent: AgentFile,
        /// A new file for the collector
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// Send a file's rows as a collector; the agent's device gets the answers
    #[command(after_help = "Example:\n  blindprop elm send --collector falls.collector new.csv")]
    Send {
        /// The collector's file. Its pads are in FILE.pads
        #[arg(long, value_name = "FILE")]
        collector: PathBuf,
        #[command(flatten)]
        rows: RowsFile,
    },
    /// Print the decisions on all that collectors have sent, and empty the mailbox
    #[command(after_help = "Example:\n  blindprop elm receive --agent falls.agent > decisions.csv")]
    Receive(AgentFile),
}

#[derive(Args)]
pub(super) struct AgentFile {
    /// The agent's file. Its pads are in FILE.pads
    #[arg(long = "agent", value_name = "FILE")]
    path: PathBuf,
}

#[derive(Args)]
pub(super) struct RowsFile {
    /// A CSV, xlsx or Parquet file
    file: PathBuf,
    #[command(flatten)]
    read: ReadArgs,
}

impl Command {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        match self {
            Self::Train { out, agent } => train(&agent, &out, ui),
            Self::Pads { agent, count, collector } => make_pads(&agent.path, count, collector.as_deref(), home, ui),
            Self::Show(agent) => show(&agent.path, ui),
            Self::Classify { agent, local, rows } => classify(&agent.path, &rows, (!local).then_some(home), ui),
            Self::Collector { agent, out } => {
                let owner = home.client()?.fingerprint();
                agents::write_collector(&agent.path, owner, &out)?;
                let text =
                    format_args!("Wrote {}. Only {owner} can fetch the answers to what it sends.", out.display());
                ui.result(&json!({ "collector": out, "recipient": owner }), text)
            }
            Self::Send { collector, rows } => send(&collector, &rows, home, ui),
            Self::Receive(agent) => receive(&agent.path, home, ui),
        }
    }
}

fn train(arguments: &AgentArgs, out: &Path, ui: Ui) -> Result<()> {
    let TrainedAgent { bytes, rows, held_out, accuracy, uses_pads } =
        arguments.options()?.train(out, &Reporter::new(ui))?;
    if uses_pads {
        ui.note(format_args!("Next, make its pads: blindprop elm pads --agent {}", out.display()));
    }
    let measured = accuracy.map(|share| format!(" It is right on {:.1}% of {} others.", 100.0 * share, held_out));
    ui.result(
        &json!({ "agent": out, "bytes": bytes, "rows": rows, "held_out": held_out, "accuracy": accuracy }),
        format_args!(
            "Wrote {} ({bytes} bytes), trained on {rows} rows.{}",
            out.display(),
            measured.unwrap_or_default()
        ),
    )
}

fn make_pads(path: &Path, pads: usize, collector: Option<&Path>, home: &Home, ui: Ui) -> Result<()> {
    let PadFiles { book, copy } =
        StoredAgent::load(path)?.make_pads(pads, collector, &home.client()?, &Reporter::new(ui))?;
    let also = copy.as_ref().map(|copy| format!(" and {}", copy.display())).unwrap_or_default();
    ui.result(
        &json!({ "pads": pads, "file": book, "collector_file": copy }),
        format_args!("Wrote {} to {}{also}.", count(pads as u64, "pad"), book.display()),
    )
}

fn show(path: &Path, ui: Ui) -> Result<()> {
    let stored = StoredAgent::load(path)?;
    let (sender, hidden) = (stored.agent().sender(), stored.agent().hidden());
    let (schema, classes, Window { units, .. }) =
        (sender.columns().schema(), sender.columns().classes(), sender.window());
    let inputs: Vec<&str> = schema.inputs().iter().map(|column| &*column.name).collect();
    let pads = stored.pads_left()?;
    let (protocol, hiding) = match sender.uses_pads() {
        true => ("padded", format!("Pads hide its rows from the cloud. It has {pads} left.")),
        false => ("reveal-shuffled-values", "The cloud sees every value of its rows, only reordered.".into()),
    };
    let (label, columns) = (&schema.label().name, count(inputs.len() as u64, "column"));
    ui.result(
        &json!({ "label": label, "classes": classes, "inputs": inputs, "hidden": hidden, "units": units,
                 "protocol": protocol, "pads": pads }),
        format_args!(
            "Predicts {label} ({}) from {columns}, with {hidden} of the {units} units that the cloud computes.\n{hiding}",
            classes.join(", ")
        ),
    )
}

/// Without a `home`, the hidden layer is computed on this machine.
fn classify(path: &Path, rows: &RowsFile, home: Option<&Home>, ui: Ui) -> Result<()> {
    let (stored, client) = (StoredAgent::load(path)?, home.map(Home::client).transpose()?);
    let (columns, mut sheet) = (stored.agent().sender().columns(), None);
    Ok(stored.classify(&rows.file, &rows.read.options(), client.as_ref(), &Reporter::new(ui), |ids, decisions| {
        // The header waits for the first answer, so that a refusal prints nothing.
        let id = columns.schema().id().filter(|_| !ids.is_empty());
        let started = sheet.take().map_or_else(|| Sheet::start(columns, id, false, ui.json), Ok)?;
        sheet.insert(started).add(None, ids, decisions)
    })?)
}

fn send(path: &Path, rows: &RowsFile, home: &Home, ui: Ui) -> Result<()> {
    let sent = agents::send(path, &rows.file, &rows.read.options(), &home.client()?, &Reporter::new(ui))?;
    ui.result(&json!({ "rows": sent }), format_args!("Sent {}.", count(sent, "row")))
}

fn receive(path: &Path, home: &Home, ui: Ui) -> Result<()> {
    let (stored, client) = (StoredAgent::load(path)?, home.client()?);
    let (columns, cloud) = (stored.agent().sender().columns(), RemoteCloud::new(&client)?);
    let sheet = Sheet::start(columns, columns.schema().id(), true, ui.json)?;
    let letters = stored.receive(&cloud, &Reporter::new(ui), |delivery| {
        let sent_at = jiff::Timestamp::from_second(delivery.sent_at).unwrap_or_default().to_string();
        sheet.add(Some(&sent_at), &delivery.ids, &delivery.decisions)
    })?;
    if letters == 0 {
        ui.note("No letter waits for you. Letters go to the owner who ran `blindprop elm collector`.");
    }
    Ok(())
}
