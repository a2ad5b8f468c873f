//! `blindprop elm`: classifiers for small devices, whose hidden layer the cloud computes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use elm::Custody;
use owner::Home;
use owner::agents::{
    self, AgentOptions, DecisionFile, Issued, PadFiles, RemoteCloud, RowSource, Sent, StoredAgent, StoredCollector,
    USUAL_PADS,
};
use protocol::Digest;
use serde_json::json;

use crate::elm::{AgentArgs, Sheet, reports};
use crate::host;
use crate::options::ReadArgs;
use crate::reporter::Reporter;
use crate::ui::{Ui, count, stdout};

pub(super) const EXAMPLES: &str = "\
On your computer:
  blindprop elm train readings.csv --label state --hidden 1000 --out falls.agent
  blindprop elm pads --agent falls.agent --count 5000
  blindprop elm issue --agent falls.agent --name phone --out phone.credential
On the device, with those three files:
  sensor | blindprop elm classify --agent falls.agent --credential phone.credential -

With a collector that sends the rows:
  blindprop elm collector --agent falls.agent --out falls.collector
  blindprop elm pads --agent falls.agent --count 5000 --collector falls.collector
  blindprop elm send --collector falls.collector new.csv          (on the collector)
  blindprop elm receive --agent falls.agent --out decisions.csv   (on the device)";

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
        /// The agent that this one succeeds, whose collectors it then receives from too. It may be the file in --out
        #[arg(long, value_name = "FILE")]
        replaces: Option<PathBuf>,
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
    /// Describe an agent, list its inputs, and count its pads
    #[command(after_help = "Example:\n  blindprop elm show --agent falls.agent")]
    Show(AgentFile),
    /// Give a device a credential that can use one agent and nothing else
    #[command(after_help = "Example:\n  blindprop elm issue --agent falls.agent --name phone --out phone.credential")]
    Issue {
        #[command(flatten)]
        agent: AgentFile,
        /// The device's name. Give a device the same one each time
        #[arg(long)]
        name: String,
        /// A new file for the credential
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// List the credentials of your devices and collectors
    #[command(after_help = "Example:\n  blindprop elm credentials")]
    Credentials,
    /// Shut out one device or collector
    #[command(after_help = "Example:\n  blindprop elm revoke phone")]
    Revoke {
        /// Its name, or the start of its credential's ID
        name: String,
    },
    /// Classify rows through the cloud, or here while that is away
    #[command(after_help = "Example:\n  blindprop elm classify --agent falls.agent new.csv > decisions.csv")]
    Classify {
        #[command(flatten)]
        device: DeviceFiles,
        /// Compute the hidden layer here, and send nothing
        #[arg(long)]
        local: bool,
        /// A CSV, xlsx or Parquet file. A pipe, or - for standard input, is answered line by line
        file: PathBuf,
        #[command(flatten)]
        read: ReadArgs,
    },
    /// Write the file, with a credential of its own, with which another device can send rows to your agent
    #[command(after_help = "Example:\n  blindprop elm collector --agent falls.agent --out falls.collector")]
    Collector {
        #[command(flatten)]
        agent: AgentFile,
        /// The name that its rows arrive under [default: that of the file]
        #[arg(long)]
        name: Option<String>,
        /// A new file for the collector
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// Send rows as a collector, or queue them while the cloud is away; the agent's device gets the answers
    #[command(after_help = "Example:\n  blindprop elm send --collector falls.collector new.csv")]
    Send {
        /// The collector's file. Its pads are in FILE.pads, and its queue in FILE.queue
        #[arg(long, value_name = "FILE")]
        collector: PathBuf,
        /// A CSV, xlsx or Parquet file. A pipe, or - for standard input, is answered line by line [default: only the queue]
        file: Option<PathBuf>,
        #[command(flatten)]
        read: ReadArgs,
    },
    /// Get the decisions on all that collectors have sent. A letter goes only once it is in a file, or acknowledged
    #[command(after_help = "Example:\n  blindprop elm receive --agent falls.agent --out decisions.csv")]
    Receive {
        #[command(flatten)]
        device: DeviceFiles,
        /// Append them to this file, in place of printing them
        #[arg(long, short, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Go on with letters as they come
        #[arg(long)]
        follow: bool,
    },
    /// Remove letters that your program has stored
    #[command(after_help = "Example:\n  blindprop elm acknowledge --agent falls.agent LETTER")]
    Acknowledge {
        #[command(flatten)]
        device: DeviceFiles,
        /// Their IDs, from the field `letter`
        #[arg(required = true, value_name = "LETTER")]
        letters: Vec<Digest>,
    },
}

#[derive(Args)]
pub(super) struct AgentFile {
    /// The agent's file. Its pads are in FILE.pads
    #[arg(long = "agent", value_name = "FILE")]
    path: PathBuf,
}

#[derive(Args)]
pub(super) struct DeviceFiles {
    #[command(flatten)]
    agent: AgentFile,
    /// This device's credential [default: FILE.credential if there is one, or else your own key]
    #[arg(long, value_name = "FILE")]
    credential: Option<PathBuf>,
}

impl DeviceFiles {
    fn open(&self, home: &Home) -> Result<(StoredAgent, RemoteCloud)> {
        let stored = StoredAgent::load(&self.agent.path)?;
        let cloud = stored.cloud(self.credential.as_deref(), home)?;
        Ok((stored, cloud))
    }
}

impl Command {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        match self {
            Self::Train { out, replaces, agent } => {
                let options = AgentOptions { replaces, ..agent.options()? };
                reports::trained(&options.train(&out, &Reporter::new(ui))?, options.balance_classes, &out, ui)
            }
            Self::Pads { agent, count, collector } => make_pads(&agent.path, count, collector.as_deref(), home, ui),
            Self::Show(agent) => reports::show(&StoredAgent::load(&agent.path)?, ui),
            Self::Issue { agent, name, out } => {
                let Issued { id, .. } = StoredAgent::load(&agent.path)?.issue(&name, &out, home)?;
                let text =
                    format_args!("Wrote {}. With it, {name:?} can use this agent and nothing else.", out.display());
                ui.result(&json!({ "credential": out, "id": id, "name": name }), text)
            }
            Self::Credentials => reports::credentials(&agents::credentials(&home.client()?)?, ui),
            Self::Revoke { name } => {
                let issued = agents::revoke(&home.client()?, &name)?;
                ui.result(&issued, format_args!("Revoked the credential of {:?} ({:.8}).", issued.name, issued.id))
            }
            Self::Classify { device, local, file, read } => {
                let rows = RowSource { path: &file, read: &read.options() };
                match local {
                    true => classify(&StoredAgent::load(&device.agent.path)?, None, rows, ui),
                    false => device.open(home).and_then(|(stored, cloud)| classify(&stored, Some(&cloud), rows, ui)),
                }
            }
            Self::Collector { agent, name, out } => {
                let Issued { id, name, .. } =
                    StoredAgent::load(&agent.path)?.write_collector(name.as_deref(), &out, home)?;
                let owner = home.client()?.fingerprint();
                let text = format_args!(
                    "Wrote {} for {name:?}. Only you and your devices get the answers to what it sends.",
                    out.display()
                );
                ui.result(&json!({ "collector": out, "recipient": owner, "id": id, "name": name }), text)
            }
            Self::Send { collector, file, read } => {
                let read = &read.options();
                send(&collector, file.as_deref().map(|path| RowSource { path, read }), home, ui)
            }
            Self::Receive { device, out, follow } => receive(&device, out.as_deref(), follow, home, ui),
            Self::Acknowledge { device, letters } => {
                let (stored, cloud) = device.open(home)?;
                let removed = stored.acknowledge(&letters, &cloud)?;
                ui.result(&json!({ "removed": removed }), format_args!("Removed {}.", count(removed as u64, "letter")))
            }
        }
    }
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

/// Returns once the text has left this process.
fn print(text: &[u8]) -> io::Result<()> {
    let mut out = stdout();
    out.write_all(text).and_then(|()| out.flush())
}

fn require_all_read(unreadable: usize) -> Result<()> {
    ensure!(unreadable == 0, "{} could not be read; the warnings say why", count(unreadable as u64, "row"));
    Ok(())
}

fn classify(stored: &StoredAgent, cloud: Option<&RemoteCloud>, rows: RowSource, ui: Ui) -> Result<()> {
    let mut is_begun = false;
    require_all_read(stored.classify(rows, cloud, &Reporter::new(ui), |answers| {
        let sheet = Sheet::new(stored.agent().sender().columns(), answers.iter().any(|row| row.id.is_some()), ui.json);
        // The header waits for the first answer, so that a refusal prints nothing.
        let header = if std::mem::replace(&mut is_begun, true) { Vec::new() } else { sheet.header()? };
        print(&[header, sheet.decisions(&answers)?].concat())
    })?)
}

fn send(path: &Path, rows: Option<RowSource>, home: &Home, ui: Ui) -> Result<()> {
    let (stored, is_stream, mut is_begun) =
        (StoredCollector::load(path)?, rows.is_some_and(|rows| rows.is_stream()), false);
    let Sent { rows, unreadable, were_queued, queued, notice } =
        stored.send(rows, &stored.cloud(home)?, &Reporter::new(ui), |answers| {
            if !is_stream {
                return Ok(());
            }
            let sheet =
                Sheet::new(stored.collector().sender().columns(), answers.iter().any(|row| row.id.is_some()), ui.json);
            let header = if std::mem::replace(&mut is_begun, true) { Vec::new() } else { sheet.receipt_header()? };
            print(&[header, sheet.receipts(&answers)?].concat())
        })?;
    let text = match (rows + were_queued, queued) {
        (0, _) => "No row waits on this machine.".into(),
        (all, 0) => format!("Sent {}.", count(all as u64, "row")),
        _ => format!(
            "Took in {}. The next `blindprop elm send` sends those that wait: {queued}.",
            count(rows as u64, "row")
        ),
    };
    match is_stream && !ui.json {
        true => ui.note(text),
        false => {
            let sent = (rows + were_queued).saturating_sub(queued);
            ui.result(&json!({ "rows": rows, "sent": sent, "queued": queued, "outdated": notice.is_some() }), text)?
        }
    }
    require_all_read(unreadable)
}

fn receive(device: &DeviceFiles, out: Option<&Path>, follow: bool, home: &Home, ui: Ui) -> Result<()> {
    let (stored, cloud) = device.open(home)?;
    let sheet = Sheet::new(stored.agent().sender().columns(), true, ui.json);
    let redirected = || DecisionFile::of_standard_output().filter(|_| !host::is_attached());
    let mut file = out.map(DecisionFile::open).transpose()?.or_else(redirected);
    let header = sheet.letter_header()?;
    file.as_mut().map_or_else(|| print(&header), |file| file.start(&header))?;
    let mut is_told = false;
    let received = stored.receive(&cloud, follow, &Reporter::new(ui), |delivery| {
        let lines = sheet.letter(delivery)?;
        if let Some(file) = &mut file {
            return file.append(&lines);
        }
        if !std::mem::replace(&mut is_told, true) {
            ui.note("These letters stay at the cloud until `blindprop elm acknowledge` names them, or they are received into a file with --out.");
        }
        print(&lines).map(|()| Custody::Seen)
    })?;
    if received.letters + received.elsewhere == 0 {
        ui.note(
            "No letter waits for you. Letters go to the owner who ran `blindprop elm collector`, and to its devices.",
        );
    } else if let Some(out) = out {
        let text = format_args!("Added {} to {}.", count(received.letters as u64, "letter"), out.display());
        ui.result(&json!({ "letters": received.letters, "elsewhere": received.elsewhere, "file": out }), text)?;
    }
    Ok(())
}
