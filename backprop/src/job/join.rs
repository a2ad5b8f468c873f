//! Lining up the uploads' rows by pseudonym.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::blur::Blur;
use crate::error::check_limit;
use crate::limits::{MAX_ROWS, MAX_UPLOADS};
use crate::privacy::NoiseSeed;
use crate::{Error, JobKind, Layout, Result, RowChoice, Settings};

/// A row ID under the study secret. Rows are trained on in the order of these.
pub type Pseudonym = [u8; 16];

/// Where a person may have several rows, their pseudonyms share this many leading bytes.
pub const PERSON_BYTES: usize = 12;

/// The public size of an upload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UploadShape {
    /// Its columns, as ascending indices into the layout.
    pub columns: Vec<usize>,
    /// How many rows it has.
    pub rows: usize,
}

impl UploadShape {
    pub(crate) fn check(&self, layout: &Layout) -> Result<()> {
        let ascending = self.columns.is_sorted_by(|a, b| a < b);
        if !ascending || self.columns.last().is_none_or(|&last| last > layout.inputs.len()) {
            return Err(Error::Malformed("list of an upload's columns"));
        }
        check_limit("the number of rows in an upload", self.rows, 1..=MAX_ROWS)
    }
}

/// Where one row of an upload goes in the joined table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u32, u32)", into = "(u32, u32)")]
pub(crate) struct Placement {
    pub row: u32,
    pub position: u32,
}

impl From<(u32, u32)> for Placement {
    fn from((row, position): (u32, u32)) -> Self {
        Self { row, position }
    }
}

impl From<Placement> for (u32, u32) {
    fn from(placement: Placement) -> Self {
        (placement.row, placement.position)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PlacedUpload {
    pub shape: UploadShape,
    /// Ascending in both fields. Rows that the job does not use are absent.
    placements: Vec<Placement>,
}

impl PlacedUpload {
    /// The rows that fall in a stretch of the joined table.
    pub fn within(&self, positions: &Range<usize>) -> &[Placement] {
        let before = |limit| self.placements.partition_point(|placement| (placement.position as usize) < limit);
        &self.placements[before(positions.start)..before(positions.end)]
    }

    fn positions(&self) -> impl Iterator<Item = u32> {
        self.placements.iter().map(|placement| placement.position)
    }
}

/// Which row of which upload makes up each row of the joined table. It holds positions and no pseudonyms, so the
/// trust agent may see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    rows: usize,
    uploads: Vec<PlacedUpload>,
    /// The positions, ascending, whose row is of the same person as the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    same_person: Vec<u32>,
    /// An exact job has none, so its join has the digest that it was admitted with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    blur: Option<Blur>,
}

impl Join {
    /// Joins uploads, each given as its columns and its strictly ascending pseudonyms. Of several uploads that fill
    /// the same cell, the first wins.
    ///
    /// A noisy job is never refused for how its IDs overlap, and uses no more rows of a person than the layout allows.
    pub fn new(layout: &Layout, settings: &Settings, uploads: &[(&[usize], &[Pseudonym])]) -> Result<Self> {
        let mut join = Self { rows: 0, uploads: Vec::new(), same_person: Vec::new(), blur: None };
        let mut all = Vec::new();
        for (upload, (columns, pseudonyms)) in uploads.iter().enumerate() {
            let shape = UploadShape { columns: columns.to_vec(), rows: pseudonyms.len() };
            shape.check(layout)?;
            if !pseudonyms.is_sorted_by(|a, b| a < b) {
                return Err(Error::Malformed("list of pseudonyms"));
            }
            all.extend(pseudonyms.iter().zip(0u32..).map(|(pseudonym, row)| (pseudonym, upload, row)));
            join.uploads.push(PlacedUpload { shape, placements: Vec::new() });
        }
        all.sort();

        let leads = |upload: usize| settings.kind.takes_rows_of(layout, upload, uploads[upload].0);
        if !(0..uploads.len()).any(leads) {
            return Err(Error::NoLabel);
        }
        let held = |holders: &mut dyn Iterator<Item = usize>| {
            let mut held = vec![false; layout.inputs.len() + 1];
            holders.flat_map(|upload| uploads[upload].0).for_each(|&column| held[column] = true);
            held
        };
        let held_by_anyone = held(&mut (0..uploads.len()));
        let mut meets_leader = vec![false; uploads.len()];
        let (mut person, mut rows_of_person) = (None, 0);
        for same in all.chunk_by(|a, b| a.0 == b.0) {
            let holders = || same.iter().map(|&(_, upload, _)| upload);
            if !holders().any(leads) {
                continue;
            }
            holders().for_each(|upload| meets_leader[upload] = true);
            if settings.rows == RowChoice::Complete && held(&mut holders()) != held_by_anyone {
                continue;
            }
            let own = Some(&same[0].0[..PERSON_BYTES]).filter(|_| layout.rows_per_person > 1);
            (person, rows_of_person) = (own, if own.is_some() && own == person { rows_of_person + 1 } else { 1 });
            if settings.epsilon.is_some() && rows_of_person > usize::from(layout.rows_per_person) {
                continue;
            }
            join.same_person.extend((rows_of_person > 1).then_some(join.rows as u32));
            for &(_, upload, row) in same {
                join.uploads[upload].placements.push(Placement { row, position: join.rows as u32 });
            }
            join.rows += 1;
        }
        match meets_leader.iter().position(|meets| !meets).filter(|_| settings.epsilon.is_none()) {
            Some(upload) => Err(Error::Disjoint { upload }),
            None => Ok(join),
        }
    }

