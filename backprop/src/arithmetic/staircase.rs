//! Step functions of values that are too wide for a table.
//!
//! Comparing with every threshold takes the fewest messages and the most bytes. A search compares with a few, and then
//! narrows the stairs that are left to a third, in six more messages each time. The result is the same.

use super::calculator::Calculator;
use crate::Result;
use crate::fixed::{Matrix, Range};

/// Each narrowing keeps one of this many parts.
const WAYS: usize = 3;
/// From this many elements on, one more narrowing saves a megabyte or more.
const NARROW_FROM: [usize; 2] = [256, 2048];

impl Calculator<'_> {
    /// `level(e)` where the nearest power of two to `x`, by ratio, is 2^e, and `below` where that e is under `first`.
    ///
    /// Applied to a variance, this gives its square root to half an octave, by comparisons alone.
    pub fn by_octave(&mut self, x: &Matrix, first: u32, below: i64, level: impl Fn(u32) -> i64) -> Result<Matrix> {
        let start_of = |octave: u32| libm::ceil(libm::exp2(f64::from(octave) - 0.5)) as i64;
        let octaves: Vec<u32> = (first..=60).take_while(|&octave| start_of(octave) <= x.range().max).collect();
        let thresholds: Vec<i64> = octaves.iter().map(|&octave| start_of(octave)).collect();
        let levels: Vec<i64> = [below].into_iter().chain(octaves.into_iter().map(level)).collect();
        self.staircase(x, &thresholds, &levels)
    }

    /// `levels[n]` where `x` has reached `n` of the ascending `thresholds`.
    pub fn staircase(&mut self, x: &Matrix, thresholds: &[i64], levels: &[i64]) -> Result<Matrix> {
        let worthwhile =
            |&(done, &least): &(u32, &usize)| x.words().len() >= least && WAYS.pow(done + 1) < levels.len();
        let width = WAYS.pow((0..).zip(&NARROW_FROM).take_while(worthwhile).count() as u32);
        // The last stair is repeated to fill its group.
        let padded = |values: &[i64]| -> Vec<i64> {
            (0..levels.len().next_multiple_of(width)).map(|stair| values[stair.min(values.len() - 1)]).collect()
        };
        let (starts, levels) = (padded(&[&[x.range().min], thresholds].concat()), padded(levels));

        let row = Matrix::chained([x]);
        let reached = self.compare(&row, &Vec::from_iter(starts.iter().copied().step_by(width).skip(1)))?;
        let in_group = |values: &[i64], place: usize| {
            let values: Vec<i64> = values[place..].iter().copied().step_by(width).collect();
            let rises = reached.iter().zip(values.windows(2).map(|pair| pair[1] - pair[0]));
            Matrix::weighted_sum(self.public(row.filled(values[0])), rises).within(Range::of(values))
        };
        // A level, then the start of the next stair, and so on.
        let mut stairs = vec![in_group(&levels, 0)];
        stairs.extend((1..width).flat_map(|place| [in_group(&starts, place), in_group(&levels, place)]));
        while stairs.len() > 1 {
            stairs = self.narrow(&row, &stairs)?;
        }
        Ok(stairs[0].part(0, x.rows(), x.columns()).within(Range::of(levels)))
    }

    /// For each element, the part of its stairs that it is on.
    fn narrow(&mut self, x: &Matrix, stairs: &[Matrix]) -> Result<Vec<Matrix>> {
        let (count, stride) = (x.columns(), (stairs.len() + 1) / WAYS);
        let gaps: Vec<Matrix> = (1..WAYS).map(|part| x - &stairs[part * stride - 1]).collect();
        let [reached] = self.at_least(&Matrix::chained(&gaps), [0])?;

        let of_place = |place: usize| stairs[place..].iter().step_by(stride);
        let rises_at = |place| of_place(place).zip(of_place(place).skip(1)).map(|(lower, upper)| upper - lower);
        let rises = Matrix::chained(&(0..stride - 1).flat_map(rises_at).collect::<Vec<_>>());
        let risen = self.multiply(&Matrix::chained(vec![&reached; stride - 1]), &rises)?;
        let chosen = |place: usize| {
            let own = (0..WAYS - 1).map(|part| risen.part((place * (WAYS - 1) + part) * count, 1, count));
            let range = of_place(place).map(Matrix::range).fold(stairs[place].range(), Range::union);
            own.fold(stairs[place].clone(), |sum, rise| &sum + &rise).within(range)
        };
        Ok((0..stride - 1).map(chosen).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arithmetic::calculator::Rounding;
    use crate::arithmetic::clear::Clear;

    #[test]
    fn every_search_finds_the_stair_on_both_sides_of_each_threshold() {
        for (stairs, count) in (1..40).flat_map(|stairs| [200, 300, 2100].map(|count| (stairs, count))) {
            let thresholds: Vec<i64> = (1..stairs).map(|stair| 3 << stair).collect();
            let levels: Vec<i64> = (0..stairs).map(|stair| (stair * 7919 % 101) - 50).collect();
            let value = |at: usize| (3 << (at as i64 / 3 % (stairs + 1))) + at as i64 % 3 - 1;
            let x =
                Matrix::from_fn(2, count / 2, Range::new(0, 1 << 42), |row, column| value(row * count / 2 + column));
            let mut ignore = |_| ();
            let mut clear = Clear::new(&[], &mut ignore);
            let found = Calculator::new(&mut clear, Rounding::Nearest).staircase(&x, &thresholds, &levels).unwrap();
            let level = |&x: &i64| levels[thresholds.partition_point(|&threshold| threshold <= x)];
            assert_eq!(found.words(), Vec::from_iter(x.words().iter().map(level)), "{stairs} stairs, {count} values");
            assert_eq!((found.rows(), found.range()), (2, Range::of(levels)));
        }
    }
}
