//! The BGN key of each upload, kept as a wrapped seed until the upload is withdrawn.

use protocol::{
    Blob, Digest, Fingerprint, JobId, JobState, Kind, StudyId, UploadId,
    audit::Event,
    limits,
    upload::{Manifest, UploadKey, key_digest},
};
use service::{Core, Result, Session, compute, sql};
use twoparty::Seed;

use crate::{Agent, audit, jobs};

const SEED: &str = "upload seed";

/// Unwraps the seed that the vault holds as the `what` of `id`.
pub fn open_seed(core: &Core, what: &str, id: &[u8], wrapped: &[u8]) -> Result<Seed> {
    let bytes = core.vault.open(what, &[id], wrapped)?;
    Ok(Seed::from_bytes(
        bytes[..].try_into().map_err(|_| Kind::Damaged.because(format!("a stored {what} is damaged")))?,
    ))
}

fn withdrawn(upload: UploadId) -> protocol::Problem {
    Kind::Gone.because(format!("upload {upload} was withdrawn"))
}

/// Makes the upload's key, or gives the same one again.
pub async fn issue(core: &Core, upload: UploadId, study: StudyId, owner: Fingerprint) -> Result<UploadKey> {
    loop {
        let stored = sql!("SELECT owner, study, seed FROM upload_keys WHERE id = $1", upload);
        let stored: Option<(Fingerprint, StudyId, Option<Vec<u8>>)> =
            stored.optional(&mut core.database.read()).await?;
        let wrapped = match &stored {
            Some((holder, purpose, wrapped)) => {
                Kind::Conflict.unless((*holder, *purpose) == (owner, study), "this upload ID is taken")?;
                wrapped.clone().ok_or_else(|| Kind::Gone.because(format!("{}. Upload again", withdrawn(upload))))?
            }
            None => core.vault.wrap(SEED, &[&upload.0], Seed::random().expose()),
        };
        let seed = open_seed(core, SEED, &upload.0, &wrapped)?;
        let public_key = Blob(compute(move || twoparty::upload::public_key(&seed)).await?);
        let key = UploadKey { upload, study, owner, public_key };
        // Of two requests at once, the one that stores nothing reads the other's seed.
        if stored.is_some() || store(core, &key, wrapped).await? {
            return Ok(key);
        }
    }
}

async fn store(core: &Core, key: &UploadKey, wrapped: Vec<u8>) -> Result<bool> {
    let mut session = core.database.write().await?;
    let held = sql!("SELECT COUNT(*) FROM upload_keys WHERE owner = $1 AND seed IS NOT NULL", key.owner);
    let detail = format!("an owner has at most {} uploads. Withdraw some", limits::UPLOAD_KEYS);
    Kind::OverLimit.unless(held.one::<usize>(&mut session).await? < limits::UPLOAD_KEYS, detail)?;
    let stored = sql!(
        "INSERT INTO upload_keys (id, owner, study, public_key_digest, seed) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT DO NOTHING",
        key.upload,
        key.owner,
        key.study,
        key_digest(&key.public_key.0),
        wrapped,
    );
    let stored = stored.run(&mut session).await? == 1;
    session.commit().await.map(|()| stored)
}

/// The seed of the key that the manifest names, if it was issued to that owner for that study.
pub async fn seed(core: &Core, session: &mut Session, manifest: &Manifest) -> Result<Seed> {
    let outline = &manifest.outline;
    let stored = sql!(
        "SELECT public_key_digest, seed FROM upload_keys WHERE id = $1 AND owner = $2 AND study = $3",
        outline.id,
        outline.owner,
        outline.study,
    );
    let stored: Option<(Digest, Option<Vec<u8>>)> = stored.optional(session).await?;
    let (_, wrapped) = stored.filter(|(digest, _)| *digest == manifest.key).ok_or_else(|| {
        Kind::BadSignature.because(format!("upload {} is not under the key that was issued for it", outline.id))
    })?;
    open_seed(core, SEED, &outline.id.0, &wrapped.ok_or_else(|| withdrawn(outline.id))?)
}

/// Destroys an upload's key, and the keys of the running jobs that use it, and cuts their links.
///
/// An owner can destroy its own keys. The cloud, with `caller` absent, can destroy any, as it could the data.
pub async fn destroy(agent: &Agent, upload: UploadId, caller: Option<Fingerprint>) -> Result<()> {
    let mut session = agent.core.database.write().await?;
    let owner: Option<Fingerprint> =
        sql!("SELECT owner FROM upload_keys WHERE id = $1", upload).optional(&mut session).await?;
    let owner = (owner.filter(|&owner| caller.is_none_or(|caller| caller == owner)))
        .ok_or_else(|| Kind::NotFound.because(format!("you have no upload {upload}")))?;
    let live = sql!("UPDATE upload_keys SET seed = NULL WHERE id = $1 AND seed IS NOT NULL", upload);
    if live.run(&mut session).await? == 1 {
        audit::append(&mut session, Event::UploadKeyDestroyed { upload }, &[owner]).await?;
    }
    // A repeat does the rest again, since a caller that hangs up can stop this at any step.
    let users: Vec<JobId> = sql!("SELECT job FROM job_uploads WHERE upload = $1", upload).all(&mut session).await?;
    for &job in &users {
        jobs::end(&mut session, job, JobState::Cancelled, Some(&withdrawn(upload).detail)).await?;
    }
    session.commit().await?;
    users.into_iter().for_each(|job| agent.links.cut(job));
    agent.core.database.scrub().await
}
