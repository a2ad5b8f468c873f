//! The exception that stands for a command's error.

use std::error::Error;

use pyo3::prelude::*;

/// The name of a class in `blindprop.errors`, and the message with its remedy.
#[derive(IntoPyObject)]
pub struct Failure(&'static str, String);

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let text = match error.downcast_ref::<clap::Error>() {
            // The paragraphs after the first are about the command line.
            Some(usage) => usage.to_string().split("\n\n").next().unwrap_or_default().replacen("error: ", "", 1),
            None => blindprop::remedy::explain(&error),
        };
        // The innermost cause says most.
        let class = error.chain().rev().find_map(class_of).unwrap_or("InputError");
        Self(class, table::user_text::lines(&text))
    }
}

impl Failure {
    /// A fault of Blindprop's own.
    pub fn of_panic() -> Self {
        Self("Error", "Blindprop stopped unexpectedly; please report this, with what it printed".into())
    }

    pub fn raised(self, py: Python<'_>) -> PyErr {
        let make = || py.import("blindprop.errors")?.call_method1(self.0, (self.1,));
        make().map_or_else(|error| error, PyErr::from_value)
    }
}

fn class_of(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let own = error.downcast_ref().or_else(|| error.downcast_ref::<Box<owner::Error>>().map(Box::as_ref));
    match own {
        Some(own) => class_of_owners(own),
        None if error.is::<table::FileError>() => Some("DataError"),
        None if error.is::<std::io::Error>() => Some("FileError"),
        None => error.downcast_ref().map(class_of_protocols),
    }
}

fn class_of_owners(error: &owner::Error) -> Option<&'static str> {
    use owner::Error::*;

    Some(match error {
        Protocol(inner) => class_of_protocols(inner),
        Agent(elm::Error::Api(inner)) => return class_of(inner),
        Table(_) | Agent(elm::Error::Table(_)) | AbsentColumns(_) | SpareColumns(_) | OutOfRange(_) => "DataError",
        Io(_) | FileExists { .. } | AgentExists(_) => "FileError",
        NoHomeFolder | NotRegistered(_) | DamagedRegistration { .. } => "NotRegisteredError",
        NoMatch { .. } | NoModel(_) | NoModelOrJob { .. } | NoJobs => "NotFoundError",
        NeedsWaiver | OverBudget { .. } | NeedsWholeJobId(_) | NeedsWholeModelId(_) => "ApprovalError",
        JobEnded { .. } | JobFailedOnApproval { .. } | NoResult { .. } => "JobError",
        AuditLogRewritten { .. } => "UntrustedError",
        _ => return None,
    })
}

fn class_of_protocols(error: &protocol::Error) -> &'static str {
    match error {
        protocol::Error::Invalid(_) => "InputError",
        protocol::Error::File { .. } => "FileError",
        protocol::Error::Untrusted(_) => "UntrustedError",
        error if error.is_transient() => "UnavailableError",
        _ => "ServiceError",
    }
}
