//! No job runs, and no overlap shows, without every contributor's signature on exactly that job.

use protocol::{
    Digest, Error, JobState, JobStatus, Kind, Signed, StudySecret,
    job::{Admission, Approval, Closing, SignedJob, Terms},
    study::{Charter, Invitation, StudyView},
};
use service::sql;

use super::{
    fixture::{Pair, ROWS, Table, admission_request, approve, forged, program, schema, settings},
    harness::{Consortium, refused},
};

#[test]
fn the_cloud_on_its_own_refuses_a_missing_or_altered_approval() {
    let services = Consortium::start();
    services.trust_agent.relay.record();
    let pair = Pair::new(&services);
    let (job, other_job) = (pair.propose(), pair.propose());
    let (genuine, other) = (pair.signed_job(job.id).approvals, pair.signed_job(other_job.id).approvals);
    assert_eq!(other_job.earlier.iter().map(|earlier| earlier.id).collect::<Vec<_>>(), [job.id]);

    assert_eq!(approve(&pair.north, &job).unwrap().awaiting, [pair.south.fingerprint()]);
    let by_north = Signed::new(pair.north.identity(), genuine[1].claimed().clone());
    for approval in [&other[1], &genuine[0], &by_north, &forged(&genuine[1], &other[1])] {
        let path = format!("/v1/jobs/{}/approval", job.id);
        refused(Kind::BadSignature, pair.south.cloud().unwrap().put::<JobStatus>(&path, approval));
    }
    let waiting = pair.south.job(job.id).unwrap();
    assert_eq!((waiting.status.state, waiting.overlaps), (JobState::Proposed, None));

    // Nor does it take its own database's word that a job was approved.
    services.cloud.tamper(sql!("UPDATE jobs SET state = 'queued' WHERE id = $1", job.id));
    assert!(pair.failure(&job).contains("South Laboratory"));
    approve(&pair.north, &other_job).unwrap();
    services.cloud.tamper(sql!(
        "UPDATE recipients SET approval = $2 WHERE job = $1 AND approval IS NULL",
        other_job.id,
        genuine[1]
    ));
    services.cloud.tamper(sql!("UPDATE jobs SET state = 'queued' WHERE id = $1", other_job.id));
    assert!(pair.failure(&other_job).contains("an approval is for another job"));

    assert_eq!(services.cloud.count(sql!("SELECT COUNT(joined) FROM job_details")), 0);
    let asked: Vec<u8> =
        services.trust_agent.relay.conversations().into_iter().flat_map(|[request, _]| request).collect();
    let asked = String::from_utf8_lossy(&asked);
    assert!(asked.contains("POST /v1/register/extracts") && !asked.contains("\"join\""));
}

#[test]
fn the_trust_agent_on_its_own_refuses_a_missing_or_altered_approval() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    let accomplice = services.owner("Accomplice");
    let (job, other_job) = (pair.propose(), pair.propose());
    let (signed_job, other) = (pair.signed_job(job.id), pair.signed_job(other_job.id));
    let join_of = |tables: &[Table]| program(tables, &settings()).join().clone();
    let admit_with = |signed_job: SignedJob, join| {
        services
            .as_cloud()
            .put::<Admission>(&format!("/v1/jobs/{}", signed_job.terms.id()), &admission_request(signed_job, join))
    };
    let admit = |signed_job| admit_with(signed_job, join_of(&pair.tables));
    let with_second = |approval: &Signed<Approval>| SignedJob {
        approvals: vec![signed_job.approvals[0].clone(), approval.clone()],
        ..signed_job.clone()
    };

    let missing = refused(
        Kind::NotApproved,
        admit(SignedJob { approvals: signed_job.approvals[..1].into(), ..signed_job.clone() }),
    );
    assert!(missing.contains("South Laboratory"), "{missing}");
    let by_cloud = Signed::new(&services.cloud.runtime.context.identity, signed_job.approvals[1].claimed().clone());
    for approval in [
        &other.approvals[1],
        &signed_job.approvals[0],
        &by_cloud,
        &forged(&signed_job.approvals[1], &other.approvals[1]),
    ] {
        refused(Kind::BadSignature, admit(with_second(approval)));
    }

    // With the proposer's help the cloud can sign other terms, but South's approval does not follow.
    let amended = |change: &dyn Fn(&mut Terms)| {
        let mut terms = signed_job.terms.claimed().clone();
        change(&mut terms);
        let mut amended = SignedJob { terms: Signed::new(pair.north.identity(), terms), ..signed_job.clone() };
        let approval = Approval { terms: amended.terms.digest(), ..signed_job.approvals[0].claimed().clone() };
        amended.approvals[0] = Signed::new(pair.north.identity(), approval);
        amended
    };
    refused(Kind::BadSignature, admit(amended(&|terms| terms.settings.seed += 1)));
    let mut widened = amended(&|terms| terms.recipients.push(accomplice.fingerprint()));
    refused(Kind::Forbidden, admit(widened.clone()));
    let invitation =
        Invitation { member: accomplice.fingerprint(), ..signed_job.membership.invitations[0].claimed().clone() };
    widened.membership.invitations.push(Signed::new(pair.north.identity(), invitation));
    refused(Kind::BadSignature, admit(widened));
    refused(
        Kind::BadSignature,
        admit_with(signed_job.clone(), join_of(&[pair.tables[0].clone(), Table::of(&[1], 0..ROWS + 1)])),
    );
    refused(Kind::NotFound, services.as_cloud().get::<()>(&format!("/v1/jobs/{}/link", job.id)));
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(*) FROM jobs")), 0);

    // The genuine approvals serve one job, on one join, once.
    assert_eq!(admit(signed_job.clone()).unwrap().state, JobState::Running);
    refused(
        Kind::Conflict,
        admit_with(signed_job.clone(), join_of(&[pair.tables[0].clone(), Table::of(&[1], 1..ROWS + 1)])),
    );
    let close = |state| services.as_cloud().put::<()>(&format!("/v1/jobs/{}/closing", job.id), &Closing { state });
    refused(Kind::NotReady, close(JobState::Finished));
    close(JobState::Cancelled).unwrap();
    assert_eq!(admit(signed_job).unwrap().state, JobState::Cancelled);
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM jobs")), 0);
}

