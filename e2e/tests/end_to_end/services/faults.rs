//! Whatever dies, a job resumes by itself and ends with the clear arithmetic's model.

use std::thread;

use owner::Job;
use protocol::{Digest, JobState, JobStatus};
use service::sql;

use super::{
    fixture::Pair,
    harness::{Consortium, eventually},
};

const SHORT_LEASE: &[&str] = &["--lease-seconds=2"];

/// Lets the job run until the link has carried about this share of its bytes.
pub fn stall_at(services: &Consortium, pair: &Pair, job: &Job, percent: u64) {
    services.trust_agent.relay.stall_after(pair.link_bytes() * percent / 100);
    pair.approve(job);
    eventually("the link stalls", || services.trust_agent.relay.stalled().then_some(()));
}

fn stored(services: &Consortium, shelf: &str) -> usize {
    services.cloud.count(sql!("SELECT COUNT(*) FROM records WHERE shelf = $1", shelf))
}

pub fn waits_because(pair: &Pair, job: &Job, words: &str) {
    eventually(words, || pair.north.status(job.id).unwrap().reason.filter(|reason| reason.contains(words)));
}

/// Runs jobs from upload to model until `faults` have struck, each after a seeded number of bytes.
fn survive(seed: u64, faults: u64) {
    let services = Consortium::with(&[], SHORT_LEASE);
    let (cloud, trust_agent, pair) = (&services.cloud, &services.trust_agent, Pair::new(&services).with_checkpoint());
    pair.south.studies().unwrap();
    let draw = |what, fault: u64, below: u64| {
        u64::from_le_bytes(*Digest::of(what, &[&seed.to_le_bytes(), &fault.to_le_bytes()]).0.first_chunk().unwrap())
            % below
    };
    let (mut struck, mut jobs, mut after_checkpoint) = (0, 0, 0);
    while struck < faults {
        let uploads = pair.north.study(pair.study.id).unwrap().uploads;
        uploads
            .iter()
            .zip([&pair.north, &pair.south])
            .for_each(|(upload, owner)| _ = owner.withdraw(upload.id).unwrap());
        thread::scope(|scope| {
            let first = struck;
            let mut owners = None;
            while struck < faults {
                // The first fault of a job falls among the owners' requests, and the others on the link.
                let (relay, span) =
                    if struck == first { (&cloud.relay, 40_000) } else { (&trust_agent.relay, pair.link_bytes()) };
                relay.stall_after(draw("when", struck, span));
                let owners = owners.get_or_insert_with(|| {
                    scope.spawn(|| {
                        let job = pair.propose();
                        pair.approve(&job);
                        pair.finish(&job);
                    })
                });
                if !eventually("a fault is due", || (relay.stalled() || owners.is_finished()).then(|| relay.stalled()))
                {
                    relay.cut();
                    break;
                }
                after_checkpoint += stored(&services, "checkpoint");
                match (seed + struck) % 4 {
                    0 | 2 => cloud.restart(&[]),
                    1 => trust_agent.restart(&[]),
                    _ => [cloud, trust_agent].iter().for_each(|service| service.database_relay.cut()),
                }
                relay.cut();
                struck += 1;
            }
        });
        jobs += 1;
    }
    println!("seed {seed}: {struck} faults in {jobs} jobs, {after_checkpoint} of them after a checkpoint");
}

#[test]
fn a_job_survives_kills_and_cuts_at_seeded_points() {
    survive(0, 5);
}

#[test]
#[ignore = "takes minutes"]
fn a_job_survives_a_hundred_random_kills() {
    let seed = u32::from_le_bytes(protocol::random()).into();
    println!("seed {seed}");
    // Every fourth fault is only a cut.
    survive(seed, 134);
}

