//! The progress that members see.

use backprop::{Progress, Settings, Stage};

const WHOLE: u64 = 1000;
/// The part of [`WHOLE`] that is shown as done when training begins.
const PREPARATION: u64 = 200;

/// The work of a job follows from its joined rows. So with noise, the progress follows from the stage and epoch alone.
pub fn shown(progress: Progress, settings: &Settings) -> Progress {
    if settings.epsilon.is_none() {
        return progress;
    }
    let Progress { stage, epoch, done, total } = progress;
    let epochs = u64::from(settings.fixed_epochs().unwrap_or(1).max(epoch).max(1));
    let done = match stage {
        _ if done == total => WHOLE,
        Stage::Opening => 0,
        Stage::Joining => PREPARATION / 2,
        Stage::Packing => PREPARATION * 3 / 4,
        Stage::Computing => WHOLE / 2,
        Stage::Training => PREPARATION + (WHOLE - PREPARATION) * u64::from(epoch.saturating_sub(1)) / epochs,
    };
    Progress { stage, epoch, done, total: WHOLE }
}
