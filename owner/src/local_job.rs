//! A job that trains nothing, made ready from files on this machine.

use std::path::PathBuf;

use backprop::{JobKind, ModelWords, Settings};
use table::{Schema, SchemaOptions, Table};

use crate::dry_run::{self, DryRunOptions, Holding};
use crate::error::Result;
use crate::events::Observer;
use crate::files::{SchemaDraft, open_all};
use crate::finding::Finding;
use crate::given_model::ModelToApply;

/// What is asked of some files.
pub enum Question {
    /// Their cohort table.
    Describe,
    /// How well a model predicts their labels.
    Evaluate(ModelToApply),
    /// A model's prediction for each row of the first.
    Score(ModelToApply),
}

/// Files as the holdings of a job, each one owner's.
pub struct LocalJob {
    /// The files' names.
    pub title: String,
    /// The schema that was given, or else one that suits the files and the model.
    pub schema: Schema,
    /// The job's settings.
    pub settings: Settings,
    /// The words of its model.
    pub model: ModelWords,
    /// The files.
    pub tables: Vec<Table>,
    /// Their cells.
    pub holdings: Vec<Holding>,
}

impl LocalJob {
    /// Reads and checks the files. Of the settings in `options` it heeds the noise, the rows and the seed.
    pub fn new(
        files: &[PathBuf],
        question: &Question,
        options: &DryRunOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let given = options.schema.as_ref().map(|given| &given.schema);
        let applied =
            if let Question::Evaluate(model) | Question::Score(model) = question { Some(model) } else { None };
        let tables = open_all(files, &options.encode.read, given.or_else(|| applied?.own_schema()))?;
        // A cohort table is how a difference in units comes to light, so that is no reason to refuse one.
        let columns = SchemaOptions { allows_mixed_units: applied.is_none(), ..options.columns.clone() };
        let schema = match (given, applied) {
            (Some(schema), _) => schema.clone(),
            (None, Some(model)) => {
                model.schema_for(&tables, &columns, matches!(question, Question::Evaluate(_)), observer)?
            }
            (None, None) => SchemaDraft::from_tables(&tables, &columns, observer)?.schema,
        };
        let (kind, model) = match (applied.map(|model| model.on(&schema)).transpose()?, question) {
            (None, _) => (JobKind::Describe, ModelWords::default()),
            (Some(own), Question::Score(_)) => (JobKind::Score { model: own.public, upload: 0 }, own.words),
            (Some(own), _) => (JobKind::Evaluate(own.public), own.words),
        };
        let Settings { epsilon, rows, seed, products, .. } = options.training.for_dry_run();
        let settings = Settings { kind, epsilon, rows, seed, products, ..Settings::default() };
        let holdings = dry_run::hold_for(&tables, &schema, &settings, options, observer)?;
        Ok(Self { title: dry_run::title(files), schema, settings, model, tables, holdings })
    }

    /// Gives, bit for bit, the result of an encrypted job on the same holdings.
    pub fn run(&self, observer: &dyn Observer) -> Result<Finding> {
        dry_run::compute(&self.title, &self.schema, &self.settings, &self.model, &self.holdings, observer)
    }
}
