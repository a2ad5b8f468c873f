//! An agent's rows from a file, or from a stream as they come.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use elm::{RowReader, Sender};
use table::{FileError, Message, Oddities, ReadOptions, Row, Table};

use crate::error::{Result, Within};
use crate::events::{Event, Observer};

/// A little more than a row may have, so that the table's reader refuses a line that was cut here.
const MAX_LINE_BYTES: u64 = 5 << 20;
/// The lines that are read ahead of their answers.
const LINES_AHEAD: usize = 64;
/// Parquet, xlsx and UTF-16, which cannot be read by the line.
const BINARY_STARTS: [&[u8]; 4] = [b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"\xfe\xff"];

/// Where rows come from.
#[derive(Clone, Copy)]
pub struct RowSource<'a> {
    /// A file, a pipe or a terminal, or `-` for standard input.
    pub path: &'a Path,
    /// How to read it.
    pub read: &'a ReadOptions,
}

/// What became of one row.
#[derive(Clone, Debug)]
pub struct Answer<T> {
    /// Its line.
    pub line: u64,
    /// Its ID, if the table has the ID column.
    pub id: Option<String>,
    /// The result, or why the row could not be read.
    pub outcome: Result<T, Message>,
}

/// Takes the rows that are ready, and says how soon it wants to be called again even without any.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(Vec<Answer<Vec<f64>>>) -> Result<Option<Duration>>;

impl<T> Answer<T> {
    /// The same row with another result. A fault is passed on, and told to the `observer`.
    pub(super) fn then<U>(self, observer: &dyn Observer, result: impl FnOnce(T) -> U) -> Answer<U> {
        let outcome = self.outcome.map(result).inspect_err(|fault| observer.on(Event::Doubt(fault)));
        Answer { line: self.line, id: self.id, outcome }
    }
}

impl RowSource<'_> {
    /// Whether its lines are answered as they come. A file is checked whole first, and one fault refuses all of it.
    pub fn is_stream(&self) -> bool {
        self.is_standard_input() || self.path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
    }

    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Visits the rows in order, as many at a time as are ready and fit one query.
    pub(super) fn each(&self, sender: &Sender, observer: &dyn Observer, visit: Visitor) -> Result<()> {
        let schema = sender.columns().schema();
        if !self.is_stream() {
            return each_of_file(&Table::open(self.path, self.read, Some(schema))?, sender, observer, visit);
        }
        let name = if self.is_standard_input() { "standard input".into() } else { self.path.display().to_string() };
        let path = (!self.is_standard_input()).then(|| self.path.to_owned());
        let is_wide = self.read.encoding.as_ref().is_some_and(|encoding| encoding.to_lowercase().contains("16"));
        let lines = read_ahead(is_wide, move || match path {
            Some(path) => Ok(Box::new(File::open(path)?)),
            None => Ok(Box::new(io::stdin())),
        });
        let mut stream = Stream { lines, name: &name, wait: visit(Vec::new())?, count: 0 };
        let first = loop {
            match stream.next(visit)? {
                Some(line) if line.trim_ascii().is_empty() => {}
                Some(line) => break line,
                None => return Ok(()),
            }
        };
        let table = Table::of_stream(&*first, &name, self.read, schema)?;
        if is_wide || is_binary(&first) {
            return each_of_file(&table, sender, observer, visit);
        }
        stream.each(&table, (!table.has_header()).then_some(first), sender, observer, visit)
    }
}

fn is_binary(start: &[u8]) -> bool {
    BINARY_STARTS.iter().any(|mark| start.starts_with(mark))
}

