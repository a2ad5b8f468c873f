//! How an operator lists and cancels jobs, at the command line and in the console.

use std::io::{self, Write};

use actix_web::{HttpRequest, HttpResponse};
use maud::{Markup, html};
use protocol::{JobId, JobState, Kind, StudyId};
use serde::{Deserialize, Serialize};

use crate::{
    config::Storage, context::ServiceContext, error::Result, operator::Operator, page, response::redirect,
    runtime::ServiceRuntime, session::DbSession, sql, sql::Query,
};

/// The console shows this many.
const JOBS_SHOWN: usize = 100;

/// A job that has not ended.
#[derive(Serialize)]
pub struct OpenJob {
    id: JobId,
    study: StudyId,
    state: JobState,
}

/// Runs a query for the ID, study and state of jobs.
pub async fn load(context: &ServiceContext, query: Query) -> Result<Vec<OpenJob>> {
    let rows = query.all(&mut context.database.read()).await?;
    Ok(rows.into_iter().map(|(id, study, state)| OpenJob { id, study, state }).collect())
}

/// Fails unless the job can be cancelled, or already is. Returns what its members are told.
pub async fn reason_to_cancel(context: &ServiceContext, session: &mut DbSession, job: JobId) -> Result<String> {
    let state: Option<JobState> = sql!("SELECT state FROM jobs WHERE id = $1", job).optional(session).await?;
    let state = state.ok_or_else(|| Kind::NotFound.because(format!("the {} has no job {job}", context.role)))?;
    Kind::Conflict
        .unless(!state.has_ended() || state == JobState::Cancelled, format!("the job has already {state}"))?;
    Ok(format!("the operator of the {} asked for that", context.role))
}

/// List the jobs that have not ended
#[derive(clap::Args)]
#[allow(missing_docs, reason = "a comment on a flattened field would become the command's description")]
pub struct List {
    #[command(flatten)]
    pub storage: Storage,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    /// Prints what `all` returns.
    pub fn run(
        &self,
        runtime: &ServiceRuntime,
        all: impl AsyncFn(&ServiceContext) -> Result<Vec<OpenJob>>,
    ) -> anyhow::Result<()> {
        let (jobs, mut out) = (runtime.block_on(all(&runtime.context))?, io::stdout());
        if self.json {
            return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&jobs)?)?);
        }
        Ok(jobs
            .iter()
            .try_for_each(|job| writeln!(out, "{}  {:8}  study {}", job.id, job.state.to_string(), job.study))?)
    }
}

/// Stop a job for good. Its members are told who did
#[derive(clap::Args)]
#[allow(missing_docs, reason = "a comment on a flattened field would become the command's description")]
pub struct Cancel {
    /// The whole ID, as `jobs` prints it
    job: JobId,
    #[command(flatten)]
    pub storage: Storage,
}

impl Cancel {
    /// Has `cancel` do it.
    pub fn run(
        &self,
        runtime: &ServiceRuntime,
        cancel: impl AsyncFn(&ServiceContext, JobId) -> Result<()>,
    ) -> anyhow::Result<()> {
        runtime.block_on(cancel(&runtime.context, self.job))?;
        Ok(writeln!(io::stdout(), "job {} is cancelled", self.job)?)
    }
}

/// The console's list, whose forms post a [`Cancellation`] to `/console/cancellations`.
pub fn table(operator: &Operator, jobs: &[OpenJob]) -> Markup {
    html! {
        h2 { "Open jobs" }
        @if jobs.is_empty() { p.empty { "None." } } @else {
            .card { table {
                thead { tr { th { "Job" } th { "Study" } th { "State" } th.number { "Decision" } } }
                tbody { @for job in jobs.iter().take(JOBS_SHOWN) { tr {
                    th scope="row" { code { (job.id) } }
                    td { code { (format!("{:.8}", job.study)) } }
                    td { (job.state) }
                    td { form.actions method="post" action="/console/cancellations" {
                        (operator.form_token())
                        button.danger name="job" value=(job.id) aria-label={ "Cancel job " (job.id) } { "Cancel for good" }
                    } }
                } } }
            } }
            @if jobs.len() > JOBS_SHOWN { p.hint { "The command " code { "jobs" } " lists all " (jobs.len()) "." } }
        }
    }
}

/// A form of the [`table`].
#[derive(Deserialize)]
pub struct Cancellation {
    form_token: String,
    job: JobId,
}

impl Cancellation {
    /// Has `cancel` do it, if the form is the operator's own.
    pub async fn answer(
        &self,
        context: &ServiceContext,
        operator: &Operator,
        request: &HttpRequest,
        cancel: impl AsyncFn(&ServiceContext, JobId) -> Result<()>,
    ) -> HttpResponse {
        let cancelled = async {
            operator.check_form(request, &self.form_token)?;
            cancel(context, self.job).await
        };
        cancelled.await.map_or_else(|error| page::refused(context, operator, &error), |()| redirect("/console"))
    }
}
