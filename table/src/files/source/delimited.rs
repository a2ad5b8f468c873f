//! CSV with any usual separator.

use std::collections::HashMap;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::content::Content;
use super::record::{CellFault, MAX_ROW_BYTES, Row, Visitor};
use crate::files::error::FileError;
use crate::files::message::{Remedy, shown};
use crate::files::options::ReadOptions;

/// How a file's text is written.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub separator: u8,
    /// Without one, the text is UTF-8 or has a byte-order mark.
    encoding: Option<&'static Encoding>,
}

impl Dialect {
    pub(super) fn of(file: &Content, options: &ReadOptions) -> Result<Self, FileError> {
        let named = |name: &String| {
            let unknown = || format!("{} is no encoding; try windows-1252, utf-16le or shift_jis", shown(name));
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| FileError::new(unknown()))
        };
        let encoding = options.encoding.as_ref().map(named).transpose()?.filter(|&encoding| encoding != UTF_8);
        Ok(Self { separator: options.separator.map_or_else(|| sniff(file, encoding), Ok)?, encoding })
    }
}

/// The separator that gives the most rows one width.
fn sniff(file: &Content, encoding: Option<&'static Encoding>) -> Result<u8, FileError> {
    let mut start = Vec::new();
    Lines::new(file, encoding).take(256 << 10).read_to_end(&mut start)?;
    if let [b's', b'e', b'p', b'=', separator, b'\n', ..] = start[..] {
        return Ok(separator);
    }
    let share_of_even_rows = |separator: u8| {
        let (mut rows, mut widths) = (0, HashMap::new());
        for record in reader(separator).from_reader(&start[..]).byte_records().take(200).flatten() {
            let width = record.iter().filter(|field| separator != b' ' || !field.is_empty()).count();
            rows += 1;
            if width > 1 {
                *widths.entry(width).or_insert(0) += 1;
            }
        }
        widths.into_values().max().map_or(0, |even: usize| 1000 * even / rows)
    };
    // Of equals the last wins: commas may also be decimal marks, and spaces are in every text.
    let (share, best) =
        (*b",|;\t").map(|s| (share_of_even_rows(s), s)).into_iter().max_by_key(|x| x.0).unwrap_or_default();
    let rarer = (*b" ^~\x01").into_iter().find(|&rarer| share < 500 && share_of_even_rows(rarer) > 800);
    Ok(rarer.unwrap_or(if share == 0 { b',' } else { best }))
}

/// Visits the rows of `text`, which follows `above` lines of its file.
pub(super) fn scan(text: impl Read, above: u64, name: &str, dialect: Dialect, visit: Visitor) -> Result<(), FileError> {
    let Dialect { separator, encoding } = dialect;
    let mut reader = reader(separator).from_reader(Lines::new(text, encoding));
    let mut bytes = ByteRecord::new();
    loop {
        reader.get_mut().row_bytes = 0;
        let start = above + reader.position().line();
        let fault = |line, fault: &str| FileError::new(format!("{name}, line {line}: {fault}"));
        if !reader.read_byte_record(&mut bytes).map_err(|error| fault(start, &error.to_string()))? {
            return Ok(());
        }
        let has_nul = bytes.as_slice().contains(&0);
        if has_nul && start == 1 {
            return Err(fault(start, "there is a NUL byte, so this is not UTF-8 text").with_remedy(Remedy::Encoding));
        }
        if separator == b' ' && bytes.iter().any(<[u8]>::is_empty) {
            bytes = bytes.iter().filter(|field| !field.is_empty()).collect();
        }
        let mut faults = Vec::new();
        if has_nul {
            let binary = bytes.iter().enumerate().filter(|(_, field)| field.contains(&0));
            faults.extend(binary.map(|(column, _)| (column, CellFault::NotUtf8)));
        }
        let record = StringRecord::from_byte_record(bytes).unwrap_or_else(|error| {
            let bytes = error.into_byte_record();
            let invalid = bytes.iter().enumerate().filter(|(_, field)| str::from_utf8(field).is_err());
            faults.extend(invalid.map(|(column, _)| (column, CellFault::NotUtf8)));
            StringRecord::from_byte_record_lossy(bytes)
        });
        // The reader skips empty lines unseen, so count back from the row's end.
        let breaks = record.as_slice().bytes().filter(|&byte| byte == b'\n').count() as u64;
        let line = (above + reader.position().line() - 1).saturating_sub(breaks).max(start);
        if breaks > 0 && (reader.get_ref().ended || swallows_rows(&record, separator)) {
            return Err(fault(line, "a quotation mark opens here and is not closed in its row; close or remove it"));
        }
        if visit(Row { faults: &faults, ..Row::new(line, &record) })?.is_break() {
            return Ok(());
        }
        bytes = record.into_byte_record();
    }
}

/// Whether a quoted field holds what look like whole rows, as between two stray quotation marks.
fn swallows_rows(record: &StringRecord, separator: u8) -> bool {
    let is_row = |line: &str| line.bytes().filter(|&byte| byte == separator).count() + 1 == record.len();
    record.len() > 2
        && record
            .iter()
            .any(|field| field.contains('\n') && field.lines().skip(1).all(is_row) && !field.ends_with('\n'))
}

fn reader(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(64 << 10);
    builder
}

/// A file's text with every line, the last too, ended by one line feed. Line numbers then stay true.
struct Lines<'a> {
    text: Box<dyn Read + 'a>,
    after_return: bool,
    row_bytes: usize,
    /// The end was reached, which within a row means within quotes.
    ended: bool,
}

impl<'a> Lines<'a> {
    fn new(file: impl Read + 'a, encoding: Option<&'static Encoding>) -> Self {
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        Self { text: Box::new(text.chain(&b"\n"[..])), after_return: false, row_bytes: 0, ended: false }
    }
}

impl Read for Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        self.ended = read == 0;
        self.row_bytes += read;
        if self.row_bytes > MAX_ROW_BYTES {
            return Err(io::Error::other("the row is longer than 4 MiB; look for an unclosed quotation mark"));
        }
        if !self.after_return && !buffer[..read].contains(&b'\r') {
            return Ok(read);
        }
        let mut length = 0;
        for index in 0..read {
            let byte = buffer[index];
            if !(self.after_return && byte == b'\n') {
                buffer[length] = if byte == b'\r' { b'\n' } else { byte };
                length += 1;
            }
            self.after_return = byte == b'\r';
        }
        if length == 0 && read > 0 { self.read(buffer) } else { Ok(length) }
    }
}
