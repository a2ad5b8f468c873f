//! A model's scores under the names and in the units of the schema, as values and as tables.

use backprop::{Figure, Holdout, RegressionScores, RiskScores};
use serde::Serialize;
use table::Schema;

use super::facts::Contribution;
use super::grid::{Grid, NONE, Notation, decimals_for};

const THREE: Notation = Notation::Decimals(3);
const TWO: Notation = Notation::Decimals(2);

/// How a model did on some rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// The rows that have a label.
    pub rows: u64,
    /// The share classified correctly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Figure>,
    /// The accuracy of always naming the commonest class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_accuracy: Option<f64>,
    /// Counts by true class, then predicted class, in the schema's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusion: Vec<Vec<u64>>,
    /// The second of two classes, or each of several, against the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ClassScores>,
    /// For several classes: the mean of their AUCs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub macro_auc: Option<f64>,
    /// A regression's scores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regression: Option<RegressionScores>,
    /// Where several owners hold the label, the same for each one's rows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_owner: Vec<OwnerScores>,
}

/// The scores of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// Its name.
    pub name: String,
    /// Its scores.
    #[serde(flatten)]
    pub scores: RiskScores,
}

/// The scores of the rows whose label one owner holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OwnerScores {
    /// Its name.
    pub owner: String,
    /// `None` if it has too few rows.
    pub scores: Option<Scores>,
}

/// The name of the owner of the upload at this position.
pub(crate) fn owner_name(contributions: &[Contribution], upload: usize) -> String {
    contributions.get(upload).map_or_else(|| format!("upload {}", upload + 1), |own| own.owner.clone())
}

/// A regression's R². With noise it has the interval that the ends of both errors give, or is not known.
fn r_squared(scores: &RegressionScores) -> Option<Figure> {
    let (figure, baseline) = (Figure { value: scores.r_squared?, ..Figure::default() }, scores.baseline_rmse?);
    if baseline.noise == 0.0 {
        return Some(figure);
    }
    let ([least, most], margin) = (scores.rmse.interval?, baseline.margin());
    let ends = [most / (baseline.value - margin), least / (baseline.value + margin)].map(|ratio| 1.0 - ratio * ratio);
    (margin < baseline.value).then_some(Figure { interval: Some(ends), ..figure })
}

/// A line of the main table: its name, its cell for some rows, and what a trivial model scores.
type Measure<'a> = (String, Box<dyn Fn(&Scores) -> String + 'a>, String);

impl Scores {
    /// Names the classes and owners of a job's scores.
    pub fn new(schema: &Schema, holdout: &Holdout, contributions: &[Contribution]) -> Self {
        let names = schema.label().kind.categories();
        let named = |scores: &RiskScores| ClassScores { name: names[scores.class].into(), scores: scores.clone() };
        let aucs: Vec<f64> = holdout.risks.iter().filter_map(|scores| Some(scores.auc?.value)).collect();
        let of_owner = |(upload, own): &(usize, Option<Holdout>)| OwnerScores {
            owner: owner_name(contributions, *upload),
            scores: own.as_ref().map(|own| Self::new(schema, own, &[])),
        };
        let regression = holdout.regression.as_ref().zip(schema.label().kind.axis());
        Self {
            rows: holdout.rows,
            accuracy: holdout.accuracy,
            baseline_accuracy: holdout.baseline,
            confusion: holdout.confusion.clone(),
            classes: holdout.risks.iter().map(named).collect(),
            macro_auc: (names.len() > 2 && !aucs.is_empty()).then(|| aucs.iter().sum::<f64>() / aucs.len() as f64),
            regression: regression.map(|(scores, axis)| scores.in_units(axis.origin, axis.step)),
            by_owner: holdout.sites.iter().map(of_owner).collect(),
        }
    }

    /// The same for a training job. A regression of version 0.2.0 has none of these scores.
    pub fn of_holdout(schema: &Schema, holdout: &Holdout, contributions: &[Contribution]) -> Option<Self> {
        (holdout.accuracy.is_some() || holdout.regression.is_some()).then(|| Self::new(schema, holdout, contributions))
    }

