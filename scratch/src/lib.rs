//! Room for more plaintext than memory holds, none of which reaches the disk as it is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use aes::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use zeroize::Zeroizing;

const WRITE_BYTES: usize = 64 << 10;

/// Bytes that are added at the end and read from anywhere.
///
/// The first stay in memory. The rest go to a nameless temporary file, under AES in counter mode with a key that is
/// never stored. No place is written twice, so no part of the key's stream is used twice.
pub struct Scratch {
    head: Zeroizing<Vec<u8>>,
    in_memory: usize,
    tail: Option<Box<Tail>>,
    /// Where the next read starts. Writing does not move it.
    position: u64,
}

struct Tail {
    file: File,
    cipher: ctr::Ctr64LE<aes::Aes256>,
    length: u64,
    /// A write failed, and may have left part of its bytes.
    is_broken: bool,
}

impl Scratch {
    /// Keeps so many bytes in memory.
    pub fn new(in_memory: usize) -> Self {
        Self { head: Zeroizing::default(), in_memory, tail: None, position: 0 }
    }

    /// The number of bytes that were written.
    pub fn length(&self) -> u64 {
        self.head.len() as u64 + self.tail.as_ref().map_or(0, |tail| tail.length)
    }
}

impl Tail {
    fn new() -> io::Result<Self> {
        let mut key = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *key).map_err(io::Error::other)?;
        let cipher = KeyIvInit::new((&*key).into(), &Default::default());
        Ok(Self { file: tempfile::tempfile()?, cipher, length: 0, is_broken: false })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(io::Error::other("an earlier write failed"));
        }
        let mut sealed = bytes[..bytes.len().min(WRITE_BYTES)].to_vec();
        self.cipher.seek(self.length);
        self.cipher.apply_keystream(&mut sealed);
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(&sealed)?;
        (self.length, self.is_broken) = (self.length + sealed.len() as u64, false);
        Ok(sealed.len())
    }

    fn read_at(&mut self, start: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.length.saturating_sub(start).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut buffer[..count])?;
            self.cipher.seek(start);
            self.cipher.apply_keystream(&mut buffer[..count]);
        }
        Ok(count)
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.in_memory - self.head.len();
        if room > 0 || bytes.is_empty() {
            let count = room.min(bytes.len());
            self.head.extend_from_slice(&bytes[..count]);
            return Ok(count);
        }
        let tail = self.tail.take().map_or_else(|| Tail::new().map(Box::new), Ok)?;
        self.tail.insert(tail).append(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Scratch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match (self.position.checked_sub(self.head.len() as u64), &mut self.tail) {
            (None, _) => (&self.head[self.position as usize..]).read(buffer)?,
            (Some(start), Some(tail)) => tail.read_at(start, buffer)?,
            (Some(_), None) => 0,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Scratch {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn bytes_come_back_from_memory_and_from_disk() {
        let bytes: Vec<u8> = (0..200_000u32).map(|index| (index * 31 % 251) as u8).collect();
        let (mut scratch, mut written) = (Scratch::new(1000), 0);
        for length in [0, 7, 990, 5, 33, 150_000, 48_965] {
            scratch.write_all(&bytes[written..written + length]).unwrap();
            written += length;
            let mut read = Vec::new();
            scratch.seek(SeekFrom::Start(written as u64 / 3)).unwrap();
            scratch.read_to_end(&mut read).unwrap();
            assert_eq!(read, bytes[written / 3..written]);
        }
        assert_eq!((scratch.head.len(), scratch.length()), (1000, 200_000));
        scratch.seek(SeekFrom::Start(u64::MAX)).unwrap();
        assert_eq!(scratch.read(&mut [0; 4]).unwrap(), 0);
    }

    #[test]
    fn the_same_text_never_looks_the_same_on_disk() {
        let text = *b"patient 17, HIV+";
        let mut blocks = HashSet::from([text]);
        for _ in 0..2 {
            let (mut scratch, mut stored) = (Scratch::new(0), Vec::new());
            (0..100).for_each(|_| scratch.write_all(&text).unwrap());
            let mut file = scratch.tail.unwrap().file;
            file.rewind().and_then(|()| file.read_to_end(&mut stored)).unwrap();
            blocks.extend(stored.as_chunks::<16>().0);
        }
        assert_eq!(blocks.len(), 201);
    }
}