/// Finds any fault in the file before a pad is spent on it.
fn each_of_file(table: &Table, sender: &Sender, observer: &dyn Observer, visit: Visitor) -> Result<()> {
    let reader = RowReader::new(sender.columns(), table)?;
    reader.check()?.iter().for_each(|warning| observer.on(Event::Warning(warning)));
    let (mut rows, mut visited, mut odd) = (Vec::new(), Ok(None), Oddities::default());
    let read = table.each_row(|row| {
        rows.push(answer(&reader, row, &mut odd));
        if rows.len() == sender.rows_a_query() {
            visited = visit(std::mem::take(&mut rows));
        }
        if visited.is_ok() { Ok(()) } else { Err(table.fault("reading stopped")) }
    });
    visited?;
    read?;
    visit(rows).map(drop)
}

fn answer(reader: &RowReader, row: Row, odd: &mut Oddities) -> Answer<Vec<f64>> {
    Answer { line: row.line, id: reader.id(row), outcome: reader.inputs(row, odd).map_err(first_message) }
}

fn first_message(fault: FileError) -> Message {
    fault.messages().first().cloned().unwrap_or_else(|| fault.to_string().into())
}

/// The lines of an input, read by a thread of their own. What has no lines, being `whole` or binary, comes in one piece.
fn read_ahead(
    whole: bool,
    open: impl FnOnce() -> io::Result<Box<dyn Read>> + Send + 'static,
) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, lines) = sync_channel(LINES_AHEAD);
    thread::spawn(move || {
        let read = || {
            let mut input = BufReader::with_capacity(64 << 10, open()?);
            for is_first in [true].into_iter().chain(std::iter::repeat(false)) {
                let mut line = Vec::new();
                (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
                if is_first && (whole || is_binary(&line)) {
                    input.read_to_end(&mut line)?;
                } else if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                    input.skip_until(b'\n')?;
                }
                if line.is_empty() || sender.send(Ok(line)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        read().or_else(|cause| sender.send(Err(cause))).ok();
    });
    lines
}

struct Stream<'a> {
    lines: Receiver<io::Result<Vec<u8>>>,
    name: &'a str,
    /// What the visitor last asked for.
    wait: Option<Duration>,
    /// The lines so far.
    count: u64,
}

impl Stream<'_> {
    /// Waits for the next line, and meanwhile calls the visitor when it has asked for that.
    fn next(&mut self, visit: Visitor) -> Result<Option<Vec<u8>>> {
        loop {
            match self.lines.recv_timeout(self.wait.unwrap_or(Duration::MAX)) {
                Ok(line) => return self.counted(line).map(Some),
                Err(RecvTimeoutError::Timeout) => self.wait = visit(Vec::new())?,
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
            }
        }
    }

    fn counted(&mut self, line: io::Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.count += 1;
        line.within(|| format!("cannot read {}", self.name))
    }

    /// Visits the `first` row, if one is read already, and then all that follow.
    fn each(
        &mut self,
        table: &Table,
        mut first: Option<Vec<u8>>,
        sender: &Sender,
        observer: &dyn Observer,
        visit: Visitor,
    ) -> Result<()> {
        let (reader, mut odd) = (RowReader::new(sender.columns(), table)?, Oddities::default());
        while let Some(mut text) = first.take().map_or_else(|| self.next(visit), |line| Ok(Some(line)))? {
            let (mut rows, mut failure) = (Vec::new(), None);
            loop {
                let read = table.read_line(self.count, &text, |row| {
                    rows.push(answer(&reader, row, &mut odd));
                    Ok(())
                });
                let id = || reader.has_ids().then(String::new);
                rows.extend(read.err().map(|fault| Answer {
                    line: self.count,
                    id: id(),
                    outcome: Err(first_message(fault)),
                }));
                let Some(ready) = (rows.len() < sender.rows_a_query()).then(|| self.lines.try_recv().ok()).flatten()
                else {
                    break;
                };
                match self.counted(ready) {
                    Ok(line) => text = line,
                    Err(cause) => {
                        failure = Some(cause);
                        break;
                    }
                }
            }
            self.wait = visit(rows)?;
            failure.map_or(Ok(()), Err)?;
        }
        odd.warnings().iter().for_each(|warning| observer.on(Event::Warning(warning)));
        Ok(())
    }
}
