//! Queries. Rows and answers travel as two shares, each sealed to the one party that may see it.

use serde::{Deserialize, Serialize};
use twoparty::query::{Answered, SHARE_BYTES};
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    identity::{Identity, PublicKeys},
    ids::{Blob, Digest, Fingerprint, JobId, ModelId, random},
    owner::Owner,
    problem::{Kind, Problem},
    role::Role,
    signed::{Signed, Statement},
    to_json, words,
};

type Words = Zeroizing<Vec<i64>>;

const SEED_BYTES: usize = 32;

/// The model that a query is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// One version of a model that has a name.
    Offer(ModelId),
    /// A job's kept model, which the job's recipients may ask without an offer.
    Job(JobId),
}

/// Some rows for a model. The sender signs it, so the cloud can pass it on but not alter it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// The model.
    pub subject: Subject,
    /// Who asks, and alone gets the answers.
    pub sender: Fingerprint,
    /// How many rows there are.
    pub rows: usize,
    nonce: Digest,
    /// The words, less the trust agent's share.
    for_cloud: Blob,
    /// The seed of that share. Sending no more keeps the largest query under 1 MiB.
    for_trust_agent: Blob,
}

/// One server's share of the answers, sealed to the sender. The server signs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerShare {
    computation: Digest,
    share: Blob,
}

impl Statement for Query {
    const NAME: &'static str = "query";
    const VERSION: u32 = 2;
}

impl Statement for AnswerShare {
    const NAME: &'static str = "answer-share";
    const VERSION: u32 = 2;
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

/// The bytes of the share of so many words that a seed stands for.
fn expand(seed: &[u8; SEED_BYTES], words: usize) -> Zeroizing<Vec<u8>> {
    let mut bytes = Zeroizing::new(vec![0; words * SHARE_BYTES]);
    Zeroizing::new(Zeroizing::new(blake3::Hasher::new_keyed(seed)).finalize_xof()).fill(&mut bytes);
    bytes
}

fn read_share(bytes: &[u8]) -> Words {
    Words::new(
        bytes.as_chunks::<SHARE_BYTES>().0.iter().map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]).into()).collect(),
    )
}

impl Query {
    /// Splits the words of so many `rows`, and seals a share to each of the cloud and the trust agent.
    pub fn new(
        subject: Subject,
        sender: Fingerprint,
        rows: usize,
        words: &[i64],
        servers: &[PublicKeys; 2],
    ) -> Result<Self, Problem> {
        let seed = Zeroizing::new(random::<SEED_BYTES>());
        let mut rest = expand(&seed, words.len());
        let masks = read_share(&rest);
        for (bytes, (word, mask)) in rest.chunks_mut(SHARE_BYTES).zip(words.iter().zip(masks.iter())) {
            bytes.copy_from_slice(&word.wrapping_sub(*mask).to_le_bytes()[..SHARE_BYTES]);
        }
        Self::from_shares(subject, sender, rows, [&rest, &*seed], servers)
    }

    /// Seals the bytes of each server's share as they are. The servers assume nothing about them.
    pub fn from_shares(
        subject: Subject,
        sender: Fingerprint,
        rows: usize,
        shares: [&[u8]; 2],
        [cloud, trust_agent]: &[PublicKeys; 2],
    ) -> Result<Self, Problem> {
        let (nonce, for_cloud, for_trust_agent) = (Digest(random()), Blob(Vec::new()), Blob(Vec::new()));
        let blank = Self { subject, sender, rows, nonce, for_cloud, for_trust_agent };
        let context = blank.context("rows of a query", &[]);
        Ok(Self {
            for_cloud: cloud.seal(&context, shares[0])?,
            for_trust_agent: trust_agent.seal(&context, shares[1])?,
            ..blank
        })
    }

    /// A server's share of the rows, which must come to so many `words`.
    pub fn share(&self, role: Role, server: &Identity, words: usize) -> Result<Words, Problem> {
        let malformed = || Kind::Malformed.because("the query's shares do not fit its rows and the model's inputs");
        let open = |sealed| server.open(&self.context("rows of a query", &[]), sealed);
        let bytes = match role {
            Role::Cloud => open(&self.for_cloud)?,
            Role::TrustAgent => expand(open(&self.for_trust_agent)?[..].try_into().map_err(|_| malformed())?, words),
        };
        (bytes.len() == words * SHARE_BYTES).then(|| read_share(&bytes)).ok_or_else(malformed)
    }

    /// Seals and signs a server's share of the answers.
    pub fn answer(&self, server: &Identity, sender: &Owner, own: &Answered) -> Result<Signed<AnswerShare>, Problem> {
        let context = self.context("answers to a query", &own.computation);
        let share = sender.keys.current().seal(&context, &words::to_bytes(&own.share))?;
        Ok(Signed::new(server, AnswerShare { computation: Digest(own.computation), share }))
    }

    /// For the sender: opens both shares, if the two servers signed them for one computation of this very query.
    pub fn open(
        &self,
        sender: &Identity,
        answers: &Answers,
        [cloud, trust_agent]: &[PublicKeys; 2],
    ) -> Result<[Words; 2], Problem> {
        let (first, second) =
            (answers.cloud.by(cloud.fingerprint())?, answers.trust_agent.by(trust_agent.fingerprint())?);
        let mixed = "the two shares of the answers come from different computations. Send the query again";
        Kind::Damaged.unless(first.computation == second.computation, mixed)?;
        let context = self.context("answers to a query", &first.computation.0);
        let open = |answer: &AnswerShare| sender.open(&context, &answer.share).map(|bytes| words::from_bytes(&bytes));
        Ok([open(first)?, open(second)?])
    }

    /// Includes the sender, so that another owner cannot copy these shares into a query of its own.
    fn context(&self, purpose: &str, computation: &[u8]) -> Digest {
        Digest::of(purpose, &[&to_json(&(self.subject, self.sender, self.rows, self.nonce)), computation])
    }
}