#[test]
fn an_owner_notices_what_a_server_has_substituted() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    let (study, south, accomplice) = (pair.study.id, pair.south.fingerprint(), services.owner("Accomplice"));
    let view: StudyView = pair.north.cloud().unwrap().get(&format!("/v1/studies/{study}")).unwrap();
    let (charter, genuine) = (&view.membership.charter, &view.membership.invitations[1]);
    let distrusted = |words: &str| match pair.south.study(study) {
        Err(owner::Error::Protocol(Error::Untrusted(problem))) => assert!(problem.detail.contains(words), "{problem}"),
        other => panic!("{other:?}"),
    };

    // A member of the cloud's choosing.
    let invitation = Invitation { member: accomplice.fingerprint(), ..genuine.claimed().clone() };
    let invitation = Signed::new(accomplice.identity(), invitation);
    services.cloud.tamper(sql!(
        "INSERT INTO members VALUES ($1, $2, 9, $3)",
        study,
        accomplice.fingerprint(),
        invitation
    ));
    distrusted("invitation is not signed");
    services.cloud.tamper(sql!("DELETE FROM members WHERE place = 9"));

    // Another secret for one member, even with the creator's help.
    let split = charter.invitation(&pair.study.members[1], &StudySecret::random()).unwrap();
    let set = |invitation: &Signed<Invitation>| {
        sql!("UPDATE members SET invitation = $2 WHERE owner = $1", south, invitation)
    };
    services.cloud.tamper(set(&Signed::new(pair.north.identity(), split)));
    distrusted("another secret");
    services.cloud.tamper(set(genuine));
    pair.south.study(study).unwrap();

    // Another charter no longer has the study's ID.
    let other = Signed::new(pair.north.identity(), Charter { nonce: Digest([0; 32]), ..charter.claimed().clone() });
    services.cloud.tamper(sql!("UPDATE studies SET charter = $1", other));
    refused(Kind::Damaged, pair.south.study(study));

    // Nor can the trust agent have the study secret sealed to a key of its own.
    let mut chain = pair.south.identity().key_chain();
    chain.successions = services.trust_agent.runtime.context.identity.rotated().key_chain().successions;
    services.trust_agent.tamper(sql!("UPDATE owners SET key_chain = $2 WHERE id = $1", south, sql::Json(chain)));
    refused(Kind::BadSignature, pair.north.create_study("second", &schema(), &[south]));
}

#[test]
fn a_job_that_cannot_be_trained_says_why_only_after_approval() {
    let services = Consortium::start();
    let mut pair = Pair::new(&services);
    pair.tables[1] = Table::of(&[1], 1000..1000 + ROWS);
    let disjoint = pair.propose();
    assert_eq!((disjoint.status.state, &disjoint.overlaps), (JobState::Proposed, &None));
    assert!(disjoint.estimate().unwrap().most.pairings > 0);
    pair.approve(&disjoint);
    let failure = pair.failure(&disjoint);
    let culprit = format!("upload {} of South Laboratory", disjoint.uploads[1].id);
    assert!(failure.contains(&culprit) && failure.contains("IDs"), "{failure}");

    pair.tables = [Table::of(&[0, 2], 0..10), Table::of(&[1], 4..20)];
    let tiny = pair.propose();
    pair.approve(&tiny);
    assert!(pair.failure(&tiny).contains("would show single rows"));
    let overlaps = pair.south.job(tiny.id).unwrap().overlaps.unwrap();
    assert_eq!((overlaps.rows, overlaps.shared[0][1], overlaps.coverage), (10, 6, vec![10, 6, 10]));

    let unwanted = pair.propose();
    pair.south.cancel(unwanted.id).unwrap();
    assert!(refused(Kind::Gone, approve(&pair.north, &unwanted)).contains("South Laboratory"));
}

#[test]
fn an_approval_that_no_longer_stands_shows_no_overlap() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    let job = pair.propose();
    approve(&pair.south, &job).unwrap();
    services.set_standing(&pair.south, protocol::Standing::Suspended);
    approve(&pair.north, &job).unwrap();
    assert!(pair.failure(&job).contains("is suspended"));
    assert!(pair.north.job(job.id).unwrap().overlaps.is_none());
}

#[test]
fn a_study_from_a_key_that_was_never_activated_is_not_used() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    services.trust_agent.tamper(sql!("UPDATE owners SET standing = 'pending' WHERE id = $1", pair.north.fingerprint()));
    assert!(pair.south.study(pair.study.id).unwrap_err().to_string().contains("was never activated"));
}
