//! What a job can show and to whom, and an owner's budget, in plain words.

use backprop::privacy::guarantee;
use owner::review::{RowRisk, names, row_risk};
use owner::{Budget, Job, Study};
use protocol::budget::Rho;
use protocol::job::{NoisyOverlap, OVERLAP_SIGMA};
use serde_json::{Value, json};

use crate::ui::{count, grid};

/// What the job's result can show.
pub(crate) fn disclosure(job: &Job) -> String {
    let recipients = names(&job.study, &job.recipients);
    match row_risk(job) {
        RowRisk::Bounded(epsilon) => {
            format!(
                "The job adds noise, so its result tells {recipients} of the rows as a whole, and little of any one. {}",
                guarantee(epsilon)
            )
        }
        RowRisk::OwnRows => {
            format!("The job adds no noise. It uses only the rows of {recipients}, who alone gets the result.")
        }
        RowRisk::Unbounded => format!(
            "The job adds NO NOISE. {recipients} may each be able to read single rows of every upload from the result, \
             and to tell whose IDs are in it. It runs only if each contributor waives the noise."
        ),
    }
}

/// An owner's budget, and what a job that it has yet to approve would `cost`.
pub(crate) fn budget(study: &Study, budget: &Budget, cost: Option<f64>) -> String {
    let (left, spent) = (budget.left(), budget.spent.epsilon());
    let mut text = format!("Of your budget of epsilon {} in this study, jobs have spent {spent:.1}.", budget.cap);
    let waiting = budget.promised.values().filter(|&&cost| cost > Rho(0)).count() as u64;
    if waiting > 0 {
        text += &format!(" More is set aside for {} that you approved.", count(waiting, "job"));
    }
    text += &format!(" What is left would pay for one job of epsilon {:.1}", (left.epsilon() * 10.0).floor() / 10.0);
    text += &match cost.map(|epsilon| left.0 / Rho::of(epsilon).0.max(1)) {
        None => ", or for several smaller ones.".into(),
        Some(0) => ", so not for this one.".into(),
        Some(jobs) => format!(", or for this one and {} more like it.", jobs - 1),
    };
    if budget.spent > Rho(0) {
        text += " Epsilons do not add up: several jobs together cost less than their sum.";
    }
    if !budget.unbounded_towards.is_empty() {
        let readers = names(study, &Vec::from_iter(budget.unbounded_towards.iter().copied()));
        text += &format!(" After an exact job, it is unbounded towards {readers}.");
    }
    text
}

pub(crate) fn budget_json(budget: &Budget) -> Value {
    json!({
        "cap": budget.cap, "spent": budget.spent.epsilon(), "left": budget.left().epsilon(),
        "promised": Vec::from_iter(budget.promised.keys()), "unbounded_towards": budget.unbounded_towards,
    })
}

/// The overlaps of a job with noise, if it has two contributors that could share an ID.
pub(crate) fn overlaps(job: &Job, counts: &[NoisyOverlap]) -> Option<String> {
    let row = |&NoisyOverlap { owners: [first, second], shared, counted_for }: &NoisyOverlap| {
        let when = if counted_for == job.id { "this job".into() } else { format!("job {counted_for:.8}") };
        [names(&job.study, &[first]), names(&job.study, &[second]), format!("about {shared}"), when]
    };
    (!counts.is_empty()).then(|| {
        format!(
            "Each two owners' shared IDs are counted once in a study, with noise of up to {} nineteen times in twenty.\n\n{}",
            2 * OVERLAP_SIGMA,
            grid(["owner", "and", "shared IDs", "counted for"], counts.iter().map(row))
        )
    })
}
