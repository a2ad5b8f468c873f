//! The keyed pseudonyms that stand for rows outside their owner's machine.

use std::collections::HashMap;
use std::error::Error;

use backprop::{PERSON_BYTES, Pseudonym};
use blake3::Hasher;
use zeroize::Zeroizing;

use super::error::FileError;

/// This joins the columns of a canonical ID, none of which can hold it.
pub(crate) const ID_SEPARATOR: char = '\n';

/// A keyed function from IDs to pseudonyms, the same for every owner in a study.
pub trait PseudonymSource {
    /// One pseudonym for each of `ids`, in order. The IDs are in their canonical form, and come in batches of
    /// some thousands.
    fn pseudonyms(&self, ids: &[String]) -> Result<Vec<Pseudonym>, Box<dyn Error + Send + Sync>>;
}

struct KeyedHash(Zeroizing<[u8; 32]>);

impl PseudonymSource for KeyedHash {
    fn pseudonyms(&self, ids: &[String]) -> Result<Vec<Pseudonym>, Box<dyn Error + Send + Sync>> {
        Ok(ids.iter().map(|id| keyed(&self.0, id.as_bytes())).collect())
    }
}

/// Gives the rows of one upload their pseudonyms.
pub struct Pseudonyms<'a> {
    by_id: Box<dyn PseudonymSource + 'a>,
    by_position: Zeroizing<[u8; 32]>,
}

impl<'a> Pseudonyms<'a> {
    /// Equal IDs get equal pseudonyms under one study `secret`.
    ///
    /// A study without an ID column numbers its rows instead. The `salt`, secret and new for each upload, then sets
    /// uploads' rows apart, and hides the file's order even from those who know the secret.
    pub fn new(secret: &[u8; 32], salt: &[u8; 32]) -> Self {
        let by_id = KeyedHash(Zeroizing::new(blake3::derive_key("blindprop v1 pseudonyms of IDs", secret)));
        Self { by_id: Box::new(by_id), by_position: position_key(secret, salt) }
    }

    /// Takes the pseudonyms of IDs from `source`. The `salt` is as for [`Self::new`].
    pub fn from_source(source: impl PseudonymSource + 'a, salt: &[u8; 32]) -> Self {
        Self { by_id: Box::new(source), by_position: position_key(&[0; 32], salt) }
    }

    pub(crate) fn of_ids(&self, ids: &[String]) -> Result<Vec<Pseudonym>, FileError> {
        let failed = || FileError::new("cannot make the pseudonyms of the IDs".to_owned());
        let pseudonyms = self.by_id.pseudonyms(ids).map_err(|cause| failed().caused_by(cause))?;
        if pseudonyms.len() == ids.len() { Ok(pseudonyms) } else { Err(failed()) }
    }

    /// Pseudonyms whose first bytes are the person's. The rest follow from the whole ID, or where that names only the
    /// person, from the row's position, counted from `first`.
    pub(crate) fn of_persons_rows(
        &self,
        ids: &[String],
        person_columns: usize,
        first: u32,
    ) -> Result<Vec<Pseudonym>, FileError> {
        let (mut asked, mut places) = (Vec::new(), HashMap::new());
        let mut ask = |id: &str| {
            *places.entry(id.to_owned()).or_insert_with(|| {
                asked.push(id.to_owned());
                asked.len() - 1
            })
        };
        let split = |id: &String| match id.match_indices(ID_SEPARATOR).nth(person_columns - 1) {
            Some((end, _)) => (ask(&id[..end]), Some(ask(id))),
            None => (ask(id), None),
        };
        let rows: Vec<(usize, Option<usize>)> = ids.iter().map(split).collect();
        let answers = self.of_ids(&asked)?;
        let join = |((person, whole), position): ((usize, Option<usize>), u32)| {
            let mut pseudonym = answers[person];
            match whole {
                Some(whole) => pseudonym[PERSON_BYTES..].copy_from_slice(&answers[whole][PERSON_BYTES..]),
                None => pseudonym[PERSON_BYTES..].copy_from_slice(&self.shuffled(position)),
            }
            pseudonym
        };
        Ok(rows.into_iter().zip(first..).map(join).collect())
    }

    /// A keyed permutation of positions, by a Feistel network, so that no two rows of a person get one pseudonym.
    fn shuffled(&self, position: u32) -> [u8; 4] {
        (0..8).fold(position.to_le_bytes(), |[a, b, c, d], round| {
            let mask = keyed(&self.by_position, &[round, c, d]);
            [c, d, a ^ mask[0], b ^ mask[1]]
        })
    }

    pub(crate) fn of_position(&self, position: u64) -> Pseudonym {
        keyed(&self.by_position, &position.to_le_bytes())
    }
}

fn position_key(secret: &[u8; 32], salt: &[u8; 32]) -> Zeroizing<[u8; 32]> {
    let mut hasher = Zeroizing::new(Hasher::new_derive_key("blindprop v1 pseudonyms of positions"));
    Zeroizing::new(hasher.update(secret).update(salt).finalize().into())
}

fn keyed(key: &[u8; 32], message: &[u8]) -> Pseudonym {
    let hash = blake3::keyed_hash(key, message);
    std::array::from_fn(|index| hash.as_bytes()[index])
}
