//! The public description of a study's table.

use std::collections::HashSet;
use std::fmt::Write;

use backprop::MAX_ROWS_PER_PERSON;
use serde::{Deserialize, Serialize};

use crate::column::{Column, Kind, check_text};
use crate::details::Details;
use crate::text::{exact_name_key, name_key};
use crate::user_text::is_hidden;

const LATEST_VERSION: u32 = 2;
const MAX_ID_COLUMNS: usize = 8;

/// No column's name starts with this, which sets it apart from the tensors inside a model.
pub const RESERVED_PREFIX: &str = "blindprop/";

/// A study's columns, its label and its ID column. Every value of this type has been validated.
///
/// ```
/// let schema = blindprop_table::Schema::from_toml(r#"
///     version = 1
///     id = "patient"
///     label = "relapse"
///     columns = [
///         { name = "relapse", type = "boolean" },
///         { name = "age", type = "number", range = [0, 120] },
///     ]
/// "#)?;
/// assert_eq!(schema.column_names(), ["age", "relapse"]);
/// # Ok::<(), blindprop_table::SchemaError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Schema {
    version: u32,
    key: RowKey,
    in_time_order: bool,
    /// The inputs, then the label.
    columns: Vec<Column>,
}

/// What names a row, and its person.
#[derive(Clone, Debug, PartialEq)]
pub struct RowKey {
    /// The ID's columns. Without any, each upload's rows are its own.
    pub columns: Vec<String>,
    /// How many of them, from the first, name the person. The others tell that person's rows apart.
    pub person_columns: usize,
    /// The most rows that one person may have.
    pub rows_per_person: u32,
}

impl From<Option<String>> for RowKey {
    fn from(id: Option<String>) -> Self {
        Self { columns: id.into_iter().collect(), person_columns: 1, rows_per_person: 1 }
    }
}

impl RowKey {
    fn check(&self) -> Result<(), String> {
        let (count, most_rows) = (self.columns.len(), u32::from(MAX_ROWS_PER_PERSON));
        if count > MAX_ID_COLUMNS {
            Err(format!("an ID may have {MAX_ID_COLUMNS} columns at most"))
        } else if !(1..=count.max(1)).contains(&self.person_columns) {
            Err("person_columns must count some of the ID's columns".into())
        } else if !(1..=if count == 0 { 1 } else { most_rows }).contains(&self.rows_per_person) {
            Err(format!("rows_per_person needs an ID, and must be 1 to {most_rows}"))
        } else if self.person_columns < count && self.rows_per_person == 1 {
            // Otherwise each of a person's rows would count as another person, and get too little noise.
            Err(format!(
                "with several ID columns, give rows_per_person, the most rows that one person has; \
                 or write person_columns = {count} if they name the person together"
            ))
        } else {
            Ok(())
        }
    }
}

/// Why a schema was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<WrittenId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    person_columns: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rows_per_person: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_time_order: bool,
    label: String,
    columns: Vec<Column>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "id must be a column's name, or a list of names")]
enum WrittenId {
    One(String),
    Several(Vec<String>),
}

impl TryFrom<Written> for Schema {
    type Error = SchemaError;

    fn try_from(
        Written { version, id, person_columns, rows_per_person, in_time_order, label, columns }: Written,
    ) -> Result<Self, SchemaError> {
        if !(1..=LATEST_VERSION).contains(&version) {
            return Err(SchemaError(format!("this schema has version {version}; upgrade Blindprop to read it")));
        }
        let id = match id {
            None => Vec::new(),
            Some(WrittenId::One(name)) => vec![name],
            Some(WrittenId::Several(names)) => names,
        };
        let key = RowKey {
            columns: id,
            person_columns: person_columns.unwrap_or(1),
            rows_per_person: rows_per_person.unwrap_or(1),
        };
        let schema = Self::up_to(backprop::MAX_COLUMNS, key, &label, columns)?;
        let schema = if in_time_order { schema.in_time_order()? } else { schema };
        if schema.version() > version {
            return Err(SchemaError("this schema uses what version 1 lacks; write version = 2".into()));
        }
        schema.in_version(version)
    }
}

impl From<Schema> for Written {
    fn from(schema: Schema) -> Self {
        let (version, label) = (schema.version(), schema.label().name.clone());
        let RowKey { columns: mut names, person_columns, rows_per_person } = schema.key;
        let id = if names.len() > 1 { Some(WrittenId::Several(names)) } else { names.pop().map(WrittenId::One) };
        let person_columns = Some(person_columns).filter(|&count| count > 1);
        let rows_per_person = Some(rows_per_person).filter(|&rows| rows > 1);
        let in_time_order = schema.in_time_order;
        Self { version, id, person_columns, rows_per_person, in_time_order, label, columns: schema.columns }
    }
}

