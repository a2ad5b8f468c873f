//! A job's store in the database. Records are written in the background, so that training does not wait for the disk.

use std::{io, sync::Arc};

use backprop::{Progress, Settings};
use protocol::{
    Kind, RunId, Signed,
    upload::{Manifest, key_digest},
};
use service::{DbSession, HttpError, Result, sql};
use tokio::{runtime::Handle, task::JoinHandle};
use twoparty::{Host, RecordKind, work::Workers};
use zeroize::Zeroizing;

use super::{lease::Lease, progress};
use crate::uploads::StoredUpload;

const RECORD: &str = "record of the job";
const OPENED: &str = "share of an opened chunk";
/// Training waits for the database once this much is queued behind the batch being written.
const BACKLOG_BYTES: usize = 32 << 20;

struct Record {
    kind: RecordKind,
    name: String,
    wrapped: Vec<u8>,
}

/// Records on their way to the database.
struct Batch {
    records: Arc<[Record]>,
    task: JoinHandle<Result<()>>,
}

pub struct DatabaseHost {
    lease: Arc<Lease>,
    run: RunId,
    settings: Settings,
    runtime: Handle,
    uploads: Vec<StoredUpload>,
    queued: Vec<Record>,
    writing: Option<Batch>,
    pub workers: Option<Box<dyn Workers>>,
}

fn to_io(error: impl Into<HttpError>) -> io::Error {
    error.into().into()
}

impl DatabaseHost {
    pub async fn new(
        lease: Arc<Lease>,
        run: RunId,
        settings: Settings,
        manifests: &[Signed<Manifest>],
    ) -> Result<Self> {
        let (mut uploads, mut session) = (Vec::new(), lease.context.database.read());
        for Manifest { outline, key, .. } in manifests.iter().map(Signed::claimed) {
            let stored = StoredUpload::load(&lease.context, &mut session, outline.id, outline.owner).await?;
            let intact = stored.outline == *outline && key_digest(&stored.bgn_key.claimed().public_key.0) == *key;
            Kind::Damaged
                .unless(intact, format!("what is stored of upload {} is not what its owner signed", outline.id))?;
            uploads.push(stored);
        }
        Ok(Self {
            lease,
            run,
            settings,
            runtime: Handle::current(),
            uploads,
            queued: Vec::new(),
            writing: None,
            workers: None,
        })
    }

    /// Waits until every record is in the database.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_in_background(true)?;
        self.write_in_background(true)
    }

    /// Starts writing the queue once the batch before it is done, which it waits for if `wait`.
    fn write_in_background(&mut self, wait: bool) -> io::Result<()> {
        if let Some(Batch { task, .. }) = self.writing.take_if(|batch| wait || batch.task.is_finished()) {
            self.runtime.block_on(task)?.map_err(to_io).inspect_err(|_| self.queued.clear())?;
        }
        if self.writing.is_none() && !self.queued.is_empty() {
            let records: Arc<[Record]> = std::mem::take(&mut self.queued).into();
            let (lease, written) = (self.lease.clone(), records.clone());
            let task = self.runtime.spawn(async move { store(&lease, &written).await?.commit().await });
            self.writing = Some(Batch { records, task });
        }
        Ok(())
    }

    fn record(&self, kind: RecordKind, name: &str, contents: &[u8]) -> Record {
        Record {
            kind,
            name: name.into(),
            wrapped: self.lease.context.cipher.wrap(RECORD, &self.record_ids(kind, name), contents),
        }
    }

    fn record_ids<'a>(&'a self, kind: RecordKind, name: &'a str) -> [&'a [u8]; 3] {
        [&self.run.0, kind.name().as_bytes(), name.as_bytes()]
    }

    fn write(&self, statement: sql::Query) -> io::Result<()> {
        let written = self.runtime.block_on(async {
            let mut session = self.lease.write().await?;
            statement.run(&mut session).await?;
            session.commit().await
        });
        written.map_err(to_io)
    }

    fn upload(&self, position: usize) -> io::Result<&StoredUpload> {
        self.uploads.get(position).ok_or_else(|| to_io(Kind::Internal.because("the job has no such upload")))
    }
}

async fn store(lease: &Lease, records: &[Record]) -> Result<DbSession> {
    let mut session = lease.write().await?;
    for Record { kind, name, wrapped } in records {
        sql!(
            "INSERT INTO records (job, shelf, name, record) VALUES ($1, $2, $3, $4)
             ON CONFLICT (job, shelf, name) DO UPDATE SET record = $4",
            lease.job,
            kind.name(),
            name,
            wrapped,
        )
        .run(&mut session)
        .await?;
    }
    Ok(session)
}

impl Host for DatabaseHost {
    fn workers(&mut self) -> Option<Box<dyn Workers>> {
        self.workers.take()
    }

