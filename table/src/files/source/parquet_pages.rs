//! A Parquet file whose pages are measured before the library unpacks them.

use std::io::{BufRead, BufReader, Read};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::content::Content;

const FOOTER_BYTES: u64 = 8;

pub(super) struct MeasuredPages {
    pub file: Content,
    /// The most that a page may unpack to.
    pub page_bytes: u64,
}

impl Length for MeasuredPages {
    fn len(&self) -> u64 {
        self.file.length()
    }
}

impl ChunkReader for MeasuredPages {
    type T = BufReader<Content>;

    /// The library asks for a reader at the footer and at each page's header, and nowhere else.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut reader = BufReader::new(self.file.at(start)?);
        if start.saturating_add(FOOTER_BYTES) < self.len() {
            let fault = match unpacked_size(reader.fill_buf()?) {
                Some(size) if size <= self.page_bytes => return Ok(reader),
                Some(size) => format!("a page would unpack to {} MiB", size >> 20),
                None => "a page has an unusual header".into(),
            };
            return Err(ParquetError::General(fault));
        }
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(length.min(self.len() as usize));
        match self.file.at(start)?.take(length as u64).read_to_end(&mut bytes)? {
            read if read == length => Ok(bytes.into()),
            read => Err(ParquetError::EOF(format!("expected {length} bytes, and found {read}"))),
        }
    }
}

/// A page's header is in Thrift's compact form. It starts with two 32-bit fields: the page's type and this size.
fn unpacked_size(header: &[u8]) -> Option<u64> {
    let [0x15, 0..0x80, 0x15, rest @ ..] = header else { return None };
    let length = rest.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let zigzag = rest[..length].iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    Some(zigzag >> 1)
}