fn place_among(columns: &[Column], name: &str) -> Option<usize> {
    let place_by = |form: fn(&str) -> String| columns.iter().position(|column| form(&column.name) == form(name));
    place_by(exact_name_key).or_else(|| place_by(name_key))
}

impl Schema {
    /// Validates a schema. `label` names one of `columns`, and `id` none of them.
    pub fn new(id: Option<String>, label: &str, columns: Vec<Column>) -> Result<Self, SchemaError> {
        Self::up_to(backprop::MAX_COLUMNS, id, label, columns)
    }

    /// As [`Self::new`], for a learner that takes `most` columns. A schema too wide for a study does not deserialise.
    pub fn up_to(
        most: usize,
        key: impl Into<RowKey>,
        label: &str,
        mut columns: Vec<Column>,
    ) -> Result<Self, SchemaError> {
        let key: RowKey = key.into();
        if !(2..=most).contains(&columns.len()) {
            let found = columns.len();
            return Err(SchemaError(format!(
                "a schema needs 2 to {most} columns, the label included, and has {found}"
            )));
        }
        key.check().map_err(SchemaError)?;
        let mut seen = HashSet::new();
        for name in key.columns.iter().chain(columns.iter().map(|column| &column.name)) {
            check_text(name).map_err(|fault| SchemaError(format!("the column name {name:?} {fault}")))?;
            if name.starts_with(RESERVED_PREFIX) {
                return Err(SchemaError(format!("rename column {name:?}: {RESERVED_PREFIX:?} is a reserved prefix")));
            }
            if !seen.insert(exact_name_key(name)) {
                return Err(SchemaError(format!("{name:?} is named twice among the columns and the ID; remove one")));
            }
        }
        for column in &columns {
            column.check().map_err(|fault| SchemaError(format!("column {:?}: {fault}", column.name)))?;
        }
        let place = place_among(&columns, label);
        let place = place.ok_or_else(|| SchemaError(format!("the label {label:?} is not among the columns")))?;
        let Column { kind, details, .. } = &columns[place];
        if matches!(kind, Kind::Date { .. } | Kind::Number { log_above: Some(_), .. }) || details.empty_is_input {
            let remedy = "must be a category, a boolean or a number without log_above or empty_is_input";
            return Err(SchemaError(format!("the label {label:?} {remedy}")));
        }
        columns[place..].rotate_left(1);
        let schema = Self { version: 1, key, in_time_order: false, columns };
        let version = schema.least_version();
        schema.in_version(version)
    }

    /// The same columns under the rules of the latest version.
    pub fn in_latest_version(self) -> Result<Self, SchemaError> {
        self.in_version(LATEST_VERSION)
    }

    /// The same for files whose rows are in time order, so that whole stretches of them are held out.
    pub fn in_time_order(self) -> Result<Self, SchemaError> {
        if !self.key.columns.is_empty() {
            return Err(SchemaError("with an ID, rows are held out by that; remove it or in_time_order".into()));
        }
        Self { in_time_order: true, ..self }.in_latest_version()
    }

    /// Whether each file's rows are in time order.
    pub fn is_in_time_order(&self) -> bool {
        self.in_time_order
    }

    fn in_version(self, version: u32) -> Result<Self, SchemaError> {
        if version > 1 {
            self.check_visible()?;
        }
        Ok(Self { version, ..self })
    }

    /// The version whose rules files are encoded by. [`Self::new`] gives the lowest that can say all of a schema.
    pub fn version(&self) -> u32 {
        self.version
    }

    fn least_version(&self) -> u32 {
        let names: HashSet<String> = self.names().map(name_key).collect();
        let is_first = self.key.columns.len() < 2
            && self.key.rows_per_person == 1
            && names.len() == self.names().count()
            && self.columns.iter().all(|column| column.details == Details::default());
        if is_first { 1 } else { 2 }
    }

    /// Refuses text with a hidden character, such as a bidirectional mark. A stored schema of version 1 may have some.
    pub fn check_visible(&self) -> Result<(), SchemaError> {
        let values = self.columns.iter().flat_map(|column| column.kind.categories());
        let details = self.columns.iter().flat_map(|column| column.details.texts()).map(String::as_str);
        match self.names().chain(values).chain(details).find(|text| text.contains(is_hidden)) {
            Some(text) => Err(SchemaError(format!("{text:?} holds a hidden character; remove it"))),
            None => Ok(()),
        }
    }

