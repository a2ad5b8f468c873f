//! Rows of text from each file format.

mod delimited;
mod parquet;
pub(crate) mod record;
mod xlsx;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::record::{Visitor, damaged};
use super::error::FileError;
use super::options::ReadOptions;

pub(crate) enum Format {
    Delimited { separator: u8 },
    Xlsx { sheet: String },
    Parquet,
}

/// An open file that can be read any number of times.
pub(crate) struct Source {
    file: File,
    name: String,
    pub(crate) format: Format,
}

impl Source {
    pub(crate) fn open(path: &Path, name: &str, options: &ReadOptions, known: &[String]) -> Result<Self, FileError> {
        let (file, magic) = rereadable(path).map_err(|error| FileError::new(format!("cannot read {name}: {error}")))?;
        let format = guarded(name, || match &magic[..] {
            b"PAR1" => Ok(Format::Parquet),
            b"PK\x03\x04" => Ok(Format::Xlsx { sheet: xlsx::choose_sheet(&file, name, options, known)? }),
            b"\xd0\xcf\x11\xe0" => Err(FileError::new(format!(
                "{name} is an old-style or password-protected workbook; save it as an unprotected .xlsx or as CSV"
            ))),
            [0x1f, 0x8b, ..] => Err(FileError::new(format!("{name} is compressed; unpack it with gunzip first"))),
            _ => Ok(Format::Delimited { separator: options.separator.map_or_else(|| delimited::sniff(&file), Ok)? }),
        })?;
        Ok(Self { file, name: name.into(), format })
    }

    pub(crate) fn digest(&self) -> io::Result<[u8; 32]> {
        (&self.file).rewind()?;
        Ok(blake3::Hasher::new().update_reader(&self.file)?.finalize().into())
    }

    /// Visits the rows from the top. For Parquet the column names come first, as line 0.
    pub(crate) fn scan(&self, visit: Visitor) -> Result<(), FileError> {
        (&self.file).rewind()?;
        guarded(&self.name, || match &self.format {
            Format::Delimited { separator } => delimited::scan(&self.file, &self.name, *separator, visit),
            Format::Xlsx { sheet } => xlsx::scan(&self.file, &self.name, sheet, visit),
            Format::Parquet => parquet::scan(&self.file, &self.name, visit),
        })
    }
}

/// The file, or a copy if it is a pipe, and its first bytes.
fn rereadable(path: &Path) -> io::Result<(File, Vec<u8>)> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file, &mut copy)?;
        file = copy;
    }
    let mut magic = Vec::new();
    file.rewind()?;
    (&file).take(4).read_to_end(&mut magic)?;
    file.rewind()?;
    Ok((file, magic))
}

/// The Parquet and xlsx libraries panic on some damaged files.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, FileError>) -> Result<T, FileError> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged(name, "the reader gave up")))
}
