//! Each of the owner, the cloud and the trust agent holds to the budget and the waiver by itself.

use backprop::Settings;
use owner::{Client, Error, Job, Reviewed};
use protocol::{
    JobState, JobStatus, Kind, Signed,
    budget::Rho,
    job::{Admission, Approval},
};
use service::sql;

use super::{
    fixture::{Pair, ROWS, Table, admission_request, approve, program, settings},
    harness::{Consortium, eventually, refused},
};

/// Has a job admitted, and stops it.
fn spend(services: &Consortium, pair: &Pair, job: &Job) {
    pair.approve(job);
    let charges = || services.trust_agent.count(sql!("SELECT COUNT(*) FROM charges WHERE job = $1", job.id));
    eventually("the job is admitted", || (charges() == 2).then_some(()));
    pair.north.cancel(job.id).unwrap();
}

/// Shows the trust agent a job, with South's approval changed.
fn admit(
    services: &Consortium,
    pair: &Pair,
    job: &Job,
    change: impl Fn(&mut Approval),
) -> Result<Admission, protocol::Error> {
    let mut signed_job = pair.signed_job(job.id);
    let mut approval = signed_job.approvals[1].claimed().clone();
    change(&mut approval);
    signed_job.approvals[1] = Signed::new(pair.south.identity(), approval);
    let join = program(&pair.tables, &job.settings).join().clone();
    services.as_cloud().put(&format!("/v1/jobs/{}", job.id), &admission_request(signed_job, join))
}

#[test]
fn a_budget_is_renewed_by_no_failure_replacement_or_restore() {
    let (services, home) = (Consortium::start(), tempfile::tempdir().unwrap());
    let pair = Pair::new(&services).with_noise(8.0);
    let mut pair = Pair { south: pair.south.with_accounts_in(home.path().into()), ..pair };
    pair.settings.epochs = Some(1000);
    let spent = |owner: &Client| owner.budget(&pair.study).unwrap().spent;
    let jobs = |count| Rho(count * Rho::of(8.0).0);

    // A job that never starts costs nothing, but while it waits its cost is set aside.
    let unwanted = pair.propose();
    approve(&pair.south, &unwanted).unwrap();
    assert_eq!(pair.south.budget(&pair.study).unwrap().left(), Rho::of(16.0).less(jobs(1)));
    pair.north.cancel(unwanted.id).unwrap();
    assert_eq!(pair.south.budget(&pair.study).unwrap().left(), Rho::of(16.0));

    spend(&services, &pair, &pair.propose());
    let (norths, study) = (unwanted.uploads[0].id, pair.south.study(pair.study.id).unwrap());
    let souths = Table::of(&[1], 1..ROWS).upload(&pair.south, &study, Some(unwanted.uploads[1].id)).unwrap().id;
    let propose = || pair.north.propose(&pair.study, &pair.settings, &[norths, souths]).unwrap();
    let both = [&services.trust_agent, &services.cloud];
    both.iter().for_each(|service| service.back_up("one"));
    spend(&services, &pair, &propose());
    assert_eq!([&pair.north, &pair.south].map(spent), [jobs(2); 2]);

    // The cloud gives the charge back to the trust agent.
    services.settle();
    services.trust_agent.restore("one");
    services.trust_agent.restart(&[]);
    assert_eq!([&pair.north, &pair.south].map(spent), [jobs(2); 2]);

    // If both have lost it, only South's budget survives, since North has no account of its own.
    both.iter().for_each(|service| service.restore("one"));
    both.iter().for_each(|service| service.restart(&[]));
    assert_eq!([&pair.north, &pair.south].map(spent), [jobs(1), jobs(2)]);
    spend(&services, &pair, &propose());
    let elsewhere = Client::new(pair.south.identity().clone(), services.endpoints()).unwrap();
    assert_eq!(spent(&elsewhere), jobs(3));

    let fourth = propose();
    assert!(matches!(approve(&pair.south, &fourth), Err(Error::OverBudget { .. })));
    pair.south.set_cap(&pair.study, 20.0).unwrap();
    assert_eq!(elsewhere.budget(&pair.study).unwrap().cap, 20.0);
    approve(&pair.south, &fourth).unwrap();
    pair.south.set_cap(&pair.study, 16.0).unwrap();
    approve(&pair.north, &fourth).unwrap();
    let failure = pair.failure(&fourth);
    assert!(failure.contains("the budget of South Laboratory"), "{failure}");
    assert_eq!([&pair.north, &pair.south].map(spent), [jobs(2), jobs(3)]);
}

