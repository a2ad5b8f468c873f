//! The flags of a survival model, and its figures in words.

use std::fmt;

use backprop::survival::HorizonScores;
use clap::Args;
use owner::survival::{SurvivalOptions, SurvivalSummary};

use crate::ui::grid;

/// What makes the label a time until an event.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Survival")]
pub struct SurvivalArgs {
    /// The label is a time, and this column says whether the event happened then
    #[arg(long, value_name = "COL")]
    event: Option<String>,
    /// The values that mark the event; any other is a censored time [default: 1, yes, true or dead]
    #[arg(long, value_name = "VALUE,VALUE", value_delimiter = ',', requires = "event", allow_negative_numbers = true)]
    event_value: Vec<String>,
    /// The times by which the model gives the risk [default: three, from the label's range]
    #[arg(long, value_name = "T,T", value_delimiter = ',', requires = "event")]
    horizons: Vec<f64>,
}

impl SurvivalArgs {
    /// The flags as the library's options, if there is an event.
    pub fn options(&self) -> Option<SurvivalOptions> {
        let Self { event, event_value: values, horizons } = self.clone();
        Some(SurvivalOptions { event: event?, values, horizons })
    }
}

/// The concordance, and the calibration at each horizon. `about` stands before a count.
pub(crate) fn describe(summary: &SurvivalSummary, holdout_rows: u64, about: &str) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let SurvivalSummary { event, holdout_events, concordance, concordance_interval, horizons } = summary;
        writeln!(out, "The event is {event}. The model gives its risk by {}.", event.listed_horizons())?;
        let rows = format!("{about}{holdout_rows} rows with {about}{holdout_events} events");
        match concordance.zip(*concordance_interval) {
            Some((value, [low, high])) => writeln!(
                out,
                "Holdout concordance: {value:.3} (95% interval {low:.3} to {high:.3}) on {rows}; chance gives 0.5"
            )?,
            None if holdout_rows > 0 => writeln!(out, "The holdout has {rows}, which give no concordance.")?,
            None => {}
        }
        if !horizons.is_empty() {
            let heading = ["by", "predicted risk", "observed (Kaplan-Meier)", "95% interval", "still at risk"];
            writeln!(out, "{}", grid(heading, horizons.iter().map(|horizon| row(horizon, about))))?;
        }
        if horizons.iter().any(|horizon| horizon.overall.few_at_risk) {
            writeln!(out, "Where too few rows are still at risk, trust neither risk; choose earlier --horizons.")?;
        }
        Ok(())
    })
}

fn row(HorizonScores { horizon, overall, .. }: &HorizonScores, about: &str) -> [String; 5] {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    [
        horizon.to_string(),
        percent(overall.predicted),
        percent(overall.observed.value),
        overall.observed.interval.map(|ends| ends.map(percent).join(" to ")).unwrap_or_default(),
        format!("{about}{}{}", overall.at_risk, if overall.few_at_risk { " (too few)" } else { "" }),
    ]
}
