//! A service that lacks its key, its database or its folder refuses to start, and writes nothing.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use protocol::{Digest, service::Role};
use service::sql;

use super::harness::Service;
use crate::{PROGRAMS, assert_refused};

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let names = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.map(|name| (name.clone(), fs::read(folder.join(name)).unwrap())).collect()
}

#[test]
fn a_service_without_its_key_or_its_database_refuses_before_writing_anything() {
    for (role, program) in [(Role::Cloud, "blindprop-cloud"), (Role::TrustAgent, "blindprop-trust-agent")] {
        let (parent, onlooker) = (tempfile::tempdir().unwrap(), Service::new(role, &[]));
        let (folder, schema) = (parent.path().join("state"), format!("test_{:.16}", Digest(protocol::random())));
        let run = |arguments: &[&str]| {
            let mut command = Command::new(PROGRAMS);
            command.arg(program).args(arguments).arg("--state-dir").arg(&folder).args(["--database-schema", &schema]);
            command.envs(crate::database_url().map(|url| ("BLINDPROP_DATABASE_URL", url)));
            command.env("BLINDPROP_TRUST_AGENT", onlooker.url(""));
            command.env("BLINDPROP_TRUST_AGENT_KEY", onlooker.key().to_string()).output().unwrap()
        };
        let has_database = || match crate::database_url() {
            Some(_) => onlooker.count(sql!("SELECT COUNT(*) FROM pg_namespace WHERE nspname = $1", schema)) == 1,
            None => folder.exists() && files(&folder).keys().any(|name| name.contains(".sqlite")),
        };
        let remove_database = || match crate::database_url() {
            Some(_) => drop(onlooker.read::<i64>(sql!(format!("DROP SCHEMA {schema} CASCADE").leak()))),
            None => (files(&folder).keys().filter(|name| name.contains(".sqlite")))
                .for_each(|name| fs::remove_file(folder.join(name)).unwrap()),
        };
        let serve = ["serve", "--listen=127.0.0.1:0"];
        let refuses = |words: &str| {
            let before = files(&folder);
            [&serve[..], &["init"]].into_iter().for_each(|arguments| assert_refused(run(arguments), &[words]));
            assert!(files(&folder) == before, "{:?} became {:?}", before.keys(), files(&folder).keys());
        };

        assert_refused(run(&serve), &["Check --state-dir", "run init"]);
        assert!(!folder.exists() && !has_database());
        let fingerprint = run(&["init"]).stdout;
        assert!(fingerprint.len() == 33 && run(&["init"]).stdout == fingerprint);

        let (key, elsewhere) = (folder.join("service.key"), parent.path().join("service.key"));
        fs::remove_file(folder.join("admin-token")).unwrap();
        fs::rename(&key, &elsewhere).unwrap();
        refuses("Restore service.key");
        fs::copy(onlooker.file("service.key"), &key).unwrap();
        refuses("the database belongs to the key");
        fs::rename(&elsewhere, &key).unwrap();

        remove_database();
        refuses("init --empty-database");
        assert!(!has_database());
        assert_eq!(run(&["init", "--empty-database"]).stdout, fingerprint);
        remove_database();
    }
}
