//! The sections that repeat what was signed. `maud` escapes every name that goes into them.

use std::collections::BTreeSet;

use backprop::JobKind;
use maud::{Markup, html};
use protocol::study::Server;
use protocol::{Fingerprint, Remote};
use table::Kind;

use super::Subject;
use crate::client::{Job, Study, Upload};
use crate::review::{names, state};

impl<'a> Subject<'a> {
    fn uploads(&self) -> &'a [Upload] {
        self.job.map_or(&self.study.uploads, |job| &job.uploads)
    }

    /// The names of the owners of those uploads that `counts` picks.
    fn owners(&self, counts: impl Fn(&Upload) -> bool) -> String {
        let owners: BTreeSet<_> = self.uploads().iter().filter(|upload| counts(upload)).map(|u| u.owner).collect();
        if owners.is_empty() { "nobody".into() } else { names(self.study, &Vec::from_iter(owners)) }
    }
}

pub(super) fn purpose(Subject { study, .. }: Subject) -> Markup {
    html! {
        h2 { "Purpose" }
        @if let Some(purpose) = &study.charter().purpose {
            blockquote { p { (purpose) } }
        } @else {
            p.caution { "The study's creator has stated no purpose." }
        }
        p {
            "The members compute statistics, and models that predict “" (study.schema.label().name) "”, on their joint "
            "data without showing that data to each other. Each encrypts its table on its own computer. Two servers "
            "then compute on it without reading it. Each such computation is a " i { "job" } ", and it runs only if "
            "every organisation whose table it uses has signed for that very job."
        }
    }
}

pub(super) fn members(subject: Subject) -> Markup {
    let study = subject.study;
    let rows = |member: Fingerprint| -> usize {
        subject.uploads().iter().filter(|upload| upload.owner == member).map(|upload| upload.rows).sum()
    };
    html! {
        h2 { "Who takes part" }
        table {
            thead { tr { th { "Organisation" } th { "Fingerprint of its key" } th.count { "Rows" } th.count { "IDs asked for" } } }
            tbody { @for member in &study.members { tr {
                th { (member.organisation) }
                td { code { (member.id()) } }
                td.count { (rows(member.id())) }
                td.count { (study.ids_asked_by(member.id())) }
            } } }
        }
        p {
            (study.organisation(study.creator)) " created the study, and alone can invite or remove members. "
            "The names are those in the trust agent's register."
            @for departure in &study.departures {
                " " (study.organisation(departure.member))
                @if departure.by == departure.member { " has left." } @else { " was removed." }
            }
        }
    }
}

fn values(kind: &Kind) -> String {
    match kind {
        Kind::Number { range: [least, greatest], .. } => format!("a number from {least} to {greatest}"),
        Kind::Date { range: [first, last] } => format!("a date from {first} to {last}"),
        Kind::Boolean {} => "yes or no".into(),
        Kind::Category { .. } => format!("one of: {}", kind.categories().join(", ")),
    }
}

pub(super) fn columns(subject: Subject) -> Markup {
    let schema = &subject.study.schema;
    html! {
        h2 { "Which data" }
        table {
            thead { tr { th { "Column" } th { "Values" } th { "Provided by" } } }
            tbody { @for (position, column) in schema.columns().iter().enumerate() { tr {
                th { (column.name) @if position == schema.inputs().len() { " " small { "(predicted)" } } }
                td { (values(&column.kind)) }
                td { (subject.owners(|upload| upload.columns.contains(&position))) }
            } } }
        }
        p {
            "No other column leaves a member's computer. "
            @if schema.id().is_some() {
                "Rows are matched by “" (schema.key().columns.join("” and “")) "”, which leaves it only as a "
                "pseudonym: a code that stands for the ID in this study alone."
                @if schema.key().rows_per_person > 1 { " A person may have " (schema.key().rows_per_person) " rows." }
            } @else {
                "The study uses no IDs, so rows of different members are never matched."
            }
        }
    }
}

pub(super) fn job(job: &Job) -> Markup {
    let study = &job.study;
    let (approved, recipients) = (&job.approved_by, names(study, &job.recipients));
    let computes = match job.settings.kind {
        JobKind::Train => "a model, and how well it predicts",
        JobKind::Describe => "a summary of each column, overall and for each member",
        JobKind::Evaluate(_) => "how well a given model predicts",
        JobKind::Score { .. } => {
            "a prediction for each person in the recipient's table, which draws on the others' columns"
        }
    };
    html! {
        h2 { "This job" }
        table { tbody {
            tr { th { "Computes" } td { (computes) } }
            tr { th { "Proposed by" } td { (names(study, &[job.proposer])) } }
            tr { th { "Uses the data of" } td { (Subject { study, job: Some(job) }.owners(|_| true)) } }
            tr { th { "Signed by" } td { @if approved.is_empty() { "nobody yet" } @else { (names(study, approved)) } } }
            tr { th { "Result" } td {
                @if let Some(keep) = job.settings.keep {
                    "The model stays at the servers, where nobody can read it. " (recipients) " may each ask it about "
                    (keep.quota) " rows."
                } @else {
                    "It goes to " (recipients) ", and to nobody else."
                }
            } }
            tr { th { "State" } td { "The cloud reports that it is " (state(study, &job.status)) "." } }
        } }
    }
}

pub(super) fn servers(study: &Study, trust_agent: &Remote, cloud: &Remote) -> Markup {
    let named = study.charter().servers.as_ref();
    let row = |name: &str, role: &str, remote: &Remote, server: Option<&Server>| {
        html! { tr {
            td { b { (name) } br; (role) }
            td { (server.and_then(|server| server.operator.as_deref()).unwrap_or("not stated")) }
            td { (remote.address().url()) br; code { (remote.key()) } }
        } }
    };
    html! {
        h2 { "Who runs the servers" }
        table {
            thead { tr { th { "Server" } th { "Run by, as the creator states" } th { "Address and fingerprint" } } }
            tbody {
                (row("The cloud", "stores the encrypted tables", cloud, named.map(|named| &named.cloud)))
                (row("The trust agent", "holds their keys", trust_agent, named.map(|named| &named.trust_agent)))
            }
        }
        p.caution {
            "If the two operators worked together, they could read all the data. The software cannot check that they "
            "are independent, or that they run it unchanged. A board should ask for both in writing."
        }
        @if named.is_none() { p { "This study was created without naming its servers. These are the ones in use." } }
    }
}

pub(super) fn evidence(Subject { study, job }: Subject) -> Markup {
    html! {
        h2 { "Where this comes from" }
        p {
            "The facts about the study are from statements that its members and the trust agent signed, and the "
            "signatures were checked when this page was written. The page itself is not signed. Any member can write "
            "it again with " code { "blindprop ethics" } ", from these IDs, which are hashes of what was signed."
        }
        table { tbody {
            tr { th { "Study" } td { code { (study.id) } } }
            @if let Some(job) = job { tr { th { "Job" } td { code { (job.id) } } } }
        } }
    }
}
