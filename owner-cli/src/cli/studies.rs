//! `blindprop study`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use owner::Client;
use owner::files::GivenSchema;
use protocol::Fingerprint;

use crate::review;
use crate::ui::{Ui, grid};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a study. Its schema cannot change afterwards
    #[command(after_help = "Example:\n  blindprop study create relapse --schema schema.toml --member FINGERPRINT")]
    Create {
        /// The study's name
        name: String,
        /// The schema file
        #[arg(long, value_name = "FILE")]
        schema: PathBuf,
        /// Another member; repeat for more. Get the fingerprint from the member itself
        #[arg(long = "member", value_name = "FINGERPRINT", value_delimiter = ',')]
        members: Vec<Fingerprint>,
        /// Do not ask before making the schema public
        #[arg(long, short)]
        yes: bool,
    },
    /// Add members to a study that you created. They get the models of later jobs
    #[command(after_help = "Example:\n  blindprop study invite relapse FINGERPRINT")]
    Invite {
        /// The study's name or ID
        study: String,
        /// The new members
        #[arg(required = true, value_name = "FINGERPRINT")]
        members: Vec<Fingerprint>,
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

impl Command {
    pub(super) fn run(self, client: &Client, ui: Ui) -> Result<()> {
        let study = match self {
            Self::Create { name, schema, members, yes } => {
                let given = GivenSchema::read(&schema)?;
                crate::public_schema::show_and_confirm(&name, &given, yes, ui)?;
                client.create_study(&name, &given.schema, &members)?
            }
            Self::Invite { study, members } => client.invite(&client.find_study(&study)?, &members)?,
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
        let view = review::study(&study, &client.jobs(study.id)?);
        ui.result(&view.json, view.text)
    }
}
