//! From the name of an event's column to a survival job's settings, and the figures of its model.

use backprop::survival::{Horizon, HorizonScores, Survival};
use backprop::{Holdout, Settings};
use network::Endpoint;
use serde::Serialize;
use table::{Axis, Categories, Column, EMPTY, Kind, Schema, SchemaOptions, category_code};

use crate::error::{Error, Result, require};
use crate::events::{Event, Observer};

/// Values that say plainly what happened.
const WORDS_FOR_EVENT: [&str; 6] = ["dead", "death", "deceased", "died", "expired", "event"];
const WORDS_FOR_CENSORED: [&str; 6] = ["alive", "living", "survived", "censored", "censor", "no"];
/// Pairs of which the second usually marks the event. R's `Surv` reads 1 and 2 so.
const USUAL_PAIRS: [[&str; 2]; 6] = [["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"], ["0", "1"], ["1", "2"]];
/// In a column whose name has one of these, yes or 1 may well mean that the event did not happen.
const NAMES_FOR_CENSORING: [&str; 6] = ["cens", "cnsr", "alive", "living", "survived", "survivor"];

/// What makes a job's label a time until an event.
#[derive(Clone, Debug, Default)]
pub struct SurvivalOptions {
    /// The column that says whether the event happened at that time.
    pub event: String,
    /// Its values that say so. By default they follow from the schema, where that leaves no doubt.
    pub values: Vec<String>,
    /// The times by which the model gives the risk. By default they follow from the label's public range.
    pub horizons: Vec<f64>,
}

impl SurvivalOptions {
    /// The choices for a draft, with the event's column if there is one.
    pub fn in_draft(survival: Option<&Self>, columns: &SchemaOptions) -> SchemaOptions {
        let event = survival.map(|survival| &survival.event).or(columns.event.as_ref());
        SchemaOptions { event: event.cloned(), ..columns.clone() }
    }

    /// A job's settings, with the event and horizons if there are any.
    pub fn in_settings(
        survival: Option<&Self>,
        settings: &Settings,
        schema: &Schema,
        observer: &dyn Observer,
    ) -> Result<Settings> {
        let survival = survival.map(|survival| survival.resolve(schema, observer)).transpose()?;
        Ok(Settings { survival: survival.or_else(|| settings.survival.clone()), ..settings.clone() })
    }

    /// The settings for a study with this schema. Says what it took for the event.
    pub fn resolve(&self, schema: &Schema, observer: &dyn Observer) -> Result<Survival> {
        let Column { name: time, kind, .. } = schema.label();
        let axis = kind.axis().ok_or_else(|| {
            Error::invalid(format!(
                "the label {time:?} must be a number, the time until the event or the end of follow-up"
            ))
        })?;
        let is_from_zero = axis.range[0] >= 0.0;
        require!(is_from_zero, "the times in {time:?} may not be negative; start its range at 0 or later");
        let (inputs, wanted) = (schema.inputs(), &self.event);
        let event = schema.find(wanted).ok_or_else(|| {
            Error::invalid(format!("the schema has no column {wanted:?} to say whether the event happened"))
        })?;
        let column = inputs.get(event).ok_or_else(|| {
            Error::invalid(format!("{time:?} cannot be both the event and the label; the label is the column of times"))
        })?;

        let mut event_codes = match self.values[..] {
            [] => vec![usual_code(column)?],
            _ => self.values.iter().map(|value| code_of(column, value)).collect::<Result<_>>()?,
        };
        event_codes.sort_unstable();
        event_codes.dedup();
        let survival =
            Survival { event, event_codes, empty_code: empty_code(column), horizons: self.horizons(time, axis)? };
        let endpoint = endpoint(schema, &survival)?;
        let horizons = endpoint.listed_horizons();
        let note =
            format!("the event is {endpoint}; any other value marks a censored time. The horizons are {horizons}");
        observer.on(Event::Note(&note.into()));
        Ok(survival)
    }

    fn horizons(&self, name: &str, axis: Axis) -> Result<Vec<Horizon>> {
        let [low, high] = axis.range;
        let mut times = if self.horizons.is_empty() { usual_horizons(high) } else { self.horizons.clone() };
        times.sort_by(f64::total_cmp);
        times.dedup();
        let horizon = |time: f64| match axis.code(time).filter(|_| time > low) {
            Some(code) => Ok(Horizon { time, code }),
            None if self.horizons.is_empty() => Err(Error::NoUsualHorizons { label: name.into(), low }),
            None => Err(Error::invalid(format!(
                "a horizon must be in the range of {name:?}: above {low} and at most {high}, not {time}"
            ))),
        };
        times.into_iter().map(horizon).collect()
    }
}

