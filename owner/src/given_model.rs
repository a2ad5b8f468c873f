//! The model that an `evaluate` or `score` job is to apply.

use std::path::Path;

use backprop::predict::{Field, Term, Unlisted};
use backprop::{GivenModel, JobKind, ModelWords, Output};
use network::{Meaning, NamedNetwork};
use protocol::Fingerprint;
use sha2::{Digest, Sha256};
use table::{Binding, Column, Kind, RowKey, Schema, SchemaOptions, Table, Task, Value};

use crate::error::{Error, Result, Within, require};
use crate::events::{Observer, Work, during};
use crate::prediction::ModelFile;

/// A model in the form in which a job applies it.
#[derive(Clone, Debug)]
pub struct JobModel {
    /// What goes into the job's settings.
    pub public: GivenModel,
    /// The words that the proposer splits between the servers.
    pub words: ModelWords,
    /// For a kept model: the contributors to its job.
    pub owners: Vec<Fingerprint>,
}

/// A model file, trained here or imported.
pub struct ModelToApply {
    named: NamedNetwork,
    /// The schema that it was trained on here.
    schema: Option<Schema>,
    sha256: String,
}

impl ModelToApply {
    /// Reads an ONNX file, as [`ModelFile::load_as`] does. `classes`
    /// name its outputs in turn, where it does not name them as the label does.
    pub fn load(path: &Path, meaning: Option<Meaning>, classes: &[String]) -> Result<Self> {
        let file = ModelFile::load_as(path, meaning)?;
        require!(file.horizons().is_empty(), Error::SurvivalAtServers);
        let mut named = file.named();
        if !classes.is_empty() {
            let own = named.classes.len();
            require!(classes.len() == own, "the model has {own} classes, and {} names were given", classes.len());
            named.classes = classes.into();
        }
        let bytes = table::lent::read(path).within(|| format!("cannot read {}", path.display()))?;
        let schema = if let ModelFile::Own(model) = &file { Some(model.schema().clone()) } else { None };
        Ok(Self { named, schema, sha256: hex::encode(Sha256::digest(bytes)) })
    }

    /// The model over the cells of `schema`, whose columns are matched to its own by name.
    pub fn on(&self, schema: &Schema) -> Result<JobModel> {
        let (network, words) = self.named.on_cells(schema)?;
        Ok(JobModel { public: GivenModel::Sealed { network, sha256: self.sha256.clone() }, words, owners: Vec::new() })
    }

    /// The schema that it was trained on here, by which files are opened.
    pub(crate) fn own_schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// For a run on this machine: a schema that has the model's columns, with ranges that cover the tables.
    /// Unless it `needs_labels`, the tables need have none.
    pub(crate) fn schema_for(
        &self,
        tables: &[Table],
        options: &SchemaOptions,
        needs_labels: bool,
        observer: &dyn Observer,
    ) -> Result<Schema> {
        let has = |table: &Table, name: &String| matches!(table.find(name), Ok(Some(_)));
        let is_regression = self.named.network.output == Output::Number;
        let draft = || {
            let label = options.label.clone().or_else(|| Some(self.schema.as_ref()?.label().name.clone()));
            let label = label.filter(|label| options.label.is_some() || tables.iter().any(|table| has(table, label)));
            // Rows that are only to be predicted have no label, and the draft then takes some input for it.
            let has_label = label.is_some() || (needs_labels && self.schema.is_none());
            let task = options.task.or(has_label.then_some(if is_regression { Task::Regress } else { Task::Classify }));
            let options = SchemaOptions { label, task, ..options.clone() };
            during(observer, Work::Reading, || table::propose(tables, &options)).map(|draft| draft.schema)
        };
        let (key, mut columns) = match &self.schema {
            Some(own) => {
                let has_id = own.key().columns.iter().all(|name| tables.iter().all(|table| has(table, name)));
                let key = match (options.id.is_empty(), has_id && own.id().is_some(), tables.len()) {
                    (true, true, _) => own.key().clone(),
                    (true, false, 1) => RowKey::from(None),
                    _ => draft()?.key().clone(),
                };
                let mut columns = own.columns().to_vec();
                columns[own.inputs().len()].name = options.label.clone().unwrap_or_else(|| own.label().name.clone());
                (key, columns)
            }
            None => {
                let draft = draft()?;
                let label = match needs_labels || options.label.is_some() {
                    true => draft.label().clone(),
                    false => {
                        require!(
                            !is_regression,
                            "a job gives an imported regression's predictions in the range of a label; name one, or give a schema"
                        );
                        let kind = Kind::Category { values: self.named.classes.clone(), other: false };
                        Column { name: "prediction".into(), details: Default::default(), kind }
                    }
                };
                let others = draft.key().columns.iter().chain(&options.ignore).chain([&label.name]).collect();
                let inputs = self.named.fields.iter().zip(self.input_names(tables, others)?);
                let read = inputs.filter(|(field, _)| !field.terms.is_empty() || !self.named.has_names());
                let columns = read.map(|(field, name)| column_for(field, name)).chain([label]);
                (draft.key().clone(), columns.collect())
            }
        };
        let label = columns[columns.len() - 1].name.clone();
        let build =
            |columns| Schema::up_to(backprop::MAX_COLUMNS, key.clone(), &label, columns).map_err(Error::invalid);
        let extremes = extremes(tables, &build(columns.clone())?)?;
        for (column, [least, greatest]) in columns.iter_mut().zip(extremes) {
            column.details.typical = None;
            match &mut column.kind {
                Kind::Number { range, .. } if self.schema.is_some() || column.name == label => {
                    *range = [range[0].min(least), range[1].max(greatest)];
                }
                Kind::Number { range, .. } if least < greatest => *range = [least, greatest],
                Kind::Number { range, .. } if least == greatest => *range = [least - 1.0, greatest + 1.0],
                _ => {}
            }
        }
        build(columns)
    }