    /// The scores of the second of two classes.
    pub fn of_two(&self) -> Option<&ClassScores> {
        self.classes.first().filter(|_| self.confusion.len() == 2)
    }

    /// The mean of the classes' AUCs. With noise its interval is the mean of theirs, which errs on the wide side.
    fn mean_auc(&self) -> Option<Figure> {
        let ends: Vec<[f64; 2]> = self.classes.iter().filter_map(|class| class.scores.auc?.interval).collect();
        let mean = |end: usize| ends.iter().map(|ends| ends[end]).sum::<f64>() / ends.len() as f64;
        Some(Figure { value: self.macro_auc?, noise: 0.0, interval: self.has_noise().then(|| [0, 1].map(mean)) })
    }

    fn has_noise(&self) -> bool {
        self.accuracy.or(self.regression.as_ref().map(|scores| scores.rmse)).is_some_and(|figure| figure.noise > 0.0)
    }

    /// All the tables: the main scores beside a trivial model's, the same by owner, and the classes or thresholds.
    pub fn grids(&self) -> Vec<Grid> {
        [Some(self.overall()), self.of_owners(), self.by_class(), self.by_threshold()].into_iter().flatten().collect()
    }

    fn measures(&self) -> Vec<Measure<'_>> {
        let mut lines: Vec<Measure<'_>> = Vec::new();
        if let Some(ClassScores { name, scores }) = self.of_two() {
            let mut add = |title: String, notation: Notation, figure: fn(&RiskScores) -> Option<Figure>, trivial| {
                let cell = move |own: &Scores| notation.figure(own.of_two().and_then(|class| figure(&class.scores)));
                lines.push((title, Box::new(cell), trivial));
            };
            add(format!("Share of {name:?}"), Notation::Percent, |own| Some(own.prevalence), String::new());
            add("AUC".into(), THREE, |own| own.auc, THREE.value(0.5));
            add("Brier score".into(), THREE, |own| Some(own.brier), THREE.value(scores.baseline_brier));
            add("Calibration slope".into(), TWO, |own| own.calibration_slope, String::new());
            add("Calibration intercept".into(), TWO, |own| own.calibration_intercept, String::new());
        }
        if self.macro_auc.is_some() {
            lines.push((
                "Mean AUC of the classes".into(),
                Box::new(|own| THREE.figure(own.mean_auc())),
                THREE.value(0.5),
            ));
        }
        if self.accuracy.is_some() {
            let trivial = Notation::Percent.optional(self.baseline_accuracy);
            lines.push(("Accuracy".into(), Box::new(|own| Notation::Percent.figure(own.accuracy)), trivial));
        }
        if let Some(scores) = &self.regression {
            let units = Notation::Decimals(decimals_for(scores.rmse.value));
            let mut add =
                |title: &str, notation: Notation, figure: fn(&RegressionScores) -> Option<Figure>, trivial| {
                    let cell = move |own: &Scores| notation.figure(own.regression.as_ref().and_then(figure));
                    lines.push((title.into(), Box::new(cell), trivial));
                };
            let trivial = units.optional(scores.baseline_rmse.map(|rmse| rmse.value));
            add("Root mean square error", units, |own| Some(own.rmse), trivial);
            add("Mean absolute error", units, |own| Some(own.mean_absolute_error), String::new());
            add("Mean error", units, |own| Some(own.mean_error), String::new());
            add("R²", THREE, r_squared, THREE.value(0.0));
            if !self.has_noise() {
                add("Calibration slope", TWO, |own| own.calibration_slope, String::new());
            }
        }
        lines
    }

    fn overall(&self) -> Grid {
        let (about, noise) = if self.has_noise() { ("about ", ", which include the noise") } else { ("", "") };
        let trivial = match self.regression {
            Some(_) => "always predicts the mean",
            None => "gives every row the classes' shares as its risks",
        };
        let mut notes = vec![format!("Brackets hold 95% intervals{noise}. The trivial model {trivial}.")];
        let rows: Vec<_> =
            self.measures().into_iter().map(|(name, cell, trivial)| vec![name, cell(self), trivial]).collect();
        if self.has_noise() && rows.iter().any(|row| row[1] == NONE) {
            notes.push(format!("{NONE} stands where the rows are too few to tell a figure from the noise."));
        }
        notes.extend(self.regression.as_ref().and_then(|scores| scores.errors_counted_up_to).map(|size| {
            let size = Notation::Decimals(decimals_for(size)).value(size);
            format!("Errors above {size} are left out: there are too few to tell from the noise, or none.")
        }));
        Grid {
            title: format!("Scores on {about}{} rows", self.rows),
            header: ["", "Model", "Trivial model"].map(Into::into).into(),
            rows,
            notes,
        }
    }

    fn of_owners(&self) -> Option<Grid> {
        let scored: Vec<_> = self.by_owner.iter().filter_map(|own| Some((&own.owner, own.scores.as_ref()?))).collect();
        let line = |name: String, cell: &dyn Fn(&Scores) -> String| {
            [name].into_iter().chain(scored.iter().map(|(_, scores)| cell(scores))).collect::<Vec<_>>()
        };
        let mut rows = vec![line("Rows".into(), &|own| own.rows.to_string())];
        rows.extend(self.measures().into_iter().map(|(name, cell, _)| line(name, &cell)));
        rows.push(match self.regression {
            None => {
                line("Accuracy of the trivial model".into(), &|own| Notation::Percent.optional(own.baseline_accuracy))
            }
            Some(_) => line("Error of the trivial model".into(), &|own| {
                let rmse = own.regression.as_ref().and_then(|scores| scores.baseline_rmse);
                rmse.map_or(NONE.into(), |rmse| Notation::Decimals(decimals_for(rmse.value)).value(rmse.value))
            }),
        });
        let few: Vec<&str> = self.by_owner.iter().filter(|own| own.scores.is_none()).map(|own| &*own.owner).collect();
        (!scored.is_empty()).then(|| Grid {
            title: "By the owner of the label".into(),
            header: [String::new()].into_iter().chain(scored.iter().map(|&(owner, _)| owner.clone())).collect(),
            rows,
            notes: Vec::from_iter((!few.is_empty()).then(|| format!("Too few rows to score: {}.", few.join(", ")))),
        })
    }

    fn by_class(&self) -> Option<Grid> {
        let row = |ClassScores { name, scores }: &ClassScores| {
            vec![
                name.clone(),
                Notation::Percent.figure(Some(scores.prevalence)),
                THREE.figure(scores.auc),
                THREE.figure(Some(scores.brier)),
                THREE.value(scores.baseline_brier),
                TWO.figure(scores.calibration_slope),
            ]
        };
        (self.confusion.len() > 2 && !self.classes.is_empty()).then(|| Grid {
            title: "Each class against the others".into(),
            header: ["Class", "Share", "AUC", "Brier score", "Trivial Brier", "Calibration slope"]
                .map(Into::into)
                .into(),
            rows: self.classes.iter().map(row).collect(),
            notes: Vec::new(),
        })
    }

    fn by_threshold(&self) -> Option<Grid> {
        let ClassScores { name, scores } = self.of_two()?;
        let rows = scores.thresholds.iter().map(|at| {
            let figures = [at.sensitivity, at.specificity, at.positive_predictive_value, at.negative_predictive_value];
            let risk = format!("{:.0}%", 100.0 * at.risk);
            [risk].into_iter().chain(figures.map(|figure| Notation::Percent.figure(figure))).collect()
        });
        Some(Grid {
            title: format!("Calling a row {name:?} from some risk on"),
            header: ["Risk", "Sensitivity", "Specificity", "Positive predictive", "Negative predictive"]
                .map(Into::into)
                .into(),
            rows: rows.collect(),
            notes: Vec::new(),
        })
    }
}
