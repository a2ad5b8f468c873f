//! An agent's answers as lines of CSV or JSON.

use std::io;

use elm::{Columns, Decision, Delivery};
use owner::agents::Answer;
use serde_json::{Value, json};
use table::user_text::{self, spreadsheet_cell};

use super::reports::time;
use crate::file_remedy::flag;

/// What follows the scores in a letter's rows.
const LETTER_FIELDS: [&str; 3] = ["collector", "letter", "rows_left"];

/// The form of the lines.
pub(crate) struct Sheet<'a> {
    columns: &'a Columns,
    id: Option<&'a str>,
    json: bool,
}

impl<'a> Sheet<'a> {
    /// The lines have the agent's ID column, if it has one and `has_ids` is set.
    pub fn new(columns: &'a Columns, has_ids: bool, json: bool) -> Self {
        Self { columns, id: columns.schema().id().filter(|_| has_ids), json }
    }

    /// The header above [`Self::decisions`].
    pub fn header(&self) -> io::Result<Vec<u8>> {
        self.header_with(&[], &[])
    }

    /// The header above [`Self::letter`].
    pub fn letter_header(&self) -> io::Result<Vec<u8>> {
        self.header_with(&["sent_at"], &LETTER_FIELDS)
    }

    /// The header above [`Self::receipts`].
    pub fn receipt_header(&self) -> io::Result<Vec<u8>> {
        self.names(["line"].into_iter().chain(self.id).chain(["status"]).map(cell).collect())
    }

    /// A line for each row. One without a decision has no prediction and no scores.
    pub fn decisions(&self, answers: &[Answer<Option<Decision>>]) -> io::Result<Vec<u8>> {
        self.lines(answers.iter().map(|answer| {
            let decision = answer.outcome.as_ref().ok().and_then(Option::as_ref);
            let (cells, object) = self.decision(self.columns, answer.id.as_deref(), decision);
            (cells, with_fault(object, answer))
        }))
    }

    /// A line for each row of a letter. Its reader has them all at the one with no rows left.
    pub fn letter(&self, delivery: &Delivery) -> io::Result<Vec<u8>> {
        let Delivery { letter, collector, ids, decisions, columns, .. } = delivery;
        let sent_at = time(delivery.sent_at);
        self.lines(decisions.iter().enumerate().map(|(row, decision)| {
            let (cells, mut object) = self.decision(columns, ids.get(row).map(String::as_str), decision.as_ref());
            let left = decisions.len() - row - 1;
            object["sent_at"] = json!(sent_at);
            LETTER_FIELDS
                .into_iter()
                .zip([json!(collector), json!(letter), json!(left)])
                .for_each(|(name, value)| object[name] = value);
            (
                [vec![sent_at.clone()], cells, vec![cell(collector), letter.to_string(), left.to_string()]].concat(),
                object,
            )
        }))
    }

    /// A line for each row that a collector has taken in or refused.
    pub fn receipts(&self, answers: &[Answer<()>]) -> io::Result<Vec<u8>> {
        self.lines(answers.iter().map(|answer| {
            let (status, id) =
                (if answer.outcome.is_ok() { "queued" } else { "unreadable" }, self.id_of(answer.id.as_deref()));
            let mut object = with_fault(json!({ "line": answer.line, "status": status }), answer);
            id.inspect(|&id| object["id"] = id.into());
            ([answer.line.to_string()].into_iter().chain(id.map(cell)).chain([status.into()]).collect(), object)
        }))
    }

    fn id_of<'b>(&self, id: Option<&'b str>) -> Option<&'b str> {
        self.id.map(|_| id.unwrap_or_default())
    }

    /// A decision of the agent with the columns `of`, which may be an earlier agent with other classes.
    fn decision(&self, of: &Columns, id: Option<&str>, decision: Option<&Decision>) -> (Vec<String>, Value) {
        let (classes, id) = (of.classes(), self.id_of(id));
        let prediction = decision.map(|decision| classes[decision.class]);
        let scores =
            decision.map(|decision| classes.iter().copied().zip(decision.scores.iter().copied()).collect::<Value>());
        let score = |class: &str| Some(format!("{:.4}", scores.as_ref()?[class].as_f64()?));
        let numbers = self.columns.classes().into_iter().map(|class| score(class).unwrap_or_default());
        let cells = id.into_iter().chain([prediction.unwrap_or_default()]).map(cell).chain(numbers).collect();
        let mut object = json!({ "prediction": prediction, "scores": scores });
        id.inspect(|&id| object["id"] = id.into());
        (cells, object)
    }

    fn header_with(&self, before: &[&str], after: &[&str]) -> io::Result<Vec<u8>> {
        let first = before.iter().copied().chain(self.id).chain(["prediction"]).map(cell);
        let scores = self.columns.classes().into_iter().map(|class| format!("score_{}", user_text::line(class)));
        self.names(first.chain(scores).chain(after.iter().copied().map(cell)).collect())
    }

    fn names(&self, names: Vec<String>) -> io::Result<Vec<u8>> {
        if self.json { Ok(Vec::new()) } else { self.lines([(names, Value::Null)].into_iter()) }
    }

    /// Each row comes as its cells and as an object.
    fn lines(&self, mut rows: impl Iterator<Item = (Vec<String>, Value)>) -> io::Result<Vec<u8>> {
        if self.json {
            return Ok(rows.map(|(_, object)| user_text::json(&object.to_string()) + "\n").collect::<String>().into());
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        rows.try_for_each(|(cells, _)| writer.write_record(cells))?;
        writer.into_inner().map_err(|error| error.into_error())
    }
}

fn cell(text: &str) -> String {
    spreadsheet_cell(text).into()
}

fn with_fault<T>(mut object: Value, answer: &Answer<T>) -> Value {
    if let Err(fault) = &answer.outcome {
        object["error"] = fault.worded(flag).into();
    }
    object
}