    /// The names of the ID's columns and of all the others.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.key.columns.iter().map(String::as_str).chain(self.column_names())
    }

    /// Reads and validates a schema file.
    pub fn from_toml(text: &str) -> Result<Self, SchemaError> {
        toml::from_str::<Written>(text).map_err(|error| SchemaError(error.to_string().trim_end().into()))?.try_into()
    }

    /// Writes a schema file, a column a line.
    pub fn to_toml(&self) -> String {
        let mut text = format!("version = {}\n", self.version());
        let _ = match &self.key.columns[..] {
            [] => Ok(()),
            [name] => writeln!(text, "id = {}", quoted(name)),
            names => writeln!(text, "id = {}", list(names)),
        };
        if self.key.person_columns > 1 {
            let _ = writeln!(text, "person_columns = {}", self.key.person_columns);
        }
        if self.key.rows_per_person > 1 {
            let _ = writeln!(text, "rows_per_person = {}", self.key.rows_per_person);
        }
        if self.in_time_order {
            text += "in_time_order = true\n";
        }
        let _ = writeln!(text, "label = {}\ncolumns = [", quoted(&self.label().name));
        for Column { name, kind, details } in &self.columns {
            let fields = match kind {
                Kind::Number { range: [low, high], log_above } => {
                    let log = log_above.map(|size| format!(", log_above = {}", number(size))).unwrap_or_default();
                    format!(r#""number", range = [{}, {}]{log}"#, number(*low), number(*high))
                }
                Kind::Date { range: [low, high] } => format!(r#""date", range = ["{low}", "{high}"]"#),
                Kind::Category { values, other } => {
                    format!(r#""category", values = {}, other = {other}"#, list(values))
                }
                Kind::Boolean {} => r#""boolean""#.into(),
            };
            let _ = writeln!(text, "  {{ name = {}, type = {fields}{} }},", quoted(name), detail_fields(details));
        }
        text + "]\n"
    }

    /// The ID's first column. Without one, each upload's rows are its own.
    pub fn id(&self) -> Option<&str> {
        self.key.columns.first().map(String::as_str)
    }

    /// The columns by which owners' rows join, and the bound on one person's rows.
    pub fn key(&self) -> &RowKey {
        &self.key
    }

    /// The inputs and then the label, which is the order of the layout.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns that the network reads.
    pub fn inputs(&self) -> &[Column] {
        &self.columns[..self.columns.len() - 1]
    }

    /// The column that the network predicts.
    pub fn label(&self) -> &Column {
        &self.columns[self.columns.len() - 1]
    }

    /// The position of the column that matches `name`, as a file's header would.
    pub fn find(&self, name: &str) -> Option<usize> {
        place_among(&self.columns, name)
    }

    /// The same without the input at this index, unless that is the only one or there is none there.
    pub fn without_input(&self, index: usize) -> Option<Self> {
        let mut schema = (index < self.inputs().len() && self.inputs().len() > 1).then(|| self.clone())?;
        schema.columns.remove(index);
        Some(schema)
    }

    /// The names of [`Self::columns`].
    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// All that training needs to know of the schema.
    pub fn layout(&self) -> backprop::Layout {
        let inputs = self.inputs().iter().map(Column::layout).collect();
        let rows_per_person = self.key.rows_per_person as u16;
        backprop::Layout { rows_per_person, ..backprop::Layout::new(inputs, self.label().layout()) }
    }
}

fn detail_fields(details: &Details) -> String {
    let fields = toml::Table::try_from(details).unwrap_or_default();
    let field = |(name, value): (&String, &toml::Value)| match details.typical {
        Some([low, high]) if name == "typical" => format!(", typical = [{}, {}]", number(low), number(high)),
        _ => format!(", {name} = {value}"),
    };
    fields.iter().map(field).collect()
}

fn quoted(text: &str) -> String {
    let literal = toml::Value::from(text).to_string();
    // Only a stored schema of version 1 gets here with a hidden character, which an escape makes visible.
    if !text.contains(is_hidden) {
        return literal;
    }
    let escape = |c: char| if is_hidden(c) || "\"\\".contains(c) { format!("\\U{:08x}", c as u32) } else { c.into() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn list(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| quoted(text)).collect::<Vec<_>>().join(", "))
}

/// Plain digits where they are short, and within TOML's 64-bit integers.
fn number(value: f64) -> String {
    if value == 0.0 || (1e-6..1e15).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}
