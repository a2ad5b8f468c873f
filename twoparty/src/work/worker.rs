//! The far end: a task's bytes in, its answer's bytes out.

use std::collections::VecDeque;

use bgn::{Ciphertext, G1, G2, Group, Gt, PublicKey};

use super::tasks::{Answer, MULTIPLY, Multiply, PAIR, Pair, Task, VERSION, WALK, Wave, fields};
use crate::{Error, Result};

/// The last byte of an answer. Before `FAILED` stands the reason.
const DONE: u8 = 0;
const FAILED: u8 = 1;
const MALFORMED: Error = Error::Malformed("task");
/// The keys of this many jobs or uploads are cached with their tables, at about 6 MB a key.
const CACHED_KEYS: usize = 4;

/// Does tasks, one at a time and each on all cores.
#[derive(Default)]
pub struct Worker {
    left_keys: RecentKeys<G1>,
    right_keys: RecentKeys<G2>,
}

impl Worker {
    /// The answer to a task that has been authenticated. If the task cannot be done, the answer says why.
    pub fn answer(&mut self, task: &[u8]) -> Vec<u8> {
        let outcome = self.run(task).map(|answer| (answer, DONE));
        let (mut answer, last) = outcome.unwrap_or_else(|error| (error.to_string().into_bytes(), FAILED));
        answer.push(last);
        answer
    }

    fn run(&mut self, task: &[u8]) -> Result<Vec<u8>> {
        let [VERSION, kind, rest @ ..] = task else { return Err(MALFORMED) };
        Ok(match (*kind, &fields(rest).ok_or(MALFORMED)?[..]) {
            (MULTIPLY, &[left_key, right_key, left, right]) => {
                let (left_key, right_key) = (&self.left_keys.read(left_key)?, &self.right_keys.read(right_key)?);
                let (left, right) = (&Ciphertext::from_trusted_bytes(left)?, &Ciphertext::from_trusted_bytes(right)?);
                Multiply { left_key, right_key, left, right }.run()?.encode()
            }
            (PAIR, &[key, cells]) => {
                Pair { key: &self.left_keys.read(key)?, cells: &Ciphertext::from_trusted_bytes(cells)? }.run()?.encode()
            }
            (WALK, &[bound, entries]) => {
                let bound = u64::from_le_bytes(bound.try_into().map_err(|_| MALFORMED)?);
                Wave { bound, entries: &Gt::list_from_trusted_bytes(entries)? }.padded_answer()?
            }
            _ => return Err(MALFORMED),
        })
    }
}

pub fn read_answer(answer: &[u8]) -> Result<&[u8]> {
    match answer {
        [result @ .., DONE] => Ok(result),
        [reason @ .., FAILED] => Err(Error::Worker(String::from_utf8_lossy(reason).into())),
        _ => Err(Error::Malformed("answer from a worker")),
    }
}

/// Public keys by their encoding, the last used first.
struct RecentKeys<G: Group>(VecDeque<(Vec<u8>, PublicKey<G>)>);

impl<G: Group> Default for RecentKeys<G> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<G: Group> RecentKeys<G> {
    fn read(&mut self, bytes: &[u8]) -> Result<PublicKey<G>> {
        let known = self.0.iter().position(|(known, _)| known == bytes).and_then(|place| self.0.remove(place));
        let key = known.map_or_else(|| PublicKey::from_bytes(bytes), |(_, key)| Ok(key))?;
        self.0.push_front((bytes.into(), key.clone()));
        self.0.truncate(CACHED_KEYS);
        Ok(key)
    }
}
