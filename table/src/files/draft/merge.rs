//! Merges the drafts of owners who cannot pool their samples.

use super::propose::Proposal;
use crate::column::{Column, Kind};
use crate::details::Details;
use crate::files::categories::truth;
use crate::files::conventions::{category_key, listed_key};
use crate::files::error::FileError;
use crate::files::message::{Message, Remedy, listed, shown};
use crate::files::options::SchemaOptions;
use crate::schema::{RowKey, Schema};
use crate::text::{exact_name_key, fold, name_key};

/// One schema that takes the files of all the `drafts`, each of which comes with a name for messages.
///
/// Of the options it heeds the label, the columns to ignore and the bound on a person's rows.
pub fn merge(drafts: &[(String, Schema)], options: &SchemaOptions) -> Result<Proposal, FileError> {
    let Some(((first_name, first), rest)) = drafts.split_first() else {
        return Err(FileError::new("there is no draft to merge".to_owned()));
    };
    let keys = |names: &[String]| names.iter().map(|name| name_key(name)).collect::<Vec<_>>();
    let (mut columns, mut key, mut warnings) = (first.columns().to_vec(), first.key().clone(), Vec::new());
    for (name, draft) in rest {
        let RowKey { columns: id, person_columns, rows_per_person } = draft.key();
        if keys(id) != keys(&key.columns) {
            let [ours, theirs] = [&key.columns, id]
                .map(|id| if id.is_empty() { "no ID".into() } else { format!("the ID {}", listed(id)) });
            return Err(FileError::new(format!(
                "{first_name} has {ours} and {name} has {theirs}; give the drafts one ID"
            )));
        }
        key.rows_per_person = key.rows_per_person.max(*rows_per_person);
        key.person_columns = key.person_columns.min(*person_columns);
        if options.label.is_none() && name_key(&draft.label().name) != name_key(&first.label().name) {
            let labels = listed(&[&first.label().name, &draft.label().name]);
            return Err(FileError::new(Message::new(
                format_args!("the drafts have the labels {labels}"),
                Remedy::Label,
            )));
        }
        for theirs in draft.columns().iter().filter(|column| !keys(&options.ignore).contains(&name_key(&column.name))) {
            let has_namesake =
                draft.columns().iter().filter(|other| name_key(&other.name) == name_key(&theirs.name)).count() > 1;
            let form = if has_namesake { exact_name_key } else { name_key };
            let Some(ours) = columns.iter_mut().find(|column| form(&column.name) == form(&theirs.name)) else {
                columns.push(theirs.clone());
                continue;
            };
            let place = format!("{name}, column {}", shown(&theirs.name));
            let is_label = name_key(&theirs.name) == name_key(options.label.as_ref().unwrap_or(&first.label().name));
            match merge_column(ours, theirs) {
                Ok(Some(doubt)) if !is_label => warnings.push(doubt.prefixed(place)),
                Ok(Some(fault)) | Err(fault) => return Err(FileError::new(fault.prefixed(place))),
                Ok(None) => {}
            }
        }
    }
    columns.retain(|column| !keys(&options.ignore).contains(&name_key(&column.name)));
    key.rows_per_person = options.rows_per_person.unwrap_or(key.rows_per_person);
    let label = options.label.as_ref().unwrap_or(&first.label().name);
    let is_in_time_order = drafts.iter().any(|(_, draft)| draft.is_in_time_order());
    let finish = if is_in_time_order { Schema::in_time_order } else { Schema::in_latest_version };
    let schema = Schema::up_to(backprop::MAX_COLUMNS, key, label, columns).and_then(finish);
    let schema = schema.map_err(|error| FileError::new(error.to_string()))?;
    Ok(Proposal { schema, notes: Vec::new(), warnings, is_in_time_order })
}

