//! Plants recognisable cells and row IDs, runs a job, and looks for them wherever a server could have them.

use std::fs;

use owner::Client;
use protocol::{Blob, Kind, Standing, audit::Event};
use service::sql;
use table::ReadOptions;

use super::{
    fixture::{Pair, ROWS, Table},
    harness::{Consortium, eventually, refused},
    relay::Conversation,
};

/// Whether `needle` is there as it is, in hexadecimal, in base64url at any alignment, or as a JSON list of bytes.
pub fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    let base64 = |skip: usize| Blob(needle[skip..][..(needle.len() - skip) / 3 * 3].into()).to_string().into_bytes();
    let list = needle.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
    let forms = [needle.into(), hex::encode(needle).into(), list.into(), base64(0), base64(1), base64(2)];
    forms.iter().any(|form| memchr::memmem::find(haystack, form).is_some())
}

/// The messages of the WebSocket frames that follow the first HTTP message. A client's frames are masked (RFC 6455).
fn messages(stream: &[u8]) -> Vec<u8> {
    let mut rest = &stream[memchr::memmem::find(stream, b"\r\n\r\n").unwrap() + 4..];
    let mut all = Vec::new();
    while let [_, second, after @ ..] = rest {
        let extra = [0, 2, 8][usize::from((second & 127).saturating_sub(125))];
        let Some((length, after)) = after.split_at_checked(extra) else { break };
        let length = length
            .iter()
            .fold(if extra == 0 { usize::from(second & 127) } else { 0 }, |sum, &byte| sum << 8 | usize::from(byte));
        let Some((mask, after)) = after.split_at_checked(usize::from(second >> 7) * 4) else { break };
        let payload;
        (payload, rest) = after.split_at(length.min(after.len()));
        let mask: [u8; 4] = mask.try_into().unwrap_or_default();
        all.extend(payload.iter().enumerate().map(|(index, byte)| byte ^ mask[index % 4]));
    }
    all
}

fn readable(conversations: Vec<Conversation>) -> Vec<u8> {
    let mut all = Vec::new();
    for [sent, answered] in conversations {
        if answered.starts_with(b"HTTP/1.1 101") {
            let (from_cloud, from_agent) = (messages(&sent), messages(&answered));
            assert!(holds(&from_cloud, &from_agent[..32]), "both begin with the job's digest, if unmasking works");
            all.extend([from_cloud, from_agent].concat());
        }
        all.extend([sent, answered].concat());
    }
    all
}

/// Reads a CSV file as the owner's program does.
fn encode(pair: &Pair, text: String) -> Table {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("patients.csv");
    fs::write(&path, text).unwrap();
    let file = table::Table::open(&path, &ReadOptions::default(), Some(&pair.study.schema)).unwrap();
    let pseudonyms = pair.study.pseudonyms(&file, &[0; 32], Default::default(), &owner::Silent).unwrap();
    let (cells, _) = table::encode(&file, &pair.study.schema, &pseudonyms, Default::default()).unwrap();
    let rows = cells.read(0..cells.rows()).unwrap();
    Table { columns: cells.columns().into(), pseudonyms: rows.pseudonyms.to_vec(), codes: rows.codes.to_vec() }
}

/// A run of codes in each way that a program might write it.
fn spellings(codes: &[u16]) -> Vec<Vec<u8>> {
    let words = |write: fn(u16) -> Vec<u8>| codes.iter().copied().flat_map(write).collect();
    vec![
        words(|code| code.to_le_bytes().into()),
        words(|code| code.to_be_bytes().into()),
        words(|code| u32::from(code).to_le_bytes().into()),
        words(|code| u64::from(code).to_le_bytes().into()),
        words(|code| format!("{code},").into()),
        words(|code| format!("{code}, ").into()),
    ]
}

