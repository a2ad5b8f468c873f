//! What a device needs of a schema: its columns' names and categories.
//!
//! The rest says how cells are written, and checking it takes Unicode's tables and a calendar. So only the feature
//! `owner`, which reads tables, parses all of it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use table::Kind;

use crate::matrix::Matrix;

/// An input, or the label.
#[derive(Clone, Deserialize)]
#[serde(from = "Written")]
pub struct Field {
    /// Its column's name.
    pub name: String,
    /// In the order of their indices. Numbers and dates have none.
    pub categories: Vec<String>,
}

/// The part of a [`table::Column`] that makes a [`Field`].
#[derive(Deserialize)]
struct Written {
    name: String,
    r#type: String,
    #[serde(default)]
    values: Vec<String>,
    #[serde(default)]
    other: bool,
}

impl From<Written> for Field {
    fn from(Written { name, r#type, values, other }: Written) -> Self {
        let kind = match &*r#type {
            "category" => Some(Kind::Category { values, other }),
            "boolean" => Some(Kind::Boolean {}),
            _ => None,
        };
        Self { name, categories: kind.iter().flat_map(Kind::categories).map(String::from).collect() }
    }
}

#[derive(Clone)]
pub(crate) struct Outline {
    /// The ID column's name and the whole columns, as files hold them.
    json: String,
    pub inputs: Vec<Field>,
    pub label: Field,
    #[cfg(feature = "owner")]
    pub schema: table::Schema,
}

impl Outline {
    #[cfg(feature = "owner")]
    pub fn of(schema: &table::Schema) -> serde_json::Result<Self> {
        Self::parse(serde_json::to_string(&(schema.id(), schema.columns()))?)
    }

    fn parse(json: String) -> serde_json::Result<Self> {
        let (_id, mut inputs): (Option<String>, Vec<Field>) = serde_json::from_str(&json)?;
        let label = inputs.pop().filter(|_| (1..Matrix::MAX_SIDE).contains(&inputs.len()));
        let label = label.ok_or_else(|| serde_json::Error::custom("there are too few or too many columns"))?;
        #[cfg(feature = "owner")]
        let schema = {
            let (id, columns): (Option<String>, _) = serde_json::from_str(&json)?;
            table::Schema::up_to(Matrix::MAX_SIDE, id, &label.name, columns).map_err(serde_json::Error::custom)?
        };
        Ok(Self {
            json,
            inputs,
            label,
            #[cfg(feature = "owner")]
            schema,
        })
    }
}

impl Serialize for Outline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.json)
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