/// A round time, its half and its quarter. A drafted range reaches two to four times as far as the longest follow-up,
/// so at a fifth of it rows are still followed.
fn usual_horizons(range_end: f64) -> Vec<f64> {
    // Parsing gives the floats that print as short decimals, and the same ones on every machine.
    let decimal = |count: u32, exponent: i32| format!("{count}e{exponent}").parse().unwrap_or(f64::NAN);
    let round = (-40..30).flat_map(|exponent| [100, 120, 200, 300, 400, 600, 800].map(|count| (count, exponent)));
    let last = round.rev().find(|&(count, exponent)| decimal(5 * count, exponent) <= range_end);
    last.into_iter().flat_map(|(count, exponent)| [4, 2, 1].map(|part| decimal(count / part, exponent))).collect()
}

/// The code of the category that stands for empty cells, which say nothing of the event.
fn empty_code(column: &Column) -> Option<u16> {
    column.kind.categories().iter().position(|&value| value == EMPTY).map(category_code)
}

fn code_of(column: &Column, value: &str) -> Result<u16> {
    let (name, value) = (&column.name, value.trim());
    let code = match &column.kind {
        Kind::Category { .. } | Kind::Boolean {} => {
            let spellings = Categories::new(column).spellings();
            let find = |is_same: &dyn Fn(&str) -> bool| spellings.iter().find(|(text, _)| is_same(text))?.1;
            find(&|text| text == value).or_else(|| find(&|text| text.eq_ignore_ascii_case(value))).map(category_code)
        }
        kind @ Kind::Number { log_above: None, .. } => {
            let axis = kind.axis().filter(|axis| axis.step < 0.5);
            axis.zip(value.parse::<f64>().ok().filter(|value| value.fract() == 0.0))
                .and_then(|(axis, value)| axis.code(value))
        }
        _ => None,
    };
    code.ok_or_else(|| {
        Error::invalid(format!("{value:?} cannot mark the event, since {name:?} holds {}", holds(column)))
    })
}

/// The code that marks the event, if the schema leaves no doubt.
fn usual_code(column: &Column) -> Result<u16> {
    let values: Vec<String> = match column.kind {
        // A draft gives a column of 0 and 1 the range from 0 to 2.
        Kind::Number { range: [0.0, 1.0 | 2.0], .. } => vec!["0".into(), "1".into()],
        Kind::Number { range: [1.0, 2.0], .. } => vec!["1".into(), "2".into()],
        _ => column.kind.categories().into_iter().filter(|&value| value != EMPTY).map(String::from).collect(),
    };
    let name = column.name.to_lowercase();
    let may_be_reversed = NAMES_FOR_CENSORING.iter().any(|word| name.contains(word));
    let is_pair = |censored: &str, event: &str| {
        let [censored, event] = [censored, event].map(|value| value.to_lowercase().trim_end_matches(".0").to_owned());
        let has =
            |value: &str, words: &[&str]| value.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
        let is_plain = |value: &str| !has(value, &["not", "non", "un"]);
        let by_words = (has(&event, &WORDS_FOR_EVENT) || censored == "censored")
            && has(&censored, &WORDS_FOR_CENSORED)
            && !has(&event, &WORDS_FOR_CENSORED)
            && is_plain(&event);
        by_words || (!may_be_reversed && USUAL_PAIRS.contains(&[&censored, &event]))
    };
    match &values[..] {
        [censored, event] | [event, censored] if is_pair(censored, event) => code_of(column, event),
        _ => Err(Error::UnclearEvent { column: column.name.clone(), holds: holds(column) }),
    }
}

fn holds(column: &Column) -> String {
    match &column.kind {
        Kind::Number { range: [low, high], .. } => format!("numbers from {low} to {high}"),
        Kind::Date { .. } => "dates".into(),
        kind => format!("{:?}", kind.categories()),
    }
}

/// A job's event and horizons in words. Refuses terms in which the servers are given other times than members are shown.
pub fn endpoint(schema: &Schema, survival: &Survival) -> Result<Endpoint> {
    let is_honest = schema.inputs().get(survival.event).is_some_and(|column| empty_code(column) == survival.empty_code);
    let endpoint = Endpoint::new(schema, survival).filter(|_| is_honest);
    endpoint
        .ok_or_else(|| Error::invalid("the job's event or horizons do not fit the study's schema; propose it again"))
}

/// A survival model's headline figures.
#[derive(Clone, Debug, Serialize)]
pub struct SurvivalSummary {
    /// What the model gives the risk of.
    pub event: Endpoint,
    /// The holdout's rows that had the event.
    pub holdout_events: u64,
    /// Harrell's concordance on the holdout, if that has rows that can be compared.
    pub concordance: Option<f64>,
    /// Its 95% interval, which includes the noise.
    pub concordance_interval: Option<[f64; 2]>,
    /// Predicted against observed risks on the holdout.
    pub horizons: Vec<HorizonScores>,
}

