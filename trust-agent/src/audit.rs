//! Writing and reading the audit log.

use protocol::{
    Digest, Fingerprint, Kind, Signed,
    audit::{Entry, Event, Head, Line, Log},
};
use service::{DbSession, Result, ServiceContext, run_blocking, sql};

/// Logs `event` in the transaction that causes it. With no `readers`, every owner may read it.
pub async fn append(session: &mut DbSession, event: Event, readers: &[Fingerprint]) -> Result<()> {
    let line = event.to_string();
    session.after_commit(move || tracing::info!("{line}"));
    let entry = Entry { salt: Digest(protocol::random()), at: protocol::now(), event };
    let entry = serde_json::to_string(&entry).expect("an entry has string keys only");
    let last: Option<(usize, Digest)> =
        sql!("SELECT length, link FROM audit_entries ORDER BY length DESC LIMIT 1").optional(session).await?;
    let last = last.map_or(Head::EMPTY, |(length, link)| Head { length: length as u64, link });
    let head = last.after(&Line::Shown(entry.clone()));
    let length = head.length as usize;
    sql!("INSERT INTO audit_entries (length, link, entry) VALUES ($1, $2, $3)", length, head.link, entry)
        .run(session)
        .await?;
    for reader in readers {
        sql!("INSERT INTO audit_readers (length, owner) VALUES ($1, $2)", length, reader).run(session).await?;
    }
    Ok(())
}

/// The log as `reader` may see it.
pub async fn log(context: &ServiceContext, reader: Fingerprint) -> Result<Log> {
    let rows: Vec<(String, Digest, i64)> = sql!(
        "SELECT entry, link, CAST(CASE WHEN
             EXISTS (SELECT 1 FROM audit_readers r WHERE r.length = e.length AND r.owner = $1)
             OR NOT EXISTS (SELECT 1 FROM audit_readers r WHERE r.length = e.length) THEN 1 ELSE 0 END AS BIGINT)
         FROM audit_entries e ORDER BY length",
        reader,
    )
    .all(&mut context.database.read())
    .await?;
    let identity = context.identity.clone();
    run_blocking(move || {
        let (mut head, mut lines) = (Head::EMPTY, Vec::new());
        for (entry, link, readable) in rows {
            let line = Line::Shown(entry);
            head = head.after(&line);
            Kind::Damaged.unless(head.link == link, format!("entry {} of the audit log is damaged", head.length))?;
            lines.push(if readable == 1 { line } else { Line::Hidden(line.digest()) });
        }
        Ok(Log { head: Signed::new(&identity, head), lines })
    })
    .await?
}
