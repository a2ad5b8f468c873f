//! Uploads. Chunks gather in a draft that nobody else can see, until the owner's manifest finishes it.

use actix_web::web::Bytes;
use backprop::Pseudonym;
use protocol::{
    Digest, Fingerprint, JobId, JobState, Kind, Owner, Signed, StudyId, UploadId,
    envelope::EnvelopeKey,
    limits, now,
    upload::{Completion, Draft, Manifest, Outline, Ticket, UploadKey, contents_digest, envelope_digest, key_digest},
};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, Fact},
    kept, membership, run_blocking, sql,
    sql::Json,
};
use zeroize::Zeroizing;

use crate::{holdings, jobs, state::Cloud, studies};

const AES_KEY: &str = "upload key";
const PSEUDONYMS: &str = "list of pseudonyms";

/// An upload that has not been withdrawn.
pub struct StoredUpload {
    pub outline: Outline,
    pub bgn_key: Signed<UploadKey>,
    aes_key: Zeroizing<Vec<u8>>,
    manifest: Option<Signed<Manifest>>,
}

impl StoredUpload {
    /// Gives the same error for another owner's upload as for a missing one.
    pub async fn load(
        context: &ServiceContext,
        session: &mut DbSession,
        upload: UploadId,
        owner: Fingerprint,
    ) -> Result<Self> {
        let row = sql!(
            "SELECT outline, manifest, signed_key, aes_key FROM uploads WHERE id = $1 AND owner = $2",
            upload,
            owner
        );
        let row: Option<(_, _, Option<_>, Option<Vec<u8>>)> = row.optional(session).await?;
        let (Json(outline), manifest, bgn_key, aes_key) = row.ok_or_else(|| unknown(upload))?;
        let (bgn_key, aes_key) = bgn_key.zip(aes_key).ok_or_else(|| Kind::Gone.because(withdrawn(upload)))?;
        Ok(Self { outline, bgn_key, aes_key: context.cipher.open(AES_KEY, &[&upload.0], &aes_key)?, manifest })
    }

    pub fn envelope_key(&self) -> Result<EnvelopeKey> {
        Ok(EnvelopeKey::new(&self.aes_key)?)
    }
}

fn unknown(upload: UploadId) -> protocol::Problem {
    Kind::NotFound.because(format!("you have no upload {upload}"))
}

fn withdrawn(upload: UploadId) -> String {
    format!("upload {upload} was withdrawn")
}

/// Why no job can use an upload that is marked as lost.
pub fn lost(upload: UploadId) -> String {
    format!(
        "the trust agent has lost the key of upload {upload}, most likely since it was restored from a backup. Its \
         owner must upload again"
    )
}

async fn require_key(session: &mut DbSession, upload: UploadId) -> Result<()> {
    let is_lost = sql!("SELECT 1 FROM lost_uploads WHERE upload = $1", upload).exists(session).await?;
    Ok(Kind::Conflict.unless(!is_lost, lost(upload))?)
}

