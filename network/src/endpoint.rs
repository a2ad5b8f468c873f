//! A survival job's event and horizons, in the words and units of the schema.

use std::fmt;

use backprop::survival::Survival;
use serde::Serialize;
use table::{Column, Kind, Schema};

/// What a survival model gives the risk of.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Endpoint {
    /// The column that says whether the event happened.
    pub column: String,
    /// Its values that say so.
    pub values: Vec<String>,
    /// The column of times.
    pub time: String,
    /// The times by which the model gives the risk.
    pub horizons: Vec<f64>,
}

impl Endpoint {
    /// `None` unless the schema has such a column and values, and each horizon has the code that the servers are given.
    pub fn new(schema: &Schema, survival: &Survival) -> Option<Self> {
        let Survival { event, event_codes, empty_code: _, horizons } = survival;
        let (column, axis) = (schema.inputs().get(*event)?, schema.label().kind.axis()?);
        let horizons =
            horizons.iter().map(|horizon| Some(horizon.time).filter(|&time| axis.code(time) == Some(horizon.code)));
        Some(Self {
            column: column.name.clone(),
            values: event_codes.iter().map(|&code| value_of(column, code)).collect::<Option<_>>()?,
            time: schema.label().name.clone(),
            horizons: horizons.collect::<Option<_>>()?,
        })
    }

    /// The horizons, with commas between them.
    pub fn listed_horizons(&self) -> String {
        Vec::from_iter(self.horizons.iter().map(f64::to_string)).join(", ")
    }
}

fn value_of(column: &Column, code: u16) -> Option<String> {
    match column.kind.axis() {
        Some(axis) => {
            let whole = (axis.origin + axis.step * f64::from(code)).round() + 0.0;
            (axis.code(whole) == Some(code)).then(|| whole.to_string())
        }
        None => column.kind.categories().get(usize::from(code).checked_sub(1)?).map(|&value| match column.kind {
            Kind::Boolean {} if value == "true" => "1/yes/true".into(),
            Kind::Boolean {} => "0/no/false".into(),
            _ => value.into(),
        }),
    }
}

impl fmt::Display for Endpoint {
    /// Completes "the event is …".
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} = {}, at the time {:?}", self.column, self.values.join(" or "), self.time)
    }
}
