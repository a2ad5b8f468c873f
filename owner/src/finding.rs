//! What a job of any kind gives its recipient, and the files that it is saved as.

use std::io;

use backprop::predict::Reply;
use backprop::{Cohort, GivenModel, Holdout, JobKind, JobResult, Outcome};
use network::{CohortTable, JobFacts, Prediction, Scores};
use serde::Serialize;
use table::user_text::spreadsheet_cell;
use table::{Binding, Cells, Table};

use crate::error::{Error, Result, require};
use crate::prediction::{EachPrediction, Heading};
use crate::result_files::ResultFiles;
use crate::trained::{Origin, Trained};

/// The result of a job or a dry run.
#[allow(clippy::large_enum_variant, reason = "a job has one result")]
pub enum Finding {
    /// A model.
    Trained(Trained),
    /// A cohort table.
    Described(Described),
    /// A given model's scores.
    Evaluated(Evaluated),
    /// Predictions for one upload's rows.
    Scored(Scored),
}

/// The result of a `describe` job.
pub struct Described {
    origin: Origin,
    /// The table.
    pub table: CohortTable,
}

/// The result of an `evaluate` job.
pub struct Evaluated {
    origin: Origin,
    model: GivenModel,
    /// The figures.
    pub evaluation: Evaluation,
}

/// A given model's figures. In a job with noise, the counts have it too.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    /// The job's differential privacy, or `None` if it was exact.
    pub epsilon: Option<f64>,
    /// The rows that were scored: those with a label, and with every cell that the model needs.
    pub rows: u64,
    /// A classifier's accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// That of always naming the commonest class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<f64>,
    /// For two classes: the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// For two classes: the mean squared error of the risks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brier: Option<f64>,
    /// A regression's root mean squared error, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The columns in which an empty cell leaves a row unscored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// All scores, with their intervals. `None` if too few rows have a label.
    pub scores: Option<Scores>,
}

/// The result of a `score` job.
pub struct Scored {
    origin: Origin,
    /// The position in the job of the upload that was scored.
    pub(crate) upload: usize,
    /// In the order of that upload's pseudonyms.
    predictions: Vec<Option<Prediction>>,
}

impl Finding {
    pub(crate) fn new(origin: Origin, result: &JobResult) -> Result<Self> {
        let Origin { schema, settings, contributions, .. } = &origin;
        let (layout, epsilon) = (schema.layout(), settings.epsilon);
        Ok(match settings.kind.clone() {
            JobKind::Train => Self::Trained(Trained::new(origin.clone(), Outcome::new(&layout, settings, result)?)?),
            JobKind::Describe => {
                let table = CohortTable::new(schema, &Cohort::read(&layout, settings, result), contributions, epsilon);
                Self::Described(Described { origin, table })
            }
            JobKind::Evaluate(model) => {
                let holdout = Holdout::read(&layout, epsilon, result);
                let scores = holdout.as_ref().map(|holdout| Scores::new(schema, holdout, contributions));
                let Holdout { rows, accuracy, baseline, auc, brier, rmse, .. } = holdout.unwrap_or_default();
                let [accuracy, auc] = [accuracy, auc].map(|figure| Some(figure?.value));
                let needs = if let GivenModel::Sealed { network, .. } = &model { &network.needs[..] } else { &[] };
                let needs = needs.iter().map(|&column| schema.inputs()[column].name.clone()).collect();
                let rmse = network::label_error(schema, rmse);
                let evaluation = Evaluation { epsilon, rows, accuracy, baseline, auc, brier, rmse, needs, scores };
                Self::Evaluated(Evaluated { origin, model, evaluation })
            }
            JobKind::Score { model, upload } => {
                let in_units = |reply| match (reply, schema.label().kind.axis()) {
                    (Reply::Number(code), Some(axis)) => Prediction::from(Reply::Number(axis.value(code))),
                    (reply, _) => reply.into(),
                };
                let predictions =
                    model.predictions(&layout, result)?.into_iter().map(|own| own.map(in_units)).collect();
                Self::Scored(Scored { origin, upload, predictions })
            }
        })
    }