    fn upload_key(&mut self, upload: usize) -> io::Result<Vec<u8>> {
        Ok(self.upload(upload)?.bgn_key.claimed().public_key.0.clone())
    }

    fn upload_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Vec<u8>> {
        let (stored, mut session) = (self.upload(upload)?, self.lease.context.database.read());
        let query = sql!("SELECT envelope FROM chunks WHERE upload = $1 AND position = $2", stored.outline.id, chunk);
        let envelope: Option<Vec<u8>> = self.runtime.block_on(query.optional(&mut session)).map_err(to_io)?;
        let opened = stored.outline.open(&stored.envelope_key().map_err(to_io)?, chunk, &envelope.unwrap_or_default());
        let damaged = || {
            format!(
                "a stored chunk of upload {} is damaged. Its owner must withdraw it and upload again",
                stored.outline.id
            )
        };
        opened.map(|chunk| chunk.ciphertext).map_err(|_| to_io(Kind::Damaged.because(damaged())))
    }

    fn opened_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Option<Vec<u8>>> {
        let (upload, context) = (self.upload(upload)?.outline.id, &self.lease.context);
        let query =
            sql!("SELECT opened FROM chunks WHERE upload = $1 AND position = $2 AND opened IS NOT NULL", upload, chunk);
        let wrapped: Option<Vec<u8>> =
            self.runtime.block_on(query.optional(&mut context.database.read())).map_err(to_io)?;
        let open =
            |wrapped: Vec<u8>| context.cipher.open(OPENED, &[&upload.0, &(chunk as u64).to_le_bytes()], &wrapped).ok();
        Ok(wrapped.and_then(open).map(|mut record| std::mem::take(&mut *record)))
    }

    fn store_opened_chunk(&mut self, upload: usize, chunk: usize, record: Vec<u8>) -> io::Result<()> {
        let (upload, record) = (self.upload(upload)?.outline.id, Zeroizing::new(record));
        let wrapped = self.lease.context.cipher.wrap(OPENED, &[&upload.0, &(chunk as u64).to_le_bytes()], &record);
        // A withdrawal has deleted the row, so shares that come after it are stored nowhere.
        self.write(sql!("UPDATE chunks SET opened = $3 WHERE upload = $1 AND position = $2", upload, chunk, wrapped))
    }

    fn discard_opened_chunks(&mut self, upload: usize) -> io::Result<()> {
        self.write(sql!("UPDATE chunks SET opened = NULL WHERE upload = $1", self.upload(upload)?.outline.id))
    }

    fn get(&mut self, kind: RecordKind, key: &str) -> io::Result<Option<Vec<u8>>> {
        let context = &self.lease.context;
        let open = |wrapped: &[u8]| {
            let mut contents = context.cipher.open(RECORD, &self.record_ids(kind, key), wrapped).map_err(to_io)?;
            Ok(std::mem::take(&mut *contents))
        };
        let mut unwritten = self.writing.iter().flat_map(|batch| batch.records.iter()).chain(&self.queued);
        if let Some(record) = unwritten.rfind(|record| record.kind == kind && record.name == key) {
            return open(&record.wrapped).map(Some);
        }
        let query = sql!(
            "SELECT record FROM records WHERE job = $1 AND shelf = $2 AND name = $3",
            self.lease.job,
            kind.name(),
            key
        );
        let wrapped: Option<Vec<u8>> =
            self.runtime.block_on(query.optional(&mut context.database.read())).map_err(to_io)?;
        wrapped.as_deref().map(open).transpose()
    }

    fn put(&mut self, kind: RecordKind, key: &str, record: Vec<u8>) -> io::Result<()> {
        self.queued.push(self.record(kind, key, &Zeroizing::new(record)));
        self.write_in_background(self.queued.iter().map(|record| record.wrapped.len()).sum::<usize>() > BACKLOG_BYTES)
    }

    fn checkpoint(&mut self, record: Vec<u8>) -> io::Result<()> {
        // Skip the queued products, which the checkpoint would delete anyway.
        self.queued.retain(|record| record.kind != RecordKind::Products);
        self.flush()?;
        let checkpoint = [self.record(RecordKind::Checkpoint, RecordKind::LATEST, &Zeroizing::new(record))];
        let written = self.runtime.block_on(async {
            let mut session = store(&self.lease, &checkpoint).await?;
            sql!("DELETE FROM records WHERE job = $1 AND shelf = $2", self.lease.job, RecordKind::Products.name())
                .run(&mut session)
                .await?;
            session.commit().await
        });
        written.map_err(to_io).map(|()| _ = self.lease.give_way_if_asked())
    }

    fn progress(&mut self, progress: Progress) -> io::Result<()> {
        if self.lease.report(progress::shown(progress, &self.settings)) {
            self.write_in_background(false)
        } else {
            Err(io::Error::other("the job was stopped"))
        }
    }
}
