//! A page for an ethics board: what a study or a job does with people's data, in plain words.
//!
//! Every fact about the study comes from statements whose signatures this owner's program has checked.

mod facts;
mod protection;

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use protocol::{now, secret_file};

use crate::calendar::day_of;
use crate::client::{Client, Job, Study};
use crate::error::Result;

/// A finished page, with no script and no outside resource.
pub struct EthicsPage(String);

/// What a page is about.
#[derive(Clone, Copy)]
struct Subject<'a> {
    study: &'a Study,
    job: Option<&'a Job>,
}

impl EthicsPage {
    /// The page's HTML.
    pub fn html(&self) -> &str {
        &self.0
    }

    /// Writes the page, in place of any earlier file.
    pub fn save(&self, file: &Path) -> Result<()> {
        Ok(secret_file::replace(file, self.0.as_bytes())?)
    }
}

impl Client {
    /// The page for a study, whatever jobs its members go on to approve.
    pub fn ethics_page(&self, study: &Study) -> Result<EthicsPage> {
        self.page_about(Subject { study, job: None })
    }

    /// The page for one job and its study.
    pub fn ethics_page_of_job(&self, job: &Job) -> Result<EthicsPage> {
        self.page_about(Subject { study: &job.study, job: Some(job) })
    }

    fn page_about(&self, subject: Subject) -> Result<EthicsPage> {
        let Subject { study, job } = subject;
        let title = match job {
            Some(job) => format!("Job {:.8} of the study “{}”", job.id, study.name),
            None => format!("The study “{}”", study.name),
        };
        let body = html! {
            header {
                p { "For an ethics board or a data protection officer" }
                h1 { (title) }
                p { "Written on " (day_of(now())) " by " (study.organisation(self.fingerprint())) "." }
            }
            (facts::purpose(subject))
            (facts::members(subject))
            (facts::columns(subject))
            @if let Some(job) = job { (facts::job(job)) }
            (facts::servers(study, self.trust_agent(), self.cloud()?))
            (protection::who_learns_what(subject))
            (protection::noise(subject))
            (protection::retention(study))
            (protection::withdrawal(study))
            (facts::evidence(subject))
        };
        Ok(EthicsPage(document(&title, body).into_string()))
    }
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    }
}
