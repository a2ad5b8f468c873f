//! What owners and balancers are told while a service or its database is in trouble.

use std::{cell::RefCell, thread, time::Duration};

use owner::{Event, Observer};
use protocol::{JobState, Kind};
use service::sql;

use super::{
    fixture::Pair,
    harness::{Consortium, Service, eventually, http, refused},
};

/// Why the service is not ready, unless it is.
fn unreadiness(service: &Service) -> Option<String> {
    let mut answer = http().get(service.url("/readyz")).call().unwrap();
    assert!(matches!(answer.status().as_u16(), 200 | 503));
    (answer.status() != 200).then(|| answer.body_mut().read_to_string().unwrap())
}

#[test]
fn a_service_is_not_ready_while_its_writes_hang() {
    let service = Service::new(protocol::service::Role::TrustAgent, &[]);
    service.restart(&[]);
    let hanging = service.runtime.block_on(service.runtime.context.database.write()).unwrap();
    assert!(unreadiness(&service).unwrap().contains("writes to its database are held up"));
    assert_eq!(http().get(service.url("/healthz")).call().unwrap().status(), 200);
    service.runtime.block_on(hanging.commit()).unwrap();
    eventually("it is ready again", || unreadiness(&service).is_none().then_some(()));
}

#[test]
#[ignore = "needs Postgres; .ci/data-centre runs it"]
fn a_silent_connection_is_given_up_and_its_command_has_no_effect() {
    let services = Consortium::start();
    let (cloud, pair) = (&services.cloud, Pair::new(&services));
    let (job, impatient) = (pair.propose(), cloud.called_by(pair.north.identity()));
    let cancel = || impatient.delete(&format!("/v1/jobs/{}", job.id));
    // The session then has the write lock and has made every change. Nothing tells it that the cloud has left.
    cloud.database_relay.silence_at(b"COMMIT");
    assert!(refused(Kind::Unavailable, cancel()).contains("it cannot reach its database"));
    assert!(cloud.log().contains("has gone silent"));
    // The session takes a moment to end, and the cloud's other writers take the lock now and then.
    eventually("the write lock is free", || {
        let ages: Vec<usize> = cloud.read(sql!(
            "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp() - xact_start) AS BIGINT)
             FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE xact_start IS NOT NULL
             AND locktype = 'advisory' AND CAST(objid AS BIGINT) = hashtext(current_schema()) & 4294967295"
        ));
        assert!(ages.iter().all(|&seconds| seconds < 25), "it is left to Postgres's own timeout of 30 seconds");
        ages.is_empty().then_some(())
    });
    assert_eq!(pair.north.status(job.id).unwrap().state, JobState::Proposed);
    pair.north.cancel(job.id).unwrap();
}

#[test]
#[ignore = "needs Postgres; .ci/data-centre runs it"]
fn a_silent_connection_is_not_one_with_a_slow_statement() {
    let service = Service::new(protocol::service::Role::Cloud, &[]);
    assert_eq!(service.count(sql!("SELECT COUNT(*) FROM pg_sleep(7)")), 1);
}

#[test]
#[ignore = "needs a Postgres that allows two connections; `.ci/long disks` runs it"]
fn slow_statements_outlast_a_full_server() {
    let service = Service::new(protocol::service::Role::Cloud, &[]);
    let sleep = || assert_eq!(service.count(sql!("SELECT COUNT(*) FROM pg_sleep(11)")), 1);
    thread::scope(|scope| {
        scope.spawn(sleep);
        sleep();
    });
    // A connection returns to the pool a moment after its answer. Until then the pool would wait for a third, and so
    // fail to drop the schema.
    thread::sleep(Duration::from_secs(1));
}

/// Brings the cloud back once the owner has been warned.
struct Restarter<'a>(&'a Service, RefCell<Vec<String>>);

impl Observer for Restarter<'_> {
    fn on(&self, event: Event<'_>) {
        if let Event::Warning(warning) = event {
            self.1.borrow_mut().push(warning.into());
            self.0.restart(&[]);
        }
    }
}

#[test]
fn watching_may_begin_during_an_outage() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    let job = pair.propose();
    let newly_started = || owner::Client::new(pair.north.identity().clone(), services.endpoints()).unwrap();
    services.cloud.kill();
    let restarter = Restarter(&services.cloud, RefCell::default());
    assert_eq!(newly_started().job_to_watch("relapse-trial", &restarter).unwrap().id, job.id);
    assert!(restarter.1.borrow()[0].starts_with("cannot reach the cloud"));
    refused(Kind::NotFound, newly_started().job_to_watch(&"0".repeat(32), &restarter));

    pair.north.cancel(job.id).unwrap();
    services.trust_agent.kill();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| newly_started().wait(job.id, &mut |_| ()));
        thread::sleep(Duration::from_millis(200));
        services.trust_agent.restart(&[]);
        assert!(matches!(waiting.join().unwrap(), Err(owner::Error::JobEnded { state: JobState::Cancelled, .. })));
    });
}
