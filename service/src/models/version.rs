//! One stored version of a model.

use protocol::{
    Fingerprint, Kind, ModelId, Problem, Signed,
    model::{Audience, Consent, Offer},
};

use crate::{error::Result, session::DbSession, sql, sql::Json};

/// One version of a model, as this service has it.
pub struct Version {
    /// Its ID.
    pub id: ModelId,
    /// Its offer, whose signature was checked when it arrived.
    pub signed: Signed<Offer>,
    /// Whether it has taken over from earlier versions.
    pub is_live: bool,
    /// Its job's contributors other than the publisher, each with its consent so far.
    pub contributors: Vec<(Fingerprint, Option<Signed<Consent>>)>,
    pub(super) audience: Option<Audience>,
    /// Orders the versions of a name.
    pub(super) place: i64,
}

/// The same for a model that does not exist and for one that is not the caller's.
pub(super) fn unknown(id: ModelId) -> Problem {
    Kind::NotFound.because(format!(
        "there is no model {id} for you. Ask its publisher for a grant, or to offer it again if a server was restored"
    ))
}

impl Version {
    /// Reads it, whoever asks.
    pub async fn load(session: &mut DbSession, id: ModelId) -> Result<Self> {
        let row =
            sql!("SELECT offer, audience, place, live_at FROM offers WHERE id = $1", id).optional(session).await?;
        let (signed, audience, place, live_at): (Signed<Offer>, Option<Json<Audience>>, _, Option<i64>) =
            row.ok_or_else(|| unknown(id))?;
        let audience = audience.map(|Json(audience)| audience);
        let is_intact = signed.id() == id && signed.claimed().check_audience(audience.as_ref()).is_ok();
        Kind::Damaged.unless(is_intact, "the model's stored offer is damaged")?;
        let contributors = sql!("SELECT owner, consent FROM offer_contributors WHERE model = $1 ORDER BY owner", id)
            .all(session)
            .await?;
        Ok(Self { id, signed, is_live: live_at.is_some(), contributors, audience, place })
    }

    /// What the publisher signed.
    pub fn offer(&self) -> &Offer {
        self.signed.claimed()
    }

    /// The contributors who have not consented.
    pub fn awaiting(&self) -> Vec<Fingerprint> {
        self.contributors.iter().filter(|(_, consent)| consent.is_none()).map(|&(owner, _)| owner).collect()
    }

    /// Whether every contributor has consented.
    pub fn is_approved(&self) -> bool {
        self.awaiting().is_empty()
    }

    /// Whether `owner` is its publisher or a contributor.
    pub fn is_governed_by(&self, owner: Fingerprint) -> bool {
        self.offer().publisher == owner || self.contributors.iter().any(|&(contributor, _)| contributor == owner)
    }
}
