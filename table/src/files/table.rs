//! A file as named columns and rows of trimmed text.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use csv::StringRecord;

use super::conventions::Conventions;
use super::data_rows::{DataRows, Skipped};
use super::error::FileError;
use super::head::Head;
use super::mapping::Mapping;
use super::message::{Message, shown};
use super::notation::missing::MissingCodes;
use super::options::ReadOptions;
use super::rewrite::Rewrite;
use super::source::record::Row;
use super::source::{Format, Source};
use super::survey::survey;
use crate::schema::Schema;
use crate::text::{exact_name_key, name_key};
use crate::user_text::visible;

/// An open CSV, xlsx or Parquet file, or a [lent](super::lent) data frame. Rows are streamed, never all held.
pub struct Table {
    source: Source,
    name: String,
    names: Vec<String>,
    /// The columns under the key of each name.
    by_key: HashMap<String, Vec<usize>>,
    data: DataRows,
    notes: Vec<Message>,
    /// The schema's columns, or without a schema all.
    used: Vec<usize>,
    rewrites: BTreeMap<usize, Rewrite>,
    /// For each column of the file.
    conventions: Vec<Conventions>,
    options: ReadOptions,
    missing: MissingCodes,
}

impl Table {
    /// Opens a file and finds its header. With a `schema`, only its columns are decoded. It also helps to tell the
    /// header from titles, and to choose a sheet.
    pub fn open(path: &Path, options: &ReadOptions, schema: Option<&Schema>) -> Result<Self, FileError> {
        Self::new(path.display().to_string(), options, schema, |name, known| Source::open(path, name, options, known))
    }

    /// Opens a copy of all that `stream` holds. Of an endless stream give the first line, and then the others to
    /// [`Self::read_line`].
    pub fn of_stream(stream: impl Read, name: &str, options: &ReadOptions, schema: &Schema) -> Result<Self, FileError> {
        Self::new(name.into(), options, Some(schema), |name, known| Source::of_stream(stream, name, options, known))
    }

    fn new(
        name: String,
        options: &ReadOptions,
        schema: Option<&Schema>,
        open: impl FnOnce(&str, &[String]) -> Result<Source, FileError>,
    ) -> Result<Self, FileError> {
        let known = schema.iter().flat_map(|schema| schema.names());
        let sources = options.mapping.iter().filter(|_| schema.is_some()).flat_map(Mapping::sources);
        let known: Vec<String> = known.chain(sources).map(name_key).collect();
        let source = open(&name, &known)?;
        let Head { names, data, notes } = Head::read(&source, &name, options, &known)?;
        let mut table = Self {
            source,
            name,
            by_key: by_key(&names),
            names,
            data,
            notes,
            used: Vec::new(),
            rewrites: BTreeMap::new(),
            conventions: Vec::new(),
            options: options.clone(),
            missing: MissingCodes::new(&options.missing),
        };
        options.mapping.iter().try_for_each(|mapping| table.map(mapping, schema))?;

        let mut centuries = vec![options.century; table.data.width];
        for column in schema.iter().flat_map(|schema| schema.columns()) {
            for &place in table.matches(&column.name) {
                centuries[table.source_of(place)] = options.century.or(column.details.century);
            }
        }
        table.used = match schema {
            Some(schema) => schema.names().flat_map(|name| table.matches(name)).copied().collect(),
            None => (0..table.names.len()).collect(),
        };
        let flat: Vec<usize> = table.used.iter().copied().filter(|&place| !table.is_nested(place)).collect();
        table.conventions = survey(&table.source, table.data.first_line, &table.sources(&flat), &centuries, options);
        Ok(table)
    }

    /// Gives columns the study's names. A column that two of the study's come from is given twice.
    fn map(&mut self, mapping: &Mapping, schema: Option<&Schema>) -> Result<(), FileError> {
        let mut names = self.names.clone();
        for ((name, column), from) in mapping.columns.iter().zip(mapping.sources()) {
            let Some(source) = self.find(from)? else {
                self.notes.push(format!("it has no column {}, which the mapping names", shown(from)).into());
                continue;
            };
            // The file's own column of that name, if it is another, makes way.
            let displaced = self.matches(name).iter().filter(|place| !self.rewrites.contains_key(place));
            displaced.for_each(|&place| names[place].clear());
            let place = if self.rewrites.contains_key(&source) { names.len() } else { source };
            names.resize(names.len().max(place + 1), String::new());
            names[place].clone_from(name);
            let declared = schema.iter().flat_map(|schema| schema.columns());
            let declared = declared.filter(|column| name_key(&column.name) == name_key(name));
            let codes = declared.flat_map(|column| &column.details.missing).chain(&self.options.missing);
            self.rewrites.insert(place, Rewrite::new(source, column, MissingCodes::new(codes)));
        }
        (self.by_key, self.names) = (by_key(&names), names);
        Ok(())
    }

    /// The file's path, as messages give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A hash of the file's bytes, or of the frame's cells.
    pub fn digest(&self) -> Result<[u8; 32], FileError> {
        self.source.digest()
    }

    /// The column names. Without a header they are `column_1`, `column_2` and so on.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the file names its columns.
    pub fn has_header(&self) -> bool {
        self.data.header.is_some()
    }