    /// `model.onnx` and `report.html`, `cohort.csv` and `cohort.html`, or `evaluation.html`. Predictions have none.
    pub fn files(&self) -> Result<ResultFiles> {
        Ok(match self {
            Self::Trained(trained) => trained.files(),
            Self::Described(described) => described.files()?,
            Self::Evaluated(evaluated) => evaluated.files(),
            Self::Scored(_) => ResultFiles::default(),
        })
    }

    /// The model, if the job trained one.
    pub fn trained(self) -> Result<Trained> {
        if let Self::Trained(trained) = self { Ok(trained) } else { Err(Error::invalid("that job trained no model")) }
    }
}

impl Origin {
    fn facts(&self) -> JobFacts<'_> {
        let Self { title, job, schema, settings, contributions } = self;
        JobFacts { title, job: job.as_deref(), schema, epsilon: settings.epsilon, contributions }
    }
}

impl Described {
    fn files(&self) -> Result<ResultFiles> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in self.table.records() {
            csv.write_record(record.iter().map(|cell| spreadsheet_cell(cell).into_owned())).map_err(io::Error::from)?;
        }
        let (csv, page) =
            (csv.into_inner().map_err(|error| error.into_error())?, self.origin.facts().cohort_page(&self.table));
        Ok(ResultFiles::new([("cohort.csv", csv), ("cohort.html", page.into_bytes())]))
    }
}

impl Evaluated {
    fn files(&self) -> ResultFiles {
        let page = self.origin.facts().scores_page(&self.model, self.evaluation.scores.as_ref());
        ResultFiles::new([("evaluation.html", page.into_bytes())])
    }
}

impl Scored {
    /// Puts the predictions beside the rows of `table`, which is the file that `cells` were made from.
    pub fn for_rows(self, table: &Table, cells: &Cells) -> Result<Predictions> {
        require!(cells.rows() == self.predictions.len(), "{} is not the file that was scored", table.name());
        let mut by_line: Vec<_> = cells.lines()?.into_iter().zip(self.predictions).collect();
        by_line.sort_by_key(|&(line, _)| line);
        let (names, places): (Vec<&str>, Vec<usize>) =
            Binding::new(table, &self.origin.schema)?.id_columns().into_iter().unzip();
        let (mut by_line, mut rows) = (by_line.into_iter().peekable(), Vec::new());
        table.each_row_of(&places, |row| {
            let id = || Vec::from_iter(places.iter().map(|&place| row.cell(place))).join("/");
            let own = by_line.next_if(|&(line, _)| line == row.line);
            rows.extend(
                own.map(|(line, prediction)| (if places.is_empty() { line.to_string() } else { id() }, prediction)),
            );
            Ok(())
        })?;
        let classes = self.origin.schema.label().kind.categories().into_iter().map(String::from).collect();
        Ok(Predictions { id_name: if names.is_empty() { "line".into() } else { names.join("/") }, classes, rows })
    }
}

/// A `score` job's predictions, in the order of its recipient's file.
pub struct Predictions {
    id_name: String,
    classes: Vec<String>,
    rows: Vec<(String, Option<Prediction>)>,
}

impl Predictions {
    /// What they hold.
    pub fn heading(&self) -> Heading<'_> {
        Heading {
            horizons: &[],
            id_name: Some(&self.id_name),
            classes: self.classes.iter().map(String::as_str).collect(),
            is_scored: true,
        }
    }

    /// Gives `each` every row that has a prediction.
    pub fn each(&self, each: EachPrediction) -> Result<()> {
        let mut predicted = self.rows.iter().filter_map(|(id, prediction)| Some((id, prediction.as_ref()?)));
        Ok(predicted.try_for_each(|(id, prediction)| each(Some(id), prediction))?)
    }

    /// The IDs that have none, since they lack a cell that the model needs.
    pub fn unpredicted(&self) -> Vec<&str> {
        self.rows.iter().filter(|(_, prediction)| prediction.is_none()).map(|(id, _)| id.as_str()).collect()
    }
}
