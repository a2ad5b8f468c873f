//! A file that takes letters for good.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use elm::Custody;
use protocol::secret_file;

use crate::error::{Error, Result, Within, require};

/// A file to which each letter's lines are appended, and synced before the cloud's copy goes.
///
/// After a crash the last letter comes again, and the file may end in some or all of it. Every line names its letter,
/// so only what is missing is written.
pub struct DecisionFile {
    writer: File,
    /// Absent if the file can only be written. A crash can then repeat lines.
    reader: Option<File>,
}

impl DecisionFile {
    /// Opens a file for this process alone. A new one can be read only by its owner.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            secret_file::create(path, &[])?;
        }
        let name = path.display();
        require!(path.is_file(), "{name} is not a regular file, so it cannot hold letters for good");
        let writer = File::options().append(true).open(path).within(|| format!("cannot write {name}"))?;
        require!(writer.try_lock().is_ok(), "another process receives into {name}");
        Ok(Self { writer, reader: File::open(path).ok() })
    }

    /// Standard output, if that is a regular file. What a pipe or a terminal has taken may never be read.
    pub fn of_standard_output() -> Option<Self> {
        #[cfg(unix)]
        let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
        #[cfg(windows)]
        let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
        let writer = File::from(handle.ok()?);
        writer.metadata().ok()?.is_file().then(|| Self { writer, reader: File::open("/proc/self/fd/1").ok() })
    }

    /// Writes the `header`, unless the file has something else already.
    pub fn start(&mut self, header: &[u8]) -> io::Result<()> {
        let is_begun = self.writer.metadata()?.len() >= header.len() as u64;
        if is_begun { Ok(()) } else { self.append(header).map(drop) }
    }

    /// Appends one letter's `lines`, and returns once they are on disk.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<Custody> {
        let mut tail = Vec::new();
        if let Some(reader) = &mut self.reader {
            // One byte more shows whether a line starts there, as one does at the top of the file.
            let start = reader.metadata()?.len().checked_sub(lines.len() as u64 + 1);
            tail.extend(start.is_none().then_some(b'\n'));
            reader.seek(SeekFrom::Start(start.unwrap_or(0)))?;
            reader.read_to_end(&mut tail)?;
        }
        let starts = (1..=tail.len()).filter(|&at| tail[at - 1] == b'\n');
        match starts.filter_map(|at| lines.strip_prefix(&tail[at..])).next() {
            Some(missing) => self.writer.write_all(missing)?,
            None => self.writer.write_all(&[if tail.is_empty() { &b""[..] } else { b"\n" }, lines].concat())?,
        }
        self.writer.sync_data().map(|()| Custody::Taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_letter_that_comes_again_is_completed_wherever_it_was_cut() {
        let folder = tempfile::tempdir().unwrap();
        let (path, whole) = (folder.path().join("out"), "head\n1,a\n1,b\n2,b\n");
        for end in (0..=5).chain(9..=whole.len()) {
            std::fs::write(&path, &whole[..end]).unwrap();
            let mut file = DecisionFile::open(&path).unwrap();
            file.start(b"head\n").unwrap();
            let letters = ["1,a\n", "1,b\n2,b\n"].into_iter().skip(usize::from(end > 5));
            letters.for_each(|letter| assert_eq!(file.append(letter.as_bytes()).unwrap(), Custody::Taken));
            assert_eq!(std::fs::read_to_string(&path).unwrap(), whole, "cut at {end}");
        }
    }
}
