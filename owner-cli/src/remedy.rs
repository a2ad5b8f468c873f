//! The flag or command that mends a library's error. Libraries know neither, so they are added here.

use std::error::Error;

use protocol::service::Role;

/// The messages of `error` and its causes, each followed by its remedy.
pub fn explain(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let message = owner_error(cause).and_then(reworded).unwrap_or_else(|| cause.to_string());
        // Some errors quote their cause already.
        if !text.contains(&message) {
            text += if text.is_empty() { "" } else { ": " };
            text += &message;
        }
        text.extend(for_error(cause).filter(|remedy| !text.contains(remedy)));
    }
    crate::file_remedy::with_flags(error, text)
}

/// What to append to the message of `error`, with the punctuation that joins it on. Each library has a line here.
///
/// A variant marked `#[error(transparent)]` hides its inner error from the chain, so its arm calls this again.
fn for_error(error: &(dyn Error + 'static)) -> Option<String> {
    owner_error(error)
        .and_then(for_owner)
        .or_else(|| for_protocol(error.downcast_ref()?))
        .or_else(|| for_elm(error.downcast_ref()?))
        .or_else(|| for_import(error.downcast_ref()?))
        .or_else(|| for_fit(error.downcast_ref()?))
}

fn for_protocol(error: &protocol::Error) -> Option<String> {
    let protocol::Error::Tls { service, .. } = error else { return None };
    let flag = if *service == Role::Cloud { "`blindprop register --cloud-ca`" } else { "--trust-agent-ca" };
    Some(format!(" with {flag}"))
}

fn for_import(error: &network::ImportError) -> Option<String> {
    let remedy = "; pass --outputs logits or --outputs numbers";
    matches!(error, network::ImportError::UnknownMeaning(_)).then(|| remedy.into())
}

fn for_fit(error: &network::FitError) -> Option<String> {
    matches!(error, network::FitError::Uncalibrated { .. }).then(|| " with --calibrate".into())
}

fn for_elm(error: &elm::Error) -> Option<String> {
    match error {
        elm::Error::Api(inner) => for_error(inner),
        elm::Error::Table(inner) => for_error(inner),
        elm::Error::NotClassification => Some("; leave out --task regress".into()),
        elm::Error::TooManyInputs { .. } => Some("; leave columns out with --ignore".into()),
        elm::Error::OtherAgentsCredential(_) => Some("; its owner can make one with `blindprop elm issue`".into()),
        elm::Error::OtherAgentsPads(_) => Some("; make new ones with `blindprop elm pads`".into()),
        _ => None,
    }
}

fn owner_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a owner::Error> {
    error.downcast_ref().or_else(|| error.downcast_ref::<Box<owner::Error>>().map(Box::as_ref))
}

fn for_owner(error: &owner::Error) -> Option<String> {
    use owner::Error::*;

    let remedy = match error {
        Protocol(inner) => return for_error(inner),
        Table(inner) => return for_error(inner),
        Training(inner) => return for_error(inner),
        Model(inner) => return for_error(inner),
        Fit(inner) => return for_error(inner),
        Agent(inner) => return for_error(inner),
        Given(network::GivenError::Classes { .. }) => "; say which is which with --classes",
        FileExists { .. } => " or choose another --out",
        NoHomeFolder => "; pass --home",
        NotRegistered(_) => "; run `blindprop register`, or pass --home",
        DamagedRegistration { .. } => " and run `blindprop register` again",
        RotationUnfinished(_) => "; run this command again",
        SecondUpload { .. } => "; pass --replace to swap it, or --add to keep both",
        NoUploads => "; add one with `blindprop upload`",
        UnclearEvent { .. } => " with --event-value",
        NoUsualHorizons { .. } => " with --horizons",
        SurvivalAtServers => " with `blindprop predict`",
        NoJobs => "; start one with `blindprop propose`",
        NeedsWaiver => "; if you accept that, pass --exact",
        OverBudget { .. } => "; ask for a job with a lower --epsilon, cancel one that waits, or see `blindprop budget`",
        NoResult { has_ended: false, .. } => "; `blindprop watch` waits for it",
        NoModel(_) => "; see `blindprop model list`",
        PinnedModelGone { .. } => "; to let the name stand for another model, run `blindprop model unpin` on it",
        LargerGrant { .. } => ", with --quota",
        UnknownTrainingJob => " or, if only your own data went into it, pass --trained-alone",
        NothingKept(_) | NotYetKept(_) => "; `blindprop cancel` stops a job",
        RangeFromSchema => "; leave out --range",
        RegressionHasNoClasses => "; leave out --answer",
        CannotRank => "; use `blindprop query`",
        AbsentColumns(_) => ", or pass --allow-absent to treat them as empty",
        SpareColumns(_) => " with --ignore",
        OutOfRange(_) => ", or pass --clamp to use the nearest end of the range",
        NoIdToJoinBy(_) => " with --id",
        ImageSize { .. } | UnknownImageSize { .. } => "; pass --image WIDTHxHEIGHT",
        UnknownColour => "; pass --colour channels-first or --colour channels-last",
        UnstatedPixels { best: [black, white], .. } | WrongPixels { best: [black, white], .. } => {
            return Some(format!("; if that is how it was trained, pass --pixels {black},{white}"));
        }
        UnknownPixels => "; pass --pixels BLACK,WHITE, such as 0,1 or 0,255",
        PixelOutOfRange { .. } => "; pass --pixels BLACK,WHITE",
        AgentExists(_) => "; to retrain it, name it with --replaces too, or else choose another --out",
        NameInUse(_) => " with --name",
        UnreadableLetters(_) => "; have those rows sent again, and remove each letter with `blindprop elm acknowledge`",
        KeysWithPads => "; leave out --keys",
        _ => return None,
    };
    Some(remedy.into())
}

/// A message in place of the library's, where the flag or command belongs in the middle of the sentence.
fn reworded(error: &owner::Error) -> Option<String> {
    use owner::Error::*;

    Some(match error {
        NoTrustAgentKey => "register first, or pass --verify and --trust-agent-key".into(),
        NeedsWholeJobId(id) => {
            format!("--yes needs the whole ID of a job that you have reviewed; `blindprop review {id:.8}` shows it")
        }
        NeedsWholeModelId(id) => {
            format!("--yes needs the whole ID of a model that you have reviewed; this one's is {id}")
        }
        NoModelOrJob { wanted, .. } => format!("`blindprop model list` has no model {wanted:?}"),
        NoClassToRankBy(classes) => format!("say with --class which of {classes:?} to rank by"),
        Holdout => "--holdout must be at least 0 and less than 1".into(),
        CollectorIsAgent => "--collector names the agent's file; make one with `blindprop elm collector`".into(),
        _ => return None,
    })
}
