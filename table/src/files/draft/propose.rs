//! Drafts a schema from sample files.

use super::key::{guess_key, person_first, repeating_person, round_up};
use super::kinds::{Given, Unfit, draft_column};
use super::listing::{Drafted, Role};
use super::relations::{Labels, values};
use super::samples::Samples;
use super::time::is_running_time;
use crate::column::{Column, Kind};
use crate::files::agreement::check_units;
use crate::files::categories::truth;
use crate::files::error::FileError;
use crate::files::message::{Message, Remedy, listed, shown};
use crate::files::names::{is_named_id, is_pandas_index};
use crate::files::options::{SchemaOptions, Task};
use crate::files::spread::Quantiles;
use crate::files::table::Table;
use crate::schema::{RowKey, Schema};
use crate::text::fold;

/// A draft schema.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// It holds no exact extreme, no rare value and nothing that points to a person.
    pub schema: Schema,
    /// What was decided or left out, and why. These are for the creator alone.
    pub notes: Vec<Message>,
    /// What may make a model wrong. These too are for the creator alone.
    pub warnings: Vec<Message>,
    /// Whether a time runs through the rows. The schema says so too, unless it has an ID.
    pub is_in_time_order: bool,
}

/// Reads every row of `tables` and drafts one schema for all of them.
pub fn propose(tables: &[Table], options: &SchemaOptions) -> Result<Proposal, FileError> {
    propose_up_to(backprop::MAX_COLUMNS, tables, options)
}

/// As [`propose`], for a learner that takes `most` columns.
pub fn propose_up_to(most: usize, tables: &[Table], options: &SchemaOptions) -> Result<Proposal, FileError> {
    let mut samples = Samples::read(tables, options, &[])?;
    let (mut notes, mut warnings) = (std::mem::take(&mut samples.notes), Vec::new());
    if samples.profiles.len() < 2 {
        return Err(Samples { notes, ..samples }.too_few_columns());
    }
    let named = Named::find(&samples, options)?;
    let label = choose_label(&samples, options, &named, &mut notes)?;
    let is_free = |column| column != label && Some(column) != named.event && !named.ignored.contains(&column);
    let mut id = if named.id.is_empty() { guess_key(&samples, is_free) } else { named.id.clone() };
    let person_columns = person_first(&samples, &mut id);
    // An ID that comes back just once or twice is more likely a mistake, which the check names.
    let is_mostly_unique = |column: usize| {
        samples.profiles[column].is_unique()
            && samples.profiles[column].repeats < 3
            && options.rows_per_person.is_none()
    };
    let may_repeat = !id.is_empty() && (id.len() > 1 || !is_mostly_unique(id[0]));
    let outside_id = repeating_person(&samples, id.first().copied()).filter(|&column| !may_repeat && column != label);
    let person = if may_repeat { &id[..person_columns] } else { outside_id.as_slice() };
    if !person.is_empty() {
        samples = Samples::read(tables, options, person)?;
    }
    let key = row_key(&samples, options, &id, person_columns.max(1), may_repeat, &mut notes)?;
    if let Some(person) = outside_id {
        let name = shown(&samples.profiles[person].name);
        let risk = format_args!("IDs repeat in {name}, so one person's rows may be on both sides of the holdout");
        warnings.push(Message::new(risk, Remedy::SeveralIdColumns));
    }

    let draft = |column: usize, is_unordered: &dyn Fn() -> bool| {
        let is_event = Some(column) == named.event;
        let task = named.event.map_or(options.task, |_| Some(if is_event { Task::Classify } else { Task::Regress }));
        let role = Role {
            is_label: column == label || is_event,
            is_category: named.categories.contains(&column),
            blank_is_no: named.blank_is_no.contains(&column),
        };
        let (is_number, is_only_input) = (named.numbers.contains(&column), samples.profiles.len() - id.len() == 2);
        let given = Given {
            role,
            is_number,
            is_only_input,
            is_plain: options.plain_axes,
            task,
            reading: tables[0].options(),
            is_unordered,
        };
        draft_column(&samples.profiles[column], given)
    };
    let draft_outcome = |column: usize, role: &str| {
        draft(column, &|| false).map_err(|unfit| match unfit {
            Unfit::Fault(fault) => FileError::new(fault),
            Unfit::LeftOut(reason) => {
                let remedy = reason.remedy.unwrap_or(Remedy::Label);
                FileError::new(
                    reason.prefixed(format_args!("{} cannot be the {role}", shown(&samples.profiles[column].name))),
                )
                .with_remedy(remedy)
            }
        })
    };
    let drafted_label = draft_outcome(label, "label")?;
    let drafted_event =
        named.event.map(|event| draft_outcome(event, "event").map(|drafted| (event, as_event(drafted)))).transpose()?;
    let events = drafted_event.as_ref().map(|(event, drafted)| Labels::new(&samples, *event, &drafted.column));
    let (labels, mut columns) = (Labels::new(&samples, label, &drafted_label.column), Vec::new());
    for column in (0..samples.profiles.len()).filter(|&column| is_free(column) && !id.contains(&column)) {
        let name = shown(&samples.profiles[column].name);
        match draft(column, &|| labels.ignore_order_of(column)) {
            Ok(drafted) => {
                if events.iter().chain([&labels]).any(|labels| labels.are_given_away(column, &drafted.column)) {
                    let risk =
                        format_args!("{name} alone gives the label away; make sure that it is known before the label");
                    warnings.push(Message::new(risk, Remedy::Ignore));
                }
                columns.push(accept(&samples, column, drafted, options, &mut notes)?);
            }
            Err(Unfit::LeftOut(reason)) => notes.push(reason.prefixed(format_args!("left out {name}"))),
            Err(Unfit::Fault(fault)) => return Err(FileError::new(fault)),
        }
    }
    if columns.is_empty() {
        notes.insert(0, "no column is left to learn from:".to_owned().into());
        return Err(FileError::of_all(notes));
    }
    let often_empty = columns.iter().filter(|column| column.details.empty_is_input).map(|column| &column.name);
    let often_empty: Vec<&String> = often_empty.collect();
    notes.extend(
        (!often_empty.is_empty())
            .then(|| format!("whether a cell is empty is an input too in {}", listed(&often_empty)).into()),
    );
    for (column, drafted) in drafted_event.into_iter().chain([(label, drafted_label)]) {
        columns.push(accept(&samples, column, drafted, options, &mut notes)?);
    }
    let is_in_time_order =
        samples.profiles.iter().zip(0..).any(|(own, column)| column != label && is_running_time(own));
    let finish = if is_in_time_order && id.is_empty() { Schema::in_time_order } else { Schema::in_latest_version };
    let schema = Schema::up_to(most, key, &samples.profiles[label].name, columns).and_then(finish);
    let schema = schema.map_err(|error| FileError::new(error.to_string()))?;
    Ok(Proposal { schema, notes, warnings, is_in_time_order })
}

