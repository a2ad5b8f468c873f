//! What a job that trains nothing computes and shows, in the words of its review.

use backprop::predict::Answer;
use backprop::{GivenModel, JobKind};
use owner::Job;
use owner::review::names;

use crate::ui::count;

fn model(job: &Job, model: &GivenModel) -> String {
    match model {
        GivenModel::Sealed { network, sha256 } => {
            let reads = network.reads.iter().map(|&column| &*job.study.schema.inputs()[column].name);
            let (reads, layers) =
                (Vec::from_iter(reads).join(", "), count(network.hidden.len() as u64, "hidden layer"));
            format!("the proposer's model (its SHA-256 is said to be {sha256}), which reads {reads} and has {layers}")
        }
        GivenModel::Kept { job: kept, .. } => {
            format!(
                "the kept model of job {kept:.8}, outside any quota, so {} must approve. This job's noise does not cover the rows that trained it",
                names(&job.study, &job.model_owners)
            )
        }
    }
}

pub(crate) fn what(job: &Job, kind: &JobKind) -> String {
    let label = &job.study.schema.label().name;
    match kind {
        JobKind::Train => "a model".into(),
        JobKind::Describe => "the cohort table: each column's counts, mean and spread, overall and by owner".into(),
        JobKind::Evaluate(given) => {
            let model = model(job, given).replacen(", which reads", ",\nwhich reads", 1);
            format!("how well {label:?} is predicted, overall and by its owner,\nby {model}")
        }
        JobKind::Score { model: given, upload } => {
            format!("{label:?} for each row of upload {:.8}, by {}", job.uploads[*upload].id, model(job, given))
        }
    }
}

/// What a `score` job shows. Any other shows what training does.
pub(crate) fn disclosure(job: &Job) -> Option<String> {
    let (recipient, model) = (names(&job.study, &[job.sole_recipient()?]), job.settings.kind.model()?);
    let unchecked = match model {
        GivenModel::Sealed { .. } => {
            " Nobody can check the proposer's model: it may be built to copy a cell out exactly."
        }
        GivenModel::Kept { shape, .. } if shape.answer == Answer::Class => {
            " The kept model tells a query only the class, but this job gives out the PROBABILITIES, which give the \
             model away in far fewer rows."
        }
        GivenModel::Kept { .. } => " Enough predictions would also give the kept model away.",
    };
    let told = names(&job.study, &job.recipients);
    Some(format!(
        "The job adds NO NOISE. {recipient} alone gets a prediction for each ID of its upload, and nothing for any other \
         ID. Each is made from that person's cells in every upload, so {recipient} may be able to work those cells out, \
         and to tell who else holds the ID. It chose those IDs itself.{unchecked} Each of {told} is told exactly how \
         many IDs any two uploads share, how many rows hold each column, and the work done. One that chose its IDs can tell \
         from those counts whether another owner holds a person. The job runs only if each contributor waives the noise."
    ))
}
