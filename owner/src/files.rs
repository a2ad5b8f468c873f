//! An owner's own files: drafting a schema from them, and checking them against one. Nothing of them is sent.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use protocol::{StudySecret, random};
use table::{Cells, Check, OutOfRange, Pseudonyms, ReadOptions, Schema, SchemaOptions, Table};

use crate::client::studies::Study;
use crate::error::{Error, Result, Within};
use crate::events::{Event, Observer, Work, during};

const SCHEMA_HELP: &str = "\
# A Blindprop schema. Every member of the study and both servers can read it.
# Add the columns that only other owners hold, and make sure that ranges and values cover their data too.
#   number    range = [least, greatest]; log_above = SIZE tames a heavy tail
#   category  values = [...]; with other = true any other value counts as \"other\", without it the file is refused
#   boolean   true/false, yes/no, t/f, y/n or 1/0
#   date      range = [\"YYYY-MM-DD\", \"YYYY-MM-DD\"]
# `id` names the column by which owners' rows join. Without it, each upload's rows are its own.
";

/// How to turn a file into cells.
#[derive(Clone, Debug, Default)]
pub struct EncodeOptions {
    /// How to read the file.
    pub read: ReadOptions,
    /// What to do with a number outside the schema's range.
    pub out_of_range: OutOfRange,
}

/// A schema from a file or from a study.
#[derive(Clone, Debug)]
pub struct GivenSchema {
    /// The schema.
    pub schema: Schema,
    /// A study's secret, with which a dry run orders the rows as the study's jobs do.
    pub(crate) secret: Option<StudySecret>,
}

impl GivenSchema {
    /// Reads a schema file.
    pub fn read(path: &Path) -> Result<Self> {
        let context = || format!("cannot use the schema {}", path.display());
        let schema = Schema::from_toml(&fs::read_to_string(path).within(context)?).within(context)?;
        Ok(Self { schema, secret: None })
    }
}

impl From<Study> for GivenSchema {
    fn from(study: Study) -> Self {
        Self { schema: study.schema, secret: Some(study.secret) }
    }
}

/// A schema that was inferred from sample files, for the owner to edit.
pub struct SchemaDraft {
    /// The schema.
    pub schema: Schema,
}

impl SchemaDraft {
    /// Drafts a schema, and says what it decided.
    pub fn from_files(
        files: &[PathBuf],
        columns: &SchemaOptions,
        read: &ReadOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        Self::from_tables(&open_all(files, read, None)?, columns, observer)
    }

    /// The same for files that are open.
    pub fn from_tables(tables: &[Table], columns: &SchemaOptions, observer: &dyn Observer) -> Result<Self> {
        let proposal = during(observer, Work::Reading, || table::propose(tables, columns))?;
        proposal.notes.iter().for_each(|note| observer.on(Event::Note(note)));
        Ok(Self { schema: proposal.schema })
    }

    /// The text of a schema file, under comments on how to edit it.
    pub fn text(&self) -> String {
        format!("{SCHEMA_HELP}\n{}", self.schema.to_toml())
    }

    /// Writes a new schema file, and refuses to overwrite one.
    pub fn save(&self, path: &Path) -> Result<()> {
        match fs::File::create_new(path).and_then(|mut file| file.write_all(self.text().as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::FileExists { path: path.into(), holds: "your edits" })
            }
            written => written.within(|| format!("cannot write {}", path.display())),
        }
    }
}

/// Opens several files.
pub fn open_all(paths: &[PathBuf], read: &ReadOptions, schema: Option<&Schema>) -> Result<Vec<Table>> {
    paths.iter().map(|path| Ok(Table::open(path, read, schema)?)).collect()
}

/// Checks a file against a schema, as an upload would. Returns the table's name and the findings.
pub fn check(
    file: &Path,
    schema: &Schema,
    options: &EncodeOptions,
    observer: &dyn Observer,
) -> Result<(String, Check)> {
    let (name, _, check) = encode_file(file, schema, options, observer, |_| Ok(Pseudonyms::new(&random(), &random())))?;
    Ok((name, check))
}

/// Opens, checks and encodes a file, and reports the findings. Returns the table's name too.
pub(crate) fn encode_file(
    file: &Path,
    schema: &Schema,
    options: &EncodeOptions,
    observer: &dyn Observer,
    pseudonyms: impl FnOnce(&Table) -> Result<Pseudonyms>,
) -> Result<(String, Cells, Check)> {
    let table = Table::open(file, &options.read, Some(schema))?;
    let pseudonyms = pseudonyms(&table)?;
    let (cells, check) =
        during(observer, Work::Checking, || table::encode(&table, schema, &pseudonyms, options.out_of_range))?;
    observer.on(Event::Checked { file: table.name(), check: &check });
    Ok((table.name().into(), cells, check))
}

/// The note that a file's last line was not read as a row.
pub fn skipped_totals(line: u64) -> String {
    format!("skipped line {line}, which holds totals")
}
