//! After a restore a job gives the right model or a clear failure.

use std::fs;

use service::sql;
use trust_agent::Admin;

use super::{
    faults::stall_at,
    fixture::{Pair, approve},
    harness::{Consortium, eventually},
};

#[test]
fn a_trust_agent_that_has_lost_a_run_fails_the_job() {
    let services = Consortium::start();
    let (trust_agent, pair) = (&services.trust_agent, Pair::new(&services));
    let (job, waiting) = (pair.propose(), pair.propose());
    approve(&pair.north, &waiting).unwrap();
    let is_norths_turn = || pair.north.overview().unwrap().studies[0].jobs[1].needs_approval;
    assert!(!is_norths_turn());
    trust_agent.back_up("before");
    let mark = fs::read(trust_agent.file("last-admission")).unwrap();
    stall_at(&services, &pair, &job, 75);
    let products = || services.cloud.count(sql!("SELECT COUNT(*) FROM records WHERE shelf = 'products'"));
    eventually("a product is stored", || (products() > 0).then_some(()));

    // As with a snapshot of the whole machine, only the cloud can tell.
    trust_agent.restore("before");
    fs::write(trust_agent.file("last-admission"), mark).unwrap();
    trust_agent.restart(&[]);
    let failure = pair.failure(&job);
    assert!(failure.contains("the trust agent no longer has the seed") && failure.contains("restored"), "{failure}");
    assert!(is_norths_turn());
    approve(&pair.south, &waiting).unwrap();
    assert!(pair.failure(&waiting).contains("approved before the trust agent was restored"));
}

#[test]
fn a_cloud_that_has_lost_a_run_fails_the_job() {
    let services = Consortium::start();
    let pair = Pair::new(&services).with_noise(8.0);
    let job = pair.propose();
    services.cloud.back_up("before");
    stall_at(&services, &pair, &job, 10);
    services.cloud.restore("before");
    services.trust_agent.relay.cut();
    services.cloud.restart(&[]);
    pair.approve(&job);
    let failure = pair.failure(&job);
    assert!(failure.contains("the cloud no longer has the seed"), "{failure}");
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM runs")), 0);
    assert_eq!(pair.north.budget(&pair.study).unwrap().spent.epsilon(), 8.0);
}

#[test]
fn a_seed_serves_no_other_computation() {
    let services = Consortium::start();
    let pair = Pair::new(&services).with_noise(8.0);
    for service in [&services.cloud, &services.trust_agent] {
        let job = pair.propose();
        stall_at(&services, &pair, &job, 10);
        service.tamper(sql!("UPDATE runs SET computation = own_hash"));
        services.trust_agent.relay.cut();
        assert!(pair.failure(&job).contains("computes it differently"));
    }
}

#[test]
fn an_approval_runs_once_and_shares_of_two_runs_are_refused() {
    let services = Consortium::start();
    let (cloud, trust_agent, pair) = (&services.cloud, &services.trust_agent, Pair::new(&services));
    let job = pair.propose();
    approve(&pair.north, &job).unwrap();
    [cloud, trust_agent].iter().for_each(|service| service.back_up("waiting"));
    let go_back = || {
        [cloud, trust_agent].iter().for_each(|service| service.restore("waiting"));
        [trust_agent, cloud].iter().for_each(|service| service.restart(&[]));
    };
    approve(&pair.south, &job).unwrap();
    pair.finish(&job);
    cloud.back_up("finished");

    // The same backup is restored twice, with no admission in between.
    for _ in 0..2 {
        go_back();
        approve(&pair.south, &job).unwrap();
        let failure = pair.failure(&job);
        assert!(
            failure.contains("North Clinic") && failure.contains("before the trust agent was restored"),
            "{failure}"
        );
    }
    assert!(format!("{:?}", pair.south.audit_log().unwrap()).contains("restored"));

    go_back();
    pair.approve(&job);
    pair.finish(&job);
    cloud.restore("finished");
    cloud.restart(&[]);
    assert!(pair.failure(&job).contains("no longer has its share of that run"));
    // The recipient compares the runs too, whatever the cloud says.
    cloud.tamper(sql!("UPDATE jobs SET state = 'finished'"));
    assert!(pair.south.outcome(&job).unwrap_err().to_string().contains("different runs"));
}

#[test]
fn a_restart_voids_no_approval_but_a_new_folder_or_the_administrator_does() {
    let services = Consortium::start();
    let (trust_agent, pair) = (&services.trust_agent, Pair::new(&services));
    let era = || {
        trust_agent.restart(&[]);
        trust_agent.read::<String>(sql!("SELECT id FROM era"))
    };
    let first = trust_agent.read::<String>(sql!("SELECT id FROM era"));
    stall_at(&services, &pair, &pair.propose(), 10);
    assert_eq!(era(), first);
    fs::remove_file(trust_agent.file("last-admission")).unwrap();
    let second = era();
    Admin(&trust_agent.runtime).note_restore().unwrap();
    assert!(first != second && second != era());
}
