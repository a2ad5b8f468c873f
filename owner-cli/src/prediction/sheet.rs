//! Predictions as CSV or JSON.

use std::io::Write;

use network::Prediction;
use owner::prediction::Heading;
use serde_json::json;
use table::user_text::{self, spreadsheet_cell};

/// Rows of predictions, as CSV or as a JSON array.
pub struct Sheet<'a, W: Write> {
    classes: Vec<&'a str>,
    horizons: &'a [f64],
    out: Format<'a, W>,
    /// The fields that every row of JSON has besides its prediction.
    source: serde_json::Map<String, serde_json::Value>,
}

struct Header<'a> {
    id: Option<&'a str>,
    is_scored: bool,
}

impl Header<'_> {
    fn names(&self, classes: &[&str], horizons: &[f64], first: &Prediction) -> Vec<String> {
        let predictions: Vec<String> = match first {
            _ if !horizons.is_empty() => {
                ["prediction".into()].into_iter().chain(horizons.iter().map(|time| format!("risk_{time}"))).collect()
            }
            Prediction::Numbers(numbers) => (1..=numbers.len()).map(|number| format!("prediction_{number}")).collect(),
            _ => vec!["prediction".into()],
        };
        let probabilities =
            classes.iter().filter(|_| self.is_scored).map(|class| format!("probability_{}", user_text::line(class)));
        self.id
            .map(|id| spreadsheet_cell(id).into_owned())
            .into_iter()
            .chain(predictions)
            .chain(probabilities)
            .collect()
    }
}

enum Format<'a, W: Write> {
    /// The header waits for the first row, which shows how many numbers a regression has.
    Csv {
        writer: Box<csv::Writer<W>>,
        header: Option<Header<'a>>,
    },
    Json {
        out: W,
        is_first: bool,
    },
}

impl<'a, W: Write> Sheet<'a, W> {
    /// Starts the output.
    pub fn new(
        Heading { id_name: id, classes, is_scored, horizons }: Heading<'a>,
        json: bool,
        mut out: W,
    ) -> std::io::Result<Self> {
        if json {
            out.write_all(b"[")?;
            return Ok(Self {
                classes,
                horizons,
                out: Format::Json { out, is_first: true },
                source: Default::default(),
            });
        }
        let writer = csv::Writer::from_writer(out).into();
        Ok(Self {
            classes,
            horizons,
            out: Format::Csv { writer, header: Some(Header { id, is_scored }) },
            source: Default::default(),
        })
    }

    /// Has each row of JSON say which model gave it.
    pub fn with_source(self, source: Option<&serde_json::Value>) -> Self {
        Self { source: source.and_then(serde_json::Value::as_object).cloned().unwrap_or_default(), ..self }
    }

    /// Adds a row.
    pub fn add(&mut self, id: Option<&str>, prediction: &Prediction) -> std::io::Result<()> {
        match &mut self.out {
            Format::Csv { writer, header } => {
                header
                    .take()
                    .map(|header| writer.write_record(header.names(&self.classes, self.horizons, prediction)))
                    .transpose()?;
                id.map(|id| writer.write_field(&*spreadsheet_cell(id))).transpose()?;
                match prediction {
                    Prediction::Number(number) => writer.write_record([number.to_string()])?,
                    Prediction::Numbers(risks) if !self.horizons.is_empty() => {
                        writer.write_record(risks.last().into_iter().chain(risks).map(f32::to_string))?
                    }
                    Prediction::Numbers(numbers) => writer.write_record(numbers.iter().map(f32::to_string))?,
                    Prediction::Class { index, probabilities } => {
                        writer.write_field(&*spreadsheet_cell(self.classes[*index]))?;
                        writer.write_record(probabilities.iter().map(|probability| format!("{probability:.6}")))?;
                    }
                }
            }
            Format::Json { out, is_first } => {
                let mut row = match prediction {
                    Prediction::Number(number) => json!({ "prediction": number }),
                    Prediction::Numbers(risks) if !self.horizons.is_empty() => {
                        let by_horizon: serde_json::Value =
                            self.horizons.iter().map(f64::to_string).zip(risks.clone()).collect();
                        json!({ "prediction": risks.last(), "risks": by_horizon })
                    }
                    Prediction::Numbers(numbers) => json!({ "prediction": numbers }),
                    Prediction::Class { index, probabilities } if probabilities.is_empty() => {
                        json!({ "prediction": self.classes[*index] })
                    }
                    Prediction::Class { index, probabilities } => {
                        let by_class: serde_json::Value =
                            self.classes.iter().copied().zip(probabilities.clone()).collect();
                        json!({ "prediction": self.classes[*index], "probabilities": by_class })
                    }
                };
                self.source.iter().for_each(|(name, value)| row[name] = value.clone());
                id.inspect(|&id| row["id"] = id.into());
                let row = user_text::json(&row.to_string());
                write!(out, "{}\n{row}", if std::mem::take(is_first) { "" } else { "," })?;
            }
        }
        Ok(())
    }

    /// Ends the output.
    pub fn finish(self) -> std::io::Result<()> {
        match self.out {
            Format::Csv { mut writer, .. } => writer.flush(),
            Format::Json { mut out, .. } => out.write_all(b"\n]\n"),
        }
    }
}
