//! Long jobs give way to other studies, and either operator can end them.

use backprop::Settings;
use owner::Job;
use protocol::{JobState, now};
use service::sql;

use super::{
    consoles::Browser,
    faults::waits_because,
    fixture::{Pair, settings},
    harness::{Consortium, eventually},
};
use crate::{assert_refused, json_result};

fn endless(services: &Consortium) -> Pair {
    Pair { settings: Settings { epochs: Some(1000), ..settings() }, ..Pair::new(services) }
}

fn start(pair: &Pair) -> Job {
    let job = pair.propose();
    pair.approve(&job);
    eventually("the job is under way", || pair.north.status(job.id).unwrap().progress);
    job
}

#[test]
fn a_study_that_holds_every_slot_gives_one_up_at_once() {
    let services = Consortium::with(&[], &["--turn-seconds=100000"]);
    let (hog, other) = (endless(&services), Pair::new(&services));
    let short = other.propose();
    let long = [start(&hog), start(&hog)];
    other.approve(&short);
    other.finish(&short);
    assert!(long.iter().all(|job| !hog.north.status(job.id).unwrap().state.has_ended()));
    assert_eq!(services.cloud.log().matches("job handed back").count(), 1);
}

#[test]
fn two_studies_take_turns_at_one_slot_and_a_paused_job_gives_the_same_model() {
    let services = Consortium::with(&[], &["--max-jobs=1", "--turn-seconds=0"]);
    let (hog, other) = (endless(&services), Pair::new(&services).with_checkpoint());
    let short = other.propose();
    let long = start(&hog);
    other.approve(&short);
    waits_because(&hog, &long, "so that other jobs get their turn");
    // Holds the short job up until the scheduler has seen that the long one waits.
    services.trust_agent.relay.stall_after(other.link_bytes() / 10);
    let expiry = || services.cloud.count(sql!("SELECT lease_expires FROM jobs WHERE id = $1", short.id));
    let first = eventually("the short job has the slot", || Some(expiry()).filter(|&expiry| expiry > 0));
    eventually("it has had it for a while", || (!(1..=first + 1).contains(&expiry())).then_some(()));
    services.trust_agent.relay.cut();
    other.finish(&short);
    let paused = |job: &Job| {
        services.cloud.log().lines().any(|line| line.contains("handed back") && line.contains(&job.id.to_string()))
    };
    assert!(paused(&short) && paused(&long));
}

#[test]
fn either_operator_cancels_a_running_job_by_command_or_console() {
    let services = Consortium::start();
    let pair = endless(&services);
    for (service, name) in [(&services.cloud, "cloud"), (&services.trust_agent, "trust agent")] {
        let told = format!("was cancelled: the operator of the {name} asked for that");
        let job = start(&pair);
        let (id, open) = (job.id.to_string(), json_result(service.command(&["jobs", "--json"])));
        assert_eq!(open, serde_json::json!([{ "id": id, "study": pair.study.id, "state": JobState::Running }]));
        assert_refused(service.command(&["cancel", &"0".repeat(32)]), &["has no job"]);
        assert!(service.command(&["cancel", &id]).status.success());
        assert!(pair.failure(&job).contains(&told));

        let job = start(&pair);
        let (id, mut browser) = (job.id.to_string(), Browser { service, cookie: String::new(), site: "same-origin" });
        let token = browser.sign_in();
        assert!(browser.get("/console").1.contains(&format!("name=\"job\" value=\"{id}\"")));
        assert_eq!(browser.post("/console/cancellations", &[("form_token", "a guess"), ("job", &id)]).0, 403);
        assert_eq!(browser.post("/console/cancellations", &[("form_token", &token), ("job", &id)]).0, 303);
        assert!(pair.failure(&job).contains(&told));
        let seeds = || services.trust_agent.count(sql!("SELECT COUNT(seed) FROM jobs"));
        eventually("the job's key is destroyed", || (seeds() == 0).then_some(()));
    }
}

#[test]
#[ignore = "needs a Postgres whose clock is an hour behind, as .ci/data-centre starts it"]
fn leases_go_by_the_databases_clock() {
    let services = Consortium::start();
    let pair = endless(&services);
    let job = start(&pair);
    let expires = services.cloud.read::<i64>(sql!("SELECT lease_expires FROM jobs"))[0];
    assert!((3300..3700).contains(&(now() - expires)), "{}", now() - expires);
    assert_eq!(pair.north.status(job.id).unwrap().state, JobState::Running);
    assert_eq!(services.cloud.log().matches("job taken up").count(), 1);
}
