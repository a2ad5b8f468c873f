//! Answers that may be longer than a NATS message.
//!
//! A task that NATS delivered twice has two answers, blinded differently, so each fragment names its answer.

use std::collections::HashMap;

/// The task's number, a random name for the answer, the fragment's offset in it and its whole length, little-endian.
type Header = [[u8; 8]; 4];
pub const HEADER_BYTES: usize = size_of::<Header>();

/// The fragments of an answer that is not empty, each a header and at most `max_payload_bytes` bytes.
pub fn split(task: u64, answer: &[u8], max_payload_bytes: usize) -> impl Iterator<Item = (Header, &[u8])> {
    let name = u64::from_le_bytes(protocol::random());
    answer.chunks(max_payload_bytes).enumerate().map(move |(index, part)| {
        ([task, name, (index * max_payload_bytes) as u64, answer.len() as u64].map(u64::to_le_bytes), part)
    })
}

/// Puts answers together, and hands them out in the order of their tasks.
#[derive(Default)]
pub struct Answers {
    next: u64,
    partial: HashMap<(u64, u64), Vec<u8>>,
    complete: HashMap<u64, Vec<u8>>,
}

impl Answers {
    /// Takes a fragment in, unless it is late, repeated or follows a gap.
    pub fn add(&mut self, fragment: &[u8]) {
        let Some((header, part)) = fragment.split_first_chunk::<HEADER_BYTES>() else { return };
        let [task, name, offset, length] = std::array::from_fn(|field| u64::from_le_bytes(header.as_chunks().0[field]));
        if task < self.next {
            return;
        }
        let answer = self.partial.entry((task, name)).or_default();
        if answer.len() as u64 == offset {
            answer.extend_from_slice(part);
            if answer.len() as u64 == length {
                self.complete.insert(task, std::mem::take(answer));
            }
        }
    }

    /// The next answer, if it is complete.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let answer = self.complete.remove(&self.next)?;
        self.next += 1;
        self.partial.retain(|(task, _), _| *task >= self.next);
        Some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_come_out_whole_unmixed_and_in_order() {
        let fragments = |task, answer: &[u8]| -> Vec<Vec<u8>> {
            split(task, answer, 2).map(|(header, part)| [header.as_flattened(), part].concat()).collect()
        };
        let (broken, whole, later) = (fragments(0, b"ABCDE"), fragments(0, b"abcde"), fragments(1, b"z"));
        let mut answers = Answers::default();
        for fragment in [&later[0], &broken[0], &whole[0], &whole[0], &broken[2], &whole[1], &vec![0; 5]] {
            answers.add(fragment);
            assert_eq!(answers.take(), None);
        }
        answers.add(&whole[2]);
        assert_eq!(answers.take().unwrap(), b"abcde");
        broken.iter().for_each(|fragment| answers.add(fragment));
        assert_eq!(answers.take().unwrap(), b"z");
        assert!(answers.take().is_none() && answers.partial.is_empty() && answers.complete.is_empty());
    }
}
