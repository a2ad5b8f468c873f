//! An owner's own files: drafting a schema from them, and checking them against one. Nothing of them is sent.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use protocol::random;
use table::{Cells, Check, Mapping, OutOfRange, Proposal, Pseudonyms, ReadOptions, Schema, SchemaOptions, Table, lent};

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
# `id` names the column, or columns, by which owners' rows join. Without it, each upload's rows are its own.
# typical = [low, high] is where the median of a file must lie. It catches a file in another unit.
# A column may also have description = \"...\", unit = \"mg/dL\" and missing = [-999]. docs/files.md has the rest.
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
    /// The study, by whose pseudonyms a dry run orders the rows as its jobs do.
    pub(crate) study: Option<Study>,
}

impl GivenSchema {
    /// Reads a schema file.
    pub fn read(path: &Path) -> Result<Self> {
        let context = || format!("cannot use the schema {}", path.display());
        let schema = Schema::from_toml(&read_text(path).within(context)?).within(context)?;
        Ok(Self { schema, study: None })
    }

    /// What a new study would make public that seems to point to people, a line for each column. Its creator must
    /// confirm these. A schema with text that cannot be seen is refused.
    pub fn doubts_before_publishing(&self) -> Result<Vec<String>> {
        self.schema.check_visible().map_err(Error::invalid)?;
        let doubt =
            |(column, value)| format!("column {column:?} lists values that seem to point to people, such as {value:?}");
        Ok(table::personal_values(&self.schema).into_iter().map(doubt).collect())
    }
}

impl From<Study> for GivenSchema {
    fn from(study: Study) -> Self {
        Self { schema: study.schema.clone(), study: Some(study) }
    }
}

/// A schema that was inferred from sample files, for the owner to edit.
pub struct SchemaDraft {
    /// The schema.
    pub schema: Schema,
}

impl SchemaDraft {
    /// Drafts a schema, and says what it decided. A file whose name ends in `.toml` is another draft, to be merged.
    pub fn from_files(
        files: &[PathBuf],
        columns: &SchemaOptions,
        read: &ReadOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let is_draft = |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        let (drafts, samples): (Vec<PathBuf>, Vec<PathBuf>) = files.iter().cloned().partition(is_draft);
        let of_samples = || Self::from_tables(&open_all(&samples, read, None)?, columns, observer);
        if drafts.is_empty() {
            return of_samples();
        }
        let named = |path: &PathBuf| Ok((path.display().to_string(), GivenSchema::read(path)?.schema));
        let mut drafts = drafts.iter().map(named).collect::<Result<Vec<_>>>()?;
        if let Some(first) = samples.first() {
            drafts.push((first.display().to_string(), of_samples()?.schema));
        }
        Ok(Self::announced(table::merge(&drafts, columns)?, observer))
    }

    /// The same for files that are open.
    pub fn from_tables(tables: &[Table], columns: &SchemaOptions, observer: &dyn Observer) -> Result<Self> {
        Ok(Self::announced(during(observer, Work::Reading, || table::propose(tables, columns))?, observer))
    }

    fn announced(proposal: Proposal, observer: &dyn Observer) -> Self {
        let Proposal { schema, mut notes, mut warnings, is_in_time_order } = proposal;
        if schema.is_in_time_order() {
            notes.push("the rows are in time order, so a holdout of 0.1 or 0.2 is whole stretches".to_owned().into());
        } else if is_in_time_order && schema.key().rows_per_person == 1 {
            let text = "the rows are in time order but are held out singly, by their ID, so scores are too good if \
                        neighbouring rows are alike";
            warnings.push(table::Message { text: text.into(), remedy: Some(table::Remedy::Id) });
        }
        notes.iter().for_each(|note| observer.on(Event::Note(note)));
        warnings.iter().for_each(|warning| observer.on(Event::Doubt(warning)));
        Self { schema }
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

/// Reads a text in UTF-8, or with the byte order mark that Notepad and PowerShell's `>` give UTF-8 or UTF-16.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    let bytes = lent::read(path)?;
    let text = match bytes.strip_prefix(b"\xff\xfe").map(<[u8]>::as_chunks) {
        Some((units, [])) => String::from_utf16(&Vec::from_iter(units.iter().copied().map(u16::from_le_bytes))).ok(),
        _ => String::from_utf8(bytes).ok(),
    };
    let text = text.ok_or_else(|| std::io::Error::other("it is not text in UTF-8; save it as that"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Reads an owner's mapping file.
pub fn read_mapping(path: &Path) -> Result<Mapping> {
    let context = || format!("cannot use the mapping {}", path.display());
    Mapping::from_toml(&read_text(path).within(context)?).within(context)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_read_as_windows_programs_save_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| fs::write(&file, bytes).and_then(|()| read_text(file.path())).ok();
        for bytes in [&b"\xc3\xa9\r\n"[..], b"\xef\xbb\xbf\xc3\xa9\r\n", b"\xff\xfe\xe9\0\r\0\n\0"] {
            assert_eq!(read(bytes).as_deref(), Some("é\r\n"));
        }
        assert_eq!([read(b"\xe9"), read(b"\xff\xfe\xe9")], [None, None]);
    }
}
