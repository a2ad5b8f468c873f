//! What jobs report: their figures under the schema's names, as tables and as pages.

mod chart;
mod cohort;
mod facts;
mod grid;
mod kinds;
mod page;
mod plots;
mod scores;
mod sections;
mod survival;

pub use cohort::{CategoryCount, CohortTable, Described, DescribedColumn, NumberFigures, OwnersCells};
pub use facts::{Contribution, Report, label_error};
pub use grid::Grid;
pub use kinds::JobFacts;
pub use scores::{ClassScores, OwnerScores, Scores};
