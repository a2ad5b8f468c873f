//! Products by shares, uploads that are opened once, and the estimate of both.

use backprop::{Products, Settings};
use service::sql;

use super::faults::stall_at;
use super::fixture::{Pair, ROWS, Table};
use super::harness::{Consortium, eventually};

fn by_shares(pair: Pair) -> Pair {
    Pair { settings: Settings { products: Products::Shares, ..pair.settings }, ..pair }
}

#[test]
fn a_job_by_shares_outlives_a_kill_of_both_servers() {
    let services = Consortium::with(&[], &["--lease-seconds=2"]);
    let pair = by_shares(Pair::new(&services).with_checkpoint());
    let job = pair.propose();
    stall_at(&services, &pair, &job, 85);
    assert_eq!(services.cloud.count(sql!("SELECT COUNT(*) FROM records WHERE shelf = 'checkpoint'")), 1);
    services.trust_agent.kill();
    services.cloud.kill();
    services.trust_agent.restart(&[]);
    services.cloud.restart(&[]);
    assert_eq!(pair.finish(&job).pairings, 0);
}

#[test]
fn an_upload_is_opened_once_and_its_shares_end_with_it() {
    let services = Consortium::with(&[], &["--pace-minutes=60"]);
    let pair = by_shares(Pair::new(&services));
    let opened = || services.cloud.count(sql!("SELECT COUNT(opened) FROM chunks"));
    let estimated_and_spent_openings = || {
        let id = pair.propose().id;
        let job =
            eventually("the pace is measured", || Some(pair.north.job(id).unwrap()).filter(|job| job.pace.is_some()));
        let estimate = job.estimate().unwrap();
        assert!(
            estimate.pairings.most.pairings > estimate.shares.most.pairings && estimate.most == estimate.shares.most
        );
        assert!(estimate.most.wall_seconds > Some(0.0), "{estimate:?}");
        pair.approve(&job);
        (estimate.most.openings as usize, pair.finish(&job).openings as usize)
    };
    assert_eq!((estimated_and_spent_openings(), opened()), ((3 * ROWS, 3 * ROWS), 2));
    assert_eq!(estimated_and_spent_openings(), (0, 0));

    // Shares that were damaged, or belong to another chunk, are made anew.
    let uploads = pair.propose().uploads;
    let (damaged, other) = (uploads[1].id, uploads[0].id);
    services.cloud.tamper(sql!(
        "UPDATE chunks SET opened = (SELECT opened FROM chunks WHERE upload = $2) WHERE upload = $1",
        damaged,
        other
    ));
    assert_eq!(estimated_and_spent_openings(), (0, ROWS));

    let study = pair.south.study(pair.study.id).unwrap();
    Table::of(&[1], 1..ROWS).upload(&pair.south, &study, Some(damaged)).unwrap();
    assert_eq!(opened(), 1);
    pair.north.withdraw(other).unwrap();
    assert_eq!(opened(), 0);
}
