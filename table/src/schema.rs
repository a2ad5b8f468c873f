//! The public description of a study's table.

use std::collections::HashSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::column::{Column, Kind, check_text};
use crate::text::name_key;

const VERSION: u32 = 1;

/// No column's name starts with this, which keeps it apart from the tensors inside a model.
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
    id: Option<String>,
    /// The inputs, then the label.
    columns: Vec<Column>,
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
    id: Option<String>,
    label: String,
    columns: Vec<Column>,
}

impl TryFrom<Written> for Schema {
    type Error = SchemaError;

    fn try_from(written: Written) -> Result<Self, SchemaError> {
        match written.version {
            VERSION => Self::new(written.id, &written.label, written.columns),
            other => Err(SchemaError(format!("this schema has version {other}; upgrade Blindprop to read it"))),
        }
    }
}

impl From<Schema> for Written {
    fn from(schema: Schema) -> Self {
        Self { version: VERSION, label: schema.label().name.clone(), id: schema.id, columns: schema.columns }
    }
}

impl Schema {
    /// Validates a schema. `label` names one of `columns`, and `id` none of them.
    pub fn new(id: Option<String>, label: &str, columns: Vec<Column>) -> Result<Self, SchemaError> {
        Self::up_to(backprop::MAX_COLUMNS, id, label, columns)
    }

    /// As [`Self::new`], for a learner that takes `most` columns. A schema too wide for a study does not deserialise.
    pub fn up_to(most: usize, id: Option<String>, label: &str, mut columns: Vec<Column>) -> Result<Self, SchemaError> {
        if !(2..=most).contains(&columns.len()) {
            let found = columns.len();
            return Err(SchemaError(format!(
                "a schema needs 2 to {most} columns, the label included, and has {found}"
            )));
        }
        let mut seen = HashSet::new();
        for name in id.iter().chain(columns.iter().map(|column| &column.name)) {
            check_text(name).map_err(|fault| SchemaError(format!("the column name {name:?} {fault}")))?;
            if name.starts_with(RESERVED_PREFIX) {
                return Err(SchemaError(format!("rename column {name:?}: {RESERVED_PREFIX:?} is a reserved prefix")));
            }
            if !seen.insert(name_key(name)) {
                return Err(SchemaError(format!("{name:?} is named twice among the columns and the ID; keep one")));
            }
        }
        for Column { name, kind } in &columns {
            kind.check().map_err(|fault| SchemaError(format!("column {name:?}: {fault}")))?;
        }
        let place = columns.iter().position(|column| name_key(&column.name) == name_key(label));
        let place = place.ok_or_else(|| SchemaError(format!("the label {label:?} is not among the columns")))?;
        if matches!(columns[place].kind, Kind::Date { .. } | Kind::Number { log_above: Some(_), .. }) {
            let remedy = "must be a category, a boolean or a number without log_above";
            return Err(SchemaError(format!("the label {label:?} {remedy}")));
        }
        columns[place..].rotate_left(1);
        Ok(Self { id, columns })
    }

    /// Reads and validates a schema file.
    pub fn from_toml(text: &str) -> Result<Self, SchemaError> {
        toml::from_str::<Written>(text).map_err(|error| SchemaError(error.to_string().trim_end().into()))?.try_into()
    }

    /// Writes a schema file, a column a line.
    pub fn to_toml(&self) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let mut text = format!("version = {VERSION}\n");
        if let Some(id) = &self.id {
            let _ = writeln!(text, "id = {}", quoted(id));
        }
        let _ = writeln!(text, "label = {}\ncolumns = [", quoted(&self.label().name));
        for Column { name, kind } in &self.columns {
            let fields = match kind {
                Kind::Number { range: [low, high], log_above } => {
                    let log = log_above.map(|size| format!(", log_above = {}", number(size))).unwrap_or_default();
                    format!(r#""number", range = [{}, {}]{log}"#, number(*low), number(*high))
                }
                Kind::Date { range: [low, high] } => format!(r#""date", range = ["{low}", "{high}"]"#),
                Kind::Category { values, other } => {
                    let values: Vec<_> = values.iter().map(|value| quoted(value)).collect();
                    format!(r#""category", values = [{}], other = {other}"#, values.join(", "))
                }
                Kind::Boolean {} => r#""boolean""#.into(),
            };
            let _ = writeln!(text, "  {{ name = {}, type = {fields} }},", quoted(name));
        }
        text + "]\n"
    }

    /// The column by which owners' rows join. Without one, each upload's rows are its own.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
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

    /// The names of [`Self::columns`].
    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// All that training needs to know of the schema.
    pub fn layout(&self) -> backprop::Layout {
        let inputs = self.inputs().iter().map(|column| column.kind.layout()).collect();
        backprop::Layout::new(inputs, self.label().kind.layout())
    }
}

/// Plain digits where they are short, and within TOML's 64-bit integers.
fn number(value: f64) -> String {
    if value == 0.0 || (1e-6..1e15).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}
