//! Training on one machine, in the arithmetic of an encrypted job but without the encryption.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use backprop::{Join, Program, Settings, train_clear};
use network::Contribution;
use table::{Cells, OutOfRange, Pseudonyms, Schema, SchemaOptions, Table};

use crate::trained::{Origin, Trained};
use crate::ui::{Meter, Ui};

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

/// The study secret under which [`hold`] makes its pseudonyms.
pub fn study_secret(seed: u64) -> [u8; 32] {
    from_seed(seed, "study")
}

/// The files' names, to head a report.
pub fn title(files: &[PathBuf]) -> String {
    files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// Drafts a schema from `tables`, and says what it decided.
pub fn infer_schema(tables: &[Table], wishes: &SchemaOptions, ui: Ui) -> Result<Schema> {
    let proposal = ui.while_busy("Reading", || table::propose(tables, wishes))?;
    proposal.notes.iter().for_each(|note| ui.note(note.worded(crate::file_remedy::flag)));
    Ok(proposal.schema)
}

/// Checks and encodes each table as one owner's, in a row order that follows from `seed`.
pub fn hold(tables: &[Table], schema: &Schema, seed: u64, out_of_range: OutOfRange, ui: Ui) -> Result<Vec<Holding>> {
    hold_under(&study_secret(seed), tables, schema, seed, out_of_range, ui)
}

/// The same under a real study's secret, which orders rows with IDs as that study's jobs do.
pub fn hold_under(
    secret: &[u8; 32],
    tables: &[Table],
    schema: &Schema,
    seed: u64,
    out_of_range: OutOfRange,
    ui: Ui,
) -> Result<Vec<Holding>> {
    let holdings = tables.iter().enumerate().map(|(index, table)| {
        let pseudonyms = Pseudonyms::new(secret, &from_seed(seed, &format!("file {index}")));
        let (cells, check) = ui.while_busy("Checking", || table::encode(table, schema, &pseudonyms, out_of_range))?;
        crate::check::tell_changes(table.name(), &check, ui);
        Ok(Holding { name: table.name().into(), cells })
    });
    holdings.collect()
}

/// Joins the holdings, and refuses a job that the servers would refuse before they train.
pub fn program(schema: &Schema, settings: &Settings, holdings: &[Holding]) -> Result<Program> {
    let has_label = holdings.iter().any(|holding| holding.cells.columns().contains(&schema.inputs().len()));
    ensure!(
        has_label,
        "no file has the label {:?}, so there is nothing to learn; add one that does",
        schema.label().name
    );
    let pseudonyms = holdings.iter().map(|holding| Ok(holding.cells.read(0..holding.cells.rows())?.pseudonyms));
    let pseudonyms = pseudonyms.collect::<Result<Vec<_>>>()?;
    let uploads: Vec<_> =
        holdings.iter().zip(&pseudonyms).map(|(held, rows)| (held.cells.columns(), &rows[..])).collect();
    Join::new(&schema.layout(), settings.rows, &uploads)
        .and_then(|join| Program::new(schema.layout(), settings.clone(), join))
        .map_err(|error| named(&error, holdings))
}

fn named(error: &backprop::Error, holdings: &[Holding]) -> anyhow::Error {
    match error.upload().and_then(|upload| holdings.get(upload)) {
        Some(holding) => anyhow!("{}: {error}", holding.name),
        None => anyhow!("{error}"),
    }
}

/// Gives, bit for bit, the model of an encrypted job on the same holdings in the same order.
pub fn train(title: &str, schema: &Schema, settings: &Settings, holdings: &[Holding], ui: Ui) -> Result<Trained> {
    let program = program(schema, settings, holdings)?;
    let codes = holdings.iter().map(|holding| Ok(holding.cells.read(0..holding.cells.rows())?.codes));
    let mut meter = Meter::new(ui);
    let outcome = train_clear(&program, &codes.collect::<Result<Vec<_>>>()?, &mut |progress| meter.training(progress));
    let outcome = outcome.map_err(|error| named(&error, holdings))?;

    let contribution = |Holding { name, cells }: &Holding| Contribution {
        owner: name.clone(),
        rows: cells.rows(),
        columns: cells.columns().into(),
        approved: false,
    };
    let contributions = holdings.iter().map(contribution).collect();
    let origin =
        Origin { title: title.into(), job: None, schema: schema.clone(), settings: settings.clone(), contributions };
    Trained::new(origin, outcome)
}
