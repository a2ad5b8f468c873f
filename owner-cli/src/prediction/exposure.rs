//! What a quota gives away of a model, in words and as JSON.

use std::fmt;

use backprop::predict::Shape;
use serde::Serialize;

use crate::ui::count;

/// The answers to so many rows, against those that could give a model away whole.
#[derive(Serialize)]
pub(crate) struct Exposure {
    rows: u64,
    weights: usize,
    rows_to_solve: u64,
    usual_quota: u32,
}

impl Exposure {
    pub fn new(shape: &Shape, rows: u64) -> Self {
        Self { rows, weights: shape.unknowns(), rows_to_solve: shape.rows_to_solve(), usual_quota: shape.usual_quota() }
    }
}

impl fmt::Display for Exposure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, weights, rows_to_solve, usual_quota } = *self;
        let (asked, weights) = (count(rows, "row"), count(weights as u64, "weight"));
        if rows >= rows_to_solve {
            write!(
                out,
                "The answers to {asked} can give the whole model away: {rows_to_solve} are enough to solve for its {weights}."
            )?;
        } else {
            let share = (100 * rows).div_ceil(rows_to_solve);
            write!(
                out,
                "The answers to {asked} hold up to {share}% of what it takes to solve for the model's {weights}."
            )?;
        }
        if rows > usual_quota.into() {
            write!(out, " The usual quota for it is {usual_quota}.")?;
        }
        write!(out, " A likeness takes fewer, and owners can pool theirs.")
    }
}
