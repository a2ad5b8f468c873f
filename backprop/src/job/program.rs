//! A job whose description has been checked.

use std::ops::Range;

use serde::Serialize;

use super::edges::Edges;
use super::sites::SiteColumn;
use super::split::Split;
use crate::arithmetic::MAX_OPENED;
use crate::fixed::formats::NOISY_GRADIENT;
use crate::fixed::seeded::Purpose;
use crate::limits::{MAX_BATCH, MAX_FEATURES, MIN_ROWS, MIN_STEPS};
use crate::privacy::NoiseSeed;
use crate::privacy::noise::Noise;
use crate::privacy::plan::NoisePlan;
use crate::survival::pairs;
use crate::{Error, Join, Layout, ModelWords, Result, Settings, UploadShape};

/// Changes whenever the same job would compute or store anything differently. Both servers must agree on it, and
/// work stored under another version is redone.
pub const PROGRAM_VERSION: u32 = 3;

/// A block of so many rows still has gradients that can be opened.
const MOST_BLOCK_ROWS: usize = (MAX_OPENED >> NOISY_GRADIENT) as usize;
/// A block of so many values still fits a message. It is twice the largest batch of the widest table.
const MOST_BLOCK_CELLS: usize = 2 * MAX_BATCH * MAX_FEATURES;

/// The greatest height of a block.
pub(crate) fn most_block_rows(layout: &Layout, settings: &Settings) -> usize {
    let widest = settings.hidden.iter().map(|units| 2 * units).fold(layout.feature_count(), usize::max);
    MOST_BLOCK_ROWS.min(MOST_BLOCK_CELLS / widest.max(1))
}

/// A job that is within every limit and ready to run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Program {
    pub(crate) layout: Layout,
    pub(crate) settings: Settings,
    pub(crate) join: Join,
    pub(crate) split: Split,
    /// The positions of each block's rows. No value that leaves a noisy job may follow from them.
    pub(crate) blocks: Edges,
    /// In a noisy training job, the empty rows that follow each block's own.
    pub(crate) padding: Vec<usize>,
    /// In a survival job, the groups of the holdout's used rows that are compared in pairs.
    pub(crate) pair_groups: Option<Edges>,
    /// The pairs of uploads that are checked for a false join.
    pub(crate) rivals: Vec<(usize, usize)>,
    /// `None` in an exact job.
    pub(crate) noise: Option<NoisePlan>,
    /// For each upload, the position of its owner's first.
    pub(crate) sites: Vec<usize>,
    /// The parts of the job's table by owner.
    pub(crate) groups: Vec<SiteColumn>,
    /// Each party has its own, so they are no part of what the two agree on.
    #[serde(skip)]
    pub(crate) model: ModelWords,
}

impl Program {
    /// Checks a job, and refuses one that is too small. Each upload counts as another owner's.
    pub fn new(layout: Layout, settings: Settings, join: Join) -> Result<Self> {
        settings.check(&layout)?;
        join.check(&layout, &settings)?;
        let split = match join.blur() {
            Some(blur) if settings.kind.is_train() => Split::new(&layout, &settings, blur.size(join.rows()), |_| false),
            // Nothing that leaves the other kinds follows from their rows' positions, so the empty rows come last.
            Some(blur) => Split::new(&layout, &settings, join.rows() + blur.padding, |_| false),
            None => Split::new(&layout, &settings, join.rows(), |position| join.continues_person(position)),
        };
        if !settings.kind.is_train() {
            return Ok(Self::unchecked(layout, settings, join, split));
        }
        // With noise, only the uploads' own sizes may decide, since the joined rows would tell how the IDs overlap.
        let has_label = |shape: &UploadShape| shape.columns.contains(&layout.inputs.len());
        let uploaded = join.shapes().into_iter().filter(has_label).map(|shape| shape.rows).sum();
        let rows = if settings.epsilon.is_some() { uploaded } else { split.training_rows };
        if rows < MIN_ROWS {
            return Err(Error::TooFewRows { rows });
        }
        if settings.epsilon.is_none() && split.steps() < MIN_STEPS {
            return Err(Error::TooFewSteps { steps: split.steps() });
        }
        Ok(Self::unchecked(layout, settings, join, split))
    }

