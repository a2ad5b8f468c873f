//! The operator's console. It shows public facts only, and can cancel jobs.

use actix_web::{
    HttpRequest, HttpResponse, get,
    http::StatusCode,
    post,
    web::{Data, Form, Path, ServiceConfig},
};
use maud::{Markup, html};
use protocol::{Fingerprint, JobState, JobSummary, StudyId, job::JobView, owner::Directory, study::StudyView};
use service::{Result, ServiceContext, open_jobs::Cancellation, operator::Operator, page, sql};

use crate::{jobs, open_jobs, owners, state::Cloud, studies};

/// A page shows this many of a study's jobs, newest first.
const JOBS_SHOWN: usize = 20;

pub fn configure(config: &mut ServiceConfig) {
    config.service(home).service(console).service(study_page).service(cancel_job);
}

#[get("/")]
async fn home() -> HttpResponse {
    service::redirect("/console")
}

#[get("/console")]
async fn console(context: Data<ServiceContext>, operator: Operator) -> Result<HttpResponse> {
    let studies: Vec<(StudyId, String, usize, usize, Option<JobState>)> = sql!(
        "SELECT id, name,
             (SELECT COUNT(*) FROM members WHERE study = s.id) - (SELECT COUNT(*) FROM departures WHERE study = s.id),
             (SELECT COUNT(*) FROM uploads WHERE study = s.id AND manifest IS NOT NULL AND aes_key IS NOT NULL),
             (SELECT state FROM jobs WHERE study = s.id ORDER BY place DESC LIMIT 1)
         FROM studies s ORDER BY place DESC"
    )
    .all(&mut context.database.read())
    .await?;
    let restores = service::facts::restores::alerts(&mut context.database.read()).await?;
    let open = open_jobs::all(&context).await?;
    let content = html! {
        (restores)
        p.lead { "The cloud computes on ciphertexts. It has no cell, weight or metric to show." }
        @if studies.is_empty() { p.empty { "No study has been created yet." } } @else {
            .card { table {
                thead { tr { th { "Study" } th { "ID" } th.number { "Members" } th.number { "Uploads" } th { "Latest job" } } }
                tbody { @for (id, name, members, uploads, latest) in &studies { tr {
                    th scope="row" { a href={ "/console/studies/" (id) } { (name) } }
                    td { code { (id) } }
                    td.number { (members) }
                    td.number { (uploads) }
                    td id={ "latest-" (id) } data-live { @if let Some(state) = latest { (page::badge(state)) } @else { span.empty { "none" } } }
                } } }
            } }
        }
        (service::open_jobs::table(&operator, &open))
    };
    Ok(page::render(&context, Some(&operator), StatusCode::OK, "Studies", content))
}

#[post("/console/cancellations")]
async fn cancel_job(
    context: Data<ServiceContext>,
    operator: Operator,
    request: HttpRequest,
    form: Form<Cancellation>,
) -> HttpResponse {
    form.answer(&context, &operator, &request, open_jobs::cancel).await
}

#[get("/console/studies/{study}")]
async fn study_page(cloud: Data<Cloud>, operator: Operator, study: Path<StudyId>) -> HttpResponse {
    let rendered = async {
        let mut session = cloud.context.database.read();
        let view = studies::view(&mut session, *study).await?;
        let mut members: Vec<_> =
            view.membership.invitations.iter().map(|invitation| invitation.claimed().member).collect();
        // Show fingerprints in place of names if the trust agent is unreachable, when the page is needed most.
        let names = Names(owners::look_up(&cloud, members.clone()).await.unwrap_or_default());
        let departed = sql!("SELECT owner FROM departures WHERE study = $1", *study).all(&mut session).await?;
        members.retain(|member| !departed.contains(member));
        let mut cards = Vec::new();
        for summary in jobs::of_study(&mut session, *study).await?.iter().rev().take(JOBS_SHOWN) {
            cards.push(job_card(summary, &jobs::view(&mut session, summary.id).await?, &names));
        }
        let charter = view.membership.charter.claimed();
        let content = html! {
            p.lead { "Study " code { (*study) } ", created by " (names.of(charter.creator)) "." }
            h2 { "Jobs" }
            #jobs data-live { @for card in &cards { (card) } @if cards.is_empty() { p.empty { "None has been proposed." } } }
            h2 { "Who holds which columns" }
            (holdings(&view, &members, &names))
        };
        Ok(page::render(&cloud.context, Some(&operator), StatusCode::OK, &charter.name, content))
    };
    rendered.await.unwrap_or_else(|error| page::refused(&cloud.context, &operator, &error))
}

struct Names(Directory);

impl Names {
    fn of(&self, owner: Fingerprint) -> String {
        self.0.get(owner).map_or_else(|_| owner.to_string(), |owner| owner.organisation.clone())
    }

    fn list(&self, owners: impl IntoIterator<Item = Fingerprint>) -> String {
        let mut names: Vec<_> = owners.into_iter().map(|owner| self.of(owner)).collect();
        names.sort();
        names.join(", ")
    }
}

fn holdings(view: &StudyView, members: &[Fingerprint], names: &Names) -> Markup {
    let columns = view.membership.charter.claimed().schema.column_names();
    let outlines = || view.uploads.iter().map(|manifest| &manifest.claimed().outline);
    let member = |owner| html! { th scope="row" { (names.of(owner)) p.hint { code { (owner) } } } };
    html! {
        #holdings.card data-live { table {
            thead { tr { th { "Member" } th { "Upload" } th.number { "Rows" } th { "Columns" } } }
            tbody { @for &owner in members {
                @for outline in outlines().filter(|outline| outline.owner == owner) { tr {
                    (member(owner))
                    td { code { (format!("{:.8}", outline.id)) } }
                    td.number { (outline.rows) }
                    td { (outline.columns.iter().filter_map(|&column| columns.get(column).copied()).collect::<Vec<_>>().join(", ")) }
                } }
                @if outlines().all(|outline| outline.owner != owner) { tr { (member(owner)) td.empty colspan="3" { "No upload" } } }
            } }
        } }
    }
}

fn job_card(summary: &JobSummary, JobView { terms, approvals, status, .. }: &JobView, names: &Names) -> Markup {
    let settings = &terms.claimed().settings;
    html! {
        section.card {
            h3 { "Job " code { (format!("{:.8}", summary.id)) } " " (page::badge(status.state)) }
            @if let Some(progress) = status.progress.filter(|_| !status.state.has_ended()) {
                progress value=(progress.done) max=(progress.total.max(1)) aria-label="Progress" {}
                p.hint {
                    (100 * progress.done / progress.total.max(1)) "% · " (progress.stage)
                    @if progress.epoch > 0 { ", epoch " (progress.epoch) }
                }
            }
            dl {
                @if let Some(reason) = &status.reason { dt { "Reason" } dd { (reason) } }
                dt { "Proposed" } dd { "by " (names.of(summary.proposer)) ", " (page::time(summary.proposed_at)) }
                dt { "Network" }
                dd { "hidden layers " (format!("{:?}", settings.hidden)) ", " (settings.activation) ", " (settings.optimizer) }
                dt { "Noise" }
                dd { @if let Some(epsilon) = settings.epsilon { "epsilon " (epsilon) } @else { "none" } }
                @if !approvals.is_empty() {
                    dt { "Approved by" } dd { (names.list(approvals.iter().map(|approval| approval.claimed().owner))) }
                }
                @if !status.awaiting.is_empty() { dt { "Waiting for" } dd { (names.list(status.awaiting.iter().copied())) } }
            }
        }
    }
}
