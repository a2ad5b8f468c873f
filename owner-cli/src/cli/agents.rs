//! `blindprop elm`: classifiers for small devices, whose hidden layer the cloud computes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use elm::{Agent, Collector, Device, Inbox, PadBook, Pads, Sender, Window};
use serde_json::json;
use table::Table;

use crate::elm::{AgentArgs, RemoteCloud, Sheet};
use crate::home::Home;
use crate::options::ReadArgs;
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
        #[arg(long, value_name = "N", default_value_t = 1000)]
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

impl RowsFile {
    /// Finds any fault in the file before a pad is spent on it.
    fn open(&self, sender: &Sender, ui: Ui) -> Result<Table> {
        let table = self.read.open(&self.file, Some(sender.columns().schema()))?;
        sender.columns().check(&table)?.iter().for_each(|warning| ui.warn(warning));
        Ok(table)
    }
}

impl Command {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        match self {
            Self::Train { out, agent } => train(&agent, &out, ui),
            Self::Pads { agent, count, collector } => make_pads(&agent.path, count, collector.as_deref(), home, ui),
            Self::Show(agent) => show(&agent.path, ui),
            Self::Classify { agent, local, rows } => classify(&agent.path, &rows, (!local).then_some(home), ui),
            Self::Collector { agent, out } => {
                refuse_existing(&out)?;
                let owner = home.client()?.fingerprint();
                Collector::new(&Agent::load(&agent.path)?, owner).save(&out)?;
                let text =
                    format_args!("Wrote {}. Only {owner} can fetch the answers to what it sends.", out.display());
                ui.result(&json!({ "collector": out, "recipient": owner }), text)
            }
            Self::Send { collector, rows } => send(&collector, &rows, home, ui),
            Self::Receive(agent) => receive(&agent.path, home, ui),
        }
    }
}

fn pads_of(path: &Path) -> PathBuf {
    path.with_added_extension("pads")
}

/// The agent's copy of its collector's pads.
fn inbox_pads_of(path: &Path) -> PathBuf {
    pads_of(&path.with_added_extension("inbox"))
}

fn refuse_existing(out: &Path) -> Result<()> {
    ensure!(!out.exists(), "{} exists and may hold keys in use; delete it or choose another --out", out.display());
    Ok(())
}

fn train(arguments: &AgentArgs, out: &Path, ui: Ui) -> Result<()> {
    refuse_existing(out)?;
    let (settings, examples) = (arguments.settings(ui)?, arguments.examples(ui)?);
    let order = examples.shuffled(arguments.seed);
    let (held_out, training) = order.split_at(arguments.held_out(order.len()));
    let agent = ui.while_busy("Training", || elm::train(&examples, training, &settings))?;
    let accuracy = examples.accuracy(held_out, |rows| agent.classify_locally(rows))?;
    agent.save(out)?;
    if agent.sender().uses_pads() {
        ui.note(format_args!("Next, make its pads: blindprop elm pads --agent {}", out.display()));
    }
    let (rows, bytes) = (training.len(), out.metadata()?.len());
    let measured = accuracy.map(|share| format!(" It is right on {:.1}% of {} others.", 100.0 * share, held_out.len()));
    ui.result(
        &json!({ "agent": out, "bytes": bytes, "rows": rows, "held_out": held_out.len(), "accuracy": accuracy }),
        format_args!(
            "Wrote {} ({bytes} bytes), trained on {rows} rows.{}",
            out.display(),
            measured.unwrap_or_default()
        ),
    )
}

fn make_pads(path: &Path, pads: usize, collector: Option<&Path>, home: &Home, ui: Ui) -> Result<()> {
    let (agent, client, copy) = (Agent::load(path)?, home.client()?, collector.map(pads_of));
    let book = if collector.is_some() { inbox_pads_of(path) } else { pads_of(path) };
    ensure!(collector != Some(path), "--collector names the agent's file; make one with `blindprop elm collector`");
    let cloud = RemoteCloud::new(&client)?;
    ui.while_busy("Making pads", || PadBook::make(&agent, pads, &book, copy.as_deref(), &cloud))?;
    let also = copy.as_ref().map(|copy| format!(" and {}", copy.display())).unwrap_or_default();
    ui.result(
        &json!({ "pads": pads, "file": book, "collector_file": copy }),
        format_args!("Wrote {} to {}{also}.", count(pads as u64, "pad"), book.display()),
    )
}