impl SurvivalSummary {
    /// `None` unless it is a survival job.
    pub(crate) fn new(schema: &Schema, settings: &Settings, holdout: Option<&Holdout>) -> Option<Self> {
        let scores = holdout.and_then(|holdout| holdout.survival.as_ref());
        let concordance = scores.and_then(|scores| scores.concordance);
        Some(Self {
            event: Endpoint::new(schema, settings.survival.as_ref()?)?,
            holdout_events: scores.map_or(0, |scores| scores.events),
            concordance: concordance.map(|figure| figure.value),
            concordance_interval: concordance.and_then(|figure| figure.interval),
            horizons: scores.map(|scores| scores.horizons.clone()).unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;

    fn resolved(name: &str, kind: &str, values: &[&str], horizons: &[f64]) -> Result<Endpoint> {
        let columns = format!(
            "{{ name = 'age', type = 'number', range = [0, 120] }}, {{ name = '{name}', {kind} }},
             {{ name = 'days', type = 'number', range = [0, 6000] }}"
        );
        let schema = Schema::from_toml(&format!("version = 2\nlabel = 'days'\ncolumns = [{columns}]")).unwrap();
        let values = values.iter().map(|&value| value.into()).collect();
        let options = SurvivalOptions { event: name.to_uppercase(), values, horizons: horizons.into() };
        endpoint(&schema, &options.resolve(&schema, &Silent)?)
    }

    #[test]
    fn the_event_is_found_where_there_is_no_doubt_and_asked_for_elsewhere() {
        let listed = |values: &str| format!("type = 'category', values = [{values}]");
        let number = |range: &str| format!("type = 'number', range = [{range}]");
        for (name, kind, wanted) in [
            ("status", "type = 'boolean'".into(), Some("1/yes/true")),
            ("status", listed("'1', '0'"), Some("1")),
            ("status", listed("'1', '2'"), Some("2")),
            ("status", listed("'Dead', 'Alive'"), Some("Dead")),
            ("status", listed("'0:LIVING', '1:DECEASED'"), Some("1:DECEASED")),
            ("status", listed("'event', 'no event'"), Some("event")),
            ("censoring", listed("'censored', 'relapse'"), Some("relapse")),
            ("status", listed("'no', 'yes', '(empty)'") + ", empty = '(empty)'", Some("yes")),
            ("status", number("0, 2"), Some("1")),
            ("status", number("1, 2"), Some("2")),
            ("status", number("0, 3"), None),
            ("status", listed("'0', '1', '2'"), None),
            ("status", listed("'a', 'b'"), None),
            ("status", listed("'alive', 'not dead'"), None),
            ("CNSR", listed("'0', '1'"), None),
            ("is_alive", "type = 'boolean'".into(), None),
        ] {
            match (resolved(name, &kind, &[], &[]), wanted) {
                (Ok(endpoint), Some(wanted)) => assert_eq!(endpoint.values, [wanted]),
                (Err(Error::UnclearEvent { .. }), None) => {}
                (other, _) => panic!("{name}, {kind}: {other:?}"),
            }
        }
        assert_eq!(resolved("CNSR", "type = 'boolean'", &["0"], &[]).unwrap().values, ["0/no/false"]);
        assert_eq!(resolved("status", &number("0, 4"), &["2", "1"], &[]).unwrap().values, ["1", "2"]);
        assert!(resolved("status", &number("0, 4"), &["5"], &[]).is_err());
    }

    #[test]
    fn horizons_are_round_by_default_and_must_be_in_the_range() {
        assert_eq!(
            [20000.0, 6000.0, 0.5].map(usual_horizons),
            [[1000.0, 2000.0, 4000.0], [300.0, 600.0, 1200.0], [0.025, 0.05, 0.1]]
        );
        let horizons =
            |given: &[f64]| resolved("died", "type = 'boolean'", &[], given).map(|endpoint| endpoint.horizons).ok();
        assert_eq!(horizons(&[1826.25, 365.0]), Some(vec![365.0, 1826.25]));
        assert_eq!([0.0, -1.0, 6001.0, f64::NAN].map(|time| horizons(&[time])), [const { None }; 4]);
    }

    #[test]
    fn a_horizon_that_shows_another_time_than_the_servers_use_is_refused() {
        let text = "version = 1\nlabel = 't'\ncolumns = [{ name = 'x', type = 'boolean' },
            { name = 'died', type = 'boolean' }, { name = 't', type = 'number', range = [0, 100] }]";
        let schema = Schema::from_toml(text).unwrap();
        let mut survival =
            SurvivalOptions { event: "died".into(), ..SurvivalOptions::default() }.resolve(&schema, &Silent).unwrap();
        survival.horizons[0].time += 1.0;
        assert!(endpoint(&schema, &survival).is_err());
    }
}