/// An event's column was drafted like a label. As a boolean it still takes every spelling of yes and no.
fn as_event(mut drafted: Drafted) -> Drafted {
    let sides: Vec<_> = drafted.column.kind.categories().into_iter().map(|value| truth(&fold(value))).collect();
    if let [Some(false), Some(true)] | [Some(true), Some(false)] = sides[..] {
        drafted.column.kind = Kind::Boolean {};
        drafted.column.details.empty = drafted.column.details.empty.map(|_| "false".into());
    }
    drafted
}

/// The profiles of the columns that the options name.
struct Named {
    id: Vec<usize>,
    ignored: Vec<usize>,
    categories: Vec<usize>,
    numbers: Vec<usize>,
    blank_is_no: Vec<usize>,
    event: Option<usize>,
}

impl Named {
    fn find(samples: &Samples, options: &SchemaOptions) -> Result<Self, FileError> {
        let all = |names: &[String]| names.iter().map(|name| samples.find(name)).collect::<Result<Vec<_>, _>>();
        options.prefixes.iter().try_for_each(|(name, _)| samples.find(name).map(drop))?;
        // A column that is left out anyway may be ignored too.
        let is_in_a_file = |name: &String| samples.files.iter().any(|file| !file.table.matches(name).is_empty());
        let ignored = options.ignore.iter().filter(|name| samples.find(name).is_ok() || !is_in_a_file(name));
        Ok(Self {
            // One name may hold a comma.
            id: all(&options.id).or_else(|error| all(&[options.id.join(",")]).map_err(|_| error))?,
            ignored: all(&ignored.cloned().collect::<Vec<_>>())?,
            categories: all(&options.categories)?,
            numbers: all(&options.numbers)?,
            blank_is_no: all(&options.blank_is_no)?,
            event: all(options.event.as_slice())?.pop(),
        })
    }
}

