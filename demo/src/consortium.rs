//! The two services and every owner, each with keys of its own and nothing in common but HTTP.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use backprop::{ModelWords, Settings};
use blindprop::reporter::Reporter;
use blindprop::ui::{Meter, Ui, count};
use owner::dry_run::{Holding, noise_seeds};
use owner::{Client, Finding, Job, JobModel, Reviewed, Study, load_or_create_identity};
use protocol::budget::MAX_CAP;
use protocol::limits::TEXT_CHARS;
use protocol::{JobState, Profile, UploadId};
use service::run::NoiseSource;
use table::Schema;
use twoparty::Tally;

use crate::run::Task;
use crate::services::Services;

/// Running services, and active owners. Every step finds what an earlier run left, so a repeat resumes.
pub struct Consortium<'a> {
    /// One for each holding.
    owners: Vec<Client>,
    holdings: &'a [Holding],
    ui: Ui,
    services: Services,
}

/// Starts the services with their data under `folder`, and returns active owners.
///
/// Their noise is the dry run's simulation.
pub fn start_services(
    folder: &Path,
    database_url: Option<&str>,
    nats: cloud::Nats,
    owners: &[&str],
    ui: Ui,
) -> Result<(Vec<Client>, Services)> {
    let noise = [
        NoiseSource::Simulated(|settings| noise_seeds(settings.seed)[0].clone()),
        NoiseSource::Simulated(|settings| noise_seeds(settings.seed)[1].clone()),
    ];
    let services = Services::start_with(folder, database_url, nats, noise)?;
    let endpoints = services.endpoints();
    let (trust_agent_url, cloud_url) = (endpoints.trust_agent.url(), endpoints.cloud.url());
    ui.note(format_args!(
        "Started the trust agent at {trust_agent_url} and the cloud at {cloud_url} ({} kernels).",
        twoparty::backend()
    ));

    let register = |(name, number): (&&str, usize)| {
        let client =
            Client::new(load_or_create_identity(&folder.join(format!("owner-{number}.key")))?, endpoints.clone())?;
        client.register(&Profile {
            organisation: name.chars().take(TEXT_CHARS).collect(),
            contact: "this machine".into(),
        })?;
        services.activate(client.fingerprint())?;
        Ok(client)
    };
    let owners = owners.iter().zip(1..).map(register).collect::<Result<Vec<_>>>()?;
    ui.note(format_args!("Registered and activated {}.", count(owners.len() as u64, "owner")));
    Ok((owners, services))
}

impl<'a> Consortium<'a> {
    /// Starts the services with their data under `folder`, and registers and activates an owner for each holding.
    pub fn start(
        folder: &Path,
        database_url: Option<&str>,
        nats: cloud::Nats,
        holdings: &'a [Holding],
        ui: Ui,
    ) -> Result<Self> {
        let names: Vec<&str> = holdings.iter().map(|holding| &*holding.name).collect();
        let (owners, services) = start_services(folder, database_url, nats, &names, ui)?;
        Ok(Self { owners, holdings, ui, services })
    }

    /// Takes the holdings through study, uploads, approvals and the job, to the result that its recipients get.
    pub fn run(&self, &Task { title, schema, settings, model }: &Task) -> Result<(Finding, Tally)> {
        let study = self.study(title, schema, settings.seed)?;
        let uploads = self.upload(&study)?;
        let job = self.job(&study, settings, model, &uploads)?;
        if job.status.state == JobState::Proposed {
            for client in &self.owners {
                if settings.epsilon.is_some() {
                    // A simulated noise protects nothing, so there is no budget to spare.
                    client.set_cap(&study, MAX_CAP)?;
                }
                client.approve_exact(Reviewed::by_whole_id(&job, &job.id.to_string())?)?;
            }
            self.ui
                .note(format_args!("Every owner approved job {:.8}. The servers compute on the ciphertexts.", job.id));
        } else {
            self.ui.note(format_args!("Resuming job {:.8}.", job.id));
        }
        self.owners[0].watch(&job, &Reporter::new(self.ui))?;

        // The job's signatures are checked once for all. Each owner signs and fetches for itself.
        let job = self.owners[0].job(job.id)?;
        let own = self.owners[0].result(&job)?;
        if job.sole_recipient().is_none() {
            for client in &self.owners[1..] {
                ensure!(client.result(&job)? == own, "two owners got different results; please report this");
            }
            self.ui.note("Every owner fetched both servers' shares and got the same result.");
        }
        Ok((self.owners[0].finding(&job)?, cloud::tally(self.services.cloud.runtime(), job.id)?.unwrap_or_default()))
    }

    /// The name tells apart runs that share a folder. The holdings bring the dry run's pseudonyms, and so its order.
    fn study(&self, title: &str, schema: &Schema, seed: u64) -> Result<Study> {
        let run = blake3::hash(format!("{seed} {} {}", self.owners.len(), schema.to_toml()).as_bytes());
        let title: String = title.chars().filter(|c| c.is_alphanumeric() || " .,-_".contains(*c)).take(40).collect();
        let (name, creator) = (format!("{title} ({:.8})", run.to_hex()), &self.owners[0]);
        if let Some(earlier) = creator.studies()?.iter().find(|study| study.name == name) {
            return Ok(creator.study(earlier.id)?);
        }
        let members: Vec<_> = self.owners[1..].iter().map(Client::fingerprint).collect();
        Ok(creator.create_study(&name, schema, &members)?)
    }

    fn upload(&self, study: &Study) -> Result<Vec<UploadId>> {
        let size = |holding: &Holding, rows: usize| (rows * holding.cells.columns().len()) as u64;
        let total = self.holdings.iter().map(|holding| size(holding, holding.cells.rows())).sum();
        let (mut meter, mut done, mut uploads) = (Meter::new(self.ui), 0, Vec::new());
        for (client, holding) in self.owners.iter().zip(self.holdings) {
            let mut progress = |rows| meter.set("Uploading", done + size(holding, rows), total);
            let upload = client.upload_cells(study, &holding.cells, None, &mut progress);
            uploads.push(upload.with_context(|| holding.name.clone())?.id);
            done += size(holding, holding.cells.rows());
        }
        meter.note(format_args!("The owners encrypted and uploaded {}, empty ones included.", count(total, "cell")));
        Ok(uploads)
    }

    /// The job of an earlier run on the same terms, or a new one. Any other unfinished job is cancelled.
    fn job(&self, study: &Study, settings: &Settings, words: &ModelWords, uploads: &[UploadId]) -> Result<Job> {
        let (creator, mut same) = (&self.owners[0], None);
        for listed in creator.studies()? {
            for summary in creator.jobs(listed.id)? {
                let is_usable =
                    summary.uploads == uploads && !matches!(summary.state, JobState::Failed | JobState::Cancelled);
                match is_usable.then(|| creator.job(summary.id)).transpose()? {
                    Some(job) if job.settings == *settings => same = Some(job),
                    _ if !summary.state.has_ended() => creator.cancel(summary.id)?,
                    _ => {}
                }
            }
        }
        let model = settings.kind.model().map(|public| JobModel {
            public: public.clone(),
            words: words.clone(),
            owners: Vec::new(),
        });
        Ok(same.map_or_else(|| creator.propose_applying(study, settings, model.as_ref(), uploads, &[]), Ok)?)
    }
}
