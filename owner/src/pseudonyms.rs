//! The pseudonyms of a table's IDs in a study, which the trust agent helps to make without seeing an ID.
//!
//! The table is read twice. The first reading finds its faults and lists its IDs, so a faulty file costs nothing, and
//! the trust agent hears once how many IDs there are.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use backprop::Pseudonym;
use protocol::pseudonym::{BATCH_IDS, BlindedBatch};
use protocol::{Blob, Digest, Identity, Remote, StudyId, StudySecret};
use rayon::prelude::*;
use table::{OutOfRange, PseudonymSource, Pseudonyms, Schema, Table};
use zeroize::Zeroizing;

use crate::error::Result;
use crate::events::{Event, Observer, Work, during};

/// An ID hashed under the study secret. Without that secret, the trust agent cannot use its key on a guess.
type Input = [u8; 16];
type SourceResult = Result<Vec<Pseudonym>, Box<dyn std::error::Error + Send + Sync>>;

/// What a member needs in order to get one study's pseudonyms.
#[derive(Clone)]
pub(crate) struct ObliviousPrf {
    trust_agent: Arc<Remote>,
    study: StudyId,
    public_key: Blob,
    hasher: InputHasher,
    /// Only this owner has it. Blinds follow from it and the list, so the same IDs make the same requests.
    blinding_key: Zeroizing<[u8; 32]>,
}

impl fmt::Debug for ObliviousPrf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ObliviousPrf(..)")
    }
}

impl ObliviousPrf {
    pub(crate) fn new(
        trust_agent: Arc<Remote>,
        identity: &Identity,
        study: StudyId,
        public_key: Blob,
        secret: &StudySecret,
    ) -> Self {
        let hasher =
            InputHasher(blake3::derive_key("blindprop v1 inputs of oblivious pseudonyms", secret.expose()).into());
        Self { trust_agent, study, public_key, hasher, blinding_key: identity.derive_key("blinds of IDs") }
    }

    /// The pseudonyms for this very table. The `salt` is as for [`Pseudonyms::new`].
    pub(crate) fn of_table(
        &self,
        table: &Table,
        schema: &Schema,
        salt: &[u8; 32],
        out_of_range: OutOfRange,
        observer: &dyn Observer,
    ) -> Result<Pseudonyms<'static>> {
        let listed = RefCell::default();
        let lister = Pseudonyms::from_source(Lister { hasher: &self.hasher, listed: &listed }, salt);
        during(observer, Work::Checking, || table::encode(table, schema, &lister, out_of_range))?;
        let mut inputs = listed.take();
        inputs.sort_unstable();
        inputs.dedup();
        let pseudonyms = during(observer, Work::MakingPseudonyms, || self.evaluate(&inputs, observer))?;
        Ok(Pseudonyms::from_source(Answers { hasher: self.hasher.clone(), inputs, pseudonyms }, salt))
    }

    fn evaluate(&self, inputs: &[Input], observer: &dyn Observer) -> Result<Vec<Pseudonym>> {
        let list = Digest::of("list of IDs", &[&self.blinding_key[..], &self.study.0, inputs.as_flattened()]);
        let path = format!("/v1/studies/{}/id-lists/{list}", self.study);
        self.trust_agent.put::<()>(&path, &inputs.len())?;
        let ask = |&(position, batch): &(u64, &[Input])| -> Result<Vec<Pseudonym>> {
            let seed = Digest::of("blinds of a batch", &[&self.blinding_key[..], &list.0, &position.to_le_bytes()]);
            let batch = BlindedBatch::new(batch.iter().map(|input| &input[..]), &Zeroizing::new(seed.0))?;
            let answer = self.trust_agent.call_bytes("PUT", &format!("{path}/batches/{position}"), batch.request())?;
            Ok(batch.finish(&answer, &self.public_key)?)
        };
        let batches: Vec<_> = (0..).zip(inputs.chunks(BATCH_IDS)).collect();
        let mut pseudonyms = Vec::with_capacity(inputs.len());
        for round in batches.chunks(4 * rayon::current_num_threads()) {
            pseudonyms.extend(round.par_iter().map(ask).collect::<Result<Vec<_>>>()?.concat());
            observer.on(Event::Rows { work: Work::MakingPseudonyms, done: pseudonyms.len(), total: inputs.len() });
        }
        Ok(pseudonyms)
    }
}

#[derive(Clone)]
struct InputHasher(Zeroizing<[u8; 32]>);

impl InputHasher {
    fn input(&self, id: &str) -> Input {
        let hash = blake3::keyed_hash(&self.0, id.as_bytes());
        std::array::from_fn(|index| hash.as_bytes()[index])
    }
}

/// Notes each ID's input, which stands in for its pseudonym in the first reading.
struct Lister<'a> {
    hasher: &'a InputHasher,
    listed: &'a RefCell<Vec<Input>>,
}

impl PseudonymSource for Lister<'_> {
    fn pseudonyms(&self, ids: &[String]) -> SourceResult {
        let inputs: Vec<_> = ids.iter().map(|id| self.hasher.input(id)).collect();
        self.listed.borrow_mut().extend(&inputs);
        Ok(inputs)
    }
}

/// The pseudonym of each input, in the inputs' ascending order.
struct Answers {
    hasher: InputHasher,
    inputs: Vec<Input>,
    pseudonyms: Vec<Pseudonym>,
}

impl PseudonymSource for Answers {
    fn pseudonyms(&self, ids: &[String]) -> SourceResult {
        let find = |id: &String| self.inputs.binary_search(&self.hasher.input(id)).ok().map(|at| self.pseudonyms[at]);
        Ok(ids.iter().map(find).collect::<Option<_>>().ok_or("the file changed while it was read")?)
    }
}
