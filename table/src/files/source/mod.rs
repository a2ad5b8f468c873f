//! Rows of text from each file format.

mod delimited;
mod foreign;
mod parquet;
mod parquet_pages;
pub(crate) mod record;
mod xlsx;
mod xlsx_sheet;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::delimited::Dialect;
use self::record::{Visitor, damaged};
use self::xlsx_sheet::{Archive, Sheet};
use super::error::FileError;
use super::options::ReadOptions;

pub(crate) enum Format {
    Delimited(Dialect),
    Xlsx(Sheet),
    /// With the columns that hold lists or records.
    Parquet(Vec<usize>),
}

/// An open file that can be read any number of times.
pub(crate) struct Source {
    file: File,
    name: String,
    pub(crate) format: Format,
}

impl Source {
    pub(crate) fn open(path: &Path, name: &str, options: &ReadOptions, known: &[String]) -> Result<Self, FileError> {
        let (file, start) = rereadable(path).map_err(|error| FileError::new(format!("cannot read {name}: {error}")))?;
        let refuse = |foreign: Option<(&str, &str)>| match foreign {
            Some((format, way_in)) => Err(FileError::new(format!("{name} is {format}; {way_in}"))),
            None => Ok(()),
        };
        let format = guarded(name, || match start.get(..4) {
            Some(b"PAR1") => Ok(Format::Parquet(parquet::nested_columns(&file, name)?)),
            Some(b"PK\x03\x04") => {
                let mut archive = Archive::open(&file, name)?;
                refuse(foreign::by_entries(&archive.entries))?;
                archive.check_size()?;
                Ok(Format::Xlsx(archive.sheet(xlsx::choose_sheet(&file, name, options, known)?)?))
            }
            _ => refuse(foreign::by_start(&start)).and_then(|()| Dialect::of(&file, options)).map(Format::Delimited),
        })?;
        Ok(Self { file, name: name.into(), format })
    }

    pub(crate) fn digest(&self) -> io::Result<[u8; 32]> {
        (&self.file).rewind()?;
        Ok(blake3::Hasher::new().update_reader(&self.file)?.finalize().into())
    }

    /// Visits the rows from the top. Columns that are not among the `used` may come empty or cut short.
    ///
    /// For Parquet the column names come first, as line 0.
    pub(crate) fn scan(&self, used: &[usize], visit: Visitor) -> Result<(), FileError> {
        (&self.file).rewind()?;
        guarded(&self.name, || match &self.format {
            Format::Delimited(dialect) => delimited::scan(&self.file, &self.name, *dialect, visit),
            Format::Xlsx(sheet) => xlsx::scan(&self.file, &self.name, sheet, used, visit),
            Format::Parquet(_) => parquet::scan(&self.file, &self.name, used, visit),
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
    let mut start = Vec::new();
    file.rewind()?;
    (&file).take(foreign::START_BYTES).read_to_end(&mut start)?;
    file.rewind()?;
    Ok((file, start))
}

/// The Parquet and xlsx libraries panic on some damaged files.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, FileError>) -> Result<T, FileError> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged(name, "the reader gave up")))
}
