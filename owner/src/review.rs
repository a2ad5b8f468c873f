//! What an owner is shown before it approves.
//!
//! [`settings`] and [`offer`] name every field of what is signed, so a new field does not compile until it has a place
//! here. A front end matches on all variants of what they return.

use backprop::predict::{Answer, Keep, Shape};
use backprop::{Activation, JobKind, Loss, Optimizer, Products, Progress, RowChoice, Settings, Stage};
use network::Endpoint;
use protocol::model::{Audience, Interface, Offer};
use protocol::{Fingerprint, JobId, JobState, JobStatus};
use table::Schema;

use crate::client::jobs::Job;
use crate::client::models::Model;
use crate::client::studies::Study;

/// One setting of a job, as it takes effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting<'a> {
    /// What the job computes, unless it trains.
    Kind(&'a JobKind),
    /// The widths and the activation of the hidden layers.
    Hidden(&'a [usize], Activation),
    /// The rule that updates the weights.
    Optimizer(Optimizer),
    /// The first step's learning rate, whether given or by default, unless it is suited to the noise.
    LearningRate(Option<f64>),
    /// A classifier's loss.
    Loss(Loss),
    /// Passes over the rows, unless they are chosen from the number of rows.
    Epochs(Option<u32>),
    /// Training stops below this loss.
    StopBelow(f64),
    /// Rows in each step, unless they are suited to the table.
    Batch(Option<usize>),
    /// The share of rows held out.
    Holdout(f64),
    /// Rare classes are weighted up.
    BalancedClasses,
    /// Which rows are used.
    Rows(RowChoice),
    /// The seed.
    Seed(u64),
    /// The penalty on squared weights, or `None` if it follows from the rows.
    Penalty(Option<f64>),
    /// The differential privacy, or `None` in an exact job.
    Epsilon(Option<f64>),
    /// How the servers compute matrix products.
    Products(Products),
    /// The label is a time, and the model gives the risk of this event by these horizons.
    Survival(Endpoint),
    /// The servers keep the model, and each recipient may query it on these terms.
    Kept(QueryTerms),
}

/// What each owner with a grant may ask a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QueryTerms {
    /// The rows that it may ask about in all.
    pub quota: u32,
    /// What a classifier tells it. A regression has `None`, and tells its number.
    pub answer: Option<Answer>,
}

/// Every setting that has an effect on a job with this schema.
pub fn settings<'a>(all: &'a Settings, schema: &Schema) -> Vec<Setting<'a>> {
    let &Settings {
        ref hidden,
        activation,
        loss,
        optimizer: _,
        learning_rate,
        epochs,
        batch,
        holdout,
        stop_below,
        balance_classes,
        rows,
        seed,
        keep,
        epsilon,
        l2,
        ref kind,
        ref survival,
        products,
    } = all;
    if !kind.is_train() {
        return vec![Setting::Kind(kind), Setting::Rows(rows), Setting::Epsilon(epsilon), Setting::Products(products)];
    }
    let is_classifier = schema.label().kind.axis().is_none();
    let layout = schema.layout();
    let is_descent = !all.uses_newton(&layout);
    let shown = [
        Some(Setting::Hidden(hidden, activation)),
        // A job whose event does not fit its schema is refused when it is fetched.
        survival.as_ref().and_then(|survival| Endpoint::new(schema, survival)).map(Setting::Survival),
        Some(Setting::Optimizer(all.optimizer_for(&layout))),
        is_descent.then(|| Setting::LearningRate(learning_rate.or_else(|| all.fixed_rate(&layout)))),
        Some(Setting::Penalty(if is_descent { l2 } else { Some(all.newton_penalty(&layout)) })),
        is_classifier.then_some(Setting::Loss(loss)),
        Some(Setting::Epochs(epochs.or(all.fixed_epochs()))),
        stop_below.map(Setting::StopBelow),
        is_descent.then_some(Setting::Batch(batch)),
        Some(Setting::Holdout(holdout)),
        balance_classes.then_some(Setting::BalancedClasses),
        Some(Setting::Rows(rows)),
        Some(Setting::Seed(seed)),
        Some(Setting::Epsilon(epsilon)),
        Some(Setting::Products(products)),
        keep.map(|Keep { answer, quota }| Setting::Kept(QueryTerms { quota, answer: is_classifier.then_some(answer) })),
    ];
    shown.into_iter().flatten().collect()
}

/// What a job's result can show its recipients of a single row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowRisk {
    /// No more than differential privacy with this epsilon allows.
    Bounded(f64),
    /// Anything, but the only recipient owns all the rows.
    OwnRows,
    /// Anything.
    Unbounded,
}

/// What the job can show.
pub fn row_risk(job: &Job) -> RowRisk {
    job.settings.epsilon.map_or(if job.needs_waiver { RowRisk::Unbounded } else { RowRisk::OwnRows }, RowRisk::Bounded)
}

/// What a contributor agrees to by consenting to an offer, besides that the cloud sees a published model's weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OfferTerms<'a> {
    /// The publisher's name in the register.
    pub publisher: &'a str,
    /// The name under which the model is published.
    pub name: &'a str,
    /// The job that trained it.
    pub job: Option<JobId>,
    /// What each owner that the publisher chooses may ask.
    pub queries: QueryTerms,
    /// For a kept model: the only owners that it may choose, and the most rows for each.
    pub audience: Option<&'a Audience>,
}

/// The terms of a model's offer.
pub fn offer(model: &Model) -> OfferTerms<'_> {
    // The publisher is shown by name. The version and the digest of the weights tell a reader nothing.
    let Offer { publisher: _, name, version: _, interface, weights: _, job, quota } = &model.offer;
    // The columns are the study's, and the picture only says how a client reads images.
    let Interface { shape, schema: _, fields: _, classes, picture: _ } = interface;
    // The layers and their precision do not change what kind of answer a client gets.
    let Shape { input: _, units: _, formats: _, fraction: _, finer: _, output: _, answer } = shape;
    let queries = QueryTerms { quota: *quota, answer: (!classes.is_empty()).then_some(*answer) };
    OfferTerms { publisher: &model.organisation, name, job: *job, queries, audience: model.audience.as_ref() }
}

/// Completes "the job is …".
pub fn state(study: &Study, status: &JobStatus) -> String {
    let state = match (status.state, status.progress) {
        (JobState::Proposed, _) => return format!("waiting for the approval of {}", names(study, &status.awaiting)),
        (JobState::Running, Some(at)) => {
            format!("running ({}, {}% done)", stage(at), at.done / (at.total / 100).max(1))
        }
        (JobState::Failed, _) => "stopped by a failure".into(),
        (state, _) => state.to_string(),
    };
    status.reason.as_ref().map_or(state.clone(), |reason| format!("{state}: {}", reason.trim_end_matches('.')))
}

/// What a running job is doing.
pub fn stage(progress: Progress) -> String {
    match progress.stage {
        Stage::Opening => "Checking uploads".into(),
        Stage::Joining => "Joining rows".into(),
        Stage::Packing => "Preparing batches".into(),
        Stage::Computing => "Computing".into(),
        Stage::Training => format!("Training, epoch {}", progress.epoch),
    }
}

/// The names of `members`. Those who share a name are told apart by their fingerprints.
pub fn names(study: &Study, members: &[Fingerprint]) -> String {
    let name = |&member: &Fingerprint| {
        let name = study.organisation(member);
        let is_shared = study.members.iter().filter(|other| other.organisation == name).count() > 1;
        if is_shared { format!("{name} ({member})") } else { name.into() }
    };
    members.iter().map(name).collect::<Vec<_>>().join(", ")
}
