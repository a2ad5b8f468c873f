//! The BGN key of each upload, stored as a wrapped seed until the upload is withdrawn.

use protocol::{
    Blob, Digest, Fingerprint, Kind, StudyId, UploadId, limits,
    upload::{Manifest, UploadKey, key_digest},
};
use service::{DbSession, Result, ServiceContext, facts, membership, run_blocking, sql};
use twoparty::Seed;

const SEED: &str = "upload seed";

/// Unwraps a seed that was wrapped with this `label` and `id`.
pub fn open_seed(context: &ServiceContext, label: &str, id: &[u8], wrapped: &[u8]) -> Result<Seed> {
    let bytes = context.cipher.open(label, &[id], wrapped)?;
    Ok(Seed::from_bytes(
        bytes[..].try_into().map_err(|_| Kind::Damaged.because(format!("a stored {label} is damaged")))?,
    ))
}

pub fn withdrawn(upload: UploadId) -> protocol::Problem {
    Kind::Gone.because(format!("upload {upload} was withdrawn"))
}

/// Makes the upload's key, or gives the same one again.
pub async fn issue(
    context: &ServiceContext,
    upload: UploadId,
    study: StudyId,
    owner: Fingerprint,
) -> Result<UploadKey> {
    loop {
        let stored = sql!("SELECT owner, study, seed FROM upload_keys WHERE id = $1", upload);
        let stored: Option<(Fingerprint, StudyId, Option<Vec<u8>>)> =
            stored.optional(&mut context.database.read()).await?;
        let wrapped = match &stored {
            Some((holder, purpose, wrapped)) => {
                Kind::Conflict.unless((*holder, *purpose) == (owner, study), "this upload ID is taken")?;
                wrapped.clone().ok_or_else(|| Kind::Gone.because(format!("{}. Upload again", withdrawn(upload))))?
            }
            None => context.cipher.wrap(SEED, &[&upload.0], Seed::random().expose()),
        };
        let seed = open_seed(context, SEED, &upload.0, &wrapped)?;
        let public_key = Blob(run_blocking(move || twoparty::upload::public_key(&seed)).await?);
        let key = UploadKey { upload, study, owner, public_key };
        // Of two requests at once, the one that stores nothing reads the other's seed.
        if stored.is_some() || store(context, &key, wrapped).await? {
            return Ok(key);
        }
    }
}

async fn store(context: &ServiceContext, key: &UploadKey, wrapped: Vec<u8>) -> Result<bool> {
    let mut session = context.database.write().await?;
    membership::require_taking_part(&mut session, key.study, key.owner).await?;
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
    if stored {
        facts::count_change(&mut session, key.owner).await?;
        facts::record_change(&mut session).await?;
    }
    session.commit().await.map(|()| stored)
}

/// The seed of the key that the manifest names, if it was issued to that owner for that study.
pub async fn seed(context: &ServiceContext, session: &mut DbSession, manifest: &Manifest) -> Result<Seed> {
    let outline = &manifest.outline;
    let stored = sql!(
        "SELECT public_key_digest, seed FROM upload_keys WHERE id = $1 AND owner = $2 AND study = $3",
        outline.id,
        outline.owner,
        outline.study,
    );
    let stored: Option<(Digest, Option<Vec<u8>>)> = stored.optional(session).await?;
    let (_, wrapped) = stored.filter(|(digest, _)| *digest == manifest.key).ok_or_else(|| {
        Kind::BadSignature.because(format!(
            "upload {} is not under the key that was issued for it. If the trust agent was restored from a backup, its \
             owner must upload it again",
            outline.id
        ))
    })?;
    open_seed(context, SEED, &outline.id.0, &wrapped.ok_or_else(|| withdrawn(outline.id))?)
}
