//! Each stated count is allowed up to its limit and refused past it. Rows are put in behind the services' backs.

use elm::{
    Cloud, Window,
    wire::{Claim, Letter, Query},
};
use owner::agents::RemoteCloud;
use owner::{Client, Study, Upload};
use protocol::{Digest, Identity, Kind, Profile, limits};
use service::sql;

use super::{
    fixture::{Table, schema},
    harness::{Consortium, Service, eventually, refused},
    queries::small_model,
};

/// Runs an `INSERT .. SELECT` over the numbers `n` from 1 to `count`. In it, `name` is a text that is unique to each.
fn fill(service: &Service, count: usize, insert: &str) {
    let numbers = format!("SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < {count}");
    let named = "SELECT n, 'filler ' || n AS name FROM counted";
    service.tamper(sql!(format!("WITH RECURSIVE counted(n) AS ({numbers}), filler AS ({named}) {insert}").leak()));
}

fn create(owner: &Client, name: &str) -> Result<Study, owner::Error> {
    owner.create_study(name, &schema(), &[])
}

fn upload(owner: &Client, study: &Study, rows: std::ops::Range<usize>) -> Result<Upload, owner::Error> {
    Table::of(&[0, 2], rows).upload(owner, study, None)
}

#[test]
fn the_trust_agent_limits_registrations_rotations_and_keys() {
    let services = Consortium::start();
    let (trust_agent, owner) = (&services.trust_agent, services.owner("North Clinic"));

    let pending = "INSERT INTO owners SELECT name, '', '', 'pending', '', NULL, 0 FROM filler";
    fill(trust_agent, limits::PENDING_OWNERS - 1, pending);
    services.pending_owner("The last");
    let profile = Profile { organisation: "One too many".into(), contact: "data@example.org".into() };
    refused(Kind::OverLimit, Client::new(Identity::generate(), services.endpoints()).unwrap().register(&profile));

    let study = create(&owner, "keys").unwrap();
    let keys = format!("INSERT INTO upload_keys SELECT name, '{}', '', '', '' FROM filler", owner.fingerprint());
    fill(trust_agent, limits::UPLOAD_KEYS - 1, &keys);
    let last = upload(&owner, &study, 0..1).unwrap();
    assert!(refused(Kind::OverLimit, upload(&owner, &study, 0..2)).contains("Withdraw some"));
    owner.withdraw(last.id).unwrap();
    upload(&owner, &study, 0..2).unwrap();

    let register = |identity: &Identity| Client::new(identity.clone(), services.endpoints())?.publish_keys();
    let last = (0..limits::ROTATIONS).fold(owner.identity().clone(), |identity, _| identity.rotated());
    register(&last).unwrap();
    refused(Kind::OverLimit, register(&last.rotated()));
}

#[test]
fn the_cloud_limits_studies_members_uploads_and_models() {
    let services = Consortium::start();
    let (cloud, owner) = (&services.cloud, services.owner("North Clinic"));
    let id = owner.fingerprint();

    fill(cloud, limits::STUDIES - 1, &format!("INSERT INTO studies SELECT name, -n, '{id}', name, '' FROM filler"));
    let study = create(&owner, "the last").unwrap();
    refused(Kind::OverLimit, create(&owner, "one too many"));

    upload(&owner, &study, 0..1).unwrap();
    let copies = "INSERT INTO uploads SELECT substr(id, 1, 28) || (1000 + n), study, owner, -n, begun_at, outline, \
                  manifest, signed_key, aes_key FROM filler, uploads";
    fill(cloud, limits::UPLOADS - 2, copies);
    upload(&owner, &study, 0..2).unwrap();
    assert!(refused(Kind::OverLimit, upload(&owner, &study, 0..3)).contains("200 uploads in a study"));

    let copies = "INSERT INTO members SELECT study, name, -n, invitation FROM filler, members";
    fill(cloud, limits::MEMBERS - 2, copies);
    owner.invite(&study, &[services.owner("The last").fingerprint()]).unwrap();
    refused(Kind::OverLimit, owner.invite(&study, &[services.owner("One too many").fingerprint()]));

    let models = "INSERT INTO offers (id, place, publisher, name, offer) SELECT '0000000000000000000000000000' || (1000 + n), -n";
    fill(&services.trust_agent, limits::MODELS - 1, &format!("{models}, '{id}', name, '' FROM filler"));
    let (model, interface) = small_model();
    owner.publish_imported("the last", &model, interface.clone(), None, 1).unwrap();
    refused(Kind::OverLimit, owner.publish_imported("one too many", &model, interface, None, 1).map(drop));
}