/// Widens `ours` to take the cells of `theirs` too, and says if the two seem to mean different things.
fn merge_column(ours: &mut Column, theirs: &Column) -> Result<Option<Message>, Message> {
    let is_shifted = ours.details.typical.zip(theirs.details.typical).is_some_and(|(a, b)| {
        let shifts = [a[0] / b[0], a[1] / b[1]];
        a[1] < 30.0 * a[0] && (shifts.iter().all(|&shift| shift > 1.8) || shifts.iter().all(|&shift| shift < 1.0 / 1.8))
    });
    merge_details(&mut ours.details, &theirs.details)?;
    let is_boolean = |column: &Column| {
        let values = column
            .kind
            .categories()
            .into_iter()
            .filter(|&value| Some(value) != column.details.empty.as_deref() || truth(value).is_some());
        let sides: Vec<_> = values.map(|value| truth(&fold(value))).collect();
        let is_flag = matches!(column.kind, Kind::Number { range: [0.0, 2.0], .. });
        is_flag || sides == [Some(false), Some(true)] || sides == [Some(true), Some(false)]
    };
    let are_booleans = is_boolean(ours) && is_boolean(theirs);
    let as_text = ours.details.as_text;
    match (&mut ours.kind, &theirs.kind) {
        (Kind::Number { range, log_above }, Kind::Number { range: other, log_above: other_log }) => {
            let (widths, is_linear) = ([range[1] - range[0], other[1] - other[0]], log_above.or(*other_log).is_none());
            let is_apart = range[1] <= other[0] || other[1] <= range[0];
            let doubt = "its numbers are unlike those of the drafts before it, as if in another unit";
            *range = [range[0].min(other[0]), range[1].max(other[1])];
            *log_above = log_above.iter().chain(other_log).copied().reduce(f64::min);
            let is_unlike =
                is_apart || is_shifted || (is_linear && widths[0].max(widths[1]) >= 10.0 * widths[0].min(widths[1]));
            return Ok(is_unlike.then(|| Message::new(doubt, Remedy::Mapping)));
        }
        (Kind::Date { range }, Kind::Date { range: other }) => {
            *range = [range[0].min(other[0]), range[1].max(other[1])]
        }
        (kind, other) if are_booleans => {
            let has_empty_category = |kind: &Kind| kind.categories().len() > 2;
            if kind != other && !has_empty_category(kind) {
                *kind = if has_empty_category(other) { other.clone() } else { Kind::Boolean {} };
                ours.details.empty_is_input = false;
            }
        }
        (Kind::Category { values, other }, Kind::Category { values: more, other: takes_others }) => {
            let key = |value: &String| if as_text { category_key(value, None) } else { listed_key(value) };
            let known: Vec<String> = values.iter().map(key).collect();
            let new: Vec<String> = more.iter().filter(|value| !known.contains(&key(value))).cloned().collect();
            let is_reworded = new.len() == more.len() || (values.len() == 2 && more.len() == 2 && !new.is_empty());
            let doubt = format!("its values {} are unlike {}", listed(more), listed(values));
            values.extend(new);
            *other |= takes_others;
            return Ok(is_reworded.then(|| Message::new(doubt, Remedy::Mapping)));
        }
        _ => return Err("it has another type than in the drafts before it; give it one type in all".to_owned().into()),
    }
    Ok(None)
}

fn merge_details(ours: &mut Details, theirs: &Details) -> Result<(), Message> {
    let Details { unit, typical, missing, empty_is_input, empty, at_bounds, century, as_text, groups, description } =
        theirs.clone();
    let differs =
        |ours: &Option<String>, theirs: &Option<String>| ours.iter().zip(theirs).any(|(a, b)| fold(a) != fold(b));
    let is_apart = ours.typical.zip(typical).is_some_and(|(a, b)| is_outside(a, b) && is_outside(b, a));
    if differs(&ours.unit, &unit) || is_apart {
        return Err(Message::new(
            "its unit or its typical values differ from those of the drafts before it",
            Remedy::Mapping,
        ));
    }
    if differs(&ours.empty, &empty) || ours.century.zip(century).is_some_and(|(a, b)| a != b) {
        return Err("its `empty` or `century` differs from that of the drafts before it; agree on one"
            .to_owned()
            .into());
    }
    let add = |codes: &mut Vec<String>, more: Vec<String>| {
        let known: Vec<String> = codes.iter().map(|code| fold(code)).collect();
        codes.extend(more.into_iter().filter(|code| !known.contains(&fold(code))));
    };
    add(&mut ours.missing, missing);
    groups.into_iter().for_each(|(value, codes)| add(ours.groups.entry(value).or_default(), codes));
    ours.typical = ours.typical.into_iter().chain(typical).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    ours.unit = ours.unit.take().or(unit);
    ours.empty = ours.empty.take().or(empty);
    ours.description = ours.description.take().or(description);
    ours.century = ours.century.or(century);
    ours.empty_is_input |= empty_is_input;
    ours.at_bounds |= at_bounds;
    ours.as_text |= as_text;
    Ok(())
}

/// Whether the middle of one draft's typical values, which is near its median, is outside another's.
fn is_outside([low, high]: [f64; 2], bounds: [f64; 2]) -> bool {
    let middle = if low > 0.0 { (low * high).sqrt() } else { low.midpoint(high) };
    !(bounds[0]..=bounds[1]).contains(&middle)
}