    pub(crate) fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// The codes that the user has declared missing.
    pub(crate) fn missing(&self) -> &MissingCodes {
        &self.missing
    }

    /// The column that matches `name`, whatever its case or padding.
    pub fn find(&self, name: &str) -> Result<Option<usize>, FileError> {
        let found = self.matches(name);
        let [first, second, ..] = *found else { return Ok(found.first().copied()) };
        let mut exact = found.iter().filter(|&&place| exact_name_key(&self.names[place]) == exact_name_key(name));
        if let (Some(&only), None) = (exact.next(), exact.next()) {
            return Ok(Some(only));
        }
        let name = shown(&self.names[first]);
        Err(self.fault(format_args!("columns {} and {} are both named {name}; rename one", first + 1, second + 1)))
    }

    pub(crate) fn matches(&self, name: &str) -> &[usize] {
        self.by_key.get(&name_key(&visible(name))).map_or(&[], Vec::as_slice)
    }

    /// Whether a column holds lists or records.
    pub(crate) fn is_nested(&self, column: usize) -> bool {
        matches!(&self.source.format, Format::Columnar(nested) if nested.contains(&self.source_of(column)))
    }

    fn source_of(&self, column: usize) -> usize {
        self.rewrites.get(&column).map_or(column, |rewrite| rewrite.source)
    }

    fn sources(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.source_of(column)).collect()
    }

    /// Visits the data rows in order.
    pub fn each_row(&self, visit: impl FnMut(Row) -> Result<(), FileError>) -> Result<Skipped, FileError> {
        self.each_row_of(&self.used, visit)
    }

    /// As [`Self::each_row`], where only these `columns` are looked at. No other can then spoil the file.
    pub fn each_row_of(
        &self,
        columns: &[usize],
        mut visit: impl FnMut(Row) -> Result<(), FileError>,
    ) -> Result<Skipped, FileError> {
        let (sources, mut rewritten) = (self.sources(columns), StringRecord::new());
        let mut skipped = self.data.each(&self.source, &self.name, &sources, &mut |row| {
            self.visit_mapped(row, columns, &sources, &mut rewritten, &mut visit)
        })?;
        skipped.notes.splice(..0, self.notes.iter().cloned());
        Ok(skipped)
    }

    /// Visits the row in one `line` of a stream, unless that is empty or repeats the header.
    pub fn read_line(
        &self,
        line: u64,
        text: &[u8],
        mut visit: impl FnMut(Row) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let (sources, mut rewritten) = (self.sources(&self.used), StringRecord::new());
        self.source.scan_line(line, text, &mut |row| {
            if !self.data.is_header(row) {
                let row = self.data.complete(&self.name, row)?;
                self.visit_mapped(row, &self.used, &sources, &mut rewritten, &mut visit)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Visits a row as the mapping has it. `sources` are those of the `columns`.
    fn visit_mapped(
        &self,
        row: Row,
        columns: &[usize],
        sources: &[usize],
        rewritten: &mut StringRecord,
        visit: &mut impl FnMut(Row) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        if let Some(&(column, fault)) = row.faults.iter().find(|(column, _)| sources.contains(column)) {
            return Err(self.fault_at(row.line, column, fault.message()));
        }
        if self.rewrites.is_empty() || row.record.is_empty() {
            return visit(row);
        }
        rewritten.clear();
        for column in 0..self.names.len() {
            match self.rewrites.get(&column).filter(|_| columns.contains(&column)) {
                None => rewritten.push_field(row.cell(column)),
                Some(rewrite) => {
                    let cell = rewrite.apply(row.cell(rewrite.source), self.conventions(column));
                    rewritten.push_field(&cell.map_err(|fault| self.fault_at(row.line, column, fault))?);
                }
            }
        }
        visit(Row::new(row.line, rewritten))
    }

    pub(crate) fn conventions(&self, column: usize) -> &Conventions {
        &self.conventions[if column < self.data.width { column } else { self.source_of(column) }]
    }

    /// A cell of `column` as a bare number: `None` if it is not one or is declared missing, an error if it is
    /// ambiguous.
    pub fn number(&self, column: usize, text: &str) -> Result<Option<f64>, Message> {
        Ok(self.conventions(column).number(text)?.filter(|&number| !self.missing.has_number(number)))
    }

    /// An error about the whole file.
    pub fn fault(&self, message: impl Display) -> FileError {
        FileError::new(format!("{}: {message}", self.name))
    }

    pub(crate) fn too_many_rows(&self) -> FileError {
        self.fault(format_args!("it has more than {} rows; split it", backprop::MAX_ROWS))
    }

    /// An error about one cell.
    pub fn fault_at(&self, line: u64, column: usize, message: impl Into<Message>) -> FileError {
        FileError::new(self.message_at(line, column, message))
    }

    pub(crate) fn message_at(&self, line: u64, column: usize, message: impl Into<Message>) -> Message {
        let unit = if matches!(self.source.format, Format::Delimited(_)) { "line" } else { "row" };
        message.into().prefixed(format_args!("{}, {unit} {line}, column {}", self.name, shown(&self.names[column])))
    }
}

fn by_key(names: &[String]) -> HashMap<String, Vec<usize>> {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    names.iter().enumerate().for_each(|(column, name)| by_key.entry(name_key(name)).or_default().push(column));
    by_key
}
