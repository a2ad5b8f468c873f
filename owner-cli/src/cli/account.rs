//! Registering, and seeing where things stand.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use owner::review::state;
use owner::{Client, Home, JobOverview, ModelStep, Overview, RegisterOptions, Registration, StudyOverview};
use protocol::{Fingerprint, Standing};
use serde_json::json;

use crate::ui::{Ui, count};

/// Make your key and apply to the trust agent's administrator
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop register --organisation \"North Clinic\" --contact data@north.example \\
      --trust-agent https://agent.example --cloud https://cloud.example
  blindprop register --organisation \"City Lab\" --contact data@lab.example --services services.json")]
pub(super) struct Register {
    /// The name that other members see
    #[arg(long, alias = "organization", value_name = "NAME")]
    organisation: String,
    /// How the administrator can reach you
    #[arg(long)]
    contact: String,
    /// A copy of a registered owner's services.json, in place of the addresses and certificates
    #[arg(long, value_name = "FILE", conflicts_with_all = ["trust_agent", "cloud", "trust_agent_ca", "cloud_ca"])]
    services: Option<PathBuf>,
    /// The trust agent's address
    #[arg(long, value_name = "URL", required_unless_present = "services")]
    trust_agent: Option<String>,
    /// The cloud's address
    #[arg(long, value_name = "URL", required_unless_present = "services")]
    cloud: Option<String>,
    /// The fingerprint that the trust agent must have [default: the one it shows on first contact]
    #[arg(long, value_name = "FINGERPRINT")]
    trust_agent_key: Option<Fingerprint>,
    /// The trust agent's certificate, if this machine does not trust its signer
    #[arg(long, value_name = "PEM")]
    trust_agent_ca: Option<PathBuf>,
    /// The cloud's certificate, if this machine does not trust its signer
    #[arg(long, value_name = "PEM")]
    cloud_ca: Option<PathBuf>,
    /// Print only your fingerprint, by which others activate and invite you
    #[arg(long)]
    fingerprint: bool,
}

impl Register {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let options = RegisterOptions {
            organisation: self.organisation,
            contact: self.contact,
            services: self.services,
            trust_agent: self.trust_agent.unwrap_or_default(),
            cloud: self.cloud.unwrap_or_default(),
            trust_agent_key: self.trust_agent_key,
            trust_agent_ca: self.trust_agent_ca,
            cloud_ca: self.cloud_ca,
        };
        let Registration { fingerprint, standing, trust_agent_key, is_first_contact } = home.register(&options)?;
        ui.note(format_args!("Your key is in {}. Back it up: nobody can restore it.", home.key_path()?.display()));
        if options.services.is_none() {
            let services = home.services_path()?;
            ui.note(format_args!("Others can register with --services and a copy of {}.", services.display()));
        }
        if is_first_contact {
            ui.note(format_args!(
                "The trust agent's fingerprint is {trust_agent_key}. Confirm it with its administrator."
            ));
        }
        let json = json!({ "fingerprint": fingerprint, "standing": standing, "trust_agent_key": trust_agent_key });
        ui.result(&json, if self.fingerprint { fingerprint.to_string() } else { introduction(fingerprint, standing) })
    }
}

fn introduction(fingerprint: Fingerprint, standing: Standing) -> String {
    let meaning = match standing {
        Standing::Pending => "waiting for the trust agent's administrator to activate you".into(),
        Standing::Active => "active".into(),
        standing => format!("{standing}; ask the trust agent's administrator"),
    };
    format!("Your fingerprint is {fingerprint}. You are {meaning}.")
}

/// Show your standing, your studies, and whom or what each job waits for
#[derive(Args)]
#[command(after_help = "Examples:\n  blindprop status\n  blindprop status --fingerprint")]
pub(super) struct Status {
    /// Print only your fingerprint, by which others invite you
    #[arg(long)]
    fingerprint: bool,
}

impl Status {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        if self.fingerprint {
            return ui.result(&json!({ "fingerprint": client.fingerprint() }), client.fingerprint());
        }
        let Overview { standing, studies: overviews, waiting_models } = client.overview()?;
        let (mut lines, mut studies) = (vec![introduction(client.fingerprint(), standing)], Vec::new());
        for StudyOverview { study, without_upload: idle, jobs: listed } in overviews {
            let sizes = [(study.members.len(), "member"), (study.uploads.len(), "upload")];
            lines.push(format!(
                "\nStudy {:?}: {}.",
                study.name,
                sizes.map(|(n, noun)| count(n as u64, noun)).join(", ")
            ));
            lines.extend((!idle.is_empty()).then(|| format!("  No upload yet from {}.", idle.join(", "))));
            let mut jobs = Vec::new();
            for JobOverview { id, epsilon, status, needs_approval, is_kept } in listed {
                let Some(status) = status else {
                    lines.push(format!("  Job {id:.8} is for other members."));
                    continue;
                };
                lines.push(format!("  Job {id:.8} is {}.", state(&study, &status)));
                lines.extend(needs_approval.then(|| format!("    Your turn: blindprop approve {id:.8}")));
                lines.extend(is_kept.then(|| format!("    The servers keep its model: blindprop query {id:.8} FILE")));
                jobs.push(json!({ "id": id, "epsilon": epsilon, "status": status }));
            }
            studies.push(json!({ "id": study.id, "name": study.name, "without_upload": idle, "jobs": jobs }));
        }
        for (model, step) in waiting_models {
            let step = match step {
                ModelStep::Approve => format!("blindprop model approve {:.8}", model.id),
                ModelStep::SendWeights => "run `blindprop model publish` again to send its weights".into(),
            };
            lines.push(format!("\nModel {:?} is on offer.\n  Your turn: {step}", model.name));
        }
        let json = json!({ "fingerprint": client.fingerprint(), "standing": standing, "studies": studies });
        ui.result(&json, lines.join("\n"))
    }
}
