//! Studies and jobs as an owner sees them: what it needs to know before it approves.

use anyhow::Result;
use backprop::{JobKind, RowChoice};
use owner::Model;
use owner::calendar::last_day;
use owner::review::{self, OfferTerms, QueryTerms, Setting, names, state};
use owner::{Job, Study, Upload};
use protocol::owner::Directory;
use protocol::study::Charter;
use protocol::{Fingerprint, JobState, JobStatus, JobSummary, Overlaps};
use serde_json::{Value, json};

use crate::prediction::exposure::Exposure;
use crate::ui::{count, grid};
use crate::{kinds, privacy};

/// One thing in both forms of output.
pub(crate) struct View {
    pub json: Value,
    pub text: String,
}

pub(crate) fn study(study: &Study, jobs: &[JobSummary]) -> View {
    let members = study.members.iter().map(|member| {
        let ids = study.ids_asked_by(member.id()).to_string();
        [member.organisation.clone(), member.id().to_string(), member.standing.to_string(), ids]
    });
    let job_rows = jobs
        .iter()
        .map(|job| [format!("{:.8}", job.id), job.state.to_string(), study.organisation(job.proposer).into()]);
    let schema = &study.schema;
    let join = schema.id().map_or("each upload's rows are its own".into(), |_| {
        format!("rows join by {}", crate::public_schema::key(schema))
    });
    let inputs = count(schema.inputs().len() as u64, "column");
    let mut sections = vec![
        format!("Study {:?} ({:.8}) predicts {:?} from {inputs}; {join}.", study.name, study.id, schema.label().name),
        grid(["member", "fingerprint", "standing", "IDs asked for"], members),
    ];
    let Charter { purpose, ends_at, servers, .. } = study.charter();
    let (ends, departed) = (ends_at.map(last_day), study.departures.iter().map(|departure| departure.member));
    let departed: Vec<_> = departed.collect();
    sections.extend((!departed.is_empty()).then(|| format!("No longer members: {}.", names(study, &departed))));
    sections.extend(purpose.iter().map(|purpose| format!("Purpose: {purpose}")));
    let tense = if study.has_ended() { "was" } else { "is" };
    sections.extend(ends.iter().map(|day| format!("Its last day {tense} {day}, in UTC.")));
    sections.extend((!study.uploads.is_empty()).then(|| uploads_grid(study, &study.uploads)));
    sections.extend((!jobs.is_empty()).then(|| grid(["job", "state", "proposed by"], job_rows)));
    let members: Vec<Value> = (study.members.iter())
        .map(|member| {
            let (id, ids) = (member.id(), study.ids_asked_by(member.id()));
            json!({ "id": id, "organisation": member.organisation, "standing": member.standing, "ids_asked_for": ids })
        })
        .collect();
    let json = json!({
        "id": study.id, "name": study.name, "creator": study.creator, "schema": schema, "members": members,
        "uploads": uploads_json(study, &study.uploads), "jobs": jobs,
        "purpose": purpose, "ends": ends, "servers": servers, "departures": study.departures,
    });
    View { json, text: sections.join("\n\n") }
}

