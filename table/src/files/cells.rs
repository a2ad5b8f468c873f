//! Encoded rows, sorted by pseudonym in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use backprop::{PERSON_BYTES, Pseudonym};
use scratch::Scratch;

/// Beyond this many bytes, rows go to encrypted temporary files.
const IN_MEMORY: usize = 16 << 20;
/// A record is a pseudonym, the big-endian line number, then the codes. Records sort as bytes.
const PSEUDONYM: usize = size_of::<Pseudonym>();
const KEY: usize = PSEUDONYM + size_of::<u64>();

/// An owner's cells as codes, in the order of their rows' pseudonyms, so that the file's order says nothing.
pub struct Cells {
    columns: Vec<usize>,
    rows: usize,
    digest: [u8; 32],
    records: Mutex<Scratch>,
}

/// Some rows of [`Cells`], in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    /// One for each row, ascending.
    pub pseudonyms: Vec<Pseudonym>,
    /// Row after row, a code for each column.
    pub codes: Vec<u16>,
}

impl Cells {
    /// Takes rows that have a code for each of `columns`, and pseudonyms that differ.
    pub fn from_rows(columns: Vec<usize>, rows: &Rows) -> io::Result<Self> {
        let codes = rows.codes.chunks(columns.len());
        let mut sorter = Sorter::new(columns);
        rows.pseudonyms.iter().zip(codes).try_for_each(|(&pseudonym, codes)| sorter.push(pseudonym, 0, codes))?;
        Ok(sorter.finish(u32::MAX)?.0)
    }

    /// The schema's columns that are held, ascending.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Tells whether two encodings are the same. It is a hash of the cells, so it must stay with their owner.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// Reads a range of rows.
    pub fn read(&self, range: Range<usize>) -> io::Result<Rows> {
        Ok(Rows { pseudonyms: self.pseudonyms(range.clone())?, codes: self.codes(range)? })
    }

    /// The pseudonyms of a range of rows.
    pub fn pseudonyms(&self, range: Range<usize>) -> io::Result<Vec<Pseudonym>> {
        let mut pseudonyms = Vec::with_capacity(range.len());
        self.each_record(range, |record| pseudonyms.push(std::array::from_fn(|index| record[index])))?;
        Ok(pseudonyms)
    }

    /// The codes of a range of rows, row after row.
    pub fn codes(&self, range: Range<usize>) -> io::Result<Vec<u16>> {
        let mut codes = Vec::with_capacity(range.len() * self.columns.len());
        self.each_record(range, |record| {
            codes.extend(record[KEY..].as_chunks().0.iter().map(|&code| u16::from_le_bytes(code)))
        })?;
        Ok(codes)
    }

    /// Each row's line in the file that it came from.
    pub fn lines(&self) -> io::Result<Vec<u64>> {
        let mut lines = Vec::with_capacity(self.rows);
        self.each_record(0..self.rows, |record| {
            lines.push(u64::from_be_bytes(std::array::from_fn(|index| record[PSEUDONYM + index])))
        })?;
        Ok(lines)
    }

    fn each_record(&self, range: Range<usize>, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        let size = record_size(&self.columns);
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        records.seek(SeekFrom::Start((range.start * size) as u64))?;
        let (mut records, mut record) = (BufReader::with_capacity(64 << 10, &mut *records), vec![0; size]);
        range.into_iter().try_for_each(|_| records.read_exact(&mut record).map(|()| visit(&record)))
    }
}

fn record_size(columns: &[usize]) -> usize {
    KEY + 2 * columns.len()
}

/// A record's first bytes as a number, which settles nearly every comparison.
fn lead(record: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|index| record[index]))
}

/// Rows that a file may not have.
#[derive(Default)]
pub(crate) struct Excess {
    /// The lines of a row, and of the earliest row that repeats its pseudonym.
    pub repeat: Option<[u64; 2]>,
    /// The most rows of one person, if they pass the bound, and the line of one of them.
    pub crowded: Option<(u32, u64)>,
}

/// A merge sort over runs on disk.
pub(crate) struct Sorter {
    columns: Vec<usize>,
    limit: usize,
    pending: Vec<u8>,
    runs: Vec<Scratch>,
}

impl Sorter {
    pub(crate) fn new(columns: Vec<usize>) -> Self {
        Self { columns, limit: IN_MEMORY, pending: Vec::new(), runs: Vec::new() }
    }

