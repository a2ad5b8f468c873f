//! `blindprop study`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use jiff::civil::Date;
use owner::files::{self, GivenSchema};
use owner::{Client, Silent, Study, StudyOptions, UploadOptions};
use protocol::Fingerprint;
use serde_json::json;

use super::uploads::ended_models;
use crate::options::EncodeArgs;
use crate::reporter::Reporter;
use crate::ui::{Ui, confirm, grid};
use crate::{public_schema, review};

#[derive(Subcommand)]
pub(super) enum Command {
    Create(Box<Create>),
    /// Add members to a study that you created. They get the models of later jobs
    #[command(after_help = "Example:\n  blindprop study invite relapse FINGERPRINT")]
    Invite {
        /// The study's name or ID
        study: String,
        /// The new members
        #[arg(required = true, value_name = "FINGERPRINT")]
        members: Vec<Fingerprint>,
    },
    /// Remove a member for good from a study that you created. Its uploads are withdrawn
    #[command(after_help = "Example:\n  blindprop study remove relapse FINGERPRINT")]
    Remove {
        /// The study's name or ID
        study: String,
        /// The member
        #[arg(value_name = "FINGERPRINT")]
        member: Fingerprint,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Leave a study for good. Your uploads are withdrawn
    #[command(after_help = "Example:\n  blindprop study leave relapse")]
    Leave {
        /// The study's name or ID. The whole ID works without the cloud
        study: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// List your studies
    #[command(after_help = "Example:\n  blindprop study list --json")]
    List,
    /// Show a study's members, uploads and jobs
    #[command(after_help = "Example:\n  blindprop study show relapse")]
    Show {
        /// The study's name or ID
        study: String,
    },
    /// Print a study's schema
    #[command(after_help = "Example:\n  blindprop study schema relapse > schema.toml")]
    Schema {
        /// The study's name or ID
        study: String,
    },
}

/// Create a study. Only its members can change afterwards
#[derive(Args)]
#[command(after_help = "Examples:
  blindprop study create relapse --schema schema.toml --member FINGERPRINT
  blindprop study create relapse --schema schema.toml --member FINGERPRINT --upload patients.csv \\
      --purpose \"To find patients at risk of relapse\" --ends 2035-12-31")]
pub(super) struct Create {
    /// The study's name
    name: String,
    /// The schema file
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    /// Another member; repeat for more. Get the fingerprint from the member itself
    #[arg(long = "member", value_name = "FINGERPRINT", value_delimiter = ',')]
    members: Vec<Fingerprint>,
    /// What the study is for. Its members and both servers can read this
    #[arg(long, value_name = "TEXT")]
    purpose: Option<String>,
    /// Its last day, in UTC. Both servers then destroy its uploads, results and kept models
    #[arg(long, value_name = "YYYY-MM-DD")]
    ends: Option<Date>,
    /// Who runs the trust agent, for `blindprop ethics`
    #[arg(long, value_name = "NAME")]
    trust_agent_operator: Option<String>,
    /// Who runs the cloud, for `blindprop ethics`
    #[arg(long, value_name = "NAME")]
    cloud_operator: Option<String>,
    /// Your own file, which is checked first and uploaded once the study exists
    #[arg(long, value_name = "FILE")]
    upload: Option<PathBuf>,
    /// Do not ask, even if the schema seems to list people
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    encode: EncodeArgs,
}

impl Create {
    fn run(self, client: &Client, ui: Ui) -> Result<Study> {
        let Self { name, schema, members, purpose, ends, trust_agent_operator, cloud_operator, upload, yes, encode } =
            self;
        let (given, encode) = (GivenSchema::read(&schema)?, encode.options());
        let ends_at = ends.map(owner::calendar::end_of);
        let options = StudyOptions { purpose, ends_at, trust_agent_operator, cloud_operator };
        // A schema cannot be mended later, so a file that does not fit it must stop the study from being made.
        upload.iter().try_for_each(|file| files::check(file, &given.schema, &encode, &Silent).map(drop))?;
        public_schema::show_and_confirm(&name, &given, yes, ui)?;
        let study = client.create_study_with(&name, &given.schema, &members, &options)?;
        let Some(file) = upload else { return Ok(study) };
        let options = UploadOptions { encode, ..UploadOptions::default() };
        let uploaded = client.upload_file(&study, &file, &options, &Reporter::new(ui));
        uploaded.context("the study was created, but its upload must be finished with `blindprop upload`")?;
        Ok(client.study(study.id)?)
    }
}

const DEPARTING: &str = "uploads are destroyed, with the unfinished jobs and the kept models that use them";

impl Command {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let study = match self {
            Self::Create(command) => command.run(client, ui)?,
            Self::Invite { study, members } => client.invite(&client.find_study(&study)?, &members)?,
            Self::Remove { study, member, yes } => {
                let study = client.find_study(&study)?;
                let name = study.organisation(member);
                if !yes {
                    confirm(format_args!("Remove {name} ({member}) for good? Its {DEPARTING}."))?;
                }
                let ended = client.remove(&study, member)?;
                let text = format!("Removed {name} from study {:?}. {}", study.name, ended_models(&ended));
                return ui.result(&json!({ "study": study.id, "removed": member, "ended_models": ended }), text);
            }
            Self::Leave { study, yes } => {
                let study = client.study_to_leave(&study)?;
                if !yes {
                    confirm(format_args!("Leave study {study:.8} for good? Your {DEPARTING}."))?;
                }
                let ended = client.leave(study)?;
                let text = format!("You have left study {study:.8}. {}", ended_models(&ended));
                return ui.result(&json!({ "left": study, "ended_models": ended }), text);
            }
            Self::Show { study } => client.find_study(&study)?,
            Self::Schema { study } => {
                let schema = client.find_study(&study)?.schema;
                return ui.result(&schema, schema.to_toml().trim_end());
            }
            Self::List => {
                let studies = client.studies()?;
                let rows = studies.iter().map(|study| [format!("{:.8}", study.id), study.name.clone()]);
                return ui.result(&studies, grid(["study", "name"], rows));
            }
        };
        study.warnings().iter().chain(&study.losses()).for_each(|warning| ui.warn(warning));
        let view = review::study(&study, &client.jobs(study.id)?);
        ui.result(&view.json, view.text)
    }
}
