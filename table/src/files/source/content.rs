//! A file's bytes, which can be read again even if it is a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use scratch::Scratch;

/// Beyond this many bytes, the copy of a pipe goes to an encrypted temporary file.
const IN_MEMORY: usize = 16 << 20;

trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

/// As with a file, its clones share one position.
#[derive(Clone)]
pub(super) struct Content {
    bytes: Arc<Mutex<dyn Bytes>>,
    length: u64,
}

impl Content {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return Ok(Self { bytes: Arc::new(Mutex::new(file)), length: metadata.len() });
        }
        Self::copy_of(file)
    }

    pub(super) fn copy_of(mut stream: impl Read) -> io::Result<Self> {
        let mut copy = Scratch::new(IN_MEMORY);
        let length = io::copy(&mut stream, &mut copy)?;
        Ok(Self { bytes: Arc::new(Mutex::new(copy)), length })
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// A reader of the bytes from `start` on.
    pub(super) fn at(&self, start: u64) -> io::Result<Self> {
        self.locked().seek(SeekFrom::Start(start))?;
        Ok(self.clone())
    }

    fn locked(&self) -> MutexGuard<'_, dyn Bytes + 'static> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for &Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.locked().read(buffer)
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.locked().read(buffer)
    }
}

impl Seek for &Content {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.locked().seek(to)
    }
}
