//! Querying a kept model: the two servers run training's arithmetic on their shares of the model and of the rows.
//!
//! The BGN keys serve one query. Nothing is stored, so a query that breaks off is simply sent again.

use backprop::CODE;
use backprop::fixed::Words;
use backprop::predict::{self, Shape};

use crate::agreement::agree_on_query;
use crate::secure::Secure;
use crate::{Channel, MemoryHost, Result, Seed, TrustAgentKeys};

/// One server's inputs to a query.
#[derive(Clone, Copy)]
pub struct Shares<'a> {
    /// What both servers know of the model.
    pub shape: &'a Shape,
    /// Its share of the parameters.
    pub model: &'a [i64],
    /// Its share of the rows' codes.
    pub rows: &'a [i64],
}

/// For the sender of a query: two shares of its words, each uniformly random.
pub fn split(words: &[i64]) -> [Words; 2] {
    let mut first = Words::new(vec![0; words.len()]);
    rand::fill(&mut first[..]);
    let second = Words::new(words.iter().zip(first.iter()).map(|(word, mask)| word.wrapping_sub(*mask)).collect());
    [first, second]
}

/// The cloud's share of the answers.
pub fn answer_as_cloud(shares: Shares<'_>, channel: &mut dyn Channel) -> Result<Words> {
    shares.answer(Secure::cloud(
        agree_on_query(&("kept", shares.shape, shares.rows.len()), channel)?,
        &mut MemoryHost::default(),
    )?)
}

/// The trust agent's share of the answers. The caller must have checked that the sender may ask.
pub fn answer_as_trust_agent(shares: Shares<'_>, channel: &mut dyn Channel) -> Result<Words> {
    let keys = TrustAgentKeys { job: Seed::random(), uploads: Vec::new() };
    shares.answer(Secure::trust_agent(agree_on_query(&("kept", shares.shape, shares.rows.len()), channel)?, &keys)?)
}

impl Shares<'_> {
    fn answer(self, mut secure: Secure<'_>) -> Result<Words> {
        // The sender's shares may add up to anything. Widened from their low bits, they are in a range that the
        // program can check.
        let codes = secure.party.widen_to_words(&[(self.rows, CODE)])?;
        let answers = predict::run(self.shape, &mut secure, self.model, &codes)?;
        secure.party.link.flush()?;
        Ok(answers)
    }
}
