//! An upload arrives whole and untouched or not at all, and a withdrawal destroys it.

use std::{cell::RefCell, io, ops::Range};

use backprop::CHUNK_ROWS;
use owner::{Client, Source, Study};
use protocol::{
    Digest, Kind, Signed, UploadId,
    envelope::EnvelopeKey,
    study::StudyView,
    upload::{
        Chunk, Completion, Draft, KeyRequest, Manifest, Outline, Ticket, UploadKey, contents_digest, envelope_digest,
        key_digest,
    },
};
use service::sql;
use twoparty::upload::Encryptor;

use super::{
    fixture::{Pair, ROWS, Table, approve, settings},
    harness::{Consortium, eventually, refused},
};

/// An upload made step by step, so that a test can get one step wrong.
struct ByHand<'a> {
    owner: &'a Client,
    outline: Outline,
    bgn_key: Signed<UploadKey>,
    aes_key: EnvelopeKey,
}

impl<'a> ByHand<'a> {
    fn begin(owner: &'a Client, study: &Study, table: &Table) -> Self {
        let (id, columns, rows) = (UploadId(protocol::random()), table.columns.clone(), table.pseudonyms.len());
        let outline = Outline { id, study: study.id, owner: owner.fingerprint(), columns, rows, tag: Digest([0; 32]) };
        let bgn_key: Signed<_> =
            owner.trust_agent().put(&format!("/v1/uploads/{id}/key"), &KeyRequest { study: study.id }).unwrap();
        let draft = Draft { outline: outline.clone(), key: bgn_key.clone() };
        let ticket: Ticket = owner.cloud().unwrap().put(&format!("/v1/uploads/{id}"), &draft).unwrap();
        let aes_key =
            EnvelopeKey::new(&owner.identity().open(&outline.key_context(), &ticket.aes_key).unwrap()).unwrap();
        Self { owner, outline, bgn_key, aes_key }
    }

    fn encrypt(&self, table: &Table) -> Chunk {
        let encryptor = Encryptor::new(&self.bgn_key.claimed().public_key.0).unwrap();
        Chunk {
            pseudonyms: table.pseudonyms.clone(),
            ciphertext: encryptor.encrypt(&table.codes, table.columns.len()).unwrap(),
        }
    }

    fn wrap(&self, chunk: &Chunk) -> Vec<u8> {
        self.outline.wrap(&self.aes_key, 0, chunk)
    }

    fn send(&self, position: usize, envelope: &[u8]) -> Result<(), protocol::Error> {
        self.owner.cloud()?.put_bytes(&format!("/v1/uploads/{}/chunks/{position}", self.outline.id), envelope)
    }

    fn finish(&self, envelope: &[u8]) -> Result<(), protocol::Error> {
        let view: StudyView = self.owner.cloud()?.get(&format!("/v1/studies/{}", self.outline.study))?;
        let manifest = Manifest {
            outline: self.outline.clone(),
            charter: view.membership.charter.digest(),
            key: key_digest(&self.bgn_key.claimed().public_key.0),
            contents: contents_digest(&[envelope_digest(envelope)]),
        };
        let completion = Completion { manifest: Signed::new(self.owner.identity(), manifest), replaces: None };
        self.owner.cloud()?.put(&format!("/v1/uploads/{}/manifest", self.outline.id), &completion)
    }
}

#[test]
fn a_tampered_or_misplaced_envelope_is_refused() {
    let services = Consortium::start();
    let Pair { north, study, tables: [table, _], .. } = Pair::new(&services);
    let (upload, other) = (ByHand::begin(&north, &study, &table), ByHand::begin(&north, &study, &table));
    let chunk = upload.encrypt(&table);
    let envelope = upload.wrap(&chunk);

    for byte in [0, 1, 13, envelope.len() / 2, envelope.len() - 1] {
        let mut tampered = envelope.clone();
        tampered[byte] ^= 1;
        refused(Kind::BadEnvelope, upload.send(0, &tampered));
    }
    refused(Kind::BadEnvelope, upload.send(0, &envelope[..envelope.len() - 1]));
    refused(Kind::BadEnvelope, other.send(0, &envelope));
    refused(Kind::BadEnvelope, upload.send(0, &upload.outline.wrap(&upload.aes_key, 1, &chunk)));
    refused(Kind::BadEnvelope, upload.send(0, &other.outline.wrap(&upload.aes_key, 0, &chunk)));
    refused(Kind::NotFound, upload.send(1, &envelope));
    refused(Kind::TooLarge, upload.send(0, &vec![0; upload.outline.max_envelope_bytes() + 1]));
    let mut off_curve = chunk.clone();
    *off_curve.ciphertext.iter_mut().nth_back(20).unwrap() ^= 1;
    refused(Kind::Malformed, upload.send(0, &upload.wrap(&off_curve)));
    refused(Kind::NotReady, upload.finish(&envelope));
    assert_eq!(services.cloud.count(sql!("SELECT COUNT(*) FROM chunks")), 0);

    let draft =
        Draft { outline: upload.outline.clone(), key: Signed::new(north.identity(), upload.bgn_key.claimed().clone()) };
    refused(
        Kind::BadSignature,
        north.cloud().unwrap().put::<Ticket>(&format!("/v1/uploads/{}", upload.outline.id), &draft),
    );
    let mut unsorted = chunk.clone();
    unsorted.pseudonyms.swap(3, 4);
    let unsorted = upload.wrap(&unsorted);
    upload.send(0, &unsorted).unwrap();
    refused(Kind::Conflict, upload.finish(&envelope));
    refused(Kind::Malformed, upload.finish(&unsorted));
    assert_eq!(north.study(study.id).unwrap().uploads, []);

    for _repeat in 0..2 {
        upload.send(0, &envelope).unwrap();
        upload.finish(&envelope).unwrap();
    }
    refused(Kind::Conflict, upload.send(0, &unsorted));
    assert_eq!(north.study(study.id).unwrap().uploads.len(), 1);
}

