//! Notifications, as a receiver on loopback gets them.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use protocol::{
    Kind, Standing,
    webhook::{Occasion, Webhook},
};
use serde_json::{Value, json};
use service::sql;

use super::{
    fixture::{Pair, approve},
    harness::{Consortium, eventually, refused},
    secrecy::holds,
};

const PATH: &str = "/hooks/a-secret-path";

struct Receiver(TcpListener);

impl Receiver {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self) -> String {
        format!("http://{}{PATH}", self.0.local_addr().unwrap())
    }

    /// The body of the next request, which gets this status and any further lines.
    fn take(&self, answer: &str) -> Vec<u8> {
        let (socket, _) = eventually("a notification comes", || self.0.accept().ok());
        socket.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&socket);
        let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], format!("POST {PATH} HTTP/1.1"));
        assert!(!head.concat().contains("authorization"));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        (&socket).write_all(format!("HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n").as_bytes()).unwrap();
        body
    }
}

#[test]
fn an_owner_hears_of_a_job_that_waits_for_it_and_of_its_end() {
    let (receiver, elsewhere) = (Receiver::new(), Receiver::new());
    let services = Consortium::with(&[], &[&format!("--webhook-allow={}", receiver.0.local_addr().unwrap())]);
    let (cloud, pair) = (&services.cloud, Pair::new(&services));
    let (south, study) = (&pair.south, pair.study.id);
    let next = || south.verify_notification(&receiver.take("200 OK")).unwrap().occasion;
    let settled = || eventually("nothing waits", || Some(south.webhook().unwrap()).filter(|it| it.waiting == 0));
    refused(Kind::Forbidden, south.set_webhook(&elsewhere.url()));
    south.set_webhook(&receiver.url()).unwrap();

    // It is not sent on to another address, and comes again unchanged.
    let first = receiver.take(&format!("307 Moved\r\nlocation: {}", elsewhere.url()));
    let failure = eventually("the failure shows", || south.webhook().unwrap().failure);
    assert!(failure.contains("307") && elsewhere.0.accept().is_err(), "{failure}");
    assert_eq!(receiver.take("204 No Content"), first);
    assert_eq!(south.verify_notification(&first).unwrap().occasion, Occasion::Test);
    assert_eq!(settled(), Webhook { origin: Some(receiver.url().replace(PATH, "")), waiting: 0, failure: None });

    let job = pair.propose();
    assert_eq!(next(), Occasion::ApprovalNeeded { study, job: job.id });
    pair.approve(&job);
    let body = receiver.take("200 OK");
    let mut fields: Value = serde_json::from_slice(&body).unwrap();
    let names: Vec<_> = fields.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(names, ["at", "event", "id", "job", "owner", "signed", "state", "study", "text"]);
    assert_eq!(
        [&fields["event"], &fields["job"], &fields["state"]],
        [&json!("job-ended"), &json!(job.id), &json!("finished")]
    );
    south.verify_notification(&body).unwrap();
    assert!(pair.north.verify_notification(&body).unwrap_err().to_string().contains("for another owner"));
    fields["state"] = json!("failed");
    assert!(south.verify_notification(fields.to_string().as_bytes()).is_err());
    settled();
    assert!(!holds(&cloud.database_bytes(), PATH.as_bytes()) && !cloud.log().contains(PATH));

    // Nothing goes to an owner whom the API would turn away.
    let job = pair.propose();
    next();
    approve(&pair.north, &job).unwrap();
    services.set_standing(south, Standing::Suspended);
    pair.north.cancel(job.id).unwrap();
    eventually("it is dropped", || (cloud.count(sql!("SELECT COUNT(*) FROM notifications")) == 0).then_some(()));
    assert!(receiver.0.accept().is_err());
    services.set_standing(south, Standing::Active);
    south.remove_webhook().unwrap();
    assert_eq!(south.webhook().unwrap(), Webhook::default());
}

#[test]
fn a_restore_revives_no_webhook_that_was_removed_or_replaced() {
    let (old, new) = (Receiver::new(), Receiver::new());
    let services = Consortium::with(&[], &["--webhook-allow=127.0.0.1"]);
    let (cloud, owners) = (&services.cloud, ["North", "South"].map(|name| services.owner(name)));
    let delivered = || {
        eventually("nothing waits", || (cloud.count(sql!("SELECT COUNT(*) FROM notifications")) == 0).then_some(()));
    };
    for owner in &owners {
        owner.set_webhook(&old.url()).unwrap();
    }
    // No test has been answered, so the backup has both waiting.
    cloud.back_up("before");
    owners.iter().for_each(|_| drop(old.take("200 OK")));
    delivered();
    owners[0].remove_webhook().unwrap();
    owners[1].set_webhook(&new.url()).unwrap();
    new.take("200 OK");
    services.settle();

    cloud.restore("before");
    cloud.tamper(sql!("UPDATE notifications SET due_at = 0"));
    cloud.restart(&[]);
    owners[1].verify_notification(&new.take("200 OK")).unwrap();
    delivered();
    assert!(old.0.accept().is_err());
    assert_eq!(owners.map(|owner| owner.webhook().unwrap().origin), [None, Some(new.url().replace(PATH, ""))]);
}
