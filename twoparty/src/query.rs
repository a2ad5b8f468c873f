//! Answering a query. Its sender gives each server a share of the rows, and takes no part in the arithmetic.
//!
//! The BGN keys serve one query. Nothing is stored, so a query that breaks off is simply sent again.

use backprop::arithmetic::Arithmetic;
use backprop::fixed::{Matrix, Range, Words};
use backprop::predict::{self, Shape};

use crate::agreement::agree_on_query;
use crate::link::Link;
use crate::ot::party::{Party, Role};
use crate::published::PlainWeights;
use crate::secure::Secure;
use crate::{Channel, Error, MemoryHost, Result, Seed, TrustAgentKeys};

/// The bytes that count in a share of a row's word. They reach past the range of the finest input.
pub const SHARE_BYTES: usize = 3;
const _: () = assert!(predict::MAX_VALUE_BITS as usize + 2 <= 8 * SHARE_BYTES);

/// What one server has of a model's parameters.
#[derive(Clone, Copy)]
pub enum Parameters<'a> {
    /// Those of a [`Published`](predict::Published) model: the cloud has them all, and the trust agent zeros.
    Published(&'a [i64]),
    /// A share of a kept model's.
    Kept {
        /// The share.
        share: &'a [i64],
        /// Names the training run that left it. Shares of different runs add up to noise.
        run: &'a [u8],
    },
}

/// One server's inputs to a query.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// Names the query and its model. Both servers must have the same.
    pub query: [u8; 32],
    /// What both know of the model.
    pub shape: &'a Shape,
    /// What this one has of its parameters.
    pub parameters: Parameters<'a>,
    /// Its share of the rows' words, which may be anything.
    pub rows: &'a [i64],
}

/// One server's result.
pub struct Answered {
    /// Its share of the answers.
    pub share: Words,
    /// Names this computation of this query on this model. Only shares with the same name add up to answers.
    pub computation: [u8; 32],
}

/// The cloud's side.
pub fn answer_as_cloud(inputs: Inputs<'_>, channel: &mut dyn Channel) -> Result<Answered> {
    inputs.answer(Role::Cloud, channel)
}

/// The trust agent's side. The caller must have checked that the sender may ask.
pub fn answer_as_trust_agent(inputs: Inputs<'_>, channel: &mut dyn Channel) -> Result<Answered> {
    inputs.answer(Role::TrustAgent, channel)
}

impl Inputs<'_> {
    fn answer(self, role: Role, channel: &mut dyn Channel) -> Result<Answered> {
        self.shape.check()?;
        let rows = self.shape.count_rows(self.rows)?;
        if rows > self.shape.batch() {
            return Err(Error::Malformed("query: it has too many rows"));
        }
        let is_kept = matches!(self.parameters, Parameters::Kept { .. });
        let mut link = agree_on_query(&(self.query, is_kept, self.shape, rows), channel)?;
        let computation = self.name_computation(role, &mut link)?;
        let share = match self.parameters {
            Parameters::Published(parameters) => {
                let mut arithmetic = PlainWeights::connect(link, role, rows)?;
                self.run(&mut arithmetic, |own| &mut own.party, parameters)?
            }
            Parameters::Kept { share, .. } => {
                let (mut host, keys) =
                    (MemoryHost::default(), TrustAgentKeys { job: Seed::random(), uploads: Vec::new() });
                let mut arithmetic = match role {
                    Role::Cloud => Secure::cloud(link, &mut host)?,
                    Role::TrustAgent => Secure::trust_agent(link, &keys)?,
                };
                self.run(&mut arithmetic, |own| &mut own.party, share)?
            }
        };
        Ok(Answered { share, computation })
    }

    /// Compares the runs that the model's shares come from, and hashes them with a nonce of each server.
    fn name_computation(&self, role: Role, link: &mut Link<'_>) -> Result<[u8; 32]> {
        let run = blake3::hash(if let Parameters::Kept { run, .. } = self.parameters { run } else { &[] });
        let own: [u8; 32] = rand::random();
        link.write(run.as_bytes());
        link.write(&own);
        link.flush()?;
        if run != link.read_array()? {
            return Err(Error::OtherRun);
        }
        let other = link.read_array()?;
        let [first, second] = if role == Role::Cloud { [own, other] } else { [other, own] };
        Ok(blake3::derive_key(
            "Blindprop 1 computation of a query",
            [self.query, run.into(), first, second].as_flattened(),
        ))
    }

    fn run<'link, A: Arithmetic>(
        &self,
        arithmetic: &mut A,
        party: fn(&mut A) -> &mut Party<'link>,
        parameters: &[i64],
    ) -> Result<Words> {
        // Whatever the two shares are, their low bits widen to a value within one span of the valid range's.
        let (input, valid) = (&self.shape.input, self.shape.input.range());
        let (words, span) = (party(arithmetic).widen_to_words(&[(self.rows, valid)])?, 1 << valid.bits());
        let any = Range::new(valid.min - span, valid.min + 2 * span - 2);
        let rows = input.clamp(arithmetic, &Matrix::new(words.len() / input.width(), input.width(), any, words))?;
        let share = predict::run(self.shape, arithmetic, parameters, &rows)?;
        party(arithmetic).link.flush()?;
        Ok(share)
    }
}
