//! What a kept model may not stand in for or inherit, and the jobs that apply one whose shares are gone or do not match.

use backprop::{JobKind, Settings};
use owner::{Error, Job, prediction::Served};
use protocol::JobState;
use service::sql;

use super::{
    fixture::{ROWS, Table, approve, schema, wait},
    harness::Consortium,
    queries::publish,
    studies::keep_model,
};

#[test]
fn a_study_cannot_answer_for_a_publishers_name() {
    let services = Consortium::start();
    let [vendor, stranger, client] = ["Vendor", "Stranger", "Client"].map(|name| services.owner(name));
    let (model, long_form) = (publish(&vendor, None, 5).summary.id, format!("{}/risk", vendor.fingerprint()));
    vendor.grant(model, client.fingerprint(), 5).unwrap();
    let job = keep_model(&stranger, &stranger.create_study(&long_form, &schema(), &[client.fingerprint()]).unwrap());
    assert!(client.kept_grant(job.id).unwrap().is_some() && Served::find(&client, &long_form).is_ok());
    vendor.withdraw_model(model).unwrap();
    assert!(matches!(Served::find(&client, &long_form), Err(Error::NoModel(_))));
}

#[test]
fn another_jobs_model_inherits_no_larger_grant() {
    let services = Consortium::start();
    let [owner, client] = ["Owner", "Client"].map(|name| services.owner(name));
    let study = owner.create_study("s", &schema(), &[]).unwrap();
    let [first, second] = [(); 2].map(|()| keep_model(&owner, &study));
    owner.offer_kept(&first, "risk", &[client.fingerprint()], Some(500)).unwrap();
    assert!(matches!(owner.offer_kept(&second, "risk", &[], None), Err(Error::LargerGrant { rows: 500, .. })));
    let offered = owner.offer_kept(&second, "risk", &[], Some(4)).unwrap();
    assert_eq!(Vec::from_iter(offered.rows_left()), [(client.fingerprint(), 4)]);
}

#[test]
fn a_job_ends_if_its_kept_model_is_of_two_runs_or_destroyed() {
    let services = Consortium::start();
    let owner = services.owner("Owner");
    let study = owner.create_study("s", &schema(), &[]).unwrap();
    let [first, second] = [(); 2].map(|()| keep_model(&owner, &study));
    let later = Table::of(&[0, 1, 2], ROWS..2 * ROWS).send(&owner, &study).id;
    let study = owner.study(study.id).unwrap();
    let apply = |kept: &Job| {
        let model = owner.kept_for_job(&study, kept).unwrap();
        let settings = Settings { kind: JobKind::Evaluate(model.public.clone()), ..Default::default() };
        owner.propose_applying(&study, &settings, Some(&model), &[later], &[]).unwrap()
    };
    let status = |job: &Job| owner.job(job.id).unwrap().status;

    services.cloud.tamper(sql!("UPDATE kept_models SET run = 'another' WHERE job = $1", first.id));
    let mixed = apply(&first);
    approve(&owner, &mixed).unwrap();
    let _ = wait(&owner, &mixed);
    assert_eq!(status(&mixed).state, JobState::Failed);
    assert!(status(&mixed).reason.unwrap().contains("different training runs"));

    let waiting = [apply(&first), apply(&second)];
    owner.destroy_kept(second.id).unwrap();
    assert_eq!(waiting.each_ref().map(|job| status(job).state), [JobState::Proposed, JobState::Cancelled]);
    owner.withdraw(first.uploads[0].id).unwrap();
    for (job, kept) in waiting.iter().zip([first, second]) {
        assert!(status(job).reason.unwrap().contains(&format!("kept model of job {}, which was destroyed", kept.id)));
    }
}
