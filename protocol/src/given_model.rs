//! The secret part of the model that a job applies, as it travels in the job's terms.

use backprop::{GivenModel, JobKind, ModelWords};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    identity::{Identity, PublicKeys},
    ids::{Blob, Digest, Fingerprint, JobId, random},
    job::{SignedJob, Terms},
    problem::{Kind, Problem},
    role::Role,
    words,
};

/// Why any other recipient of a `score` job is refused its result.
pub const SOLE_RECIPIENT: &str = "the predictions go to the owner of the scored upload alone";

/// One share of a model's words for each server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SealedModel {
    for_cloud: Blob,
    for_trust_agent: Blob,
    /// For a kept model: the members whose job left it. It is theirs, so they must approve too.
    pub owners: Vec<Fingerprint>,
}

impl Terms {
    /// Splits a model's words, and seals a share to each server. The shares open under no other terms.
    pub fn seal_model(
        &mut self,
        model: &ModelWords,
        owners: Vec<Fingerprint>,
        [cloud, trust_agent]: &[PublicKeys; 2],
    ) -> Result<(), Problem> {
        let masks = Zeroizing::new(Vec::from_iter(model.0.iter().map(|_| i64::from_le_bytes(random()))));
        let rest = Zeroizing::new(Vec::from_iter(
            model.0.iter().zip(masks.iter()).map(|(word, mask)| word.wrapping_sub(*mask)),
        ));
        let [first, second] = [rest, masks].map(|share| words::to_bytes(&share));
        let context = self.model_context();
        let (for_cloud, for_trust_agent) = (cloud.seal(&context, &first)?, trust_agent.seal(&context, &second)?);
        self.model = Some(SealedModel { for_cloud, for_trust_agent, owners });
        Ok(())
    }

    /// A server's share of the words from the proposer. A job that applies no model has none.
    pub fn open_model(&self, role: Role, server: &Identity) -> Result<ModelWords, Problem> {
        let Some(model) = &self.model else { return Ok(ModelWords::default()) };
        let sealed = if role == Role::Cloud { &model.for_cloud } else { &model.for_trust_agent };
        Ok(ModelWords(words::from_bytes(&server.open(&self.model_context(), sealed)?)))
    }

    fn model_context(&self) -> Digest {
        Digest::of("share of a given model", &[&self.nonce.0, &self.charter.0, &self.proposer.0])
    }

    /// The job whose kept model this one applies.
    pub fn kept_model(&self) -> Result<Option<JobId>, Problem> {
        let Some(GivenModel::Kept { job, .. }) = self.settings.kind.model() else { return Ok(None) };
        job.parse().map(Some).map_err(|_| Kind::Malformed.because("the kept model's job has no valid ID"))
    }

    /// The owners of that model.
    pub fn model_owners(&self) -> &[Fingerprint] {
        self.model.as_ref().map_or(&[], |model| &model.owners)
    }
}

impl SignedJob {
    /// For a `score` job: the one recipient who gets its result.
    pub fn sole_recipient(&self) -> Option<Fingerprint> {
        let JobKind::Score { upload, .. } = self.terms.claimed().settings.kind else { return None };
        self.outlines().nth(upload).map(|outline| outline.owner)
    }

    /// Refuses terms whose model, or upload to score, does not go with their kind.
    pub(crate) fn check_kind(&self) -> Result<(), Problem> {
        let terms = self.terms.claimed();
        let fits = terms.model.is_some() == terms.settings.kind.model().is_some()
            && terms.model_owners().is_empty() == terms.kept_model()?.is_none()
            && matches!(terms.settings.kind, JobKind::Score { .. }) == self.sole_recipient().is_some();
        Kind::Malformed.unless(fits, "the job's model, or its upload to score, does not go with its kind")
    }
}
