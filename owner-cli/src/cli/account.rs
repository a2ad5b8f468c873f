//! Registering, and seeing where things stand.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use owner::{Client, Endpoints};
use protocol::model::ModelSummary;
use protocol::service::Role;
use protocol::{Address, Fingerprint, JobState, Profile, Standing};
use serde_json::json;

use crate::home::Home;
use crate::ui::{Ui, count};
use crate::{review, steps};

/// Make your key and apply to the trust agent's administrator
#[derive(Args)]
#[command(after_help = "Example:
  blindprop register --organisation \"North Clinic\" --contact data@north.example \\
      --trust-agent https://agent.example --cloud https://cloud.example")]
pub(super) struct Register {
    /// The name that other members see
    #[arg(long, alias = "organization", value_name = "NAME")]
    organisation: String,
    /// How the administrator can reach you
    #[arg(long)]
    contact: String,
    /// The trust agent's address
    #[arg(long, value_name = "URL")]
    trust_agent: String,
    /// The cloud's address
    #[arg(long, value_name = "URL")]
    cloud: String,
    /// The fingerprint that the trust agent must have [default: the one it shows on first contact]
    #[arg(long, value_name = "FINGERPRINT")]
    trust_agent_key: Option<Fingerprint>,
    /// The trust agent's certificate, if no public authority signed it
    #[arg(long, value_name = "PEM")]
    trust_agent_ca: Option<PathBuf>,
    /// The cloud's certificate, if no public authority signed it
    #[arg(long, value_name = "PEM")]
    cloud_ca: Option<PathBuf>,
}

impl Register {
    pub(super) fn run(self, home: &Home, ui: Ui) -> Result<()> {
        let profile = Profile { organisation: self.organisation, contact: self.contact };
        profile.check()?;
        let (trust_agent, cloud) =
            (address(&self.trust_agent, self.trust_agent_ca)?, address(&self.cloud, self.cloud_ca)?);
        let pinned = self.trust_agent_key.or(home.endpoints()?.map(|earlier| earlier.trust_agent_key));
        let endpoints = Endpoints::discover(trust_agent, cloud, pinned)?;
        endpoints.cloud.introduce(Role::Cloud)?;

        let (key_path, trust_agent_key) = (home.key_path()?, endpoints.trust_agent_key);
        let client = Client::new(steps::identity(&key_path)?, endpoints.clone())?;
        let standing = client.register(&profile)?;
        home.save_endpoints(endpoints)?;
        ui.note(format_args!("Your key is in {}. Back it up: nobody can restore it.", key_path.display()));
        if pinned.is_none() {
            ui.note(format_args!(
                "The trust agent's fingerprint is {trust_agent_key}. Confirm it with its administrator."
            ));
        }
        let json =
            json!({ "fingerprint": client.fingerprint(), "standing": standing, "trust_agent_key": trust_agent_key });
        ui.result(&json, introduction(&client, standing))
    }
}

fn address(url: &str, certificate: Option<PathBuf>) -> Result<Address> {
    let read =
        |path: PathBuf| std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
    Ok(Address::new(url, certificate.map(read).transpose()?)?)
}

fn introduction(client: &Client, standing: Standing) -> String {
    let meaning = match standing {
        Standing::Pending => "waiting for the trust agent's administrator to activate you".into(),
        Standing::Active => "active".into(),
        standing => format!("{standing}; ask the trust agent's administrator"),
    };
    format!("Your fingerprint is {}. You are {meaning}.", client.fingerprint())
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
        let standing = client.standing()?;
        let (mut lines, mut studies) = (vec![introduction(client, standing)], Vec::new());
        for summary in if standing == Standing::Active { client.studies()? } else { Vec::new() } {
            let (study, mut jobs) = (client.study(summary.id)?, Vec::new());
            let sizes = [(study.members.len(), "member"), (study.uploads.len(), "upload")];
            lines.push(format!(
                "\nStudy {:?}: {}.",
                study.name,
                sizes.map(|(n, noun)| count(n as u64, noun)).join(", ")
            ));
            let has_none = |member: &&protocol::Owner| study.uploads.iter().all(|upload| upload.owner != member.id());
            let idle: Vec<&str> = study.members.iter().filter(has_none).map(|member| &*member.organisation).collect();
            lines.extend((!idle.is_empty()).then(|| format!("  No upload yet from {}.", idle.join(", "))));
            for job in client.jobs(study.id)? {
                let Some(status) = client.status(job.id).map(Some).or_else(protocol::Error::unless_not_found)? else {
                    lines.push(format!("  Job {:.8} is from before you joined.", job.id));
                    continue;
                };
                lines.push(format!("  Job {:.8} is {}.", job.id, review::state(&study, &status)));
                if status.awaiting.contains(&client.fingerprint()) && !status.state.has_ended() {
                    lines.push(format!("    Your turn: blindprop approve {:.8}", job.id));
                }
                if status.state == JobState::Finished && client.kept_grant(job.id)?.is_some() {
                    lines.push(format!("    The servers keep its model: blindprop query {:.8} FILE", job.id));
                }
                jobs.push(json!({ "id": job.id, "status": status }));
            }
            studies.push(json!({ "id": study.id, "name": study.name, "without_upload": idle, "jobs": jobs }));
        }
        if standing == Standing::Active {
            lines.extend(client.models()?.iter().filter_map(|model| awaited(model, client.fingerprint())));
        }
        let json = json!({ "fingerprint": client.fingerprint(), "standing": standing, "studies": studies });
        ui.result(&json, lines.join("\n"))
    }
}

/// What `owner` has to do before a model is published, if anything.
fn awaited(model: &ModelSummary, owner: Fingerprint) -> Option<String> {
    let ModelSummary { id, name, publisher, live, awaiting, .. } = model;
    let step = match awaiting[..] {
        _ if awaiting.contains(&owner) => format!("blindprop model approve {id:.8}"),
        [] if !live && *publisher == owner => "run `blindprop model publish` again to send its weights".into(),
        _ => return None,
    };
    Some(format!("\nModel {name:?} is on offer.\n  Your turn: {step}"))
}