#[test]
fn stored_products_are_reused_and_a_waiting_job_says_why() {
    let services = Consortium::with(&[], &["--lease-seconds=2", "--standing-seconds=60", "--max-jobs=1"]);
    let pair = Pair::new(&services).with_checkpoint();
    let (job, next) = (pair.propose(), pair.propose());
    // Signing an approval takes the trust agent, which the stall cuts off.
    let approvals = pair.signed_job(next.id).approvals;
    stall_at(&services, &pair, &job, 75);
    eventually("a product is stored", || (stored(&services, "products") > 0).then_some(()));
    assert_eq!(stored(&services, "checkpoint"), 1);
    for (owner, approval) in [&pair.north, &pair.south].into_iter().zip(&approvals) {
        owner.cloud().unwrap().put::<JobStatus>(&format!("/v1/jobs/{}/approval", next.id), approval).unwrap();
    }
    waits_because(&pair, &next, "after other jobs");
    pair.north.cancel(next.id).unwrap();

    services.trust_agent.kill();
    waits_because(&pair, &job, "cannot reach the trust agent");
    services.cloud.kill();
    services.trust_agent.restart(&[]);
    services.cloud.restart(&[]);
    assert!(pair.finish(&job).reused_products > 0);
    assert_eq!(services.cloud.count(sql!("SELECT COUNT(*) FROM records")), 0);
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM jobs")), 0);
}

#[test]
fn a_damaged_row_is_reported_and_never_trained_on() {
    let services = Consortium::start();
    let (cloud, pair) = (&services.cloud, Pair::new(&services));
    let job = pair.propose();
    stall_at(&services, &pair, &job, 75);
    eventually("a product is stored", || (stored(&services, "products") > 0).then_some(()));
    let mut process = cloud.process.lock().unwrap().take().unwrap();
    process.signal("TERM");
    assert!(process.succeeds());
    assert_eq!(cloud.read::<(JobState, i64)>(sql!("SELECT state, lease_expires FROM jobs")), [(JobState::Queued, 0)]);

    // An intact record in the wrong place is damage too.
    cloud.tamper(sql!("UPDATE records SET record = (SELECT record FROM records WHERE shelf = 'cells' LIMIT 1) WHERE shelf = 'products'"));
    services.trust_agent.relay.cut();
    cloud.restart(&[]);
    assert!(pair.failure(&job).contains("at the cloud, a stored record of the job is damaged"));

    let (job, upload) = (pair.propose(), job.uploads[0].id);
    let mut envelope: Vec<u8> = cloud.read(sql!("SELECT envelope FROM chunks WHERE upload = $1", upload)).remove(0);
    envelope[1000] ^= 1;
    cloud.tamper(sql!("UPDATE chunks SET envelope = $2, opened = NULL WHERE upload = $1", upload, envelope));
    pair.approve(&job);
    assert!(pair.failure(&job).contains(&format!("a stored chunk of upload {upload} is damaged")));

    let job = pair.propose();
    services.trust_agent.tamper(sql!("UPDATE upload_keys SET seed = $2 WHERE id = $1", upload, vec![1u8; 61]));
    pair.approve(&job);
    assert!(pair.failure(&job).contains("a stored upload seed is damaged"));
}

#[test]
fn a_second_cloud_process_takes_over_only_when_the_first_stops() {
    if crate::database_url().is_none() {
        return eprintln!("skipped: only Postgres can be shared");
    }
    let services = Consortium::with(&[], &["--lease-seconds=4"]);
    let (cloud, pair) = (&services.cloud, Pair::new(&services));
    let job = pair.propose();
    stall_at(&services, &pair, &job, 50);
    let first = cloud.process.lock().unwrap().take().unwrap();
    cloud.adopt(cloud.spawn(&[]));
    cloud.relay.cut();
    let takers = || cloud.log().matches("job taken up").count();
    let expiry = || cloud.count(sql!("SELECT lease_expires FROM jobs"));
    let first_expiry = expiry();
    eventually("a whole lease has been renewed", || (expiry() > first_expiry + 5).then_some(()));
    assert_eq!(takers(), 1);

    // A process that hangs and comes back is the harder case: it still believes that the job is its own.
    first.signal("STOP");
    eventually("the second takes over", || (takers() > 1).then_some(()));
    first.signal("CONT");
    services.trust_agent.relay.cut();
    pair.finish(&job);
}
