//! Both services against their own OpenAPI documents, with requests that schemathesis makes up.

use std::{fs, process::Command};

use protocol::{Identity, Signed, limits::TOKEN_SECONDS, now, service::Token};

use super::{
    fixture::Pair,
    harness::{Consortium, Service},
    queries::small_model,
};

/// A signed statement is a string that no schema can describe, so most requests that fit the schema are refused.
const UNFIT_CHECKS: &str = "--exclude-checks=positive_data_acceptance";

fn conforms(service: &Service, caller: &Identity, config: &str, paths: &str) -> bool {
    let token = Token { sub: caller.fingerprint(), aud: service.key(), exp: now() + TOKEN_SECONDS - 1 };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("schemathesis.toml"), config).unwrap();
    let examples = std::env::var("BLINDPROP_TEST_EXAMPLES").unwrap_or("10".into());
    let mut command = Command::new("schemathesis");
    command.current_dir(&folder).args([
        "run",
        &service.url("/openapi.json"),
        UNFIT_CHECKS,
        paths,
        "--max-examples",
        &examples,
    ]);
    command.arg(format!("--header=Authorization: Bearer {}", Signed::new(caller, token)));
    command.status().expect("schemathesis is not installed").success()
}

#[test]
#[ignore = "needs schemathesis"]
fn every_answer_is_one_that_the_openapi_documents_describe() {
    let services = Consortium::with(&["--registrations-per-minute=1000000"], &[]);
    let pair = Pair::new(&services);
    let (job, (model, interface)) = (pair.propose(), small_model());
    let model = pair.north.publish_imported("risk", &model, interface, None, 1).unwrap().summary.id;
    // Made-up IDs are all unknown, so a second pass uses real ones, and leaves their deletion out.
    let (study, upload, job, owner) = (pair.study.id, job.uploads[0].id, job.id, pair.north.fingerprint());
    let real = format!(
        "parameters = {{ study = '{study}', upload = '{upload}', job = '{job}', model = '{model}', owner = '{owner}' }}
         operations = [{{ include-method = 'DELETE', enabled = false }}]"
    );
    let cloud = &*services.cloud.runtime.context.identity;
    let callers = [(&services.cloud, pair.north.identity()), (&services.trust_agent, pair.north.identity())];
    for (service, caller) in callers.into_iter().chain([(&services.trust_agent, cloud)]) {
        assert!(["", &real].iter().all(|config| conforms(service, caller, config, "--exclude-path=/v1/notes")));
    }
    // Made-up notes tell the trust agent that it was restored, after which it rightly makes its callers wait.
    assert!(conforms(&services.trust_agent, cloud, "", "--include-path=/v1/notes"));
    assert!([&services.cloud, &services.trust_agent].iter().all(|service| !service.log().contains("panicked")));
}
