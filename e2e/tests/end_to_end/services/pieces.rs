//! Requests that travel in pieces.

use protocol::{Blob, Fingerprint, Kind, limits};
use service::sql;

use super::{
    harness::{Consortium, eventually, http, refused},
    secrecy::holds,
};

#[test]
fn a_request_in_pieces_arrives_whole_within_its_limit_and_leaves_nothing() {
    let services = Consortium::start();
    let (owner, trust_agent) = (services.owner("North Clinic"), &services.trust_agent);
    let at_once = trust_agent.called_by(owner.identity());
    let look_up = |bytes: usize| at_once.look_up(&vec![Fingerprint([0xab; 16]); bytes / 35 + 1]);
    let held = || trust_agent.count(sql!("SELECT COUNT(*) FROM pieces"));
    assert!(refused(Kind::OverLimit, look_up(2 * limits::PIECE_BYTES)).contains("members"));
    assert!(held() == 0 && !holds(&trust_agent.database_bytes(), "ab".repeat(16).as_bytes()));
    refused(Kind::TooLarge, at_once.call_bytes("PUT", &format!("/v1/pieces/{}/0", "0".repeat(64)), &[0; 1_100_000]));

    let send = |pieces: &str| {
        let request = http().post(trust_agent.url("/v1/register/extracts")).header("blindprop-pieces", pieces);
        let request = request.header("authorization", at_once.authorization()).content_type("application/json");
        request.send("[]").unwrap().status()
    };
    assert_eq!([send("1"), send(&format!("1 {}", Blob(vec![7; 32])))], [400, 503]);

    let fill = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < $1)
                INSERT INTO pieces SELECT $5, n, $2, $3, $4 FROM c";
    trust_agent.tamper(sql!(
        fill,
        limits::OWNER_PIECES_AT_TRUST_AGENT,
        owner.fingerprint(),
        protocol::now(),
        vec![0_u8],
        protocol::Digest([9; 32])
    ));
    assert!(refused(Kind::Unavailable, look_up(limits::PIECE_BYTES)).contains("unfinished requests"));
    // The oldest piece decides, and no further request is needed.
    trust_agent
        .tamper(sql!("UPDATE pieces SET received_at = received_at - $1 WHERE place = 1", limits::PIECE_SECONDS + 1));
    eventually("they have expired", || (held() == 0).then_some(()));
    refused(Kind::OverLimit, look_up(limits::PIECE_BYTES));
    assert_eq!(held(), 0);

    let resend = || at_once.call_bytes("PUT", &format!("/v1/pieces/{}/0", "0".repeat(64)), &[0]).unwrap();
    let earlier = protocol::now() - 60;
    resend();
    trust_agent.tamper(sql!("UPDATE pieces SET received_at = $1", earlier));
    resend();
    assert_eq!(trust_agent.read::<i64>(sql!("SELECT received_at FROM pieces")), [earlier]);
}