#[test]
fn planted_cells_and_row_ids_reach_no_database_log_or_traffic() {
    let services = Consortium::start();
    let (cloud, trust_agent) = (&services.cloud, &services.trust_agent);
    cloud.relay.record();
    trust_agent.relay.record();
    let mut pair = Pair::new(&services);
    let (id, age, dose) = (
        |row| format!("planted-patient-{row}"),
        |row| format!("{}.73737373", 20 + row),
        |row| format!("{}.42424242", 311 * row),
    );
    let file = |header: &str, line: &dyn Fn(usize) -> String| {
        (0..ROWS).fold(format!("{header}\n"), |text, row| text + &line(row) + "\n")
    };
    pair.tables = [
        encode(&pair, file("patient,age,relapse", &|row| format!("{},{},{}", id(row), age(row), row % 3 == 0))),
        encode(&pair, file("patient,dose", &|row| format!("{},{}", id(row), dose(row)))),
    ];

    // A job's records are deleted when it ends, so the databases are also copied in mid-training.
    let job = pair.propose();
    trust_agent.relay.stall_after(pair.link_bytes() * 3 / 4);
    pair.approve(&job);
    eventually("the link stalls", || trust_agent.relay.stalled().then_some(()));
    eventually("batches are stored", || {
        cloud.read::<i64>(sql!("SELECT CAST(1 AS BIGINT) FROM records WHERE shelf = 'batches'")).pop()
    });
    let midway = [cloud.database_bytes(), trust_agent.database_bytes()];
    trust_agent.relay.cut();
    pair.finish(&job);

    let places = [
        ("the cloud's database", [&midway[0][..], &cloud.database_bytes()].concat()),
        ("the cloud's log", cloud.log().into()),
        ("the cloud's traffic", readable(cloud.relay.conversations())),
        ("the trust agent's database", [&midway[1][..], &trust_agent.database_bytes()].concat()),
        ("the trust agent's log", trust_agent.log().into()),
        ("the trust agent's traffic", readable(trust_agent.relay.conversations())),
    ];
    let mut planted: Vec<Vec<u8>> =
        vec![b"planted-patient".into(), b".73737373".into(), b".42424242".into(), pair.study.secret.expose().into()];
    let ages: Vec<_> = pair.tables[0].codes.iter().copied().step_by(2).collect();
    for codes in [&pair.tables[0].codes, &ages, &pair.tables[1].codes] {
        planted.extend(spellings(&codes[1..7]));
    }
    // The cloud may know the pseudonyms, but even it stores them encrypted.
    planted.extend(pair.tables[0].pseudonyms[..3].iter().map(|pseudonym| pseudonym.to_vec()));
    for (place, bytes) in &places {
        assert!(holds(bytes, &job.id.0), "the search should find the job's ID in {place}");
        assert_eq!(planted.iter().find(|needle| holds(bytes, needle)), None, "in {place}");
    }
    assert!(holds(&places[5].1, b"relapse-trial"), "the search should see into signed statements");

    only_recipients_get_a_share(&services, &pair, &job);
}

/// Shares the job above, since training one is what takes the time.
fn only_recipients_get_a_share(services: &Consortium, pair: &Pair, job: &owner::Job) {
    let (outsider, latecomer) = (services.owner("Outsider"), services.owner("Latecomer"));
    pair.north.invite(&pair.study, &[latecomer.fingerprint()]).unwrap();
    assert_eq!(latecomer.study(pair.study.id).unwrap().secret.expose(), pair.study.secret.expose());
    let path = format!("/v1/jobs/{}/share", job.id);
    for owner in [&outsider, &latecomer] {
        refused(Kind::NotFound, owner.cloud().unwrap().get::<String>(&path));
        refused(Kind::NotFound, owner.trust_agent().get::<String>(&path));
        refused(Kind::NotFound, owner.job(job.id));
    }
    refused(Kind::Forbidden, services.as_cloud().get::<String>(&path));
    refused(
        Kind::Unauthenticated,
        services.cloud.called_by(&services.trust_agent.runtime.context.identity).get::<String>(&path),
    );
    let norths: protocol::Signed<protocol::job::Release> = pair.north.trust_agent().get(&path).unwrap();
    assert!(norths.claimed().open(job.id, pair.south.identity()).is_err());

    let events = |owner: &Client| {
        owner.audit_log().unwrap().verify(services.trust_agent.key()).unwrap().into_iter().map(|entry| entry.event)
    };
    let about_job = |event: &Event| event.to_string().contains(&job.id.to_string());
    let story: Vec<_> = events(&pair.south).filter(about_job).collect();
    // The link was cut once.
    use Event::{JobAdmitted, JobEnded, LinkOpened, ShareReleased};
    assert!(
        matches!(&story[..], [JobAdmitted { approvals, .. }, LinkOpened { .. }, LinkOpened { .. }, JobEnded { .. }, ShareReleased { .. }, ShareReleased { .. }] if approvals.len() == 2)
    );
    assert_eq!(events(&outsider).filter(about_job).count(), 0);

    services.set_standing(&pair.south, Standing::Suspended);
    refused(Kind::NotActive, pair.south.outcome(job));
}
