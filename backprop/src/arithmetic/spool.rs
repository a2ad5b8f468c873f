//! The dry run's records, which outgrow memory: a job stores some 50 bytes for each cell.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use scratch::Scratch;
use zeroize::Zeroizing;

use crate::{Error, Result};

/// Beyond this many bytes, the records go to an encrypted temporary file.
const IN_MEMORY: usize = 32 << 20;

/// Records by name. Their words are values, so most of their bytes are 0, and those are left out.
pub struct Spool {
    bytes: Scratch,
    places: HashMap<Box<str>, Place>,
}

#[derive(Clone, Copy)]
struct Place {
    start: u64,
    stored: usize,
    length: usize,
}

impl Spool {
    pub fn new() -> Self {
        Self { bytes: Scratch::new(IN_MEMORY), places: HashMap::new() }
    }

    /// The room of an earlier record of this name is not used again.
    pub fn save(&mut self, name: &str, record: &[u8]) -> Result<()> {
        let (stored, start) = (shorten(record), self.bytes.length());
        self.bytes.write_all(&stored).map_err(no_room)?;
        self.places.insert(name.into(), Place { start, stored: stored.len(), length: record.len() });
        Ok(())
    }

    pub fn load(&mut self, name: &str) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let Some(&Place { start, stored, length }) = self.places.get(name) else { return Ok(None) };
        // The padding lets the last group be read as a whole word.
        let mut bytes = Zeroizing::new(vec![0; stored + 8]);
        let read = self.bytes.seek(SeekFrom::Start(start)).and_then(|_| self.bytes.read_exact(&mut bytes[..stored]));
        read.map_err(no_room)?;
        Ok(Some(restore(&bytes, length)))
    }
}

fn no_room(error: io::Error) -> Error {
    Error::Arithmetic(format!("cannot use a temporary file: {error}; set TMPDIR to a folder with room").into())
}

/// Each group of eight bytes becomes the number of zeros at its start and of bytes that follow, then those bytes.
fn shorten(record: &[u8]) -> Zeroizing<Vec<u8>> {
    let (groups, rest) = record.as_chunks::<8>();
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    let (mut stored, mut end) = (Zeroizing::new(vec![0; 9 * (groups.len() + 1)]), 0);
    for &group in groups.iter().chain([&last]) {
        let word = u64::from_le_bytes(group);
        let zeros = word.trailing_zeros() / 8 % 8;
        let word = word >> (8 * zeros);
        let count = 8 - word.leading_zeros() / 8;
        stored[end] = (zeros << 4 | count) as u8;
        stored[end + 1..end + 9].copy_from_slice(&word.to_le_bytes());
        end += 1 + count as usize;
    }
    stored.truncate(end);
    stored
}

fn restore(stored: &[u8], length: usize) -> Zeroizing<Vec<u8>> {
    let (mut record, mut at) = (Zeroizing::new(vec![0; length.next_multiple_of(8)]), 0);
    for group in record.as_chunks_mut::<8>().0 {
        let (zeros, count) = (u32::from(stored[at] >> 4), u32::from(stored[at] & 15));
        let word = u64::from_le_bytes(std::array::from_fn(|index| stored[at + 1 + index]));
        *group = ((word & u64::MAX.unbounded_shr(64 - 8 * count)) << (8 * zeros)).to_le_bytes();
        at += 1 + count as usize;
    }
    record.truncate(length);
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_from_memory_and_from_disk() {
        let mut spool = Spool { bytes: Scratch::new(2000), ..Spool::new() };
        let record = |length: u64| -> Vec<u8> {
            let byte = |index| *blake3::hash(&u64::to_le_bytes(length << 32 | index)).as_bytes();
            (0..length)
                .map(byte)
                .map(|[byte, dice, ..]| if u64::from(dice) % 4 < length % 5 { 0 } else { byte })
                .collect()
        };
        for length in 0..200 {
            spool.save(&length.to_string(), &record(length)).unwrap();
            assert_eq!(*spool.load(&(length / 2).to_string()).unwrap().unwrap(), record(length / 2));
        }
        assert!(spool.bytes.length() > 4000);
        assert!(spool.load("absent").unwrap().is_none());
    }
}
