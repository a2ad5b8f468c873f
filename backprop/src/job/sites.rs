//! The parts into which a table by owner is divided.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{JobKind, Layout, UploadShape};

/// Scores are given by owner if no more than this many hold the label.
const MAX_SCORED_SITES: usize = 64;

/// One owner's cells of one column. A cell that several owners fill counts for the first alone, as in the join, so each
/// cell is in one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SiteColumn {
    /// An index into the layout.
    pub column: usize,
    /// The position in the job of the owner's first upload.
    pub site: usize,
}

impl SiteColumn {
    /// Those that a job reports on, in ascending order. `sites` has each upload's.
    pub fn all(layout: &Layout, kind: &JobKind, uploads: &[UploadShape], sites: &[usize]) -> Vec<Self> {
        let held = uploads.iter().zip(sites);
        let mut all: BTreeSet<Self> =
            held.flat_map(|(shape, &site)| shape.columns.iter().map(move |&column| Self { column, site })).collect();
        match kind {
            JobKind::Describe => {}
            JobKind::Score { .. } => all.clear(),
            JobKind::Train | JobKind::Evaluate(_) => {
                all.retain(|own| own.column == layout.inputs.len());
                if !(2..=MAX_SCORED_SITES).contains(&all.len()) || layout.event.is_some() {
                    all.clear();
                }
            }
        }
        all.into_iter().collect()
    }
}
