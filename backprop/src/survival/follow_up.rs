//! How long each row was followed, and whether that ended in the event.

use serde::{Deserialize, Serialize};

use super::endpoint::{START, Survival, starts, widths};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::prepare::open::Cells;
use crate::{CODE, Result};

/// A block's labels, each as one column. All are 0 in a row that lacks its time or its event's cell.
#[derive(Serialize, Deserialize)]
pub struct FollowUp {
    /// 1 for each row that has both.
    pub labelled: Matrix,
    /// The time's code.
    pub time: Matrix,
    /// 1 where the event happened then.
    pub event: Matrix,
}

/// The same rows with a column for each interval of time.
#[derive(Serialize, Deserialize)]
pub struct Exposure {
    /// For how many codes the row was at risk.
    pub at_risk: Matrix,
    /// 1 where its event fell.
    pub events: Matrix,
}

impl FollowUp {
    /// Takes the event's column out of a block's cells, so that it cannot become an input. A time without an event's
    /// cell is emptied.
    pub fn take_from(
        calc: &mut Calculator<'_>,
        survival: &Survival,
        Cells { codes, present }: &mut Cells,
    ) -> Result<Self> {
        let (label, event) = (codes.columns() - 1, survival.event);
        let is_event = is_among(calc, &codes.pick_columns([event]), &survival.event_codes)?;
        let is_empty = is_among(calc, &codes.pick_columns([event]), survival.empty_code.as_slice())?;
        let is_known = (&present.pick_columns([event]) - &is_empty).within(Range::BIT);
        let (has_time, time) = (present.pick_columns([label]), codes.pick_columns([label]));
        let masked = calc.multiply(
            &Matrix::beside([&is_known, &is_known, &has_time]),
            &Matrix::beside([&has_time, &time, &is_event]),
        )?;
        let column = |index, range| masked.pick_columns([index]).within(range);
        let rows = Self { labelled: column(0, Range::BIT), time: column(1, CODE), event: column(2, Range::BIT) };
        for (cells, label_cells) in [(codes, &rows.time), (present, &rows.labelled)] {
            *cells = Matrix::beside([&cells.pick_columns((0..label).filter(|&input| input != event)), label_cells]);
        }
        Ok(rows)
    }

    /// Spreads the rows over the intervals with these ends. An event at an interval's very end falls in it.
    pub fn exposure(&self, calc: &mut Calculator<'_>, ends: &[i64]) -> Result<Exposure> {
        let (rows, count) = (self.time.rows(), ends.len());
        let mut entered = vec![self.labelled.clone()];
        entered.extend(calc.compare(&self.time, &Vec::from_iter(ends.iter().map(|end| end + 1)))?);
        let passed = Matrix::beside(&entered[1..]);
        let ended_in = (&Matrix::beside(&entered[..count]) - &passed).within(Range::BIT);

        let (starts, widths): (Vec<i64>, Vec<i64>) = starts(ends).zip(widths(ends)).unzip();
        let starts = calc.public(Matrix::from_fn(rows, count, Range::new(START, CODE.max), |_, at| starts[at]));
        let both = calc.multiply(
            &Matrix::beside([&ended_in, &ended_in]),
            &Matrix::beside([&(&self.time.spread_over(&starts) - &starts), &self.event.spread_over(&starts)]),
        )?;
        let at_risk = &passed.times_columns(&widths) + &both.pick_columns(0..count);
        Ok(Exposure {
            at_risk: at_risk.within(Range::of(widths).union(Range::ZERO)),
            events: both.pick_columns(count..2 * count).within(Range::BIT),
        })
    }
}

/// 1 for each code that is one of the `wanted`, which all differ.
fn is_among(calc: &mut Calculator<'_>, codes: &Matrix, wanted: &[u16]) -> Result<Matrix> {
    let bounds: Vec<i64> = wanted.iter().flat_map(|&code| [i64::from(code), i64::from(code) + 1]).collect();
    let reached = calc.compare(codes, &bounds)?;
    Ok(Matrix::weighted_sum(codes.zeroed(), reached.iter().zip([1, -1].into_iter().cycle())).within(Range::BIT))
}