    pub(crate) fn unchecked(layout: Layout, settings: Settings, join: Join, split: Split) -> Self {
        let layout = settings.applied_to(&layout);
        // Which uploads share a row must steer neither the noise nor the work.
        let rivals = if settings.epsilon.is_some() { join.possible_rivals() } else { join.rivals() };
        let (owners, blur) = (0..join.uploads().len(), join.blur().filter(|_| settings.kind.is_train()));
        let cut = |purpose, wanted: Edges, start| match blur {
            Some(blur) => blur.cut(purpose, &wanted, start..join.rows(), |position| join.continues_person(position)),
            None => wanted,
        };
        let blocks = cut(Purpose::Blocks, split.edges(), 0);
        let padding = blur.map(|blur| blur.deal(Purpose::Padding, &split.edges(), blur.padding)).unwrap_or_default();
        let holdout_start = blocks.positions(split.batches - 1).end;
        let pair_groups =
            settings.survival.as_ref().map(|_| cut(Purpose::Pairs, pairs::groups(split.holdout_rows), holdout_start));
        let (noise, sites, groups, model) = (None, Vec::new(), Vec::new(), ModelWords::default());
        let mut program =
            Self { layout, settings, join, split, blocks, padding, pair_groups, rivals, noise, sites, groups, model };
        program.pair_groups = program.pair_groups.take().map(|groups| program.of_used_rows(&groups, holdout_start));
        program.owned_by(owners)
    }

    /// Parts of the rows from `start` on, less the rows that their blocks leave out.
    fn of_used_rows(&self, parts: &Edges, start: usize) -> Edges {
        let most = self.most_block_rows();
        let is_used = |&position: &usize| position - self.blocks.positions(self.blocks.part_of(position)).start < most;
        Edges::of_sizes(
            (0..parts.parts()).map(|part| parts.positions(part).map(|row| start + row).filter(is_used).count()),
        )
    }

    /// The same job, whose uploads have these owners in turn. Tables by owner put each one's uploads together.
    pub fn owned_by<T: PartialEq>(mut self, owners: impl IntoIterator<Item = T>) -> Self {
        let Self { ref layout, ref settings, ref join, ref split, ref rivals, .. } = self;
        let owners = Vec::from_iter(owners);
        let first_of =
            |upload: usize| owners.iter().position(|owner| Some(owner) == owners.get(upload)).unwrap_or(upload);
        self.sites = (0..join.uploads().len()).map(first_of).collect();
        self.groups = SiteColumn::all(layout, &settings.kind, &join.shapes(), &self.sites);
        self.noise = settings
            .epsilon
            .map(|epsilon| NoisePlan::new(layout, settings, epsilon, split, rivals.len(), &self.groups));
        self
    }

    /// The same job, with this party's words of the model that it applies.
    pub fn with_model(self, model: ModelWords) -> Self {
        Self { model, ..self }
    }

    /// Those words. A job that applies no model has none.
    pub fn model(&self) -> &ModelWords {
        &self.model
    }

    /// The positions of the rows that a block uses.
    ///
    /// Persons with many rows can be steered into one block. Its last rows are then left out, since a job that failed
    /// for a block's size would show that size.
    pub(crate) fn positions(&self, block: usize) -> Range<usize> {
        let Range { start, end } = self.blocks.positions(block);
        start..end.min(start + self.most_block_rows())
    }

    fn most_block_rows(&self) -> usize {
        most_block_rows(&self.layout, &self.settings)
    }

    /// The height of a block's matrices: the rows that it uses, and then empty ones.
    pub(crate) fn rows_in(&self, block: usize) -> usize {
        (self.positions(block).len() + self.padding.get(block).unwrap_or(&0)).clamp(1, self.most_block_rows())
    }

    /// Which of those rows only pad the block.
    pub(crate) fn padding_in(&self, block: usize) -> Range<usize> {
        let Range { start, end } = self.positions(block);
        end.min(self.join.rows()).saturating_sub(start)..self.rows_in(block)
    }

    /// What the dither is drawn from.
    pub(crate) fn dither_seed(&self) -> u64 {
        self.join.blur().map_or(self.settings.seed, |blur| blur.seed)
    }

    /// The noise that these seeds give, unless the job is exact.
    pub(crate) fn noise_from<'a>(&'a self, seeds: &'a [NoiseSeed]) -> Option<Noise<'a>> {
        let weights = self.settings.parameters(&self.layout);
        self.noise.as_ref().map(|plan| Noise::new(plan, seeds, weights, self.split.steps()))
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