#[test]
fn the_trust_agent_charges_its_own_ledger_whatever_an_approval_claims() {
    let services = Consortium::start();
    let pair = Pair::new(&services).with_noise(16.0);
    let (job, next) = (pair.propose(), pair.propose());
    refused(
        Kind::OverLimit,
        admit(&services, &pair, &job, |approval| approval.allowance.as_mut().unwrap().spent = Rho(1)),
    );
    for _ in 0..2 {
        assert_eq!(admit(&services, &pair, &job, |_| ()).unwrap().state, JobState::Running);
    }
    refused(Kind::OverLimit, admit(&services, &pair, &next, |_| ()));
    assert_eq!(pair.south.budget(&pair.study).unwrap().spent, Rho::of(16.0));
}

#[test]
fn an_exact_job_needs_each_contributors_waiver() {
    let services = Consortium::start();
    let (pair, idle) = (Pair::new(&services), services.owner("Idle"));
    let study = pair.north.invite(&pair.study, &[idle.fingerprint()]).unwrap();
    let job = pair.propose();
    let plainly = |job: &Job| pair.north.approve(Reviewed::by_whole_id(job, &job.id.to_string())?);
    assert!(matches!(plainly(&job), Err(Error::NeedsWaiver)));

    let unwaived = |approval: &mut Approval| approval.waives_noise = false;
    let outdated = |approval: &mut Approval| approval.allowance = None;
    for (change, words) in [(&unwaived as &dyn Fn(&mut Approval), "has not waived"), (&outdated, "older release")] {
        let mut approval = pair.signed_job(job.id).approvals[1].claimed().clone();
        change(&mut approval);
        let (path, signed) = (format!("/v1/jobs/{}/approval", job.id), Signed::new(pair.south.identity(), approval));
        assert!(
            refused(Kind::NotApproved, pair.south.cloud().unwrap().put::<JobStatus>(&path, &signed)).contains(words)
        );
        assert!(refused(Kind::NotApproved, admit(&services, &pair, &job, change)).contains(words));
    }
    admit(&services, &pair, &job, |_| ()).unwrap();
    let budget = pair.south.budget(&study).unwrap();
    assert_eq!((budget.spent, Vec::from_iter(budget.unbounded_towards)), (Rho(0), vec![pair.north.fingerprint()]));

    // One owner's rows need a waiver only towards somebody else, and a proposer who gave nothing gets nothing.
    let (own, settings) = ([job.uploads[0].id], Settings { holdout: 0.0, ..settings() });
    let shared = pair.north.propose_for(&study, &settings, &own, &[idle.fingerprint()]).unwrap();
    assert!(matches!(plainly(&shared), Err(Error::NeedsWaiver)));
    let unwaived = pair.north.propose(&study, &settings, &own).unwrap();
    assert!(!unwaived.needs_waiver);
    // It still chooses the settings, and hears the exact checks.
    let alone = idle.propose(&study, &settings, &own).unwrap();
    assert!(matches!(plainly(&alone), Err(Error::NeedsWaiver)));
    super::fixture::approve(&pair.north, &alone).unwrap();
    let status = super::fixture::wait(&idle, &alone).unwrap();
    assert_eq!((status.progress, status.tally, idle.job(alone.id).unwrap().overlaps), (None, None, None));
    pair.north.outcome(&alone).unwrap();
    // South has no part in the three newest jobs.
    assert_eq!([&pair.north, &pair.south].map(|owner| owner.find_job("relapse-trial").unwrap().id), [alone.id, job.id]);
    for server in [idle.cloud().unwrap(), idle.trust_agent()] {
        refused(Kind::NotFound, server.get::<String>(&format!("/v1/jobs/{}/share", alone.id)));
    }
}