#[test]
fn an_owners_cells_are_limited_across_studies_and_abandoned_drafts_expire() {
    let services = Consortium::with(&[], &["--max-cells=300"]);
    let (cloud, owner) = (&services.cloud, services.owner("North Clinic"));
    let [first, second] = ["first", "second"].map(|name| create(&owner, name).unwrap());
    upload(&owner, &first, 0..20).unwrap();

    // This one breaks off after its first chunk, and holds its cells as a draft.
    let rows = Table::of(&[0, 2], 0..130);
    let read = |range: std::ops::Range<usize>| match range.start {
        0 => Ok((rows.pseudonyms[range.clone()].to_vec(), rows.codes[..2 * range.end].to_vec())),
        _ => Err(std::io::ErrorKind::Interrupted.into()),
    };
    let source = owner::Source { columns: &rows.columns, rows: 130, digest: [0; 32], read: &read };
    owner.upload_from(&second, source, None, &mut |_| ()).unwrap_err();
    let chunks = || cloud.count(sql!("SELECT COUNT(*) FROM chunks"));
    let keys = || services.trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys"));
    assert!(refused(Kind::OverLimit, upload(&owner, &second, 0..1)).contains("at most 300 cells"));
    assert_eq!((chunks(), keys()), (2, 2));

    cloud.tamper(sql!("UPDATE uploads SET begun_at = begun_at - $1", limits::DRAFT_SECONDS + 1));
    cloud.restart(&[]);
    eventually("the draft's key is destroyed", || (keys() == 1).then_some(()));
    assert_eq!(chunks(), 1);
    upload(&owner, &second, 0..130).unwrap();
}

#[test]
fn unread_letters_and_books_of_pads_are_limited() {
    let services = Consortium::start();
    let (cloud, owner) = (&services.cloud, services.owner("Home hub"));
    let (id, remote, mailbox) = (owner.fingerprint(), RemoteCloud::new(&owner).unwrap(), Digest([0; 32]));
    let window = Window { row: 0, column: 0, inputs: 1, units: 1 };
    let query = Query { window, gain: None, values: vec![1] }.to_bytes();
    let post =
        || remote.post(id, mailbox, &Letter { id: Digest(protocol::random()), note: &[], body: &query }.to_bytes());
    let is_refused = || post().is_err_and(|error| error.to_string().contains("are unread"));

    let letters = format!("INSERT INTO letters SELECT name, '', '', n, '{id}', {}, 1, '' FROM filler", i64::MAX);
    fill(cloud, 9_999, &letters);
    post().unwrap();
    assert!(is_refused());
    cloud.tamper(sql!("UPDATE letters SET expires = 0"));
    assert_eq!(remote.fetch(mailbox, 0).unwrap(), None);
    post().unwrap();
    cloud.tamper(sql!("UPDATE letters SET bytes = $1", 256usize << 20));
    assert!(is_refused());

    let (oldest, one) = (Digest([1; 32]), Claim { below: u32::MAX, count: 1 });
    remote.open_book(oldest, 5).unwrap();
    fill(cloud, 9_998, &format!("INSERT INTO pad_books SELECT name, '{id}', 1 + n, 1 FROM filler"));
    for (book, granted) in [(2, 1), (3, 0)] {
        remote.open_book(Digest([book; 32]), 5).unwrap();
        assert_eq!(remote.claim(oldest, one).unwrap().count, granted);
    }
}
