//! Comparing the holdout's rows two by two, for the concordance.
//!
//! A pair is comparable if one row had the event while the other was still followed. It agrees if that row has the
//! higher score, and disagrees if it has the lower. A small holdout is compared in all its pairs. A large one is cut
//! into groups, so that the work grows with the rows alone. The rows are in a random order already.

use serde::{Deserialize, Serialize};

use super::follow_up::FollowUp;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::arithmetic::plan::{Plan, Work};
use crate::fixed::{Matrix, Range};
use crate::job::edges::Edges;
use crate::network::layers::Sums;
use crate::{CODE, Result};

/// Groups are as large as gives about so many pairs in all. Leaving out the others moves the concordance by about 0.001.
const PAIRS: usize = 200_000;
/// The size of a group in a very large holdout.
const SMALL_GROUP: usize = 32;
/// Persons with many rows can make a group of any size. Its rows past so many are not compared.
const LARGEST_GROUP: usize = 2048;
/// Limits how many pairs are in memory at once.
const PAIRS_AT_ONCE: usize = 1 << 14;
/// The fraction bits of a score as it is compared.
const SCORE: u32 = 8;
const SCORE_RANGE: Range = Range::new(-16 << SCORE, (16 << SCORE) - 1);
/// In a noisy job, all of one row's pairs together count as 2 to this power at most.
pub(super) const ROW_OF_PAIRS: u32 = 20;

/// How a holdout of so many rows is cut into groups.
pub fn groups(rows: usize) -> Edges {
    Edges::even(rows, rows.div_ceil((2 * PAIRS / rows.max(1)).max(SMALL_GROUP)).max(1))
}

/// The pairs in all of those groups.
pub fn pairs_among(rows: usize) -> usize {
    let groups = groups(rows);
    (0..groups.parts()).map(|group| groups.positions(group).len()).map(|size| size * size.saturating_sub(1) / 2).sum()
}

/// Sums over the groups that are complete.
#[derive(Serialize, Deserialize)]
pub struct Pairs {
    groups_done: usize,
    /// For each row whose group is not complete yet: its place in time, its event and its score.
    waiting: [Matrix; 3],
    /// Each row's agreeing less its disagreeing pairs, and its comparable pairs. So each pair counts twice.
    totals: Matrix,
    /// The first's square, the product of the two, and the second's square. They give the standard error.
    products: Matrix,
    /// The totals, each group's in units of one of its rows' pairs. They may leave a noisy job: they grow evenly with
    /// the rows, where a jump would tell a member the exact size of the join.
    pub(super) in_rows: Matrix,
}

impl Default for Pairs {
    fn default() -> Self {
        let waiting = std::array::from_fn(|_| Matrix::zeros(1, 0));
        let [totals, products, in_rows] = [2, 3, 2].map(|sums| Matrix::zeros(1, sums));
        Self { groups_done: 0, waiting, totals, products, in_rows }
    }
}

impl Pairs {
    /// Adds the first `used` rows of the holdout's next block. The rest are padding.
    pub fn add(
        &mut self,
        calc: &mut Calculator<'_>,
        groups: &Edges,
        (rows, used): (&FollowUp, usize),
        scores: &Sums,
    ) -> Result<()> {
        // A row that is censored at a time outlasts an event at that time. A row without a label outlasts nothing.
        let places = (&(&rows.time * 2) - &rows.event).within(CODE.scaled(2));
        let scores = scores.rounded_into(calc, SCORE, SCORE_RANGE)?;
        for (waiting, new) in self.waiting.iter_mut().zip([&places, &rows.event, &scores]) {
            *waiting = Matrix::chained([&*waiting, &new.part(0, 1, used)]);
        }
        while self.groups_done < groups.parts() && groups.positions(self.groups_done).len() <= self.waiting[0].columns()
        {
            let size = groups.positions(self.groups_done).len();
            self.groups_done += 1;
            let group = self.waiting.each_ref().map(|all| all.pick_columns(0..size.min(LARGEST_GROUP)));
            self.waiting = self.waiting.each_ref().map(|all| all.pick_columns(size..all.columns()));
            if size == 0 {
                continue;
            }
            let by_row = compare_all(calc, &group)?;
            let products = calc.multiply(&by_row.pick_columns([0, 0, 1]), &by_row.pick_columns([0, 1, 1]))?;
            let (totals, unit) = (by_row.column_sums(), (1 << (ROW_OF_PAIRS - 1)) / (by_row.rows() as i64 - 1).max(1));
            self.totals = &self.totals + &totals;
            self.in_rows = &self.in_rows + &(&totals * unit);
            self.products = &self.products + &products.column_sums();
        }
        Ok(())
    }

    /// The two totals and the three products.
    pub fn exact(&self) -> Matrix {
        Matrix::chained([&self.totals, &self.products])
    }
}

/// What the secure arithmetic spends on each pair.
pub fn cost_of_a_pair() -> Result<Work> {
    const ROWS: usize = 181;
    let mut ignore = |_| ();
    let mut plan = Plan::new(Clear::new(&[], &mut ignore), crate::Products::default());
    let rows = [CODE.scaled(2), Range::BIT, SCORE_RANGE].map(|range| Matrix::zeros(1, ROWS).within(range));
    compare_all(&mut Calculator::new(&mut plan, Rounding::Nearest), &rows)?;
    Ok(plan.work * (2.0 / (ROWS * (ROWS - 1)) as f64))
}

/// For each row of a group: its agreeing less its disagreeing pairs, and its comparable pairs.
fn compare_all(calc: &mut Calculator<'_>, [places, events, scores]: &[Matrix; 3]) -> Result<Matrix> {
    let rows = places.columns();
    let pairs: Vec<[usize; 2]> = (0..rows).flat_map(|second| (0..second).map(move |first| [first, second])).collect();
    let mut by_row = Matrix::zeros(rows, 2);
    for pairs in pairs.chunks(PAIRS_AT_ONCE) {
        let side = |values: &Matrix, side: usize| values.pick_columns(pairs.iter().map(|pair| pair[side]));
        let [not_earlier, later] = calc.at_least(&(&side(places, 0) - &side(places, 1)), [0, 1])?;
        let [not_lower, higher] = calc.at_least(&(&side(scores, 0) - &side(scores, 1)), [0, 1])?;
        let lead = calc.plus(&(&not_lower + &higher), -1);

        // First the pairs whose first row had the event before the second left, and then the other way round.
        let ends_first = Matrix::chained([&calc.not(&not_earlier), &later]);
        let comparable = calc.multiply(&ends_first, &Matrix::chained([&side(events, 0), &side(events, 1)]))?;
        let agreement = calc.multiply(&comparable, &Matrix::chained([&lead, &(&lead * -1)]))?;
        let of_rows = |values: &Matrix| {
            let of_side = |side: usize| values.sums_by_group(pairs.iter().map(|pair| pair[side]).cycle(), rows);
            (&of_side(0) + &of_side(1)).transposed()
        };
        by_row = &by_row + &Matrix::beside([&of_rows(&agreement), &of_rows(&comparable)]);
    }
    Ok(by_row.within(Range::around_zero(rows as i64)))
}
