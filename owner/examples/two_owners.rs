//! Two owners train one model, each from its own file, through the `blindprop-owner` library alone.
//!
//! `cargo run --release --example two_owners TRUST_AGENT_URL CLOUD_URL north.csv south.csv FOLDER`
//!
//! Both files have the same columns, the label last. The trust agent's administrator must activate the two owners.

use std::path::{Path, PathBuf};
use std::time::Duration;

use backprop::Settings;
use backprop::privacy::TRAINING_EPSILON;
use blindprop_owner::files::SchemaDraft;
use blindprop_owner::{Client, Error, Home, RegisterOptions, Result, Reviewed, Silent, Summary, UploadOptions};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [trust_agent, cloud, north, south, folder] = &arguments[..] else {
        return Err(Error::Invalid("give the trust agent's URL, the cloud's URL, two files and a folder".into()));
    };
    let settings = Settings::with_noise(TRAINING_EPSILON);
    let summary = train(trust_agent, cloud, &[north.into(), south.into()], &settings, Path::new(folder))?;
    println!("Saved model {} in {folder}.", summary.model_sha256);
    Ok(())
}

/// Takes both owners from registering to the model, which is saved in `folder` beside their keys.
pub fn train(
    trust_agent: &str,
    cloud: &str,
    files: &[PathBuf; 2],
    settings: &Settings,
    folder: &Path,
) -> Result<Summary> {
    let register = |name: &str| -> Result<Client> {
        let home = Home::new(Some(folder.join(name)));
        let (organisation, contact) = (name.into(), "this example".into());
        let (trust_agent, cloud) = (trust_agent.into(), cloud.into());
        let options = RegisterOptions { organisation, contact, trust_agent, cloud, ..Default::default() };
        println!("Waiting for the administrator to activate {name} ({}).", home.register(&options)?.fingerprint);
        let client = home.client()?;
        while client.standing()? == protocol::Standing::Pending {
            std::thread::sleep(Duration::from_secs(1));
        }
        Ok(client)
    };
    let owners @ [north, south] = &[register("north")?, register("south")?];

    // Real owners would each draft from their own file, and agree on a schema that covers both.
    let schema = SchemaDraft::from_files(files, &Default::default(), &Default::default(), &Silent)?.schema;
    let study = north.create_study("example", &schema, &[south.fingerprint()])?.id;
    for (owner, file) in owners.iter().zip(files) {
        owner.upload_file(&owner.study(study)?, file, &UploadOptions::default(), &Silent)?;
    }

    let id = north.propose_on(&north.study(study)?, settings, &[])?.id.to_string();
    for owner in owners {
        let job = owner.find_job(&id)?;
        let reviewed = Reviewed::by_whole_id(&job, &id)?;
        // Both owners chose these settings. A real one waives the noise only if the other may read its rows.
        if settings.epsilon.is_some() { owner.approve(reviewed) } else { owner.approve_exact(reviewed) }?;
    }
    south.watch(&south.find_job(&id)?, &Silent)?;
    let trained = south.fetch(&south.find_job(&id)?)?;
    trained.save(folder, &Silent)?;
    Ok(trained.summary())
}
