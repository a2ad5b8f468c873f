//! The report's section on a survival model.

use backprop::survival::{HorizonScores, RiskGroup, SurvivalScores};
use backprop::{CalibrationGroup, Figure};
use maud::{Markup, html};

use super::facts::Report;
use super::grid::{Grid, Notation};
use super::{plots, sections};
use crate::Endpoint;

impl Report<'_> {
    fn survival_scores(&self) -> Option<&SurvivalScores> {
        self.outcome.holdout.as_ref()?.survival.as_ref()
    }

    /// The headline figures of a survival model, each with what it is.
    pub(super) fn survival_figures(&self) -> Vec<(String, String)> {
        let Some(SurvivalScores { events, concordance, .. }) = self.survival_scores() else { return Vec::new() };
        let concordance = concordance.map(|Figure { value, interval, .. }| {
            let interval = interval.map(|[low, high]| format!(" (95% interval {low:.3} to {high:.3})"));
            (format!("{value:.3}"), format!("holdout concordance{}; chance gives 0.5", interval.unwrap_or_default()))
        });
        let about = if self.settings.epsilon.is_some() { "about " } else { "" };
        concordance.into_iter().chain([(format!("{about}{events}"), "events in the holdout".into())]).collect()
    }
}

pub(super) fn section(report: &Report) -> Markup {
    let endpoint = report.settings.survival.as_ref().and_then(|survival| Endpoint::new(report.schema, survival));
    let horizons = report.survival_scores().map_or(&[][..], |scores| &scores.horizons);
    html! {
        @if let Some(endpoint) = endpoint {
            h2 { "Survival" }
            p {
                "The event is " (endpoint) ". Any other value marks a censored time. "
                "The model gives the risk of the event by " (endpoint.listed_horizons()) "."
            }
            .charts.plots { @for horizon in horizons { (plot(&endpoint.time, horizon)) } }
            @if !horizons.is_empty() { (sections::grid(&table(&endpoint.time, horizons))) }
        }
    }
}

fn table(time: &str, horizons: &[HorizonScores]) -> Grid {
    let row = |name: String, group: &RiskGroup| {
        let at_risk = format!("{}{}", group.at_risk, if group.few_at_risk { " (too few)" } else { "" });
        let (predicted, observed) =
            (Notation::Percent.value(group.predicted), Notation::Percent.figure(Some(group.observed)));
        vec![name, group.rows.to_string(), at_risk, predicted, observed]
    };
    let rows = |HorizonScores { horizon, overall, groups }: &HorizonScores| {
        let groups = groups.iter().zip(1..).map(|(group, number)| row(format!(" group {number}"), group));
        [row(horizon.to_string(), overall)].into_iter().chain(groups).collect::<Vec<_>>()
    };
    Grid {
        title: "Calibration at each horizon".into(),
        header: [&format!("By {time}"), "Rows", "Still at risk", "Predicted", "Observed (95% interval)"].map(String::from).into(),
        rows: horizons.iter().flat_map(rows).collect(),
        notes: vec![
            "Groups run from the lowest predicted risk to the highest. An observed risk is a Kaplan–Meier estimate, and \
             cannot be trusted where too few rows are still at risk. Its interval includes any noise."
                .into(),
        ],
    }
}

fn plot(time: &str, HorizonScores { horizon, groups, .. }: &HorizonScores) -> Markup {
    let point =
        |&RiskGroup { rows, predicted, observed, .. }: &RiskGroup| CalibrationGroup { rows, predicted, observed };
    let title = format!("Calibration by {time} {horizon}");
    plots::calibration(&title, ["predicted risk", "observed risk"], &Vec::from_iter(groups.iter().map(point)), 0.0)
}