    /// The name of each field. Where the model has none, they are those of the tables' columns in turn, but for
    /// those already `seen`.
    fn input_names<'a>(&self, tables: &'a [Table], mut seen: Vec<&'a String>) -> Result<Vec<String>> {
        if self.named.has_names() {
            return Ok(self.named.fields.iter().map(|field| field.name.clone()).collect());
        }
        let others = seen.len();
        for name in tables.iter().flat_map(Table::names) {
            if !seen.iter().any(|seen| seen.eq_ignore_ascii_case(name)) {
                seen.push(name);
            }
        }
        let (wanted, found) = (self.named.fields.len(), seen.len() - others);
        require!(
            wanted == found,
            "the model takes {wanted} columns without names, and the files have {found} besides the ID and the label"
        );
        Ok(seen.drain(others..).cloned().collect())
    }
}

/// A column from whose cells a field's terms can be told. A number's range is left to be set.
fn column_for(field: &Field, name: String) -> Column {
    let listed = field.terms.iter().filter_map(|term| match term {
        Term::Category(text) => Some(text.clone()),
        Term::Equals(number) => Some(number.to_string()),
        Term::Number(_) | Term::Empty => None,
    });
    let log_above = field.terms.iter().find_map(|term| if let Term::Number(own) = term { own.log_above } else { None });
    let kind = match Vec::from_iter(listed) {
        values if values.is_empty() => Kind::Number { range: [0.0, 1.0], log_above },
        values => Kind::Category { values, other: field.unlisted != Unlisted::Refused },
    };
    Column { name, details: Default::default(), kind }
}

/// The least and the greatest number in each column.
fn extremes(tables: &[Table], schema: &Schema) -> Result<Vec<[f64; 2]>> {
    let mut extremes = vec![[f64::INFINITY, f64::NEG_INFINITY]; schema.columns().len()];
    for table in tables {
        let binding = Binding::new(table, schema)?;
        let places: Vec<usize> = (0..extremes.len()).filter_map(|column| binding.place(column)).collect();
        table.each_row_of(&places, |row| {
            for (column, [least, greatest]) in extremes.iter_mut().enumerate() {
                // Encoding the table reports any fault.
                if let Ok(Value::Number(number)) = binding.value(row, column) {
                    (*least, *greatest) = (least.min(number), greatest.max(number));
                }
            }
            Ok(())
        })?;
    }
    Ok(extremes)
}

/// Refuses a job whose uploads lack the label that it needs, or a column that its model reads.
pub(crate) fn require_columns<'a>(
    kind: &JobKind,
    schema: &Schema,
    uploads: impl Iterator<Item = &'a [usize]> + Clone,
) -> Result<()> {
    let (label, purpose) = (&schema.label().name, if kind.is_train() { "learn" } else { "score" });
    let has_label = uploads.clone().any(|columns| columns.contains(&schema.inputs().len()));
    let is_enough = has_label || matches!(kind, JobKind::Describe | JobKind::Score { .. });
    require!(is_enough, "no file has the label {label:?}, so there is nothing to {purpose}; add one that does");
    let Some(GivenModel::Sealed { network, .. }) = kind.model() else { return Ok(()) };
    let unheld = network.reads.iter().filter(|column| !uploads.clone().any(|columns| columns.contains(column)));
    let names: Vec<&str> = unheld.filter_map(|&column| Some(&*schema.inputs().get(column)?.name)).collect();
    require!(names.is_empty(), "the model reads {names:?}, which none of the job's tables has; add one that does");
    Ok(())
}