pub(crate) fn job(job: &Job) -> Result<View> {
    let (study, estimate) = (&job.study, job.estimate()?);
    let earlier = job.earlier.iter().map(|job| format!("{:.8} ({})", job.id, job.state)).collect::<Vec<_>>().join(", ");
    let SettingsText { network, training, destination } = settings_text(job);
    let [what, how, whither] = match job.settings.kind {
        JobKind::Train => ["Network", "Training", "Model goes to"],
        _ => ["Computes", "With", "Result goes to"],
    };
    let facts = [
        ("ID", job.id.to_string()),
        ("Proposed by", names(study, &[job.proposer])),
        (what, network),
        (how, training),
        ("Estimate", crate::estimate::text(job, &estimate)),
        (whither, destination),
        ("Approved by", if job.approved_by.is_empty() { "nobody yet".into() } else { names(study, &job.approved_by) }),
        (
            "Earlier jobs",
            match job.earlier.len() {
                0 => "none on these owners' uploads".into(),
                _ => format!("{earlier}. Results from nearly the same rows say more together than each alone"),
            },
        ),
    ];
    let mut sections = vec![
        format!("Job {:.8} of study {:?} is {}.", job.id, study.name, state(study, &job.status)),
        facts
            .map(|(name, value): (_, String)| format!("  {name:15}{}", value.replace('\n', &format!("\n{:17}", ""))))
            .join("\n"),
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
        .extend((!unheld.is_empty()).then(|| format!("In no upload, so unused by the job: {}.", unheld.join(", "))));
    sections.extend(job.settings.keep.map(|keep| {
        let shape = keep.shape(&study.schema.layout(), &job.settings);
        format!("Each recipient's quota: {}", Exposure::new(&shape, keep.quota.into()))
    }));
    sections.push(kinds::disclosure(job).unwrap_or_else(|| privacy::disclosure(job)));
    if let Some(budget) = &job.budget {
        let is_to_pay = job.status.state == JobState::Proposed && !budget.promised.contains_key(&job.id);
        sections.push(privacy::budget(study, budget, job.settings.epsilon.filter(|_| is_to_pay)));
    }
    sections.extend(job.noisy_overlaps.as_ref().and_then(|counts| privacy::overlaps(job, counts)));
    sections.extend(job.overlaps.iter().flat_map(|overlaps| overlap_sections(job, overlaps)));
    let json = json!({
        "id": job.id, "study": study.id, "proposer": job.proposer, "status": job.status, "settings": job.settings,
        "estimate": estimate, "uploads": uploads_json(study, &job.uploads), "recipients": job.recipients,
        "approved_by": job.approved_by, "earlier": job.earlier, "overlaps": job.overlaps,
        "kind": job.settings.kind.to_string(), "epsilon": job.settings.epsilon, "needs_waiver": job.needs_waiver, "noisy_overlaps": job.noisy_overlaps,
        "budget": job.budget.as_ref().map(privacy::budget_json),
    });
    Ok(View { json, text: sections.join("\n\n") })
}

/// Whom or what an unfinished job is held up by, if anything.
pub(crate) fn waiting_for(study: &Study, status: &JobStatus) -> Option<String> {
    let is_held_up = status.state == JobState::Proposed || (status.reason.is_some() && !status.state.has_ended());
    is_held_up.then(|| format!("The job is {}.", state(study, &JobStatus { progress: None, ..status.clone() })))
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

/// A job's settings in words, under the three headings that show them.
struct SettingsText {
    network: String,
    training: String,
    destination: String,
}

fn settings_text(job: &Job) -> SettingsText {
    let schema = &job.study.schema;
    let (mut network, mut training) = (String::new(), Vec::new());
    let mut destination = names(&job.study, &job.recipients);
    for setting in review::settings(&job.settings, schema) {
        match setting {
            Setting::Kind(kind) => {
                network = kinds::what(job, kind);
                destination = job.sole_recipient().map_or(destination, |owner| names(&job.study, &[owner]));
            }
            Setting::Rows(RowChoice::Labelled)
                if !matches!(job.settings.kind, JobKind::Train | JobKind::Evaluate(_)) => {}
            Setting::Hidden(widths, activation) => {
                let widths = widths.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
                let (features, label) = (
                    count(job.settings.applied_to(&schema.layout()).feature_count() as u64, "feature"),
                    &schema.label().name,
                );
                network = match &*widths {
                    "" => format!("{features}, no hidden layer, predicting {label:?}"),
                    _ => format!("{features}, hidden layers [{widths}] with {activation}, predicting {label:?}"),
                };
            }
            Setting::Survival(event) => {
                network += &format!(" as survival: the event is {event}; risks by {}", event.listed_horizons())
            }
            Setting::Optimizer(optimizer) => training.push(optimizer.to_string()),
            Setting::LearningRate(None) => training.push("a learning rate to suit the noise".into()),
            Setting::LearningRate(Some(rate)) => training.push(format!("learning rate {}", rate as f32)),
            Setting::Penalty(None) => training.push("a penalty on weights to suit the rows".into()),
            Setting::Penalty(Some(l2)) => training.push(format!("penalty on weights {l2}")),
            Setting::Loss(loss) => training.push(format!("{loss} loss")),
            Setting::Epochs(None) => training.push("epochs to suit the rows".into()),
            Setting::Epochs(Some(epochs)) => training.push(count(epochs.into(), "epoch")),
            Setting::StopBelow(loss) => training.push(format!("stopping below loss {loss}")),
            Setting::Batch(rows) => {
                training.push(rows.map_or("batches to suit the rows".into(), |rows| format!("batches of {rows}")))
            }
            Setting::Epsilon(epsilon) => {
                training.push(epsilon.map_or("no noise".into(), |epsilon| format!("epsilon {epsilon}")))
            }
            Setting::Holdout(share) => training.push(format!("holdout {share}")),
            Setting::BalancedClasses => training.push("balanced classes".into()),
            Setting::Rows(RowChoice::Complete) => training.push("complete rows only".into()),
            Setting::Rows(RowChoice::Labelled) => training.push("all labelled rows".into()),
            Setting::Seed(seed) => training.push(format!("seed {seed}")),
            Setting::Products(way) => training.push(format!("products by {way}")),
            Setting::Kept(terms) => {
                let (rows, answer) = query_terms(terms);
                destination = format!(
                    "nobody: the servers keep it. {destination} may each ask about {rows}, and are told the {answer}"
                );
            }
        }
    }
    SettingsText { network, training: training.join(", "), destination }
}

/// How many rows may be asked about, and what is told.
fn query_terms(QueryTerms { quota, answer }: QueryTerms) -> (String, String) {
    (count(quota.into(), "row"), answer.map_or("number".into(), |answer| answer.to_string()))
}

/// What a contributor to a job of `study` is asked to consent to. `owners` has those to whom a kept model is offered.
pub(crate) fn offer(model: &Model, study: &Study, owners: &Directory) -> String {
    let OfferTerms { publisher, name, job, queries, audience } = review::offer(model);
    let (job, (rows, answer)) = (job.map(|job| job.to_string()).unwrap_or_default(), query_terms(queries));
    let (shape, of_job) = (&model.offer.interface.shape, format!("model of job {job:.8} of study {:?}", study.name));
    let Some(audience) = audience else {
        return format!(
            "{publisher} wants to publish the {of_job} as {name:?}.\nThe cloud will see its weights. Each owner that \
             the publisher chooses may ask about {rows}, and is told the {answer}.\n{}",
            Exposure::new(shape, queries.quota.into())
        );
    };
    let row = |(&owner, quota): (&Fingerprint, &u32)| {
        [owners.get(owner).map_or(owner.to_string(), ToString::to_string), quota.to_string()]
    };
    let heading = format!("{publisher} wants to offer the kept {of_job} as {name:?}. Nobody will see its weights.");
    if audience.quotas.is_empty() {
        return format!("{heading}\nOnly the job's own recipients may ask it, within the quota that they have.");
    }
    format!(
        "{heading}\nThese owners will see the study's columns, and be told the {answer} for so many rows:\n{}\nTogether: {}",
        grid(["owner", "rows"], audience.quotas.iter().map(row)),
        Exposure::new(shape, audience.quotas.values().map(|&quota| u64::from(quota)).sum())
    )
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
