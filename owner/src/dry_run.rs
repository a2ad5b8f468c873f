//! A job on one machine, in the arithmetic of an encrypted one but without the encryption.

use std::path::PathBuf;

use backprop::privacy::{NoiseSeed, TRAINING_EPSILON};
use backprop::{JobKind, Join, ModelWords, Program, Settings, run_clear, score_exactly};
use network::Contribution;
use table::{Cells, OutOfRange, Pseudonyms, Schema, SchemaOptions, Table};

use crate::client::studies::{Study, Upload};
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::files::{EncodeOptions, GivenSchema, SchemaDraft, open_all};
use crate::finding::Finding;
use crate::folds::cross_validate;
use crate::given_model::require_columns;
use crate::survival::SurvivalOptions;
use crate::trained::{NoiseCost, Origin, Trained};
use crate::training_options::TrainingOptions;

/// Past this many holdout rows the noise costs little, and a second training would cost much time.
const NOISE_COST_ROWS: u64 = 10_000;

/// How to do a dry run.
#[derive(Clone, Debug, Default)]
pub struct DryRunOptions {
    /// The schema. Without one, it is drafted from the files.
    pub schema: Option<GivenSchema>,
    /// What a drafted schema should hold.
    pub columns: SchemaOptions,
    /// The network and how it is trained.
    pub training: TrainingOptions,
    /// If set, the label is a time, and the model gives the risk of an event.
    pub survival: Option<SurvivalOptions>,
    /// How the files become cells.
    pub encode: EncodeOptions,
    /// For training: also cross-validate, in so many folds.
    pub folds: Option<usize>,
}

impl DryRunOptions {
    /// The schema and the settings with which these tables are trained on.
    pub fn settle(&self, tables: &[Table], observer: &dyn Observer) -> Result<(Schema, Settings)> {
        let (settings, survival) = (self.training.for_dry_run(), self.survival.as_ref());
        // A coefficient needs its column's own units.
        let plain_axes = self.columns.plain_axes || settings.hidden.is_empty();
        let columns = SchemaOptions { plain_axes, ..SurvivalOptions::in_draft(survival, &self.columns) };
        let schema = match &self.schema {
            Some(given) => given.schema.clone(),
            None => SchemaDraft::from_tables(tables, &columns, observer)?.schema,
        };
        SurvivalOptions::in_settings(survival, &settings, &schema, observer).map(|settings| (schema, settings))
    }
}

/// Trains on `files`, joined as if each were one owner's.
pub fn run(files: &[PathBuf], options: &DryRunOptions, observer: &dyn Observer) -> Result<Trained> {
    let tables = open_all(files, &options.encode.read, options.schema.as_ref().map(|given| &given.schema))?;
    let (schema, ref settings) = options.settle(&tables, observer)?;
    require!(
        settings.survival.is_none() || options.folds.is_none(),
        "a survival model cannot be cross-validated; try several seeds"
    );
    let holdings = hold_for(&tables, &schema, settings, options, observer)?;
    let mut trained = train(&title(files), &schema, settings, &holdings, observer)?;
    if settings.epsilon.is_none() && (1..=NOISE_COST_ROWS).contains(&trained.summary().holdout_rows) {
        trained.with_noise = during(observer, Work::Training, || noise_cost(&schema, settings, &holdings))?;
    }
    let validate = |folds| cross_validate(&schema, settings, &holdings, folds, observer);
    trained.cross_validation = options.folds.map(validate).transpose()?;
    Ok(trained)
}

/// The holdings of a dry run with these options.
pub(crate) fn hold_for(
    tables: &[Table],
    schema: &Schema,
    settings: &Settings,
    options: &DryRunOptions,
    observer: &dyn Observer,
) -> Result<Vec<Holding>> {
    let (Settings { kind, seed, .. }, out_of_range) = (settings, options.encode.out_of_range);
    let mut holdings = hold_as(kind, tables, schema, *seed, out_of_range, observer)?;
    if let Some(study) = options.schema.as_ref().and_then(|given| given.study.as_ref()) {
        order_as_in(study, tables, &mut holdings, out_of_range, observer)?;
    }
    Ok(holdings)
}

/// Trains the same network again as `propose` would by default, and scores it on the same holdout.
fn noise_cost(schema: &Schema, exact: &Settings, holdings: &[Holding]) -> Result<Option<NoiseCost>> {
    let &Settings { ref hidden, activation, loss, holdout, balance_classes, rows, seed, .. } = exact;
    let noisy = Settings { survival: exact.survival.clone(), ..Settings::with_noise(TRAINING_EPSILON) };
    let settings = Settings { hidden: hidden.clone(), activation, loss, holdout, balance_classes, rows, seed, ..noisy };
    let holdout = score_exactly(&program(schema, &settings, holdings)?, &codes(holdings)?, &noise_seeds(seed))?;
    Ok(holdout.map(|holdout| NoiseCost::new(TRAINING_EPSILON, schema, &holdout)))
}

fn codes(holdings: &[Holding]) -> Result<Vec<Vec<u16>>> {
    holdings.iter().map(|holding| Ok(holding.cells.codes(0..holding.cells.rows())?)).collect()
}

/// One owner's cells.
pub struct Holding {
    /// The owner, or its file.
    pub name: String,
    /// What it would upload.
    pub cells: Cells,
}

/// Stands in for a secret where a run must be repeatable. Anyone can work it out, so a real study never uses one.
pub fn from_seed(seed: u64, purpose: &str) -> [u8; 32] {
    blake3::derive_key("blindprop v1 stand-ins for secrets", format!("{seed} {purpose}").as_bytes())
}