/// An owner's uploads in a study, finished or not, that have their keys.
pub async fn own(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<Vec<Outline>> {
    let rows = sql!(
        "SELECT outline FROM uploads
         WHERE study = $1 AND owner = $2 AND aes_key IS NOT NULL AND id NOT IN (SELECT upload FROM lost_uploads)",
        study,
        owner
    );
    Ok(rows.all(session).await?.into_iter().map(|Json(outline)| outline).collect())
}

/// Issues the AES key of a new upload, or tells how far a known one has come.
pub async fn begin(cloud: &Cloud, upload: UploadId, owner: &Owner, Draft { outline, key }: Draft) -> Result<Ticket> {
    let (context, study) = (&cloud.context, outline.study);
    let mut session = context.database.read();
    studies::require_member(&mut session, study, owner.id()).await?;
    Kind::Forbidden.unless((outline.id, outline.owner) == (upload, owner.id()), "the draft is for another upload")?;
    outline.check(&studies::charter(&mut session, study).await?.claimed().schema.layout())?;
    let issued = key.by(cloud.trust_agent.key())?;
    let fits = (issued.upload, issued.study, issued.owner) == (upload, study, owner.id());
    Kind::BadSignature.unless(fits, "the key was issued for another upload")?;

    let mut session = context.database.write().await?;
    membership::require_taking_part(&mut session, study, owner.id()).await?;
    let added = sql!(
        "INSERT INTO uploads (id, study, owner, place, begun_at, outline, signed_key, aes_key)
         VALUES ($1, $2, $3, (SELECT COALESCE(MAX(place), 0) + 1 FROM uploads WHERE study = $2), $4, $5, $6, $7)
         ON CONFLICT DO NOTHING",
        upload,
        study,
        owner.id(),
        now(),
        Json(&outline),
        key,
        context.cipher.wrap(AES_KEY, &[&upload.0], &*Zeroizing::new(protocol::random::<32>())),
    );
    if added.run(&mut session).await? == 1 {
        let drafts = sql!(
            "SELECT id FROM uploads WHERE study = $1 AND owner = $2 AND manifest IS NULL AND aes_key IS NOT NULL
             ORDER BY place DESC",
            study,
            owner.id(),
        );
        for old in drafts.all(&mut session).await?.into_iter().skip(limits::DRAFTS) {
            destroy(&mut session, old).await?;
        }
        require_room(&mut session, owner.id(), cloud.max_cells).await?;
    }
    let stored = StoredUpload::load(context, &mut session, upload, owner.id()).await?;
    Kind::Conflict.unless(stored.outline == outline, "this upload was begun with other rows")?;
    session.commit().await?;
    holdings::check_upload(cloud, stored.bgn_key.claimed()).await?;
    require_key(&mut context.database.read(), upload).await?;
    let received = received(&mut context.database.read(), &outline).await?;
    Ok(Ticket { aes_key: owner.keys.current().seal(&outline.key_context(), &stored.aes_key)?, received })
}

/// Checks the owner's limit of cells. A draft counts at its full size, so a refusal comes before the first chunk.
async fn require_room(session: &mut DbSession, owner: Fingerprint, most: usize) -> Result<()> {
    let held = sql!(
        "SELECT outline FROM uploads
         WHERE study IN (SELECT study FROM members WHERE owner = $1) AND owner = $1 AND aes_key IS NOT NULL",
        owner,
    );
    let outlines: Vec<Json<Outline>> = held.all(session).await?;
    let cells: usize = outlines.iter().map(|Json(outline)| outline.rows * outline.columns.len()).sum();
    let detail = format!(
        "an owner keeps at most {most} cells here, and with this upload you would have {cells}. Withdraw an upload, \
         or ask the cloud's operator to raise --max-cells"
    );
    Ok(Kind::OverLimit.unless(cells <= most, detail)?)
}

async fn received(session: &mut DbSession, outline: &Outline) -> Result<Vec<Option<Digest>>> {
    let mut digests = vec![None; outline.chunks()];
    let rows: Vec<(usize, Digest)> =
        sql!("SELECT position, digest FROM chunks WHERE upload = $1", outline.id).all(session).await?;
    for (position, digest) in rows {
        *digests.get_mut(position).ok_or_else(|| Kind::Damaged.because("a stored chunk is out of place"))? =
            Some(digest);
    }
    Ok(digests)
}

/// Opens the envelope, validates every point inside, and stores it.
pub async fn receive(cloud: &Cloud, stored: StoredUpload, position: usize, envelope: Bytes) -> Result<()> {
    let (upload, owner, context) = (stored.outline.id, stored.outline.owner, cloud.context.clone());
    let permit = cloud.validators.clone().acquire_owned().await;
    let (digest, pseudonyms, envelope) = run_blocking(move || -> Result<_> {
        // Move the permit into the task, which outlives a disconnected client.
        let _permit = permit;
        let chunk = stored.outline.open(&stored.envelope_key()?, position, &envelope)?;
        twoparty::upload::check(&chunk.ciphertext, chunk.pseudonyms.len(), stored.outline.columns.len())
            .map_err(|cause| Kind::Malformed.because(format!("chunk {position} is not valid: {cause}")))?;
        let place = (position as u64).to_le_bytes();
        let pseudonyms = context.cipher.wrap(PSEUDONYMS, &[&upload.0, &place], chunk.pseudonyms.as_flattened());
        Ok((envelope_digest(&envelope), pseudonyms, Vec::from(envelope)))
    })
    .await??;

    let mut session = cloud.context.database.write().await?;
    if StoredUpload::load(&cloud.context, &mut session, upload, owner).await?.manifest.is_some() {
        let same =
            sql!("SELECT 1 FROM chunks WHERE upload = $1 AND position = $2 AND digest = $3", upload, position, digest);
        return Ok(Kind::Conflict.unless(same.exists(&mut session).await?, "a finished upload cannot change")?);
    }
    sql!(
        "INSERT INTO chunks (upload, position, digest, pseudonyms, envelope) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (upload, position) DO UPDATE SET digest = $3, pseudonyms = $4, envelope = $5",
        upload,
        position,
        digest,
        pseudonyms,
        envelope,
    )
    .run(&mut session)
    .await?;
    session.commit().await
}

/// All of an upload's pseudonyms, in order.
pub async fn pseudonyms(context: &ServiceContext, outline: &Outline) -> Result<Vec<Pseudonym>> {
    let rows = sql!("SELECT pseudonyms FROM chunks WHERE upload = $1 ORDER BY position", outline.id);
    let mut all = Vec::with_capacity(outline.rows);
    for (position, wrapped) in (0u64..).zip(rows.all::<Vec<u8>>(&mut context.database.read()).await?) {
        all.extend(context.cipher.open(PSEUDONYMS, &[&outline.id.0, &position.to_le_bytes()], &wrapped)?.as_chunks().0);
        tokio::task::coop::consume_budget().await;
    }
    Kind::Damaged.unless(all.len() == outline.rows, format!("stored chunks of upload {} are missing", outline.id))?;
    Ok(all)
}

/// Makes the upload visible, in one step with withdrawing the one it replaces.
pub async fn finish(
    context: &ServiceContext,
    upload: UploadId,
    owner: &Owner,
    Completion { manifest, replaces }: Completion,
) -> Result<()> {
    let mut session = context.database.read();
    let StoredUpload { outline, bgn_key, .. } = StoredUpload::load(context, &mut session, upload, owner.id()).await?;
    let signed = owner.signs(&manifest)?;
    let expected = Manifest {
        charter: studies::charter(&mut session, outline.study).await?.digest(),
        key: key_digest(&bgn_key.claimed().public_key.0),
        outline: outline.clone(),
        contents: signed.contents,
    };
    Kind::BadSignature.unless(*signed == expected, "the manifest does not describe this upload")?;
    require_contents(&mut session, signed).await?;
    let ascending = pseudonyms(context, &outline).await?.is_sorted_by(|a, b| a < b);
    Kind::Malformed.unless(ascending, "the rows must be sorted by distinct pseudonyms")?;

    let mut session = context.database.write().await?;
    // An upload that no job can use must not replace one that they can.
    require_key(&mut session, upload).await?;
    if let Some(old) = replaces {
        let own = sql!(
            "SELECT 1 FROM uploads WHERE id = $1 AND owner = $2 AND study = $3",
            old,
            outline.owner,
            outline.study
        );
        Kind::NotFound
            .unless(old != upload && own.exists(&mut session).await?, format!("there is no upload {old} to replace"))?;
        destroy(&mut session, old).await?;
    }
    if StoredUpload::load(context, &mut session, upload, owner.id()).await?.manifest.is_none() {
        // Check again under the write lock, while no chunk can change.
        require_contents(&mut session, signed).await?;
        let held = sql!(
            "SELECT COUNT(*) FROM uploads WHERE study = $1 AND owner = $2 AND manifest IS NOT NULL AND aes_key IS NOT NULL",
            outline.study,
            outline.owner,
        );
        let too_many = format!("an owner has at most {} uploads in a study. Withdraw some", limits::UPLOADS);
        Kind::OverLimit.unless(held.one::<usize>(&mut session).await? < limits::UPLOADS, too_many)?;
        sql!(
            "UPDATE uploads SET manifest = $2, place = (SELECT MAX(place) + 1 FROM uploads WHERE study = $3) WHERE id = $1",
            upload,
            manifest,
            outline.study,
        )
        .run(&mut session)
        .await?;
        let Outline { study, rows, .. } = outline;
        session.after_commit(move || tracing::info!(%upload, %study, rows, "upload finished"));
        facts::record_change(&mut session).await?;
    }
    session.commit().await?;
    if replaces.is_some() { context.database.scrub().await } else { Ok(()) }
}

async fn require_contents(session: &mut DbSession, manifest: &Manifest) -> Result<()> {
    let digests: Option<Vec<_>> = received(session, &manifest.outline).await?.into_iter().collect();
    let digests =
        digests.ok_or_else(|| Kind::NotReady.because("some chunks have not arrived. Upload again to resume"))?;
    let detail = "the chunks that arrived are not those in the manifest. Upload again";
    Ok(Kind::Conflict.unless(contents_digest(&digests) == manifest.contents, detail)?)
}

pub async fn owner(session: &mut DbSession, upload: UploadId) -> Result<Fingerprint> {
    Ok(sql!("SELECT owner FROM uploads WHERE id = $1", upload)
        .optional(session)
        .await?
        .ok_or_else(|| unknown(upload))?)
}

/// Gives the same error for another owner's upload as for a missing one.
pub async fn require_own(session: &mut DbSession, upload: UploadId, claimant: Fingerprint) -> Result<()> {
    if owner(session, upload).await? == claimant { Ok(()) } else { Err(unknown(upload).into()) }
}

pub async fn withdraw(context: &ServiceContext, upload: UploadId, owner: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    require_own(&mut session, upload, owner).await?;
    facts::record(&mut session, &Fact::UploadWithdrawn(upload, owner)).await?;
    destroy_with_models(&mut session, upload).await?;
    session.commit().await?;
    context.database.scrub().await
}

/// Destroys an upload, and the kept models that were trained on it even if it was replaced long ago.
pub async fn destroy_with_models(session: &mut DbSession, upload: UploadId) -> Result<()> {
    destroy(session, upload).await?;
    for kept_by in kept::destroy_trained_on(session, upload).await? {
        jobs::cancel_those_applying(session, kept_by).await?;
    }
    Ok(())
}

/// Discards drafts that their owners have abandoned.
pub async fn expire_drafts(context: &ServiceContext) -> Result<()> {
    let mut session = context.database.write().await?;
    let old = sql!(
        "SELECT id FROM uploads WHERE manifest IS NULL AND aes_key IS NOT NULL AND begun_at < $1",
        now() - limits::DRAFT_SECONDS,
    );
    for upload in old.all(&mut session).await? {
        destroy(&mut session, upload).await?;
    }
    session.commit().await
}

/// Deletes the chunks and the AES key, and cancels the open jobs that use them, which deletes their batches.
pub async fn destroy(session: &mut DbSession, upload: UploadId) -> Result<()> {
    let live =
        sql!("UPDATE uploads SET signed_key = NULL, aes_key = NULL WHERE id = $1 AND aes_key IS NOT NULL", upload);
    if live.run(session).await? == 0 {
        return Ok(());
    }
    sql!("DELETE FROM chunks WHERE upload = $1", upload).run(session).await?;
    for job in sql!("SELECT job FROM job_uploads WHERE upload = $1", upload).all::<JobId>(session).await? {
        jobs::end(session, job, JobState::Cancelled, Some(&withdrawn(upload))).await?;
    }
    session.after_commit(move || tracing::info!(%upload, "upload destroyed"));
    let destroyed = Fact::UploadDestroyed(upload, owner(session, upload).await?);
    facts::record(session, &destroyed).await.map(drop)
}