fn show(path: &Path, ui: Ui) -> Result<()> {
    let agent = Agent::load(path)?;
    let (sender, hidden) = (agent.sender(), agent.hidden());
    let (schema, classes, Window { units, .. }) =
        (sender.columns().schema(), sender.columns().classes(), sender.window());
    let inputs: Vec<&str> = schema.inputs().iter().map(|column| &*column.name).collect();
    let pads = PadBook::open(&pads_of(path), sender)?.map_or(0, |book| book.pads());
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

/// Without a `home` it works alone.
fn classify(path: &Path, rows: &RowsFile, home: Option<&Home>, ui: Ui) -> Result<()> {
    let agent = Agent::load(path)?;
    let (columns, table) = (agent.sender().columns(), rows.open(agent.sender(), ui)?);
    let client = home.map(Home::client).transpose()?;
    let cloud = client.as_ref().map(RemoteCloud::new).transpose()?;
    let mut device = cloud.as_ref().map(|cloud| Device { agent: &agent, pads: Pads::new(&pads_of(path)), cloud });
    let mut sheet = None;
    columns.each_batch(&table, |batch| {
        let decisions = match &mut device {
            Some(device) => device.classify(&batch.rows)?,
            None => agent.classify_locally(&batch.rows)?,
        };
        // The header waits for the first answer, so that a refusal prints nothing.
        let id = columns.schema().id().filter(|_| !batch.ids.is_empty());
        let started = sheet.take().map_or_else(|| Sheet::start(columns, id, false, ui.json), Ok)?;
        anyhow::Ok(sheet.insert(started).add(None, &batch.ids, &decisions)?)
    })?;
    device.inspect(|device| tell_improvised(&device.pads, ui));
    Ok(())
}

fn send(path: &Path, rows: &RowsFile, home: &Home, ui: Ui) -> Result<()> {
    let (collector, client) = (Collector::load(path)?, home.client()?);
    let (table, cloud) = (rows.open(collector.sender(), ui)?, RemoteCloud::new(&client)?);
    let (mut pads, mut sent) = (Pads::new(&pads_of(path)), 0);
    let outcome = collector.sender().columns().each_batch(&table, |batch| {
        let rows = batch.rows.len() as u64;
        collector.send(batch, &mut pads, &cloud).map(|()| sent += rows)
    });
    if outcome.is_err() && sent > 0 {
        ui.warn(format_args!("only the first {sent} rows were sent"));
    }
    outcome?;
    tell_improvised(&pads, ui);
    ui.result(&json!({ "rows": sent }), format_args!("Sent {}.", count(sent, "row")))
}

fn receive(path: &Path, home: &Home, ui: Ui) -> Result<()> {
    let (agent, client) = (Agent::load(path)?, home.client()?);
    let (columns, cloud, mut unreadable) = (agent.sender().columns(), RemoteCloud::new(&client)?, 0);
    let (sheet, mut is_empty) = (Sheet::start(columns, columns.schema().id(), true, ui.json)?, true);
    Inbox { agent: &agent, pads: &inbox_pads_of(path), cloud: &cloud }.drain(|delivery| {
        is_empty = false;
        match delivery {
            Ok(delivery) => {
                let sent_at = jiff::Timestamp::from_second(delivery.sent_at).unwrap_or_default().to_string();
                sheet.add(Some(&sent_at), &delivery.ids, &delivery.decisions)?;
            }
            Err(fault) => {
                ui.warn(format_args!("dropped a letter: {fault}"));
                unreadable += 1;
            }
        }
        anyhow::Ok(())
    })?;
    if is_empty {
        ui.note("No letter waits for you. Letters go to the owner who ran `blindprop elm collector`.");
    }
    ensure!(
        unreadable == 0,
        "{} could not be read; have the collector send those rows again",
        count(unreadable, "letter")
    );
    Ok(())
}

fn tell_improvised(pads: &Pads, ui: Ui) {
    if pads.improvised() > 0 {
        let rows = count(pads.improvised() as u64, "row");
        ui.note(format_args!(
            "No pad was ready for {rows}: as private, but slower. Make more with `blindprop elm pads`."
        ));
    }
}
