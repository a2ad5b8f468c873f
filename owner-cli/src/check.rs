//! The findings of a file's check, in words.

use table::Check;

use crate::file_remedy::flag;
use crate::ui::{Ui, count, grid};

/// Tells of each way in which the cells differ from what the file says, unless a draft has `told` it.
pub(crate) fn tell_changes(file: &str, check: &Check, told: &[String], ui: Ui) {
    let changes = changes(check).map(|change| format!("{file}: {change}"));
    changes.filter(|change| !told.contains(change)).for_each(|change| ui.note(change));
    check.warnings.iter().for_each(|warning| ui.warn(warning.worded(flag)));
    for column in check.columns.iter().filter(|column| 2 * column.other > check.rows as u64 - column.empty) {
        ui.warn(format_args!(
            "most of {:?} went to \"other\"; does {file} spell its values as the schema does?",
            column.name
        ));
    }
}

fn changes(check: &Check) -> impl Iterator<Item = String> {
    let of_columns = check.columns.iter().flat_map(|column| {
        let counts =
            [(column.other, "went to \"other\""), (column.out_of_range, "outside the range changed, as asked")];
        let counts = counts.into_iter().filter(|(cells, _)| *cells > 0);
        counts.map(|(cells, fate)| format!("in {:?}, {} {fate}", column.name, count(cells, "value")))
    });
    of_columns.chain(check.notes.iter().map(|note| note.worded(flag)))
}

/// Tells of the columns that did not match, and of the changes.
pub(crate) fn tell_all(file: &str, check: &Check, ui: Ui) {
    unmatched(check).for_each(|note| ui.note(note));
    tell_changes(file, check, &[], ui);
}

fn unmatched(check: &Check) -> impl Iterator<Item = String> {
    let lists = [("not in this file", &check.absent), ("not in the schema, so not read", &check.ignored)];
    lists.into_iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| {
        format!("{what}: {}", names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", "))
    })
}

pub(crate) fn describe(file: &str, check: &Check) -> String {
    let rows = check.columns.iter().map(|column| {
        let filled = check.rows as u64 - column.empty;
        [column.name.clone(), filled.to_string(), column.empty.to_string(), column.other.to_string()]
    });
    let (size, width) = (count(check.rows as u64, "row"), count(check.columns.len() as u64, "column"));
    format!("{file} fits the schema: {size}, {width}.\n{}", grid(["column", "filled", "empty", "other"], rows))
}
