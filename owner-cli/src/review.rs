//! Studies and jobs as an owner sees them: what it needs to know before it approves.

use std::time::Duration;

use anyhow::Result;
use backprop::{Cost, RowChoice};
use indicatif::{DecimalBytes, HumanDuration};
use owner::{Estimate, Job, Study, Upload};
use protocol::{Fingerprint, JobState, JobStatus, JobSummary, Overlaps};
use serde_json::{Value, json};

use crate::ui::{count, grid, stage};

/// One thing in both forms of output.
pub(crate) struct View {
    pub json: Value,
    pub text: String,
}

pub(crate) fn study(study: &Study, jobs: &[JobSummary]) -> View {
    let members = study.members.iter().map(|m| [m.organisation.clone(), m.id().to_string(), m.standing.to_string()]);
    let job_rows = jobs
        .iter()
        .map(|job| [format!("{:.8}", job.id), job.state.to_string(), study.organisation(job.proposer).into()]);
    let schema = &study.schema;
    let join = schema.id().map_or("each upload's rows are its own".into(), |id| format!("rows join by {id:?}"));
    let inputs = count(schema.inputs().len() as u64, "column");
    let mut sections = vec![
        format!("Study {:?} ({:.8}) predicts {:?} from {inputs}; {join}.", study.name, study.id, schema.label().name),
        grid(["member", "fingerprint", "standing"], members),
    ];
    sections.extend((!study.uploads.is_empty()).then(|| uploads_grid(study, &study.uploads)));
    sections.extend((!jobs.is_empty()).then(|| grid(["job", "state", "proposed by"], job_rows)));
    let members: Vec<Value> = (study.members.iter())
        .map(|member| json!({ "id": member.id(), "organisation": member.organisation, "standing": member.standing }))
        .collect();
    let json = json!({
        "id": study.id, "name": study.name, "creator": study.creator, "schema": schema, "members": members,
        "uploads": uploads_json(study, &study.uploads), "jobs": jobs,
    });
    View { json, text: sections.join("\n\n") }
}

pub(crate) fn job(job: &Job) -> Result<View> {
    let (study, estimate) = (&job.study, job.estimate()?);
    let earlier = job.earlier.iter().map(|job| format!("{:.8} ({})", job.id, job.state)).collect::<Vec<_>>().join(", ");
    let facts = [
        ("ID", job.id.to_string()),
        ("Proposed by", names(study, &[job.proposer])),
        ("Network", network(job)),
        ("Training", training(job)),
        ("Estimate", cost(&estimate)),
        ("Model goes to", destination(job)),
        ("Approved by", if job.approved_by.is_empty() { "nobody yet".into() } else { names(study, &job.approved_by) }),
        (
            "Earlier jobs",
            match job.earlier.len() {
                0 => "none on these uploads".into(),
                _ => format!("{earlier}. Models of nearly the same rows say more together than each alone"),
            },
        ),
    ];
    let mut sections = vec![
        format!("Job {:.8} of study {:?} is {}.", job.id, study.name, state(study, &job.status)),
        facts.map(|(name, value): (_, String)| format!("  {name:15}{value}")).join("\n"),
        uploads_grid(study, &job.uploads),
    ];
    let is_held = |column| job.uploads.iter().any(|upload| upload.columns.contains(&column));
    let unheld: Vec<&str> = study
        .schema
        .column_names()
        .into_iter()
        .zip(0..)
        .filter(|&(_, at)| !is_held(at))
        .map(|(name, _)| name)
        .collect();
    sections
        .extend((!unheld.is_empty()).then(|| format!("In no upload, so unused by the model: {}.", unheld.join(", "))));
    sections.extend(job.overlaps.iter().flat_map(|overlaps| overlap_sections(job, overlaps)));
    let json = json!({
        "id": job.id, "study": study.id, "proposer": job.proposer, "status": job.status, "settings": job.settings,
        "estimate": estimate, "uploads": uploads_json(study, &job.uploads), "recipients": job.recipients,
        "approved_by": job.approved_by, "earlier": job.earlier, "overlaps": job.overlaps,
    });
    Ok(View { json, text: sections.join("\n\n") })
}

/// Completes "the job is …".
pub(crate) fn state(study: &Study, status: &JobStatus) -> String {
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

/// Whom or what an unfinished job is held up by, if anything.
pub(crate) fn waiting_for(study: &Study, status: &JobStatus) -> Option<String> {
    let is_held_up = status.state == JobState::Proposed || (status.reason.is_some() && !status.state.has_ended());
    is_held_up.then(|| format!("The job is {}.", state(study, &JobStatus { progress: None, ..status.clone() })))
}

/// Members who share a name are told apart by their fingerprints.
fn names(study: &Study, members: &[Fingerprint]) -> String {
    let name = |&member: &Fingerprint| {
        let name = study.organisation(member);
        let is_shared = study.members.iter().filter(|other| other.organisation == name).count() > 1;
        if is_shared { format!("{name} ({member})") } else { name.into() }
    };
    members.iter().map(name).collect::<Vec<_>>().join(", ")
}

fn column_names<'a>(study: &'a Study, upload: &Upload) -> Vec<&'a str> {
    upload.columns.iter().map(|&column| study.schema.columns()[column].name.as_str()).collect()
}

