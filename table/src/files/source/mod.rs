//! Rows of text from each file format.

mod content;
mod delimited;
mod foreign;
pub(crate) mod frame;
mod parquet;
mod parquet_pages;
pub(crate) mod record;
mod stored_number;
mod xlsx;
mod xlsx_sheet;

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use self::content::Content;
use self::delimited::Dialect;
use self::frame::Frame;
use self::record::{Visitor, damaged};
use self::xlsx_sheet::{Archive, Sheet};
use super::error::FileError;
use super::lent;
use super::options::ReadOptions;

const ROWS_BETWEEN_CHECKPOINTS: u64 = 1024;

pub(crate) enum Format {
    Delimited(Dialect),
    Xlsx(Sheet),
    /// A Parquet file or a data frame, with the columns that hold lists or records.
    Columnar(Vec<usize>),
}

enum Origin {
    File(Content),
    Frame(Arc<Frame>),
}

/// An open file or data frame that can be read any number of times.
pub(crate) struct Source {
    origin: Origin,
    name: String,
    pub(crate) format: Format,
}

impl Source {
    pub(crate) fn open(path: &Path, name: &str, options: &ReadOptions, known: &[String]) -> Result<Self, FileError> {
        if let Some(frame) = lent::frame(path) {
            let format = Format::Columnar(frame.nested.clone());
            return Ok(Self { origin: Origin::Frame(frame), name: name.into(), format });
        }
        Self::of_content(Content::open(path), name, options, known)
    }

    pub(crate) fn of_stream(
        stream: impl Read,
        name: &str,
        options: &ReadOptions,
        known: &[String],
    ) -> Result<Self, FileError> {
        Self::of_content(Content::copy_of(stream), name, options, known)
    }

    fn of_content(
        content: io::Result<Content>,
        name: &str,
        options: &ReadOptions,
        known: &[String],
    ) -> Result<Self, FileError> {
        let (file, start) =
            content.and_then(with_start).map_err(|error| FileError::new(format!("cannot read {name}: {error}")))?;
        let refuse = |foreign: Option<(&str, &str)>| match foreign {
            Some((format, way_in)) => Err(FileError::new(format!("{name} is {format}; {way_in}"))),
            None => Ok(()),
        };
        let format = guarded(name, || match start.get(..4) {
            Some(b"PAR1") => Ok(Format::Columnar(parquet::nested_columns(&file, name)?)),
            Some(b"PK\x03\x04") => {
                let mut archive = Archive::open(&file, name)?;
                refuse(foreign::by_entries(&archive.entries))?;
                archive.check_size()?;
                Ok(Format::Xlsx(archive.sheet(xlsx::choose_sheet(&file, name, options, known)?)?))
            }
            _ => refuse(foreign::by_start(&start)).and_then(|()| Dialect::of(&file, options)).map(Format::Delimited),
        })?;
        Ok(Self { origin: Origin::File(file), name: name.into(), format })
    }

    pub(crate) fn digest(&self) -> Result<[u8; 32], FileError> {
        match &self.origin {
            Origin::File(file) => Ok(blake3::Hasher::new().update_reader(file.at(0)?)?.finalize().into()),
            Origin::Frame(frame) => frame.digest(&self.name),
        }
    }

    /// Visits the rows from the top. Columns that are not among the `used` may come empty or cut short.
    ///
    /// For [`Format::Columnar`] the column names come first, as line 0.
    pub(crate) fn scan(&self, used: &[usize], visit: Visitor) -> Result<(), FileError> {
        let visit: Visitor = &mut |row| {
            if row.line % ROWS_BETWEEN_CHECKPOINTS == 0 {
                interrupt::checkpoint();
            }
            visit(row)
        };
        let file = match &self.origin {
            Origin::File(file) => &file.at(0)?,
            Origin::Frame(frame) => return frame.scan(&self.name, used, visit),
        };
        guarded(&self.name, || match &self.format {
            Format::Delimited(dialect) => delimited::scan(file, 0, &self.name, *dialect, visit),
            Format::Xlsx(sheet) => xlsx::scan(file, &self.name, sheet, used, visit),
            Format::Columnar(_) => parquet::scan(file, &self.name, used, visit),
        })
    }

    /// Visits `text` as if it were this line of the file.
    pub(crate) fn scan_line(&self, line: u64, text: &[u8], visit: Visitor) -> Result<(), FileError> {
        match self.format {
            Format::Delimited(dialect) => delimited::scan(text, line.saturating_sub(1), &self.name, dialect, visit),
            _ => Err(damaged(&self.name, "it has no lines of text")),
        }
    }
}

/// A file's content, and its first bytes.
fn with_start(file: Content) -> io::Result<(Content, Vec<u8>)> {
    let mut start = Vec::new();
    file.at(0)?.take(foreign::START_BYTES).read_to_end(&mut start)?;
    Ok((file.at(0)?, start))
}

/// The Parquet and xlsx libraries panic on some damaged files.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, FileError>) -> Result<T, FileError> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| {
        // An interrupt unwinds too, and must go on.
        interrupt::checkpoint();
        Err(damaged(name, "the reader gave up"))
    })
}