fn choose_label(
    samples: &Samples,
    options: &SchemaOptions,
    named: &Named,
    notes: &mut Vec<Message>,
) -> Result<usize, FileError> {
    let (profiles, is_free) = (&samples.profiles, |column| {
        !named.ignored.contains(&column) && !named.id.contains(&column) && Some(column) != named.event
    });
    // pandas writes its index last in a Parquet file.
    let is_index = |name: &str| is_pandas_index(name) || is_named_id(name);
    let is_usable = |&column: &usize| {
        is_free(column)
            && profiles[column].filled > 0
            && !(is_index(&profiles[column].name) && profiles[column].is_unique())
    };
    let label = match &options.label {
        Some(name) => samples.find(name)?,
        None => (0..profiles.len()).rfind(is_usable).unwrap_or(0),
    };
    let name = shown(&profiles[label].name);
    if !is_free(label) {
        return Err(FileError::new(Message::new(
            format_args!("{name} cannot be the label as well as the ID, the event or ignored"),
            Remedy::Label,
        )));
    }
    notes.extend(
        options
            .label
            .is_none()
            .then(|| Message::new(format_args!("the label is {name}, the last column"), Remedy::Label)),
    );
    Ok(label)
}

fn row_key(
    samples: &Samples,
    options: &SchemaOptions,
    id: &[usize],
    person_columns: usize,
    repeats: bool,
    notes: &mut Vec<Message>,
) -> Result<RowKey, FileError> {
    let columns: Vec<String> = id.iter().map(|&column| samples.profiles[column].name.clone()).collect();
    let least = if person_columns < id.len() { 2 } else { 1 };
    let rows_per_person =
        options.rows_per_person.unwrap_or(if repeats { round_up(samples.rows_per_person).max(least) } else { 1 });
    if options.id.is_empty() && !columns.is_empty() {
        notes.push(Message::new(format_args!("rows join by {}", listed(&columns)), Remedy::Id));
    }
    if let Some(person) = columns.get(..person_columns).filter(|_| rows_per_person > 1) {
        let (repeat, is_whole_id) = (format!("IDs repeat in {}", listed(person)), person_columns == id.len());
        if rows_per_person > backprop::MAX_ROWS_PER_PERSON.into() {
            let fault =
                format_args!("{repeat} over {} times, which is too often for a person", backprop::MAX_ROWS_PER_PERSON);
            return Err(FileError::new(Message::new(fault, Remedy::Id)));
        }
        if is_whole_id && samples.is_split_by_columns() {
            return Err(FileError::new(Message::new(
                format_args!("{repeat}, so the files' rows cannot be paired"),
                Remedy::SeveralIdColumns,
            )));
        }
        let text = format!(
            "{repeat}: a person may have {rows_per_person} rows, which stay on one side of the holdout and count together for the noise"
        );
        notes.push(Message { text, remedy: is_whole_id.then_some(Remedy::SeveralIdColumns) });
    }
    Ok(RowKey { columns, person_columns, rows_per_person })
}

/// Takes a column into the draft, unless the files have it in different units.
fn accept(
    samples: &Samples,
    profile: usize,
    drafted: Drafted,
    options: &SchemaOptions,
    notes: &mut Vec<Message>,
) -> Result<Column, FileError> {
    let Drafted { mut column, notes: own } = drafted;
    notes.extend(own);
    if matches!(column.kind, Kind::Number { .. }) && samples.files.len() > 1 {
        let sites = samples.files.iter().filter_map(|file| {
            Some((file.table, Quantiles::of(values(file, profile, &column, false).into_iter().flatten().collect())?))
        });
        let sites: Vec<_> = sites.collect();
        if !options.allows_mixed_units {
            check_units(&column.name, &sites)?;
        }
        // The draft must not refuse its own samples.
        let is_typical = |&[low, high]: &[f64; 2]| sites.iter().all(|(_, site)| (low..=high).contains(&site.median));
        column.details.typical = column.details.typical.filter(is_typical);
    }
    Ok(column)
}
