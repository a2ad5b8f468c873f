//! An agent's decisions, written as they arrive.

use std::io::{self, Write};

use elm::{Columns, Decision};
use serde_json::json;
use table::user_text::{self, spreadsheet_cell};

/// Rows of decisions on standard output, as CSV or as a line of JSON each.
pub(crate) struct Sheet<'a> {
    classes: Vec<&'a str>,
    id: Option<&'a str>,
    json: bool,
}

impl<'a> Sheet<'a> {
    /// Writes the header. Letters' rows start with the time at which they were sent.
    pub fn start(columns: &'a Columns, id: Option<&'a str>, is_dated: bool, json: bool) -> io::Result<Self> {
        let classes = columns.classes();
        if !json {
            let names = is_dated.then_some("sent_at").into_iter().chain(id).chain(["prediction"]);
            let scores = classes.iter().map(|class| format!("score_{}", user_text::line(class)));
            write_csv([names.map(|name| spreadsheet_cell(name).into()).chain(scores).collect()])?;
        }
        Ok(Self { classes, id, json })
    }

    /// Returns once the rows have left this process.
    pub fn add(&self, sent_at: Option<&str>, ids: &[String], decisions: &[Decision]) -> io::Result<()> {
        let id = |row: usize| self.id.map(|_| ids.get(row).map_or("", String::as_str));
        let rows = decisions.iter().enumerate().map(|(row, decision)| (id(row), decision));
        if !self.json {
            return write_csv(rows.map(|(id, Decision { class, scores })| {
                let texts = sent_at
                    .into_iter()
                    .chain(id)
                    .chain([self.classes[*class]])
                    .map(|text| spreadsheet_cell(text).into());
                texts.chain(scores.iter().map(|score| format!("{score:.4}"))).collect()
            }));
        }
        let mut out = io::BufWriter::new(io::stdout());
        for (id, Decision { class, scores }) in rows {
            let scores: serde_json::Value = self.classes.iter().copied().zip(scores.iter().copied()).collect();
            let mut row = json!({ "prediction": self.classes[*class], "scores": scores });
            id.inspect(|&id| row["id"] = id.into());
            sent_at.inspect(|&time| row["sent_at"] = time.into());
            writeln!(out, "{}", user_text::json(&row.to_string()))?;
        }
        out.flush()
    }
}

fn write_csv(records: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    records.into_iter().try_for_each(|record| writer.write_record(record))?;
    io::stdout().write_all(&writer.into_inner().map_err(|error| error.into_error())?)?;
    io::stdout().flush()
}