    pub(crate) fn push(&mut self, pseudonym: Pseudonym, line: u64, codes: &[u16]) -> io::Result<()> {
        self.pending.extend_from_slice(&pseudonym);
        self.pending.extend_from_slice(&line.to_be_bytes());
        codes.iter().for_each(|code| self.pending.extend_from_slice(&code.to_le_bytes()));
        if self.pending.len() + record_size(&self.columns) > self.limit { self.end_run(0) } else { Ok(()) }
    }

    fn end_run(&mut self, in_memory: usize) -> io::Result<()> {
        let records = self.pending.chunks(record_size(&self.columns));
        let mut records: Vec<_> = records.map(|record| (lead(record), record)).collect();
        records.sort_unstable();
        let mut run = BufWriter::with_capacity(64 << 10, Scratch::new(in_memory));
        records.into_iter().try_for_each(|(_, record)| run.write_all(record))?;
        self.runs.push(run.into_inner()?);
        self.pending.clear();
        Ok(())
    }

    /// The sorted cells, and the rows that are too many.
    pub(crate) fn finish(mut self, rows_per_person: u32) -> io::Result<(Cells, Excess)> {
        let in_memory = if self.runs.is_empty() { self.limit } else { 0 };
        self.end_run(in_memory)?;
        drop(self.pending);
        let size = record_size(&self.columns);
        let mut runs: Vec<_> = self.runs.into_iter().map(|run| BufReader::with_capacity(64 << 10, run)).collect();
        let (run_count, mut heads) = (runs.len(), BinaryHeap::new());
        let mut refill = |heads: &mut BinaryHeap<_>, mut record: Vec<u8>, run: usize| -> io::Result<()> {
            if !runs[run].fill_buf()?.is_empty() {
                runs[run].read_exact(&mut record)?;
                heads.push(Reverse((lead(&record), record, run)));
            }
            Ok(())
        };
        (0..run_count).try_for_each(|run| refill(&mut heads, vec![0; size], run))?;

        let mut merged = BufWriter::with_capacity(64 << 10, Scratch::new(in_memory));
        let mut digest = blake3::Hasher::new();
        for &column in &self.columns {
            digest.update(&(column as u64).to_le_bytes());
        }
        let (mut rows, mut rows_of_person, mut excess) = (0, 0, Excess::default());
        let mut previous = None::<(Pseudonym, u64)>;
        while let Some(Reverse((_, record, run))) = heads.pop() {
            let pseudonym: Pseudonym = std::array::from_fn(|index| record[index]);
            let line = u64::from_be_bytes(std::array::from_fn(|index| record[PSEUDONYM + index]));
            let is_same_person =
                previous.is_some_and(|(before, _)| before[..PERSON_BYTES] == pseudonym[..PERSON_BYTES]);
            rows_of_person = if is_same_person { rows_of_person + 1 } else { 1 };
            if rows_of_person > rows_per_person {
                excess.crowded = excess.crowded.max(Some((rows_of_person, line)));
            }
            if let Some((_, first)) = previous.replace((pseudonym, line)).filter(|(before, _)| *before == pseudonym) {
                excess.repeat = excess.repeat.filter(|&[_, second]| second < line).or(Some([first, line]));
            }
            digest.update(&pseudonym).update(&record[KEY..]);
            merged.write_all(&record)?;
            rows += 1;
            refill(&mut heads, record, run)?;
        }
        let records = Mutex::new(merged.into_inner()?);
        Ok((Cells { columns: self.columns, rows, digest: digest.finalize().into(), records }, excess))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_on_disk_merge_in_order_and_show_the_first_repeat() {
        let mut sorter = Sorter { limit: 200, ..Sorter::new(vec![0]) };
        let key = |line: u64| (line * 37 % 101) as u8;
        for line in 1..=110 {
            sorter.push([key(line); 16], line, &[key(line).into()]).unwrap();
        }
        assert!(sorter.runs.len() > 10);
        let (cells, excess) = sorter.finish(1).unwrap();
        assert_eq!(excess.repeat, Some([1, 102]));
        let mut expected: Vec<u16> = (1..=110).map(|line| key(line).into()).collect();
        expected.sort_unstable();
        assert_eq!(cells.read(0..110).unwrap().codes, expected);
        assert_eq!(cells.read(50..52).unwrap().pseudonyms[1], [expected[51] as u8; 16]);
    }
}
