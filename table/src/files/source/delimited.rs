//! CSV with any usual separator.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};

use csv::{ErrorKind, ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::record::Visitor;
use crate::files::error::FileError;

const MAX_ROW_BYTES: usize = 4 << 20;

/// The separator that gives the most rows one width.
pub(super) fn sniff(file: &File) -> Result<u8, FileError> {
    let mut start = Vec::new();
    Lines::new(file).take(256 << 10).read_to_end(&mut start)?;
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
    Ok(match share {
        ..500 if share_of_even_rows(b' ') > 800 => b' ',
        0 => b',',
        _ => best,
    })
}

pub(super) fn scan(file: &File, name: &str, separator: u8, visit: Visitor) -> Result<(), FileError> {
    let mut reader = reader(separator).from_reader(Lines::new(file));
    let mut record = StringRecord::new();
    loop {
        reader.get_mut().row_bytes = 0;
        let start = reader.position().line();
        let fault = |line, fault: &str| FileError::new(format!("{name}, line {line}: {fault}"));
        match reader.read_record(&mut record) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
                return Err(fault(start, "the text is not UTF-8; save the file as \"CSV UTF-8\""));
            }
            Err(error) => return Err(fault(start, &error.to_string())),
        }
        if record.as_slice().contains('\0') {
            return Err(fault(start, "there is a NUL byte, so this is not UTF-8 text; save it as \"CSV UTF-8\""));
        }
        // The reader skips empty lines unseen, so count back from the row's end.
        let breaks = record.as_slice().bytes().filter(|&byte| byte == b'\n').count() as u64;
        let line = (reader.position().line() - 1).saturating_sub(breaks).max(start);
        if breaks > 0 && (reader.get_ref().ended || swallows_rows(&record, separator)) {
            return Err(fault(line, "a quotation mark opens here and is not closed in its row; close or remove it"));
        }
        if separator == b' ' && record.iter().any(str::is_empty) {
            record = record.iter().filter(|field| !field.is_empty()).collect();
        }
        if visit(line, &record)?.is_break() {
            return Ok(());
        }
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

/// A file's text with every line, the last too, ended by one line feed. That keeps line numbers true.
struct Lines<'a> {
    text: Box<dyn Read + 'a>,
    after_return: bool,
    row_bytes: usize,
    /// The end was reached, which within a row means within quotes.
    ended: bool,
}

impl<'a> Lines<'a> {
    fn new(file: &'a File) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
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
        let mut kept = 0;
        for index in 0..read {
            let byte = buffer[index];
            if !(self.after_return && byte == b'\n') {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_return = byte == b'\r';
        }
        if kept == 0 && read > 0 { self.read(buffer) } else { Ok(kept) }
    }
}
