//! Each study's key for pseudonyms, and the count of how often each member has used it.
//!
//! A member first says how many IDs its list has, which every member can then see. Each batch of that list is answered
//! for one set of blinded IDs only, so a repeat is free and tells nothing new.

use actix_web::web::Bytes;
use protocol::{
    Digest, Fingerprint, Kind, StudyId,
    audit::Event,
    limits,
    pseudonym::{BATCH_IDS, Evaluator, POINT_BYTES, PseudonymKey},
};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    membership, run_blocking, sql,
};
use twoparty::Seed;

use crate::studies;

const SEED: &str = "seed of a study's pseudonyms";

/// One member's list of IDs in one study.
pub struct IdList {
    pub study: StudyId,
    pub owner: Fingerprint,
    pub name: Digest,
}

fn open(context: &ServiceContext, creator: Fingerprint, nonce: Digest, wrapped: &[u8]) -> Result<Evaluator> {
    Ok(Evaluator::new(&context.cipher.open(SEED, &[&creator.0, &nonce.0], wrapped)?)?)
}

/// Makes the key for the charter with this nonce, or gives the same one again.
pub async fn issue_key(context: &ServiceContext, creator: Fingerprint, nonce: Digest) -> Result<PseudonymKey> {
    let wrapped = context.cipher.wrap(SEED, &[&creator.0, &nonce.0], Seed::random().expose());
    let public_key = open(context, creator, nonce, &wrapped)?.public_key().to_string();
    let mut session = context.database.write().await?;
    let added = sql!(
        "INSERT INTO pseudonym_keys (creator, nonce, public_key, seed) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        creator,
        nonce,
        public_key,
        wrapped,
    )
    .run(&mut session)
    .await?;
    let held: usize = sql!("SELECT COUNT(*) FROM pseudonym_keys WHERE creator = $1", creator).one(&mut session).await?;
    let too_many = format!("an owner begins at most {} studies, refused ones included", limits::PSEUDONYM_KEYS);
    Kind::OverLimit.unless(held <= limits::PSEUDONYM_KEYS, too_many)?;
    let stored = sql!("SELECT public_key FROM pseudonym_keys WHERE creator = $1 AND nonce = $2", creator, nonce);
    let public_key = stored.one::<String>(&mut session).await?.parse()?;
    if added == 1 {
        facts::record_change(&mut session).await?;
    }
    session.commit().await?;
    Ok(PseudonymKey { nonce, public_key })
}

impl IdList {
    /// The study's key, if the list's owner may use it now.
    async fn evaluator(&self, context: &ServiceContext, session: &mut DbSession) -> Result<Evaluator> {
        studies::require_invited(session, self.study, self.owner).await?;
        membership::require_taking_part(session, self.study, self.owner).await?;
        let key =
            sql!("SELECT creator, nonce, seed FROM pseudonym_keys WHERE study = $1 AND seed IS NOT NULL", self.study);
        let lost = || Kind::Gone.because("it has no key for this study's pseudonyms. Create another study");
        let (creator, nonce, wrapped): (_, _, Vec<u8>) = key.optional(session).await?.ok_or_else(lost)?;
        open(context, creator, nonce, &wrapped)
    }

    async fn counted_ids(&self, session: &mut DbSession) -> Result<Option<usize>> {
        sql!(
            "SELECT ids FROM id_lists WHERE study = $1 AND owner = $2 AND list = $3",
            self.study,
            self.owner,
            self.name
        )
        .optional(session)
        .await
    }

    /// Stores the number of the list's IDs, if its study is known here.
    pub async fn store_count(&self, session: &mut DbSession, ids: usize) -> Result<()> {
        let store = "INSERT INTO id_lists (study, owner, list, ids) SELECT id, $2, $3, $4 FROM studies WHERE id = $1
                     ON CONFLICT DO NOTHING";
        sql!(store, self.study, self.owner, self.name, ids).run(session).await.map(drop)
    }

    /// Stores the hash of a batch, and fails if it has another. Returns whether it is new.
    pub async fn store_batch(&self, session: &mut DbSession, position: usize, digest: Digest) -> Result<bool> {
        let Self { study, owner, name } = *self;
        let first = "SELECT digest FROM id_batches WHERE study = $1 AND owner = $2 AND list = $3 AND position = $4";
        if let Some(first) = sql!(first, study, owner, name, position).optional::<Digest>(session).await? {
            return Ok(Kind::Conflict
                .unless(first == digest, "this batch was answered for other IDs")
                .map(|()| false)?);
        }
        let store = "INSERT INTO id_batches (study, owner, list, position, digest)
                     SELECT id, $2, $3, $4, $5 FROM studies WHERE id = $1";
        Ok(sql!(store, study, owner, name, position, digest).run(session).await? == 1)
    }

    /// Counts and logs the list's IDs, unless that was done before.
    pub async fn count(&self, context: &ServiceContext, ids: usize) -> Result<()> {
        let Self { study, owner, name } = *self;
        let mut session = context.database.write().await?;
        self.evaluator(context, &mut session).await?;
        if let Some(counted) = self.counted_ids(&mut session).await? {
            return Ok(Kind::Conflict.unless(counted == ids, "this list was counted with another number of IDs")?);
        }
        Kind::Malformed.unless(ids > 0, "a list needs at least one ID")?;
        let earlier: Vec<usize> =
            sql!("SELECT ids FROM id_lists WHERE study = $1 AND owner = $2", study, owner).all(&mut session).await?;
        let within = earlier.len() < limits::ID_LISTS && ids.saturating_add(earlier.iter().sum()) <= limits::IDS;
        let too_many = format!(
            "in one study, a member gets the pseudonyms of at most {} IDs from {} files. Create another study",
            limits::IDS,
            limits::ID_LISTS
        );
        Kind::OverLimit.unless(within, too_many)?;
        self.store_count(&mut session, ids).await?;
        facts::record_own(context, &mut session, &OwnFact::IdsCounted { study, owner, list: name, ids }).await?;
        studies::log(&mut session, study, Event::IdsCounted { study, owner, ids }).await?;
        session.commit().await
    }

    /// Answers one batch, once its hash is stored.
    pub async fn answer(&self, context: &ServiceContext, position: usize, request: Bytes) -> Result<Vec<u8>> {
        let Self { study, owner, name } = *self;
        let digest = Digest::of("blinded IDs", &[&request]);
        let mut session = context.database.write().await?;
        let evaluator = self.evaluator(context, &mut session).await?;
        let ids = self.counted_ids(&mut session).await?;
        let ids = ids.ok_or_else(|| Kind::NotReady.because("the list's IDs have not been counted"))?;
        let allowed = ids.saturating_sub(position.saturating_mul(BATCH_IDS)).min(BATCH_IDS);
        let fits = allowed > 0 && request.len() == allowed * POINT_BYTES;
        Kind::OverLimit.unless(fits, format!("the list was counted with {allowed} IDs in batch {position}"))?;
        if self.store_batch(&mut session, position, digest).await? {
            let answered = OwnFact::IdsAnswered { study, owner, list: name, position, digest };
            facts::record_own(context, &mut session, &answered).await?;
        }
        session.commit().await?;
        Ok(run_blocking(move || evaluator.answer(&request)).await??)
    }
}
