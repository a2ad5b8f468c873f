//! Where a run of the joined rows is cut into parts.

use std::ops::Range;

use serde::Serialize;

/// The first position of each part, and then the end of the last.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Edges(pub(crate) Vec<usize>);

impl Edges {
    /// Parts from position 0 on, whose sizes differ by one at most.
    pub fn even(rows: usize, parts: usize) -> Self {
        Self(vec![0]).followed_by(rows, parts)
    }

    /// Parts of these sizes, from position 0 on.
    pub fn of_sizes(sizes: impl Iterator<Item = usize>) -> Self {
        let mut end = 0;
        let ends = sizes.map(|size| {
            end += size;
            end
        });
        Self([0].into_iter().chain(ends).collect())
    }

    /// These parts, and then so many more rows cut evenly.
    pub fn followed_by(mut self, rows: usize, parts: usize) -> Self {
        let start = self.end();
        self.0.extend((1..=parts).map(|part| start + part * rows / parts));
        self
    }

    pub fn parts(&self) -> usize {
        self.0.len() - 1
    }

    pub fn end(&self) -> usize {
        self.0[self.parts()]
    }

    pub fn positions(&self, part: usize) -> Range<usize> {
        self.0[part]..self.0[part + 1]
    }

    /// The part that holds a position before the end.
    pub fn part_of(&self, position: usize) -> usize {
        self.0.partition_point(|&edge| edge <= position) - 1
    }
}