    /// One upload that holds every cell.
    pub(crate) fn whole(layout: &Layout, rows: usize) -> Self {
        let shape = UploadShape { columns: (0..=layout.inputs.len()).collect(), rows };
        let placements = (0..rows as u32).map(|row| Placement { row, position: row }).collect();
        Self { rows, uploads: vec![PlacedUpload { shape, placements }], same_person: Vec::new(), blur: None }
    }

    /// The rows of the joined table, the holdout included.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of each upload, in the job's order.
    pub fn shapes(&self) -> Vec<UploadShape> {
        self.uploads.iter().map(|upload| upload.shape.clone()).collect()
    }

    /// How many joined rows two uploads both hold.
    pub fn overlap(&self, first: usize, second: usize) -> usize {
        let (Some(first), Some(second)) = (self.uploads.get(first), self.uploads.get(second)) else { return 0 };
        let mut others = second.positions().peekable();
        let shared = |&position: &u32| {
            while others.next_if(|&other| other < position).is_some() {}
            others.peek() == Some(&position)
        };
        first.positions().filter(shared).count()
    }

    /// How many joined rows have a holder of this column. The cell itself may still be empty.
    pub fn coverage(&self, column: usize) -> usize {
        let holders = self.uploads.iter().filter(|upload| upload.shape.columns.contains(&column));
        let mut positions: Vec<u32> = holders.flat_map(PlacedUpload::positions).collect();
        positions.sort();
        positions.dedup();
        positions.len()
    }

    /// Whether the row at this position is of the same person as the one before.
    pub(crate) fn continues_person(&self, position: usize) -> bool {
        self.same_person.binary_search(&(position as u32)).is_ok()
    }

    /// Each two uploads that hold the same cell of some row, in ascending order.
    pub(crate) fn rivals(&self) -> Vec<(usize, usize)> {
        let held = self
            .uploads
            .iter()
            .enumerate()
            .flat_map(|(index, upload)| upload.positions().map(move |position| (position, index)));
        let mut held: Vec<(u32, usize)> = held.collect();
        held.sort_unstable();
        let holders = held.chunk_by(|a, b| a.0 == b.0).filter(|row| row.len() > 1);
        let holders: BTreeSet<Vec<usize>> =
            holders.map(|row| row.iter().map(|&(_, upload)| upload).collect()).collect();
        let mut pairs = BTreeSet::new();
        for row in holders {
            (1..row.len()).for_each(|last| pairs.extend(row[..last].iter().map(|&first| (first, row[last]))));
        }
        pairs.into_iter().filter(|&pair| self.share_a_column(pair)).collect()
    }

    /// Each two uploads that would be rivals if they shared a row.
    pub(crate) fn possible_rivals(&self) -> Vec<(usize, usize)> {
        let count = self.uploads.len();
        let pairs = (0..count).flat_map(|first| (first + 1..count).map(move |second| (first, second)));
        pairs.filter(|&pair| self.share_a_column(pair)).collect()
    }

    fn share_a_column(&self, (first, second): (usize, usize)) -> bool {
        let columns = |upload: usize| &self.uploads[upload].shape.columns;
        columns(first).iter().any(|column| columns(second).binary_search(column).is_ok())
    }

    /// Hides the exact size from the members of a noisy job, by a seed that none of them knows.
    pub fn blurred(self, layout: &Layout, settings: &Settings, seed: &NoiseSeed) -> Self {
        Self { blur: settings.epsilon.map(|epsilon| Blur::draw(epsilon, layout.rows_per_person, seed)), ..self }
    }

    pub(crate) fn blur(&self) -> Option<Blur> {
        self.blur
    }

    pub(crate) fn uploads(&self) -> &[PlacedUpload] {
        &self.uploads
    }

    /// A join may come from the network, so nothing about it is taken on trust.
    pub(crate) fn check(&self, layout: &Layout, settings: &Settings) -> Result<()> {
        let kind = &settings.kind;
        check_limit("the number of uploads in a job", self.uploads.len(), 1..=MAX_UPLOADS)?;
        check_limit("the number of joined rows", self.rows, 0..=MAX_ROWS)?;
        for PlacedUpload { shape, placements } in &self.uploads {
            shape.check(layout)?;
            let ascending = placements.is_sorted_by(|a, b| a.row < b.row && a.position < b.position);
            let outside = |last: &Placement| last.row as usize >= shape.rows || last.position as usize >= self.rows;
            if !ascending || placements.last().is_some_and(outside) {
                return Err(Error::Malformed("join"));
            }
        }
        let persons_fit = self.same_person.is_sorted_by(|a, b| a < b)
            && self.same_person.last().is_none_or(|&last| (last as usize) < self.rows);
        let leaders =
            || self.uploads.iter().zip(0..).filter(|(own, at)| kind.takes_rows_of(layout, *at, &own.shape.columns));
        let led: BTreeSet<u32> = leaders().flat_map(|(upload, _)| upload.positions()).collect();
        // The recipient of a `score` job takes its rows to be those of its own upload.
        let is_whole =
            !matches!(kind, JobKind::Score { .. }) || leaders().map(|(own, _)| own.shape.rows).eq([self.rows]);
        let blur_fits = self.blur.is_none_or(|blur| settings.epsilon.is_some() && blur.padding <= MAX_ROWS);
        if persons_fit && led.len() == self.rows && is_whole && blur_fits {
            Ok(())
        } else {
            Err(Error::Malformed("join"))
        }
    }
}
