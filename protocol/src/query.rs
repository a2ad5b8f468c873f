//! Queries of a kept model. Rows and answers travel as two shares, each sealed to the one party that may see it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    identity::{Identity, PublicKeys},
    ids::{Blob, Digest, Fingerprint, JobId, random},
    owner::Owner,
    problem::Problem,
    role::Role,
    signed::{Signed, statements},
    words,
};

statements!(Query = "query", AnswerShare = "answer-share");

type Words = Zeroizing<Vec<i64>>;

/// Some rows for a job's kept model. The sender signs it, so the cloud can pass it on but not alter it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// The job.
    pub job: JobId,
    /// Who asks, and alone gets the answers.
    pub sender: Fingerprint,
    nonce: Digest,
    for_cloud: Blob,
    for_trust_agent: Blob,
}

/// One server's share of the answers, sealed to the sender. The server signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerShare {
    share: Blob,
}

/// Both shares of the answers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Answers {
    /// The cloud's.
    #[schema(value_type = String)]
    pub cloud: Signed<AnswerShare>,
    /// The trust agent's.
    #[schema(value_type = String)]
    pub trust_agent: Signed<AnswerShare>,
}

impl Query {
    /// Splits the rows' codes, and seals a share to each server.
    pub fn new(
        job: JobId,
        sender: Fingerprint,
        codes: &[i64],
        cloud: &PublicKeys,
        trust_agent: &PublicKeys,
    ) -> Result<Self, Problem> {
        let blank = Self {
            job,
            sender,
            nonce: Digest(random()),
            for_cloud: Blob(Vec::new()),
            for_trust_agent: Blob(Vec::new()),
        };
        let [first, second] = twoparty::kept::split(codes).map(|share| words::to_bytes(&share));
        let context = blank.context("rows of a query");
        Ok(Self {
            for_cloud: cloud.seal(&context, &first)?,
            for_trust_agent: trust_agent.seal(&context, &second)?,
            ..blank
        })
    }

    /// A server's share of the rows.
    pub fn rows(&self, role: Role, server: &Identity) -> Result<Words, Problem> {
        let sealed = if role == Role::Cloud { &self.for_cloud } else { &self.for_trust_agent };
        Ok(words::from_bytes(&server.open(&self.context("rows of a query"), sealed)?))
    }

    /// Seals and signs a server's share of the answers.
    pub fn answer(&self, server: &Identity, sender: &Owner, share: &[i64]) -> Result<Signed<AnswerShare>, Problem> {
        let share = sender.keys.current().seal(&self.context("answers to a query"), &words::to_bytes(share))?;
        Ok(Signed::new(server, AnswerShare { share }))
    }

    /// For the sender: opens a share of the answers to this very query.
    pub fn open(&self, sender: &Identity, answer: &AnswerShare) -> Result<Words, Problem> {
        Ok(words::from_bytes(&sender.open(&self.context("answers to a query"), &answer.share)?))
    }

    /// Includes the sender, so that another member cannot copy these shares into a query of its own.
    fn context(&self, purpose: &str) -> Digest {
        Digest::of(purpose, &[&self.job.0, &self.sender.0, &self.nonce.0])
    }
}