#[test]
fn a_ciphertext_copied_into_another_upload_does_not_open() {
    let services = Consortium::start();
    let pair = Pair::new(&services);
    let table = Table::of(&[0, 1, 2], 0..ROWS);
    let stolen = ByHand::begin(&pair.north, &pair.study, &table).encrypt(&table);

    // South has North's ciphertext from the cloud, and passes it off as its own, in a job that needs no approval of North's.
    let copy = ByHand::begin(&pair.south, &pair.study, &table);
    let envelope = copy.wrap(&stolen);
    copy.send(0, &envelope).unwrap();
    copy.finish(&envelope).unwrap();
    let job = pair.south.propose(&pair.study, &settings(), &[copy.outline.id]).unwrap();
    approve(&pair.south, &job).unwrap();

    let failure = super::fixture::wait(&pair.south, &job).unwrap_err().to_string();
    assert!(
        failure.contains(&format!("upload {} of South Laboratory", copy.outline.id)) && failure.contains("not valid"),
        "{failure}"
    );
    refused(Kind::NotReady, pair.south.outcome(&job));
    refused(Kind::NotReady, pair.south.trust_agent().get::<String>(&format!("/v1/jobs/{}/share", job.id)));
}

#[test]
fn a_broken_upload_shows_nowhere_and_resumes() {
    let services = Consortium::start();
    let Pair { north, south, study, .. } = Pair::new(&services);
    let (rows, reads) = (2 * CHUNK_ROWS + 1, RefCell::new(Vec::new()));
    let upload = |fails_at: usize| {
        let read = |range: Range<usize>| {
            reads.borrow_mut().push(range.start);
            let table = Table::of(&[1], range.clone());
            if range.start == fails_at {
                Err(io::Error::other("the disk failed"))
            } else {
                Ok((table.pseudonyms, table.codes))
            }
        };
        north.upload_from(&study, Source { columns: &[1], rows, digest: [7; 32], read: &read }, None, &mut |_| ())
    };

    assert!(upload(CHUNK_ROWS).unwrap_err().to_string().contains("the disk failed"));
    assert_eq!(south.study(study.id).unwrap().uploads, []);
    services.cloud.restart(&[]);
    let finished = upload(usize::MAX).unwrap();
    assert_eq!(upload(usize::MAX).unwrap(), finished);
    assert_eq!(*reads.borrow(), [0, CHUNK_ROWS, CHUNK_ROWS, 2 * CHUNK_ROWS]);
    assert_eq!(south.study(study.id).unwrap().uploads, [finished]);
}

#[test]
fn a_withdrawal_destroys_the_data_its_keys_and_what_was_prepared() {
    let services = Consortium::start();
    let (cloud, trust_agent) = (&services.cloud, &services.trust_agent);
    let pair = Pair::new(&services);
    let job = pair.propose();
    let (norths, souths) = (job.uploads[0].id, job.uploads[1].id);
    refused(Kind::NotFound, pair.north.withdraw(souths));
    trust_agent.relay.stall_after(pair.link_bytes() / 2);
    pair.approve(&job);
    eventually("the job is under way", || trust_agent.relay.stalled().then_some(()));
    let record = eventually("it has stored something", || {
        cloud.read::<Vec<u8>>(sql!("SELECT record FROM records WHERE shelf = 'cells'")).pop()
    });
    let secrets = [
        (cloud, record),
        (cloud, cloud.read(sql!("SELECT envelope FROM chunks WHERE upload = $1", souths)).remove(0)),
        (cloud, cloud.read(sql!("SELECT aes_key FROM uploads WHERE id = $1", souths)).remove(0)),
        (trust_agent, trust_agent.read(sql!("SELECT seed FROM upload_keys WHERE id = $1", souths)).remove(0)),
        (trust_agent, trust_agent.read(sql!("SELECT seed FROM jobs")).remove(0)),
    ];
    let remaining = || {
        secrets
            .iter()
            .filter(|(service, secret)| super::secrecy::holds(&service.database_bytes(), &secret[..24]))
            .count()
    };
    assert_eq!(remaining(), secrets.len());

    let (owner, direct) =
        (pair.south.identity(), trust_agent.process.lock().unwrap().as_mut().unwrap().listening().unwrap());
    // The relay stays stalled, so that the job cannot finish first.
    let mut endpoints = services.endpoints();
    endpoints.trust_agent = protocol::Address::new(format!("http://{direct}"), None).unwrap();
    Client::new(owner.clone(), endpoints).unwrap().withdraw(souths).unwrap();
    trust_agent.relay.cut();
    assert!(pair.failure(&job).contains(&format!("was cancelled: upload {souths} was withdrawn")));
    assert_eq!(remaining(), 0);
    assert!(pair.north.propose(&pair.study, &settings(), &[norths, souths]).is_err());

    // A replacement withdraws too, and the same rows can come back under a new key.
    let again = pair.tables[1].send(&pair.south, &pair.study);
    let study = pair.north.study(pair.study.id).unwrap();
    let newer = Table::of(&[0, 2], 0..ROWS + 1).upload(&pair.north, &study, Some(norths)).unwrap();
    assert_ne!(again.id, souths);
    assert_eq!(pair.south.study(study.id).unwrap().uploads, [again, newer]);
    assert_eq!(trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys")), 2);
    assert_eq!(cloud.count(sql!("SELECT COUNT(*) FROM chunks")), 2);
}