fn uploads_grid(study: &Study, uploads: &[Upload]) -> String {
    let row = |upload: &Upload| {
        let has_all = upload.columns.len() == study.schema.columns().len();
        let columns = if has_all { "all".into() } else { column_names(study, upload).join(", ") };
        [format!("{:.8}", upload.id), study.organisation(upload.owner).into(), upload.rows.to_string(), columns]
    };
    grid(["upload", "owner", "rows", "columns"], uploads.iter().map(row))
}

pub(crate) fn upload_json(study: &Study, upload: &Upload) -> Value {
    json!({
        "id": upload.id, "owner": upload.owner, "organisation": study.organisation(upload.owner),
        "rows": upload.rows, "columns": column_names(study, upload),
    })
}

fn uploads_json(study: &Study, uploads: &[Upload]) -> Value {
    uploads.iter().map(|upload| upload_json(study, upload)).collect()
}

fn destination(job: &Job) -> String {
    let members = names(&job.study, &job.recipients);
    let Some(keep) = job.settings.keep else { return members };
    let answer = if job.study.schema.label().kind.axis().is_some() { "number".into() } else { keep.answer.to_string() };
    format!(
        "nobody: the servers keep it. {members} may each ask about {}, and are told the {answer}",
        count(keep.quota.into(), "row")
    )
}

fn network(job: &Job) -> String {
    let (schema, settings) = (&job.study.schema, &job.settings);
    let hidden: Vec<String> = settings.hidden.iter().map(usize::to_string).collect();
    let features = count(schema.layout().feature_count() as u64, "feature");
    format!(
        "{features}, hidden layers [{}] with {}, predicting {:?}",
        hidden.join(", "),
        settings.activation,
        schema.label().name
    )
}

/// Every setting, since an approval covers them all.
fn training(job: &Job) -> String {
    let settings = &job.settings;
    let is_classifier = job.study.schema.label().kind.axis().is_none();
    let parts = [
        Some(settings.optimizer.to_string()),
        Some(format!("learning rate {}", settings.initial_rate(&job.study.schema.layout()) as f32)),
        is_classifier.then(|| format!("{} loss", settings.loss)),
        Some(settings.epochs.map_or("epochs to suit the rows".into(), |epochs| count(epochs.into(), "epoch"))),
        settings.stop_below.map(|loss| format!("stopping below loss {loss}")),
        Some(format!("batches of {}, holdout {}", settings.batch, settings.holdout)),
        settings.balance_classes.then(|| "balanced classes".into()),
        Some(if settings.rows == RowChoice::Complete { "complete rows only" } else { "all labelled rows" }.into()),
        Some(format!("seed {}", settings.seed)),
    ];
    parts.into_iter().flatten().collect::<Vec<String>>().join(", ")
}

fn cost(Estimate { least, most }: &Estimate) -> String {
    let time =
        |cost: &Cost| HumanDuration(Duration::try_from_secs_f64(cost.cpu_seconds).unwrap_or_default()).to_string();
    let span = match least.as_ref().map(time) {
        Some(least) if least == time(most) => format!("about {least}"),
        Some(least) => format!("{least} to {}", time(most)),
        None => format!("at most {}", time(most)),
    };
    format!("{span} of CPU time on cores with AVX-512 IFMA, and up to {} of traffic", DecimalBytes(most.bytes))
}

fn overlap_sections(job: &Job, overlaps: &Overlaps) -> Vec<String> {
    let named = |upload: &Upload| format!("{:.8} ({})", upload.id, job.study.organisation(upload.owner));
    let uploads = &job.uploads;
    let pairs = (0..uploads.len()).flat_map(|a| (a + 1..uploads.len()).map(move |b| (a, b)));
    let shared: Vec<_> = (pairs.filter(|&(a, b)| overlaps.shared[a][b] > 0))
        .map(|(a, b)| [named(&uploads[a]), named(&uploads[b]), overlaps.shared[a][b].to_string()])
        .collect();
    let coverage = job.study.schema.column_names().into_iter().zip(&overlaps.coverage).map(|(name, &rows)| {
        [name.into(), rows.to_string(), format!("{:.0}%", (100.0 * rows as f64 / overlaps.rows.max(1) as f64).floor())]
    });
    vec![
        format!("The uploads join into {}.", count(overlaps.rows as u64, "row")),
        if shared.is_empty() {
            "  No two uploads share a row.".into()
        } else {
            grid(["upload", "and", "shared rows"], shared)
        },
        grid(["column", "rows held", "coverage"], coverage),
    ]
}
