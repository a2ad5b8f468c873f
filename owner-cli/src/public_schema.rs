//! What a new study makes public, shown before it does.

use anyhow::Result;
use owner::files::GivenSchema;
use table::Schema;

use crate::ui::{Ui, confirm};

/// Shows all of a schema. It asks first if some values seem to point to people.
pub(crate) fn show_and_confirm(name: &str, given: &GivenSchema, is_confirmed: bool, ui: Ui) -> Result<()> {
    let doubts = given.doubts_before_publishing()?;
    let asks = !is_confirmed && !doubts.is_empty();
    let schema = given.schema.to_toml();
    Ui { quiet: ui.quiet && !asks, ..ui }.note(format_args!(
        "This becomes public, for good: both servers and every member can read the name {name:?} and this schema.\n\n{schema}"
    ));
    doubts.iter().for_each(|doubt| ui.warn(doubt));
    if asks { confirm("Create the study?") } else { Ok(()) }
}

/// The ID's columns, and how many rows a person may have if that is more than one.
pub(crate) fn key(schema: &Schema) -> String {
    let names = schema.key().columns.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" and ");
    match schema.key().rows_per_person {
        1 => names,
        rows => format!("{names}, with up to {rows} rows for one person"),
    }
}
