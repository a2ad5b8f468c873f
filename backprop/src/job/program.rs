//! A job whose description has been checked.

use serde::Serialize;

use super::split::Split;
use crate::limits::{MIN_ROWS, MIN_STEPS};
use crate::{Error, Join, Layout, Result, Settings};

/// Changes whenever the same job would compute or store anything differently. Both servers must agree on it, and
/// work stored under another version is redone.
pub const PROGRAM_VERSION: u32 = 1;

/// A job that is within every limit and ready to run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Program {
    pub(crate) layout: Layout,
    pub(crate) settings: Settings,
    pub(crate) join: Join,
    pub(crate) split: Split,
}

impl Program {
    /// Checks a job, and refuses one whose model would show single rows.
    pub fn new(layout: Layout, settings: Settings, join: Join) -> Result<Self> {
        settings.check(&layout)?;
        join.check(&layout)?;
        let split = Split::new(&settings, join.rows());
        if split.training_rows < MIN_ROWS {
            return Err(Error::TooFewRows { rows: split.training_rows });
        }
        if split.steps() < MIN_STEPS {
            return Err(Error::TooFewSteps { steps: split.steps() });
        }
        Ok(Self { layout, settings, join, split })
    }

    /// The columns.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The owners' choices.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How the uploads' rows line up.
    pub fn join(&self) -> &Join {
        &self.join
    }
}
