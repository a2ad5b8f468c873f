//! The sections on how people's data is protected, and where that protection ends.

use backprop::privacy::{BUDGET_EPSILON, TRAINING_EPSILON, guarantee};
use maud::{Markup, html};

use super::Subject;
use crate::calendar::last_day;
use crate::client::Study;

pub(super) fn who_learns_what(Subject { study, .. }: Subject) -> Markup {
    let warnings = study.warnings();
    html! {
        h2 { "Who learns what" }
        table {
            thead { tr { th { "Who" } th { "Learns" } th { "Never sees" } } }
            tbody {
                tr {
                    th { "A member" }
                    td {
                        "which columns and how many rows each member has; once all have signed for a job, how far "
                        "their tables overlap; the results of jobs that name it"
                    }
                    td { "another member's values or IDs" }
                }
                tr {
                    th { "The cloud" }
                    td { "the facts on this page, each job's settings, the pseudonyms, and whether a job passed its checks" }
                    td { "any value or ID, which values are missing, or a result, unless its contributors publish a model" }
                }
                tr {
                    th { "The trust agent" }
                    td { "the same, with the positions of rows in place of pseudonyms" }
                    td { "any value, ID or result" }
                }
            }
        }
        @if study.schema.id().is_some() {
            p {
                "A member that works with one server could learn whether a person whose ID it knows is in another "
                "member's table. "
                @if study.charter().servers.is_some() {
                    "With the cloud, it must first ask for that ID's pseudonym, and the trust agent counts such requests "
                    "for all members to see: they are the “IDs asked for” above. With the trust agent, it needs a row "
                    "for that ID in a job that the other member signs."
                }
            }
        }
        @for warning in warnings { p.caution { b { "Warning: " } (warning) "." } }
    }
}

pub(super) fn noise(Subject { job, .. }: Subject) -> Markup {
    let limits = html! {
        p {
            "The guarantee is for one job. It weakens with each further job on the same person's data, here or in "
            "another study. So the trust agent charges each job to a budget of every member whose data it uses: "
            "epsilon " (BUDGET_EPSILON) " for the whole study, unless that member signs another limit. "
            "The guarantee does not cover the list of columns, a job's settings, or whose IDs are present."
        }
    };
    html! {
        h2 { "What a result can show about a person" }
        p {
            "Even a result that is computed in secret can give single rows away. Against that, each server can add "
            "random noise, so that the result hardly depends on any one person. This is called differential privacy, "
            "and a smaller " i { "epsilon" } " means more noise."
        }
        @match job.map(|job| job.settings.epsilon) {
            Some(Some(epsilon)) => { p { b { "This job has noise. " } (guarantee(epsilon)) } (limits) }
            Some(None) => p.caution {
                b { "This job has no noise. " } "Those who get its result may be able to read single people's values from it. "
                "Every member whose data it uses must waive the noise for this very job, unless that member alone gets the result."
            },
            None => {
                p { "Each job sets its own noise. The usual setting for a model gives this guarantee. " (guarantee(TRAINING_EPSILON)) }
                (limits)
                p.caution {
                    "A job can also be without noise, if each member whose data it uses waives it. Those who get its result may then be "
                    "able to read single people's values from it. Each job has a page like this one, which says so."
                }
            }
        }
    }
}

pub(super) fn retention(study: &Study) -> Markup {
    html! {
        h2 { "How long data is stored" }
        @if let Some(day) = study.charter().ends_at.map(last_day) {
            p {
                "The study's last day " @if study.has_ended() { "was " } @else { "is " } b { (day) } ", in UTC, and that "
                "cannot be changed. After it, the trust agent destroys the study's keys and the cloud deletes the "
                "encrypted tables. Each destroys its half of every result and of every model kept at the servers. "
                "Either server's part is enough to make the data unreadable."
            }
        } @else {
            p.caution { "The study has no end. A table is stored, encrypted, until its owner withdraws it." }
        }
        p {
            "These outlast an end or a withdrawal: results that members have fetched; models that they have agreed to "
            "publish, until one of them withdraws the model; the signed statements and the audit log, which hold no "
            "row; and the operators' backups, until those expire."
        }
    }
}

pub(super) fn withdrawal(study: &Study) -> Markup {
    // The ID, since a name in a command that someone copies could be taken for more commands.
    let id = format!("{:.8}", study.id);
    html! {
        h2 { "How to withdraw" }
        ul {
            li {
                b { "A person " } "asks each member that holds their data. That member withdraws its table, and uploads "
                "it again without the person."
            }
            li {
                b { "A member withdraws a table " } "at any time, and needs nobody's consent: "
                code { "blindprop withdraw " (id) } ". Its key and encrypted values are destroyed, unfinished jobs "
                "on it are cancelled, and the models of it that are kept at the servers end."
            }
            li {
                b { "A member leaves " } "with " code { "blindprop study leave " (id) } ". That withdraws all its "
                "tables, and both servers refuse it anything further from the study."
            }
        }
    }
}