/// The cloud's and the trust agent's seeds of a simulated noise, which protects nothing.
pub fn noise_seeds(seed: u64) -> [NoiseSeed; 2] {
    ["noise of the cloud", "noise of the trust agent"].map(|purpose| NoiseSeed::from_bytes(from_seed(seed, purpose)))
}

/// The files' names, to head a report.
pub fn title(files: &[PathBuf]) -> String {
    files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// Checks and encodes each table as one owner's, in a row order that follows from `seed`.
pub fn hold(
    tables: &[Table],
    schema: &Schema,
    seed: u64,
    out_of_range: OutOfRange,
    observer: &dyn Observer,
) -> Result<Vec<Holding>> {
    hold_as(&JobKind::Train, tables, schema, seed, out_of_range, observer)
}

fn hold_as(
    kind: &JobKind,
    tables: &[Table],
    schema: &Schema,
    seed: u64,
    out_of_range: OutOfRange,
    observer: &dyn Observer,
) -> Result<Vec<Holding>> {
    let encoded = tables.iter().enumerate().map(|(index, table)| {
        let pseudonyms = Pseudonyms::new(&from_seed(seed, "study"), &from_seed(seed, &format!("file {index}")));
        let (cells, check) =
            during(observer, Work::Checking, || table::encode(table, schema, &pseudonyms, out_of_range))?;
        observer.on(Event::CheckedPart { file: table.name(), check: &check });
        Ok((cells, check))
    });
    let encoded = encoded.collect::<Result<Vec<_>>>()?;
    let files: Vec<_> = tables.iter().zip(&encoded).map(|(table, (cells, check))| (table, cells, check)).collect();
    if *kind != JobKind::Describe {
        table::check_agreement(&files, schema)?;
    }
    Ok(tables.iter().zip(encoded).map(|(table, (cells, _))| Holding { name: table.name().into(), cells }).collect())
}

/// Orders rows with IDs as the study's jobs do, if each file has the shape of one of its uploads.
///
/// No other files could give a job's model, and the trust agent would count their IDs for nothing.
fn order_as_in(
    study: &Study,
    tables: &[Table],
    holdings: &mut [Holding],
    out_of_range: OutOfRange,
    observer: &dyn Observer,
) -> Result<()> {
    let is_uploaded = |Holding { cells, .. }: &Holding| {
        study.uploads.iter().any(|Upload { rows, columns, .. }| *rows == cells.rows() && columns == cells.columns())
    };
    if study.schema.id().is_some() && holdings.iter().all(is_uploaded) {
        for (table, holding) in tables.iter().zip(holdings) {
            let pseudonyms = study.pseudonyms(table, &table.digest()?, out_of_range, observer)?;
            holding.cells = table::encode(table, &study.schema, &pseudonyms, out_of_range)?.0;
        }
    }
    Ok(())
}

/// Joins the holdings, and refuses a job that the servers would refuse before they train.
pub fn program(schema: &Schema, settings: &Settings, holdings: &[Holding]) -> Result<Program> {
    require_columns(&settings.kind, schema, holdings.iter().map(|holding| holding.cells.columns()))?;
    let pseudonyms = holdings.iter().map(|holding| Ok(holding.cells.pseudonyms(0..holding.cells.rows())?));
    let pseudonyms = pseudonyms.collect::<Result<Vec<_>>>()?;
    let uploads: Vec<_> =
        holdings.iter().zip(&pseudonyms).map(|(held, rows)| (held.cells.columns(), &rows[..])).collect();
    Join::new(&schema.layout(), settings, &uploads)
        .map(|join| join.blurred(&schema.layout(), settings, &noise_seeds(settings.seed)[0]))
        .and_then(|join| Program::new(schema.layout(), settings.clone(), join))
        .map_err(|error| named(error, holdings))
}

/// Names the holding that an error is about, if it is about one.
fn named(error: backprop::Error, holdings: &[Holding]) -> Error {
    match error.upload().and_then(|upload| holdings.get(upload)) {
        Some(holding) => Error::Within { context: holding.name.clone(), source: error.into() },
        None => error.into(),
    }
}

/// Gives, bit for bit, the model of an encrypted job on the same holdings in the same order.
pub fn train(
    title: &str,
    schema: &Schema,
    settings: &Settings,
    holdings: &[Holding],
    observer: &dyn Observer,
) -> Result<Trained> {
    compute(title, schema, settings, &ModelWords::default(), holdings, observer)?.trained()
}

/// The same for a job of any kind. `model` has the words of any model that it applies.
pub fn compute(
    title: &str,
    schema: &Schema,
    settings: &Settings,
    model: &ModelWords,
    holdings: &[Holding],
    observer: &dyn Observer,
) -> Result<Finding> {
    let program = program(schema, settings, holdings)?.with_model(model.clone());
    let codes = codes(holdings)?;
    let mut report = |progress| observer.on(Event::Training(progress));
    let result =
        during(observer, Work::Training, || run_clear(&program, &codes, &noise_seeds(settings.seed), &mut report));
    let result = result.map_err(|error| named(error, holdings))?;

    let contribution = |Holding { name, cells }: &Holding| Contribution {
        owner: name.clone(),
        rows: cells.rows(),
        columns: cells.columns().into(),
        approved: false,
    };
    let contributions = holdings.iter().map(contribution).collect();
    let origin =
        Origin { title: title.into(), job: None, schema: schema.clone(), settings: settings.clone(), contributions };
    Finding::new(origin, &result)
}
